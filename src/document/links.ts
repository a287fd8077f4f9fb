import { posix } from 'node:path';
import { unescape } from 'node:querystring';
import { readLinks, unescapeDestination } from './markdown.js';

export interface Link {
  /** The key that the link points at, whether or not it exists. A folder keeps its final `/`. */
  target: string;
  text: string;
}

/** The links from a document to places in its bundle, each once. */
export function linksOf(key: string, body: string): Link[] {
  const found = new Map<string, Link>();
  for (const { destination, text } of readLinks(body).links) {
    const target = resolveDestination(key, destination);
    if (target !== undefined) found.set(`${target}\n${text}`, { target, text });
  }
  return [...found.values()];
}

function resolveDestination(fromKey: string, destination: string): string | undefined {
  const [path = ''] = destination.split(/[#?]/, 1);
  if (path === '' || /^(?:[a-z][a-z\d+.-]*:|\/\/)/i.test(path)) return undefined;
  const decoded = (path.includes('%') ? unescape(path) : path).normalize('NFC');
  const target = posix.join(decoded.startsWith('/') ? '.' : posix.dirname(fromKey), decoded);
  return target === '.' || target === './' ? undefined : target;
}

function relativePath(fromKey: string, target: string): string {
  // Deep enough that a target which climbs out of the bundle still has a place.
  const root = '/_'.repeat(target.split('../').length);
  const path = posix.relative(`${root}/${posix.dirname(fromKey)}`, `${root}/${target}`) || '.';
  return target.endsWith('/') ? `${path}/` : path;
}

function escapePath(path: string): string {
  return path.replace(/[\s%#?:&()<>[\]"'`|\\]/g, (raw) =>
    /[()']/.test(raw) ? `%${raw.charCodeAt(0).toString(16).toUpperCase()}` : encodeURIComponent(raw),
  );
}

/** An inline link whose text stays text. */
export function formatLink(fromKey: string, target: string, text: string): string {
  const label = text.replace(/\s+/g, ' ').replace(/[\\`*_~[\]<>&|^!]/g, '\\$&');
  return `[${label}](${escapePath(relativePath(fromKey, target))})`;
}

// Whatever follows `](` or `]:` may be a destination; the parser decides which of them are.
const MAYBE_DESTINATION =
  /(\][(:][ \t]*(?:\r?\n[ \t>]*)?)(?:<((?:[^<>\n\\]|\\.)*)>|((?:[^\s()\\]|\\.|\([^\s()]*\))+))/g;

/**
 * Rewrites the destinations in a body that lived at `oldKey` and now lives at `newKey`, so that each link reaches
 * `relocate` of what it reached before. Every other byte stays.
 */
export function retargetLinks(body: string, oldKey: string, newKey: string, relocate: (key: string) => string): string {
  let marker = 'sheaflink';
  while (body.includes(marker)) marker += 'x';
  const candidates = [...body.matchAll(MAYBE_DESTINATION)];
  let count = 0;
  const { links, definitions } = readLinks(
    body.replace(MAYBE_DESTINATION, (whole: string, lead: string, bracketed?: string) => {
      const at = lead.length + (bracketed === undefined ? 0 : 1);
      return `${whole.slice(0, at)}${marker}${count++}-${whole.slice(at)}`;
    }),
  );
  const real = new Set(
    [...links.map(({ destination }) => destination), ...definitions]
      .filter((destination) => destination.startsWith(marker))
      .map((destination) => candidates[parseInt(destination.slice(marker.length))]?.index),
  );
  return body.replace(
    MAYBE_DESTINATION,
    (whole: string, lead: string, bracketed?: string, bare?: string, at?: number) => {
      const written = bracketed ?? bare ?? '';
      const destination = unescapeDestination(written);
      const oldTarget = real.has(at) ? resolveDestination(oldKey, destination) : undefined;
      if (oldTarget === undefined) return whole;
      const target = relocate(oldTarget);
      if (resolveDestination(newKey, destination) === target) return whole;
      const path = escapePath(destination.startsWith('/') ? `/${target}` : relativePath(newKey, target));
      const dot = written.startsWith('./') && !path.startsWith('../') ? './' : '';
      const rewritten = dot + path + (/(?<!&)#.*|\?.*/.exec(written)?.[0] ?? '');
      return lead + (bracketed === undefined ? rewritten : `<${rewritten}>`);
    },
  );
}
