import { SheafError } from '../base/errors.js';
import { type Fields, getOwn, textOf } from './header/fields.js';
import { parseHeader } from './header/frontmatter.js';
import { findSections, splitSections } from './header/sections.js';
import { type MarkdownLink, readLinks } from './markdown/parser.js';
import { indexText } from './search/words.js';
import { decodeDocument, documentTooLarge } from './text.js';

/** Why a document is malformed. It is plain data, so that it can pass between threads. */
export type Fault = Pick<SheafError, 'code' | 'message' | 'details'>;

export interface HeaderReading {
  /** None, where there is a fault. */
  fields: Fields;
  fault?: Fault;
}

export interface BodyReading {
  links: MarkdownLink[];
  /** As `indexText` gives them. */
  words: string;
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

function faultOf(error: unknown): Fault {
  if (!(error instanceof SheafError)) throw error;
  const { code, message, details } = error;
  return { code, message, details };
}

export function refusalOf({ code, message, details }: Fault): SheafError {
  return new SheafError(code, message, { details: { ...details } });
}

/** A document's text, of which as much can be read as is well formed. Nothing here fails on its content. */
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

  /** Where a header never closes, all of the text. */
  get body(): string {
    return findSections(this.text)?.body ?? this.text;
  }

  readHeader(): HeaderReading {
    if (this.fault) return { fields: {}, fault: this.fault };
    try {
      return { fields: parseHeader(splitSections(this.text).header).fields };
    } catch (error) {
      return { fields: {}, fault: faultOf(error) };
    }
  }

  readBody({ withLinks } = { withLinks: true }): BodyReading {
    const { body } = this;
    const words = indexText(body);
    try {
      return { words, links: withLinks && /\][(:]/.test(body) ? readLinks(body) : [] };
    } catch (error) {
      return { words, links: [], fault: faultOf(error) };
    }
  }
}

/** A field such as `type` or `title` as text. Null where it is absent or empty. */
export function labelOf(fields: Fields, name: string): string | null {
  const value = getOwn(fields, name) ?? '';
  return value === '' ? null : textOf(value);
}
