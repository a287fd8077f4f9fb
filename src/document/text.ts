import { isUtf8 } from 'node:buffer';
import { SheafError, usage } from '../base/errors.js';

export const MAX_DOCUMENT_BYTES = 32 * 1024 * 1024;

export function documentTooLarge(): SheafError {
  return usage('the document is over the limit of 32 MiB; store it under a key that does not end in .md', {
    details: { limit: 'document_bytes', max: MAX_DOCUMENT_BYTES },
  });
}

/** The text of a document, byte-order mark included, so that encoding it again gives the same bytes. */
export function decodeDocument(bytes: Buffer): string {
  if (bytes.length > MAX_DOCUMENT_BYTES) throw documentTooLarge();
  if (isUtf8(bytes)) return bytes.toString();
  throw new SheafError(
    'UNSUPPORTED_MEDIA_TYPE',
    'the text is not UTF-8; save it as UTF-8 (iconv -t UTF-8), or store it under a key that does not end in .md',
    { details: { reason: 'not_utf8' } },
  );
}

/** The line ending of the first line, which edits then use too. */
export function lineEnding(text: string): string {
  return text[text.indexOf('\n') - 1] === '\r' ? '\r\n' : '\n';
}

/** Lines with their endings, so that joining them gives the text back. */
export function splitLines(text: string): string[] {
  return text.match(/[^\n]*\n|[^\n]+/g) ?? [];
}
