import { SheafError } from '../base/errors.js';
import { type Fields, getOwn, scalarsOf, textOf } from './header/fields.js';
import { fieldsOf } from './header/frontmatter.js';
import { instantOf } from './header/ordering.js';
import { findSections, splitSections } from './header/sections.js';
import type { Link } from './markdown/links.js';
import { indexText } from './search/words.js';
import { decodeDocument, documentTooLarge } from './text.js';

/** Each item of a list repeats the list's name, so with no bound a small header could fill the index. */
const MAX_INDEXED_NAME = 512;

/** All that the indexes hold about a document. It depends on the key and the bytes alone. */
export interface Analysis {
  type: string | null;
  title: string | null;
  /** Why the document is malformed. */
  problem: string | null;
  staleAt: number | null;
  /** The fields as JSON. */
  frontmatter: string;
  /** Each scalar of the frontmatter, under its dotted name. */
  fields: [name: string, value: string][];
  links: Link[];
  searchTitle: string;
  searchBody: string;
}

export interface Readable {
  fields: Fields;
  body: string;
  problem: string | null;
}

/** As much of a document as can be read. Never fails on its content. Null stands for one over the size limit. */
export function readLeniently(bytes: Buffer | null): Readable {
  if (bytes === null) return { fields: {}, body: '', problem: documentTooLarge().message };
  let text = '';
  try {
    text = decodeDocument(bytes);
    const { header, body } = splitSections(text);
    return { fields: fieldsOf(header), body, problem: null };
  } catch (error) {
    if (!(error instanceof SheafError)) throw error;
    return { fields: {}, body: findSections(text)?.body ?? text, problem: error.message };
  }
}

function labelOf(fields: Fields, name: string): string | null {
  const value = getOwn(fields, name) ?? '';
  return value === '' ? null : storable(textOf(value));
}

export async function analyse(key: string, bytes: Buffer | null, withLinks = true): Promise<Analysis> {
  const { fields, body, problem } = readLeniently(bytes);
  const scalars = scalarsOf(fields);
  const searched = scalars.filter(([name]) => name !== 'title').map(([, value]) => value);
  const title = labelOf(fields, 'title');
  const links = withLinks && /\][(:]/.test(body) ? (await import('./markdown/links.js')).linksOf(key, body) : [];
  return {
    type: labelOf(fields, 'type'),
    title,
    problem: problem && storable(problem),
    staleAt: instantOf(labelOf(fields, 'stale_after') ?? '') ?? null,
    frontmatter: JSON.stringify(fields),
    fields: scalars
      .filter(([name]) => name.length <= MAX_INDEXED_NAME)
      .map(([name, value]) => [storable(name), storable(value)]),
    links: links.map(({ target, text }) => ({ target: storable(target), text: storable(text) })),
    searchTitle: indexText(title ?? ''),
    searchBody: indexText(`${body}\n${searched.join('\n')}`),
  };
}

/** PostgreSQL holds neither NUL nor half a surrogate pair in text. */
function storable(text: string): string {
  return text.replaceAll('\0', '\ufffd').toWellFormed();
}
