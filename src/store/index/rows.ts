import { asBuffer } from '../../base/bytes.js';
import { momentOf } from '../../document/header/dates.js';
import { getOwn, scalarsOf, type Value } from '../../document/header/fields.js';
import { MAX_RANK_LENGTH, naturalRank } from '../../document/header/ordering.js';
import { tagsIn } from '../../document/header/tags.js';
import { fileName, idOf } from '../../document/keys.js';
import { headerLinks } from '../../document/links/header-links.js';
import { linksFrom, type WrittenLink } from '../../document/links/link.js';
import type { Prose } from '../../document/markdown/prose.js';
import { DocumentText, labelOf, type Reading } from '../../document/reading.js';
import { documentWords, indexText, searchedValues } from '../../document/search/words.js';
import type { SearchEntry } from '../backend.js';
import type { Row } from '../schema.js';
import {
  DERIVED_TITLE,
  FIRST_BODY_LINK,
  indexedField,
  indexedMention,
  indexedName,
  indexedTarget,
  storable,
  TAG,
  tagRank,
  TAGS_AS_ONE,
} from './values.js';

/** Each item of a list repeats the list's name, so with no bound a small header could fill the index. */
const MAX_INDEXED_NAME = 512;

/** What the indexes hold for some documents. It depends on their keys and bytes alone. */
export interface IndexRows {
  documents: Row<'documents'>[];
  fields: Row<'fields'>[];
  links: Row<'links'>[];
  search: SearchEntry[];
  /** The ids whose bodies are as they were, so that `links` has only those of their headers. */
  keptLinks: string[];
}

export interface DocumentToIndex {
  key: string;
  /** Null where they were not loaded: the reading is complete, or the document is over the size limit. */
  bytes: Uint8Array | null;
  reading?: Reading;
  /** The indexes hold this key with the same body, and so with the same links. */
  sameBody?: boolean;
}

export function indexRows(documents: readonly DocumentToIndex[]): IndexRows {
  const rows: IndexRows = { documents: [], fields: [], links: [], search: [], keptLinks: [] };
  for (const document of documents) addRows(rows, document);
  return rows;
}

function completeReading({ bytes, reading = {}, sameBody = false }: DocumentToIndex): Required<Reading> {
  if (reading.header && reading.body) return { header: reading.header, body: reading.body };
  const text = new DocumentText(bytes && asBuffer(bytes));
  return { header: reading.header ?? text.readHeader(), body: reading.body ?? text.readBody({ withLinks: !sameBody }) };
}

function addRows(rows: IndexRows, document: DocumentToIndex): void {
  const { key, sameBody } = document;
  const id = idOf(key);
  const { header, body } = completeReading(document);
  const fault = header.fault ?? body.fault;
  const type = labelOf(header.fields, 'type');
  const ownTitle = labelOf(header.fields, 'title');
  const title = storable(ownTitle ?? body.heading ?? fileName(key));
  rows.documents.push({
    id,
    key,
    name: indexedName(key),
    rank: naturalRank(id),
    type: type && storable(type),
    title,
    problem: fault ? storable(fault.message) : null,
    stale_at: momentOf(labelOf(header.fields, 'stale_after') ?? '')?.instant ?? null,
    prose_tags: body.tags.join(' '),
    frontmatter: JSON.stringify(header.fields),
  });

  const scalars = scalarsOf(header.fields);
  const tags = getOwn(header.fields, 'tags');
  const values: typeof scalars = [
    ...scalars.filter(([name]) => name !== 'tags' && name.length <= MAX_INDEXED_NAME),
    ...tagsIn(tags).map((tag): [string, string] => ['tags', tag]),
  ];
  if (ownTitle === null) values.push([DERIVED_TITLE, title]);
  const fields = [...values.map(([name, value]) => indexedField(name, value)), ...tagRows(tags, body.tags)];
  for (const field of new Map(fields.map((each) => [`${each.name}\0${each.value}`, each])).values())
    rows.fields.push({ id, ...field });

  addLinks(rows, key, headerLinks(scalars), 0);
  if (sameBody) rows.keptLinks.push(id);
  else addLinks(rows, key, body, FIRST_BODY_LINK);

  rows.search.push({ id, ...documentWords(id, title, searchedValues(scalars), body) });
}

/** One for each tag, whatever its letter case. */
function tagRows(field: Value | undefined, inProse: readonly string[]): Omit<Row<'fields'>, 'id'>[] {
  const spellings = new Map([...tagsIn(field), ...inProse].toReversed().map((tag) => [tagRank(tag), tag]));
  const rows = Array.from(spellings, ([rank, tag]) => ({
    name: TAG,
    value: storable(tag.slice(0, MAX_RANK_LENGTH)),
    rank,
  }));
  if (typeof field === 'string' && field.includes(' '))
    rows.push({ name: TAGS_AS_ONE, value: '', rank: tagRank(field) });
  return rows;
}

function addLinks(rows: IndexRows, key: string, prose: Pick<Prose, 'links' | 'mentions'>, first: number): void {
  let ordinal = first;
  const add = (written: readonly WrittenLink[], indexed: typeof indexedTarget) => {
    if (written.length === 0) return;
    const source = idOf(key);
    for (const link of linksFrom(key, written)) {
      const { target, form, path } = indexed(link);
      const field = link.field === undefined ? null : storable(link.field.slice(0, MAX_INDEXED_NAME));
      rows.links.push({ source, ordinal, target, form, path, text: storable(link.text), field });
      ordinal++;
    }
  };
  add(prose.links, indexedTarget);
  add(prose.mentions, indexedMention);
}

export function blobRow(key: string): Row<'blobs'> {
  return { key, name: indexedName(key), words: indexText(key) };
}
