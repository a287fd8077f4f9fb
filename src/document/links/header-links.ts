import { hasControlCharacter, MAX_KEY_BYTES } from '../keys.js';
import { idInRef } from '../kinds/standing.js';
import { locateLinks } from '../markdown/locate.js';
import type { Prose } from '../markdown/prose.js';
import type { LocatedLink, WrittenLink } from './link.js';
import { destinationOf } from './spelling.js';
import { wikilinksIn } from './wikilinks.js';

/** The fields that the Open Knowledge Format gives a path or a URL. */
const RESOURCE_FIELDS = new Set([
  'resource',
  'sources.resource',
  'computation',
  'executor.resource',
  'attester.resource',
]);
const IMAGE_FIELD = /^(?:cover|images?|banner|thumbnail)(?:\.|$)/;

type FieldLink = WrittenLink & LocatedLink;

/** The links in one text value of a header, in order, each with its place in that text. Markdown's are only mentions. */
export function linksInField(field: string, text: string, isRef = false): FieldLink[] {
  if (isRef && idInRef(text) !== undefined)
    return [{ syntax: 'ref', destination: text, text: '', field, start: 0, written: text }];
  const inText = [...wikilinksInField(field, text), ...mentionsInField(field, text)];
  if (inText.length > 0 || text.includes('[[')) return inText.sort((a, b) => a.start - b.start);
  const isResource = RESOURCE_FIELDS.has(field);
  if ((!isResource && !IMAGE_FIELD.test(field)) || text.length > MAX_KEY_BYTES || hasControlCharacter(text)) return [];
  return [{ syntax: isResource ? 'resource' : 'image', destination: text, text: '', field, start: 0, written: text }];
}

function wikilinksInField(field: string, value: string): FieldLink[] {
  if (!value.includes('[[')) return [];
  return wikilinksIn(value).map(({ syntax, destination, text, start }) => ({
    syntax,
    destination,
    text,
    field,
    start,
    written: destination,
  }));
}

function mentionsInField(field: string, value: string): FieldLink[] {
  if (!value.includes('](')) return [];
  return locateLinks(value)
    .filter(({ syntax, written }) => syntax === 'markdown' && !written.includes('[['))
    .map((link) => ({ ...link, destination: destinationOf(link), text: '', field, isMention: true }));
}

/** `scalars` are the header's values under their dotted names. */
export function headerLinks(scalars: readonly [name: string, value: string][]): Pick<Prose, 'links' | 'mentions'> {
  const all = scalars.flatMap(([field, text]) => linksInField(field, text));
  return { links: all.filter(({ isMention }) => !isMention), mentions: all.filter(({ isMention }) => isMention) };
}
