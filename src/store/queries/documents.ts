import { slices } from '../../base/collections.js';
import { type Fields, getOwn, leavesOf, type Value } from '../../document/header/fields.js';
import { tagsIn } from '../../document/header/tags.js';
import { labelOf } from '../../document/reading.js';
import type { Queryable } from '../backend.js';
import type { Snapshot } from '../snapshot.js';
import { matchingIds, type Selection } from './filters.js';
import { countOf, countWhere, fragment, startsWith } from './fragments.js';

const IDS_PER_STATEMENT = 5000;

export interface DocumentRow {
  id: string;
  key: string;
  type: string | null;
  title: string;
  version: string;
  size: number;
  /** The fields as JSON. */
  frontmatter: string;
}

export function fieldsOfRow({ frontmatter }: Pick<DocumentRow, 'frontmatter'>): Fields {
  return JSON.parse(frontmatter) as Fields;
}

/** A document's values of a field, as its rows in the index have them but whole, and with their types. */
export function valuesInRow(row: Pick<DocumentRow, 'frontmatter' | 'title'>, name: string): Value[] {
  const fields = fieldsOfRow(row);
  if (name === 'title' && labelOf(fields, name) === null) return [row.title];
  if (name === 'tags') return tagsIn(getOwn(fields, name));
  return leavesOf(fields).flatMap(([own, value]) => (own === name ? value : []));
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
export async function flawedAmong({ sql }: Queryable, ids: readonly string[]) {
  const found = [];
  for (const some of slices(ids, IDS_PER_STATEMENT)) {
    const select =
      'SELECT key, problem FROM documents WHERE (type IS NULL OR problem IS NOT NULL) AND id IN ? ORDER BY id';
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
  const { text, parameters } = (await matchingIds({ sql }, selection))(...past);
  const findsAll = selection.filters.length > 1 && after === undefined && !backend.dialect.mergesRanges;
  const select = findsAll ? `SELECT id, count(*) OVER () AS count FROM (${text}) AS matching` : text;
  const rows = await sql.all<{ id: string; count?: number }>(
    `${select} ORDER BY 1${descending ? ' DESC' : ''} LIMIT ?`,
    [...parameters, limit],
  );
  return { ids: rows.map(({ id }) => id), count: rows[0]?.count };
}

export async function countSelected({ sql, backend }: Snapshot, selection: Selection): Promise<number> {
  const { text, parameters } = (await matchingIds({ sql }, selection))();
  // Ranges are merged only where the query has an order. Otherwise a table is built for each.
  const ordered = selection.filters.length > 1 && backend.dialect.mergesRanges ? ' ORDER BY 1 LIMIT 2147483647' : '';
  return countOf(sql, `(${text}${ordered}) AS matching`, parameters);
}

/** The malformed documents under some prefixes, which a filter may pass over wrongly. */
export function countMalformed({ sql }: Queryable, prefixes: Selection['prefixes']): Promise<number> {
  return countWhere(sql, 'documents', [fragment('problem IS NOT NULL'), ...startsWith('id', ...prefixes)]);
}
