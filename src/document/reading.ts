import { SheafError } from '../base/errors.js';
import { type Fields, getOwn, textOf } from './header/fields.js';
import { Header } from './header/header.js';
import { bodyOf, splitSections } from './header/sections.js';
import { openingHeading } from './markdown/headings.js';
import { mayHoldTags, type Prose, readProse } from './markdown/prose.js';
import { type SearchWords, searchWords } from './search/words.js';
import { decodeDocument, documentTooLarge } from './text.js';

/** Why a document is malformed. It is plain data, so that it can pass between threads. */
export type Fault = Pick<SheafError, 'code' | 'message' | 'details'>;

export interface HeaderReading {
  /** Where there is a fault, those that it does not touch. */
  fields: Fields;
  fault?: Fault;
}

export interface BodyReading extends Prose, SearchWords {
  /** The heading that opens the body. */
  heading: string | undefined;
  fault?: Fault;
}

/**
 * What has been parsed of a document's bytes. It travels with them from the first step that parses a part to the
 * checks and the indexes, so that no part is parsed twice.
 */
export interface Reading {
  header?: HeaderReading;
  body?: BodyReading;
}

export function bodyReading(body: string, { links, tags }: Prose): BodyReading {
  const { words, parts } = searchWords(body);
  return { links, tags, words, parts, heading: openingHeading(body) };
}

function faultOf(error: unknown): Fault {
  if (!(error instanceof SheafError)) throw error;
  const { code, message, details } = error;
  return { code, message, details };
}

export function refusalOf({ code, message, details }: Fault): SheafError {
  return new SheafError(code, message, { details: { ...details } });
}

/** A document's text, of which as much can be read as is well formed. Reading it never fails on its content. */
export class DocumentText {
  private readonly text: string = '';
  private readonly fault: Fault | undefined;

  /** Null stands for a document over the size limit, whose bytes were not loaded. */
  constructor(bytes: Buffer | null) {
    try {
      if (bytes === null) throw documentTooLarge();
      this.text = decodeDocument(bytes);
    } catch (error) {
      this.fault = faultOf(error);
    }
  }

  /** Throws where the bytes are not UTF-8, or are over the limit. */
  checkIsText(): void {
    if (this.fault) throw refusalOf(this.fault);
  }

  get body(): string {
    return bodyOf(this.text);
  }

  readHeader(): HeaderReading {
    if (this.fault) return { fields: {}, fault: this.fault };
    try {
      const { fields, fault } = new Header(splitSections(this.text));
      return fault ? { fields, fault: faultOf(fault) } : { fields };
    } catch (error) {
      return { fields: {}, fault: faultOf(error) };
    }
  }

  /** Without `withLinks`, the links may be left out, which spares most bodies the parser. */
  readBody({ withLinks } = { withLinks: true }): BodyReading {
    const { body } = this;
    const none = { links: [], tags: [] };
    try {
      return bodyReading(body, withLinks || mayHoldTags(body) ? readProse(body) : none);
    } catch (error) {
      return { ...bodyReading(body, none), fault: faultOf(error) };
    }
  }
}

/** A field such as `type` or `title` as text. Null where it is absent or empty. */
export function labelOf(fields: Fields, name: string): string | null {
  const value = getOwn(fields, name) ?? '';
  return value === '' ? null : textOf(value);
}
