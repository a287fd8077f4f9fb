import { SheafError, usage } from '../base/errors.js';

export const ROSTER_KEY = '.sheaf/members.yaml';

export const MAX_KEY_BYTES = 1024;
const MAX_SEGMENT_BYTES = 255;
// Git refuses these spellings because some file system takes them for `.git`.
const GIT_FOLDER = /^(?:\.git|git~1)[. ]*(?::|$)/i;
const IGNORED_BY_HFS = /[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]/g;
// eslint-disable-next-line no-control-regex
const CONTROL = /[\u0000-\u001f\u007f-\u009f]/;

/** The key that a path names, in NFC; throws where the path cannot be one. */
export function parseKey(path: string): string {
  const key = path.replace(/^(?:\.\/)+/, '').normalize('NFC');
  const fault = keyFault(key);
  const shown = key.slice(0, MAX_KEY_BYTES);
  if (fault) throw usage(`${JSON.stringify(shown)} is not a valid key: ${fault}`, { details: { key: shown } });
  if (key.split('/').some(isReservedName)) {
    throw new SheafError('FORBIDDEN', `${key} is reserved: no part of a key may start with .sheaf`, {
      details: { key },
    });
  }
  return key;
}

function keyFault(key: string): string | undefined {
  if (key === '') return 'it is empty';
  if (Buffer.byteLength(key) > MAX_KEY_BYTES) return `it is over the limit of ${MAX_KEY_BYTES} bytes`;
  if (key.startsWith('/')) return 'it starts with /, and keys are relative';
  if (key.includes('\\')) return 'it has a backslash; separate folders with /';
  if (hasControlCharacter(key)) return 'it has a control character';
  for (const segment of key.split('/')) {
    if (segment === '' || segment === '.' || segment === '..') return 'it has an empty, . or .. segment';
    if (isGitName(segment)) return `Git takes ${segment} for .git`;
    if (Buffer.byteLength(segment) > MAX_SEGMENT_BYTES)
      return `a segment is over the limit of ${MAX_SEGMENT_BYTES} bytes`;
  }
  return undefined;
}

export function hasControlCharacter(text: string): boolean {
  return CONTROL.test(text);
}

export function isGitName(segment: string): boolean {
  return GIT_FOLDER.test(segment.replace(IGNORED_BY_HFS, ''));
}

export function isReservedName(segment: string): boolean {
  return /^\.sheaf/i.test(segment);
}

/** The key of the document that an id names. A typed `.md` is accepted. */
export function parseId(id: string): string {
  return parseKey(keyOfId(parseKey(id)));
}

/** A folder as a prefix of keys: `pub` and `pub/` both give `pub/`, and no folder gives the empty text. */
export function parseFolder(folder: string): string {
  return /^\.?\/?$/.test(folder) ? '' : `${parseKey(folder.replace(/\/$/, ''))}/`;
}

export function isDocumentKey(key: string): boolean {
  return /\.(?:md|markdown|mdx)$/i.test(key);
}

/** `GUIDE.MD` and `GUIDE.md` are two spellings of the document `GUIDE`. This is the second. */
export function usualSpelling(key: string): string {
  return key.replace(/\.md$/i, '.md');
}

/** The keys under which one object may be filed. */
export function spellingsOf(key: string): string[] {
  if (!/\.md$/i.test(key)) return [key];
  return ['md', 'MD', 'Md', 'mD'].map((ending) => key.slice(0, -ending.length) + ending);
}

export function sameObject(a: string, b: string): boolean {
  return a === b || usualSpelling(a) === usualSpelling(b);
}

/** The key without `.md` where that reads back as the same key, and otherwise the whole key, as for `Plan.md.md`. */
export function idOf(documentKey: string): string {
  const key = usualSpelling(documentKey);
  if (!key.endsWith('.md')) return key;
  const stem = key.slice(0, -'.md'.length);
  const name = stem.slice(stem.lastIndexOf('/') + 1);
  const readsBack = !isDocumentKey(stem) && !['', '.', '..'].includes(name) && !isGitName(name);
  return readsBack ? stem : key;
}

/** The inverse of `idOf`. */
export function keyOfId(id: string): string {
  return isDocumentKey(id) ? id : `${id}.md`;
}

/** What users call an object: a document's id, or a blob's key. */
export function nameOf(key: string): string {
  return isDocumentKey(key) ? idOf(key) : key;
}

/** Equal for keys that differ only by letter case. Going through upper case joins the two lower-case sigmas. */
export function foldCase(key: string): string {
  if (/^[ -~]*$/.test(key)) return key.toLowerCase();
  return key
    .replace(/[^ßẞı]+/gu, (run) => run.toUpperCase())
    .toLowerCase()
    .replaceAll('ς', 'σ')
    .normalize('NFC');
}

/** `a/b/c` gives `a` and `a/b`. */
export function foldersOf(key: string): string[] {
  const folders = [];
  for (let slash = key.indexOf('/'); slash >= 0; slash = key.indexOf('/', slash + 1)) folders.push(key.slice(0, slash));
  return folders;
}

/** `index.md` and `log.md` describe their folder: they need no type, and nothing has to link to them. */
export function isFolderPage(id: string): boolean {
  return /(?:^|\/)(?:index|log)(?:\.markdown|\.mdx)?$/.test(id);
}

export function withoutDocumentEnding(path: string): string {
  return path.replace(/(?<=[^/])\.(?:md|markdown|mdx)$/i, '');
}

/** The last segment of a key, without a document's ending. */
export function fileName(key: string): string {
  return withoutDocumentEnding(key.slice(key.lastIndexOf('/') + 1));
}

/** With its final `/`, and empty at the root. */
export function folderOf(key: string): string {
  return key.slice(0, key.lastIndexOf('/') + 1);
}
