import { versionOf } from '../../base/digest.js';
import { rankOf } from '../../document/header/ordering.js';
import { idOf, isDocumentKey } from '../../document/keys.js';

// Keeps a row of `fields` within what a PostgreSQL index entry can hold.
const MAX_LENGTH = 100;

/** Long text is held as its start and its digest, which still tells equal from unequal. */
export function shortened(text: string): string {
  return text.length <= MAX_LENGTH ? text : text.slice(0, 20).toWellFormed() + versionOf(text);
}

export function indexedField(name: string, value: string): { name: string; value: string; rank: string } {
  return { name: shortened(name), value: shortened(value), rank: rankOf(value) };
}

/** A link's target as the index holds it: a document's always ends in lower-case `.md`. */
export function linkTarget(key: string): string {
  // What is cut here is too long to be a key either way.
  if (Buffer.byteLength(key) > 1024) return `${key.slice(0, 400).toWellFormed()}\\`;
  return isDocumentKey(key) ? `${idOf(key)}.md` : key;
}
