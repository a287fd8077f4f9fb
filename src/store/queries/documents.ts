import { slices } from '../../base/collections.js';
import type { Fields } from '../../document/header/fields.js';
import type { Term } from '../../document/search/words.js';
import type { Queryable } from '../backend.js';
import { shortened } from '../index/values.js';
import type { Snapshot } from '../snapshot.js';
import { matchingIds, type Selection } from './filters.js';
import { allOf, countOf, fragment, startsWith } from './fragments.js';

const IDS_PER_STATEMENT = 5000;

export interface DocumentRow {
  id: string;
  key: string;
  type: string | null;
  title: string | null;
  version: string;
  size: number;
  /** The fields as JSON. */
  frontmatter: string;
}

export function fieldsOfRow({ frontmatter }: Pick<DocumentRow, 'frontmatter'>): Fields {
  return JSON.parse(frontmatter) as Fields;
}

/** In the order of the ids. */
export async function documentRows({ sql }: Queryable, ids: readonly string[]): Promise<DocumentRow[]> {
  const found = new Map<string, DocumentRow>();
  for (const some of slices(ids, IDS_PER_STATEMENT)) {
    const rows = await sql.all<DocumentRow>(
      'SELECT id, d.key, type, title, version, size, frontmatter FROM documents AS d JOIN heads AS h ON h.key = d.key WHERE id IN ?',
      [some],
    );
    for (const row of rows) found.set(row.id, row);
  }
  return ids.flatMap((id) => found.get(id) ?? []);
}

/** Those among some documents that are malformed or have no type. */
export async function typelessAmong({ sql }: Queryable, ids: readonly string[]) {
  const found = [];
  for (const some of slices(ids, IDS_PER_STATEMENT)) {
    const select = 'SELECT key, problem FROM documents WHERE type IS NULL AND id IN ? ORDER BY id';
    found.push(...(await sql.all<{ key: string; problem: string | null }>(select, [some])));
  }
  return found;
}

export interface PageOfIds {
  /** The id with which the page before ended. */
  after?: string;
  descending?: boolean;
  limit?: number;
}

/** `count` is that of the whole selection, where the database had to find all of it anyway. */
export async function selectedIds(
  { sql, backend }: Snapshot,
  selection: Selection,
  page: PageOfIds = {},
): Promise<{ ids: string[]; count?: number }> {
  const { after, descending = false, limit = Number.MAX_SAFE_INTEGER } = page;
  const past = after === undefined ? [] : [fragment(descending ? 'id < ?' : 'id > ?', after)];
  const { text, parameters } = matchingIds(selection, ...past);
  const findsAll = selection.filters.length > 1 && after === undefined && !backend.dialect.mergesRanges;
  const select = findsAll ? `SELECT id, count(*) OVER () AS count FROM (${text}) AS matching` : text;
  const rows = await sql.all<{ id: string; count?: number }>(
    `${select} ORDER BY 1${descending ? ' DESC' : ''} LIMIT ?`,
    [...parameters, limit],
  );
  return { ids: rows.map(({ id }) => id), count: rows[0]?.count };
}

export function countSelected({ sql, backend }: Snapshot, selection: Selection): Promise<number> {
  const { text, parameters } = matchingIds(selection);
  // Ranges are merged only where the query has an order. Otherwise a table is built for each.
  const ordered = selection.filters.length > 1 && backend.dialect.mergesRanges ? ' ORDER BY 1 LIMIT 2147483647' : '';
  return countOf(sql, `(${text}${ordered}) AS matching`, parameters);
}

/** A document, and the rank of its value of a field. */
export interface Placed {
  id: string;
  place: string;
}

export interface PageByField {
  field: string;
  descending: boolean;
  /** The place of a document that lacks the field. */
  missing: string;
  after?: Placed;
  limit: number;
  only?: readonly string[];
  except?: readonly string[];
}

/** The first documents of a selection in the order of a field, and then of their ids. */
export function placedByField({ sql }: Queryable, selection: Selection, page: PageByField): Promise<Placed[]> {
  const { field, descending, missing, after, limit, only, except = [] } = page;
  const ids = matchingIds(
    selection,
    ...(only ? [fragment('id IN ?', only)] : []),
    ...(except.length > 0 ? [fragment('NOT (id IN ?)', except)] : []),
  );
  const past = allOf(
    after
      ? [fragment(`place ${descending ? '<' : '>'} ? OR (place = ? AND id > ?)`, after.place, after.place, after.id)]
      : [],
  );
  // `|| ''` keeps the planner on the index of ids.
  return sql.all(
    `WITH placed AS MATERIALIZED (
       SELECT id, coalesce((SELECT min(rank || '') FROM fields AS f WHERE f.id = m.id AND name = ?), ?) AS place
       FROM (${ids.text}) AS m
     ) SELECT id, place FROM placed WHERE ${past.text} ORDER BY place${descending ? ' DESC' : ''}, id LIMIT ?`,
    [shortened(field), missing, ...ids.parameters, ...past.parameters, limit],
  );
}

/** The documents of a selection that have every term, best first. Each term has at least one word. */
export function searchDocuments(
  { backend, sql }: Snapshot,
  terms: readonly Term[],
  { filters, prefixes }: Selection,
  page: { limit: number; offset: number },
): Promise<{ ids: string[]; count: number }> {
  const passing = matchingIds({ filters, prefixes: [] });
  const byFields = filters.length > 0 ? [fragment(`id IN (${passing.text})`, ...passing.parameters)] : [];
  return backend.search.find(sql, { terms, filters: [...startsWith('id', ...prefixes), ...byFields], ...page });
}
