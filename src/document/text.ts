import { isUtf8 } from 'node:buffer';
import type { SizeLimit } from '../base/bytes.js';
import { overLimit, SheafError } from '../base/errors.js';
import { collectGarbageSooner } from '../base/heap.js';

export const MAX_DOCUMENT_BYTES = 32 * 1024 * 1024;

export function documentTooLarge(): SheafError {
  return overLimit(
    'the document is over the limit of 32 MiB; store it under a key that ends in .txt',
    'document_bytes',
    MAX_DOCUMENT_BYTES,
  );
}

export const DOCUMENT_LIMIT: SizeLimit = { bytes: MAX_DOCUMENT_BYTES, error: documentTooLarge };

/** The text of a document, byte-order mark included, so that encoding it again gives the same bytes. */
export function decodeDocument(bytes: Buffer): string {
  if (bytes.length > MAX_DOCUMENT_BYTES) throw documentTooLarge();
  if (bytes.length > MAX_DOCUMENT_BYTES / 4) collectGarbageSooner();
  if (isUtf8(bytes)) return bytes.toString();
  throw new SheafError(
    'UNSUPPORTED_MEDIA_TYPE',
    'the text is not UTF-8; save it as UTF-8 (iconv -t UTF-8), or store it under a key that ends in .txt',
    { details: { reason: 'not_utf8' } },
  );
}

/** The likeliest text of bytes that are not UTF-8. It is good for a look, and never for storing. */
export function guessText(bytes: Buffer): string {
  return bytes.toString(bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf16le' : 'latin1');
}

/** The line ending of the first line, which edits then use too. */
export function lineEnding(text: string): string {
  return text[text.indexOf('\n') - 1] === '\r' ? '\r\n' : '\n';
}

/** Lines with their endings, so that joining them gives the text back. */
export function splitLines(text: string): string[] {
  return text.match(/[^\n]*\n|[^\n]+/g) ?? [];
}

const PIECE = 256 * 1024;

/** Transforms a long text a piece at a time, so that the transform's own memory stays small. It cuts after a space. */
export function inPieces(text: string, transform: (piece: string) => string): string {
  if (text.length <= PIECE) return transform(text);
  const pieces = [];
  for (let start = 0; start < text.length;) {
    const most = text.slice(start, start + PIECE);
    const afterSpace = Math.max(most.lastIndexOf(' '), most.lastIndexOf('\n')) + 1;
    const splitsPair = /[\r\ud800-\udbff]/.test(most.slice(-1));
    const length = most.length < PIECE ? most.length : afterSpace || PIECE - Number(splitsPair);
    pieces.push(transform(most.slice(0, length)));
    start += length;
  }
  return pieces.join('');
}

export function lineStart(text: string, offset: number): number {
  return offset === 0 ? 0 : text.lastIndexOf('\n', offset - 1) + 1;
}

/** The start of the line after the one that an offset is in. */
export function lineEnd(text: string, offset: number): number {
  return text.indexOf('\n', offset) + 1 || text.length;
}
