import { folderOf, isDocumentKey, nameOf, withoutDocumentEnding } from '../keys.js';
import { unescapeDestination } from '../markdown/parser.js';
import { decodePath, isUrlSyntax, isWikilink, type LocatedLink, ROOT, withoutAnchor } from './link.js';
import { asPage, sitesAbove } from './places.js';
import type { Reach } from './resolver.js';

/** The segments of the path from a document to a target, which may lie outside the bundle. */
function relativePath(fromKey: string, target: string): string[] {
  const [from, to] = [fromKey.split('/').slice(0, -1), target === ROOT ? [''] : target.split('/')];
  let shared = 0;
  while (shared < to.length - 1 && from[shared] === to[shared]) shared++;
  const path = [...from.slice(shared).map(() => '..'), ...to.slice(shared)];
  return path[0] === '' ? ['.', ''] : path;
}

function escapeSegment(segment: string): string {
  return segment.replace(/[\s%#?:&()<>[\]"'`|\\]/g, (raw) =>
    /[()']/.test(raw) ? `%${raw.charCodeAt(0).toString(16).toUpperCase()}` : encodeURIComponent(raw),
  );
}

/** A relative URL from a document to a key. */
export function urlFrom(fromKey: string, target: string): string {
  return relativePath(fromKey, target).map(escapeSegment).join('/');
}

/** An inline link whose text stays text. */
export function formatLink(fromKey: string, target: string, text: string): string {
  const label = text.replace(/\s+/g, ' ').replace(/[\\`*_~[\]<>&|^!]/g, '\\$&');
  return `[${label}](${urlFrom(fromKey, target)})`;
}

/** A link that is to lead to `to` from a document that will be at `newKey`. */
export interface Redirection {
  link: LocatedLink;
  newKey: string;
  /** What it reached before the move. */
  from: Reach;
  to: string;
}

/** Destinations to try in place of the written one. The more of its style one keeps, the earlier it comes. */
export function respellings(redirection: Redirection): string[] {
  const { syntax } = redirection.link;
  if (syntax === 'ref') return isDocumentKey(redirection.link.written) ? [redirection.to] : [nameOf(redirection.to)];
  if (isWikilink(syntax)) return wikiSpellings(redirection);
  if (isUrlSyntax(syntax)) return urlSpellings(redirection);
  return syntax === 'hugo' || syntax === 'jekyll' ? templateSpellings(redirection) : fieldSpellings(redirection);
}

/** The path with the ending that the old one had: none on a document's, a `/` or `.html`. Then the whole key. */
function endings(oldPath: string, { from, to }: Redirection): string[] {
  if (from.state !== 'object' || !isDocumentKey(to) || isDocumentKey(oldPath)) return [to];
  const stem = withoutDocumentEnding(to);
  if (oldPath.endsWith('/')) return [`${stem}/`, to];
  const isAsHtml = oldPath.endsWith('.html') && !withoutDocumentEnding(from.to).endsWith('.html');
  return [isAsHtml ? `${stem}.html` : stem, to];
}

/** A path in the style of an old one: from the root, or relative and with its `./`. */
function segmentsLike(old: readonly string[], fromKey: string, target: string): string[] {
  if (old[0] === '') return ['', ...target.split('/')];
  const path = relativePath(fromKey, target);
  return old[0] === '.' && path[0] !== '.' && path[0] !== '..' ? ['.', ...path] : path;
}

// The `#` of a character reference starts no anchor.
const QUERY_OR_ANCHOR = /\\?(?:\?|#(?!x?[\da-f]+;))|$/i;

function urlSpellings(redirection: Redirection): string[] {
  const { link, newKey, from } = redirection;
  const pathEnd = link.written.search(QUERY_OR_ANCHOR);
  const oldPath = link.written.slice(0, pathEnd);
  const old = oldPath.split('/');
  const decode = (written: string) => decodePath(destinationOf({ ...link, written }));
  const spellings = new Map(old.map((segment) => [decode(segment), segment]));
  const targets = endings(decode(oldPath), redirection);
  const lowerCased = from.isLowerCased ? targets.map((target) => target.toLowerCase()) : [];
  const fromKey = from.start?.base === 'page' ? asPage(newKey) : newKey;
  return [...lowerCased, ...targets].map((target) => {
    const spelled = segmentsLike(old, fromKey, target).map((segment, at) => {
      // There a colon would end a URL's scheme, and a `<` open angle brackets.
      const unsafe = at === 0 && /[:<]/.test(segment);
      return (unsafe ? undefined : spellings.get(segment)) ?? escapeSegment(segment);
    });
    return spelled.join('/') + link.written.slice(pathEnd);
  });
}

/** From the same base: the document's folder, or the root. Where that would reach something else, it says which it is. */
function fieldSpellings(redirection: Redirection): string[] {
  const { link, newKey, from } = redirection;
  const oldPath = withoutAnchor(link.written);
  const paths = endings(oldPath, redirection).flatMap((target) => {
    if (from.start?.base === 'root') return [target, `/${target}`];
    const path = segmentsLike(oldPath.split('/'), newKey, target).join('/');
    // Without the dot, `a:b.md` would be a URL.
    return [path, `./${path}`];
  });
  return paths.map((path) => path + link.written.slice(oldPath.length));
}

/** From the same base: the document's folder or its site's root, or by the file's name alone. */
function templateSpellings(redirection: Redirection): string[] {
  const { link, newKey, from } = redirection;
  const oldPath = withoutAnchor(link.written);
  const paths = endings(oldPath, redirection).flatMap((target) => {
    if (!from.start) return target.slice(folderOf(target).length);
    if (from.start.base === 'folder') return segmentsLike(oldPath.split('/'), newKey, target).join('/');
    const sites = sitesAbove(newKey).filter((site) => target.startsWith(site));
    return sites.map((site) => (oldPath.startsWith('/') ? '/' : '') + target.slice(site.length));
  });
  const allowed = link.isUnquoted ? /^[\w./-]+$/ : /^[^"`%{}#]+$/;
  return paths.filter((path) => allowed.test(path)).map((path) => path + link.written.slice(oldPath.length));
}

/** A name stays a name, and a whole path a whole path. Where that would reach something else, it gains folders. */
function wikiSpellings(redirection: Redirection): string[] {
  const { link, newKey, from } = redirection;
  const old = link.written.split('/');
  const wasWhole = old.length > 1 && old.length === from.to.split('/').length;
  const paths = endings(link.written, redirection).flatMap((target) => {
    if (['', '.', '..'].includes(old[0] ?? ''))
      return segmentsLike(old[0] === '' ? old : ['.'], newKey, target).join('/');
    const segments = target.split('/');
    const ends = segments.map((_, at) => segments.slice(-1 - at).join('/'));
    return wasWhole ? target : ends.slice(Math.min(old.length, segments.length) - 1);
  });
  return paths.filter((path) => !/[#|`[\]]|^\s|\s$/.test(path));
}

/** What a written destination says. */
export function destinationOf({ syntax, written }: LocatedLink): string {
  return isUrlSyntax(syntax) ? unescapeDestination(syntax, written) : written;
}
