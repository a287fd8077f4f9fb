import { versionOf } from '../../base/digest.js';
import { rankOf } from '../../document/header/ordering.js';
import { foldCase, idOf, MAX_KEY_BYTES } from '../../document/keys.js';
import { isBareName, isWikilink, linkName, type Target } from '../../document/links/link.js';
import type { Row } from '../schema.js';

// Keeps a row of `fields` within what a PostgreSQL index entry can hold.
const MAX_LENGTH = 100;

/** Long text is held as its start and its digest, which still tells equal from unequal. */
export function shortened(text: string): string {
  return text.length <= MAX_LENGTH ? text : text.slice(0, 20).toWellFormed() + versionOf(text);
}

export function isShortened(value: string): boolean {
  return /sha256:[\da-f]{64}$/.test(value);
}

/** PostgreSQL holds neither NUL nor half a surrogate pair in text. */
export function storable(text: string): string {
  return text.replaceAll('\0', '\ufffd').toWellFormed();
}

export function indexedField(name: string, value: string): { name: string; value: string; rank: string } {
  const text = storable(value);
  return { name: shortened(storable(name)), value: shortened(text), rank: rankOf(text) };
}

/** Rows of `fields` that no header has: each tag, from the header or the prose, and the title of a document with no such field. */
export const TAG = '\u0001tag';
/** `tags: deep sea` is two tags to Jekyll and Hugo, and one to some people. Such a text is found whole too, and never listed. */
export const TAGS_AS_ONE = '\u0001tags';
export const DERIVED_TITLE = '\u0001title';

/** The rank of a tag's row. */
export function tagRank(tag: string): string {
  return shortened(foldCase(storable(tag)));
}

/** A `linkName` as the indexes hold it. */
export function indexedName(path: string): string {
  return shortened(storable(linkName(path)));
}

/**
 * No id starts with `/`. In `links` these mark the targets that are names, whose links are resolved when they are asked for.
 * The first is for the wikilinks that are `isBareName`. The last is for mentions, which only a move asks for.
 */
export const NAME_MARKS = { bare: '/b', other: '/o', mention: '/m' };

/** A link to a document's key is held by that id, and any other by its name, with its path. */
export function indexedTarget({ form, path }: Target): Pick<Row<'links'>, 'target' | 'form' | 'path'> {
  const stored = storable(path);
  if (form === 'document' && Buffer.byteLength(stored) <= MAX_KEY_BYTES)
    return { target: idOf(stored), form, path: null };
  const isBare = isWikilink(form) && isBareName(stored);
  return { target: NAME_MARKS[isBare ? 'bare' : 'other'] + indexedName(stored), form, path: stored };
}

export function indexedMention({ form, path }: Target): ReturnType<typeof indexedTarget> {
  return { target: NAME_MARKS.mention + indexedName(path), form, path: storable(path) };
}

/** The links of a header are numbered from 0, and those of a body from here, so that a patch can leave the body's alone. */
export const FIRST_BODY_LINK = 1_000_000;
/** Those that a kind makes of a header's fields lie between the two. */
export const FIRST_REF_LINK = 500_000;
