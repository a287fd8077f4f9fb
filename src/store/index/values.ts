import { versionOf } from '../../base/digest.js';
import { rankOf } from '../../document/header/ordering.js';
import { isDocumentKey, MAX_KEY_BYTES, nameOf } from '../../document/keys.js';

// Keeps a row of `fields` within what a PostgreSQL index entry can hold.
const MAX_LENGTH = 100;

/** Long text is held as its start and its digest, which still tells equal from unequal. */
export function shortened(text: string): string {
  return text.length <= MAX_LENGTH ? text : text.slice(0, 20).toWellFormed() + versionOf(text);
}

/** PostgreSQL holds neither NUL nor half a surrogate pair in text. */
export function storable(text: string): string {
  return text.replaceAll('\0', '\ufffd').toWellFormed();
}

export function indexedField(name: string, value: string): { name: string; value: string; rank: string } {
  const text = storable(value);
  return { name: shortened(storable(name)), value: shortened(text), rank: rankOf(text) };
}

/** A link's target as the index holds it: the id of a document, or else a key. */
export function indexedTarget(path: string): { target: string; to_document: number } {
  const key = storable(path);
  // What is cut here is too long to be a key either way.
  if (Buffer.byteLength(key) > MAX_KEY_BYTES)
    return { target: `${key.slice(0, 400).toWellFormed()}\\`, to_document: 0 };
  return { target: nameOf(key), to_document: Number(isDocumentKey(key)) };
}
