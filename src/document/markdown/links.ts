import { posix } from 'node:path';
import { unescape } from 'node:querystring';
import { PairSet } from '../../base/collections.js';
import { locateDestinations, type MarkdownLink, readLinks, unescapeDestination } from './parser.js';

export interface Link {
  /** The key that the link points at, whether or not it exists. A folder keeps its final `/`. */
  target: string;
  text: string;
}

const ROOT = './';
/** Longer than any key. */
const MAX_TARGET_LENGTH = 1025;

/** The links of a document that lead to places in its bundle, each once. */
export function* resolveLinks(key: string, links: readonly MarkdownLink[]): Generator<Link> {
  const found = new PairSet();
  // Many links can share the destination of one definition, however long it is.
  const longTargets = new Map<string, string | undefined>();
  for (const { destination, text } of links) {
    const target = longTargets.has(destination)
      ? longTargets.get(destination)
      : resolveDestination(key, destination)?.slice(0, MAX_TARGET_LENGTH);
    if (destination.length > MAX_TARGET_LENGTH) longTargets.set(destination, target);
    if (target !== undefined && target !== ROOT && found.add(target, text)) yield { target, text };
  }
}

export function linksOf(key: string, body: string): Link[] {
  return [...resolveLinks(key, readLinks(body))];
}

function decodePath(path: string): string {
  return (path.includes('%') ? unescape(path) : path).normalize('NFC');
}

/** Undefined for a URL, and for a place in the document itself. */
function resolveDestination(fromKey: string, destination: string): string | undefined {
  const [path = ''] = destination.split(/[#?]/, 1);
  if (path === '' || /^(?:[a-z][a-z\d+.-]*:|\/\/)/i.test(path)) return undefined;
  const decoded = decodePath(path);
  const target = posix.join(decoded.startsWith('/') ? '.' : posix.dirname(fromKey), decoded);
  return target === '.' ? ROOT : target;
}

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

/** An inline link whose text stays text. */
export function formatLink(fromKey: string, target: string, text: string): string {
  const label = text.replace(/\s+/g, ' ').replace(/[\\`*_~[\]<>&|^!]/g, '\\$&');
  return `[${label}](${relativePath(fromKey, target).map(escapeSegment).join('/')})`;
}

// The `#` of a character reference starts no anchor.
const QUERY_OR_ANCHOR = /\\?(?:\?|#(?!x?[\da-f]+;))|$/i;

/** A destination for `target` that keeps what it can of the old one: its style, spellings, query and anchor. */
function respell(written: string, fromKey: string, target: string): string {
  const pathEnd = written.search(QUERY_OR_ANCHOR);
  const old = written.slice(0, pathEnd).split('/');
  const spellings = new Map(old.map((segment) => [decodePath(unescapeDestination(segment)), segment]));
  const path = old[0] === '' ? ['', ...target.split('/')] : relativePath(fromKey, target);
  if (old[0] === '.' && path[0] !== '.' && path[0] !== '..') path.unshift('.');
  const spelled = path.map((segment, at) => {
    // There a colon would end a URL's scheme, and a `<` open angle brackets.
    const unsafe = at === 0 && /[:<]/.test(segment);
    return (unsafe ? undefined : spellings.get(segment)) ?? escapeSegment(segment);
  });
  return spelled.join('/') + written.slice(pathEnd);
}

/**
 * Rewrites the destinations in a body that lived at `oldKey` and now lives at `newKey`, so that each link reaches
 * `relocate` of what it reached before. Every other byte stays.
 */
export function retargetLinks(body: string, oldKey: string, newKey: string, relocate: (key: string) => string): string {
  let rewritten = '';
  let copied = 0;
  for (const { start, written } of locateDestinations(body)) {
    const destination = unescapeDestination(written);
    const oldTarget = resolveDestination(oldKey, destination);
    if (oldTarget === undefined || resolveDestination(newKey, destination) === relocate(oldTarget)) continue;
    rewritten += body.slice(copied, start) + respell(written, newKey, relocate(oldTarget));
    copied = start + written.length;
  }
  return rewritten + body.slice(copied);
}
