import { posix } from 'node:path';
import { unescape } from 'node:querystring';
import { PairSet } from '../../base/collections.js';
import { fileName, foldCase, folderOf, isDocumentKey, keyOfId, usualSpelling } from '../keys.js';

/**
 * How a link is written. A `resource` and an `image` are the whole value of a field of the header. `hugo` and `jekyll`
 * are paths in the shortcodes and tags of those generators. A `ref` is a document's id, in a field that its kind names.
 */
export type LinkSyntax = 'markdown' | 'html' | 'wiki' | 'embed' | 'resource' | 'image' | 'hugo' | 'jekyll' | 'ref';

/** A link as the bytes of a document have it, wherever that document is. */
export interface WrittenLink {
  syntax: LinkSyntax;
  /** With escapes resolved. A wikilink's has no heading. */
  destination: string;
  text: string;
  /** The dotted name of the field, for a link in the header. */
  field?: string;
}

/** The place of a link's destination in a text: `written` stands there from `start` on. */
export interface LocatedLink {
  syntax: LinkSyntax;
  start: number;
  written: string;
  /** It only looks like a link, so it is kept right only where it reaches something. */
  isMention?: boolean;
  /** It is a shortcode's argument with no quotes, which takes few characters. */
  isUnquoted?: boolean;
}

/**
 * What a link asks for, from the place of its document. What it reaches depends on the keys that exist.
 * - `document`: `path` is the key of a document.
 * - `relative`, `rooted`: `path` is a key, a document's id or a folder.
 * - `page`: `path` is like `../rope/`, and starts at the document's folder, or else at its own address on a website.
 * - `wiki`, `embed`: `path` is the end of a key or, after a `/`, a whole one.
 * - `resource`, `image`: `path` starts at the document's folder, or else at the root.
 * - `hugo`, `jekyll`: `path` starts at a site's root, which is some folder above the document. Hugo first tries its own.
 */
export interface Target {
  form: 'document' | 'relative' | 'rooted' | 'page' | Exclude<LinkSyntax, 'markdown' | 'html' | 'ref'>;
  path: string;
}

/** A link's target, with the key of the document that has it. */
export interface Sought extends Target {
  source: string;
}

export interface Link extends Target {
  text: string;
  field: string | undefined;
}

export const ROOT = './';
/** Longer than any key. */
const MAX_PATH_LENGTH = 1025;
/** A URL, or a place that a site generator or MDX fills in. */
const NO_PATH = /^(?:[a-z][a-z\d+.-]*:(?! )|\/\/|\{)|\{[{%]/i;
const PAGE_ADDRESS = /^\.\.\/(?:.*\/)?[^/.][^/]*\/$/;

export function isWikilink(kind: LinkSyntax | Target['form']): kind is 'wiki' | 'embed' {
  return kind === 'wiki' || kind === 'embed';
}

export function isUrlSyntax(syntax: LinkSyntax): syntax is 'markdown' | 'html' {
  return syntax === 'markdown' || syntax === 'html';
}

/** Outside a URL nothing escapes a `#`. It is part of a name where the file's extension comes only after it. */
export function withoutAnchor(destination: string): string {
  const extension = /\.[a-z][a-z\d]{0,7}(?=#|$)/i.exec(destination);
  return extension ? destination.slice(0, extension.index + extension[0].length) : destination.replace(/#.*/s, '');
}

export function decodePath(path: string): string {
  return (path.includes('%') ? unescape(path) : path).normalize('NFC');
}

/** The path from the root that another names from a document's folder, or from the root if it starts with `/`. */
export function pathFrom(key: string, path: string): string {
  const joined = posix.join(path.startsWith('/') ? '.' : posix.dirname(key), path);
  return joined === '.' ? ROOT : joined;
}

/** Undefined for a URL, and for a place in the document itself. */
export function targetOf(
  key: string,
  { syntax, destination }: Pick<WrittenLink, 'syntax' | 'destination'>,
): Target | undefined {
  if (syntax === 'ref')
    return { form: 'document', path: keyOfId(destination.replace(/^(?:\.\/)+/, '').normalize('NFC')) };
  if (isWikilink(syntax)) {
    const name = destination.normalize('NFC');
    return name === '' ? undefined : { form: syntax, path: /^\.\.?\//.test(name) ? `/${pathFrom(key, name)}` : name };
  }
  const [written = ''] = isUrlSyntax(syntax) ? destination.split(/[#?]/, 1) : [withoutAnchor(destination)];
  if (written === '' || NO_PATH.test(written)) return undefined;
  if (!isUrlSyntax(syntax)) return { form: syntax, path: written.normalize('NFC').slice(0, MAX_PATH_LENGTH) };
  if (written.length < MAX_PATH_LENGTH && PAGE_ADDRESS.test(written))
    return { form: 'page', path: decodePath(written) };
  const path = pathFrom(key, decodePath(written)).slice(0, MAX_PATH_LENGTH);
  if (isDocumentKey(path)) return { form: 'document', path };
  return { form: written.startsWith('/') ? 'rooted' : 'relative', path };
}

/** The links of a document that lead to places in its bundle, each once. */
export function* linksFrom(key: string, written: readonly WrittenLink[]): Generator<Link> {
  const found = new Map<string, PairSet>();
  // Many links can share the destination of one definition, however long it is.
  const longTargets = new Map<string, Target | undefined>();
  for (const link of written) {
    const { destination, text, field } = link;
    const target = longTargets.has(destination) ? longTargets.get(destination) : targetOf(key, link);
    if (destination.length > MAX_PATH_LENGTH) longTargets.set(destination, target);
    if (!target || target.path === ROOT) continue;
    const kind = field === undefined ? target.form : `${target.form} ${field}`;
    const ofKind = found.get(kind) ?? new PairSet();
    found.set(kind, ofKind);
    if (ofKind.add(target.path, text)) yield { form: target.form, path: target.path, text, field };
  }
}

/** The last segment of a path in one letter case, without a document's ending. It is how links are looked up. */
export function linkName(path: string): string {
  return foldCase(fileName(path.replace(/\/$/, '')));
}

/** The `linkName` of each path that may reach a key or a folder. */
export function namesReaching(path: string): string[] {
  const name = linkName(path);
  if (!isDocumentKey(path)) return [name];
  return [name, `${name}.html`, ...(isIndexPage(path) ? [linkName(folderOf(path))] : [])];
}

/** A website shows these at the address of their folder. */
export const INDEX_PAGES = ['index.md', '_index.md'];

export function isIndexPage(key: string): boolean {
  return INDEX_PAGES.includes(usualSpelling(key).slice(folderOf(key).length));
}

/** A wikilink with no folder and no document's ending. Where only one key has its name, it reaches that key. */
export function isBareName(path: string): boolean {
  return !path.includes('/') && !isDocumentKey(path);
}
