import { hasControlCharacter, MAX_KEY_BYTES } from '../keys.js';
import type { LocatedLink, WrittenLink } from './link.js';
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

/** The links in one text value of a header, each with its place in that text. */
export function linksInField(field: string, text: string): (WrittenLink & LocatedLink)[] {
  if (text.includes('[[')) {
    return wikilinksIn(text).map(({ syntax, destination, text, start }) => ({
      syntax,
      destination,
      text,
      field,
      start,
      written: destination,
    }));
  }
  const isResource = RESOURCE_FIELDS.has(field);
  if ((!isResource && !IMAGE_FIELD.test(field)) || text.length > MAX_KEY_BYTES || hasControlCharacter(text)) return [];
  return [{ syntax: isResource ? 'resource' : 'image', destination: text, text: '', field, start: 0, written: text }];
}

/** `scalars` are the header's values under their dotted names. */
export function headerLinks(scalars: readonly [name: string, value: string][]): WrittenLink[] {
  return scalars.flatMap(([field, text]) => linksInField(field, text));
}
