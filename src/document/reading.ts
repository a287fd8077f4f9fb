import { SheafError } from '../base/errors.js';
import { type Fields, getOwn, textOf } from './header/fields.js';
import { Header } from './header/header.js';
import { bodyOf, splitSections } from './header/sections.js';
import { openingHeading } from './markdown/headings.js';
import { mayHoldTags, NO_PROSE, type Prose, readProse } from './markdown/prose.js';
import { type SearchWords, searchWords } from './search/words.js';
import { decodeDocument, documentTooLarge, guessText } from './text.js';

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

export function bodyReading(body: string, { links, mentions, tags }: Prose): BodyReading {
  const { words, parts } = searchWords(body);
  return { links, mentions, tags, words, parts, heading: openingHeading(body) };
}

function faultOf(error: unknown): Fault {
  if (!(error instanceof SheafError)) throw error;
  const { code, message, details } = error;
  return { code, message, details };
}

export function refusalOf({ code, message, details }: Fault): SheafError {
  return new SheafError(code, message, { details: { ...details } });
}

/** What seem to be links in bytes that are not UTF-8, so that a move can say which of them it breaks. */
function mentionsIn(bytes: Buffer): Prose {
  try {
    const { links, mentions } = readProse(guessText(bytes));
    return { ...NO_PROSE, mentions: [...links, ...mentions] };
  } catch (error) {
    if (!(error instanceof SheafError)) throw error;
    return NO_PROSE;
  }
}

/** A document's text, of which as much can be read as is well formed. Reading it never fails on its content. */
export class DocumentText {
  private readonly text: string = '';
  private readonly fault: Fault | undefined;
  /** The bytes, where they are not UTF-8. */
  private readonly misencoded: Buffer | undefined;

  /** Null stands for a document over the size limit, whose bytes were not loaded. */
  constructor(bytes: Buffer | null) {
    try {
      if (bytes === null) throw documentTooLarge();
      this.text = decodeDocument(bytes);
    } catch (error) {
      this.fault = faultOf(error);
      if (bytes && this.fault.code === 'UNSUPPORTED_MEDIA_TYPE') this.misencoded = bytes;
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
    if (this.misencoded) return bodyReading(body, mentionsIn(this.misencoded));
    try {
      return bodyReading(body, withLinks || mayHoldTags(body) ? readProse(body) : NO_PROSE);
    } catch (error) {
      return { ...bodyReading(body, NO_PROSE), fault: faultOf(error) };
    }
  }
}

/** A field such as `type` or `title` as text. Null where it is absent or empty. */
export function labelOf(fields: Fields, name: string): string | null {
  const value = getOwn(fields, name) ?? '';
  return value === '' ? null : textOf(value);
}
