import { fieldNamed, type Fields, scalarsOf, setOwn } from '../document/fields.js';
import { idOf, isDocumentKey } from '../document/keys.js';
import { compareText, rankOf } from '../document/ordering.js';
import { SheafError, usage } from '../output/errors.js';
import type { Fragment, Sql } from '../store/backend.js';
import { shortened } from '../store/index-values.js';
import { countOf, fragment, slices, startsWith } from '../store/fragments.js';
import { changeAt, sizeOf, spellingsOf } from '../store/history.js';
import { sourceOf } from '../store/indexer.js';
import type { Snapshot } from '../store/snapshot.js';
import { type Filter, FILTERS, filtersOf, matchingIds } from './filters.js';
import { defineRead } from './operation.js';
import { cutPage, pageSize, PAGING, placeOf } from './paging.js';
import { flag, line, list, type Parsed } from './params.js';

const MAX_FIELDS = 200;

const PARAMS = {
  ...FILTERS,
  where: list('A condition on a field: name=a,b for any of the values, or !=, <, <=, > or >='),
  fields: list('More fields to show, separated by commas'),
  sort: line('Order by this field; documents without it come last'),
  desc: flag('Reverse the order'),
  ...PAGING,
};

type Input = Parsed<typeof PARAMS>;

interface Query {
  filters: Filter[];
  conditions: Fragment[];
  size: number;
}

export interface DocumentRow {
  id: string;
  key: string;
  type: string | null;
  title: string | null;
  version: string;
  size: number;
  frontmatter: string;
}

export const listDocuments = defineRead({
  summary: 'List documents, filtered and sorted by their fields',
  role: 'reader',
  params: PARAMS,
  async run(input, { snapshot, caller }) {
    const query = {
      filters: filtersOf(input),
      conditions: startsWith('id', input.prefix, caller.scope),
      size: pageSize(input),
    };
    const extra = (input.fields ?? []).flatMap((names) => names.split(',')).map((name) => name.trim());
    if (extra.length > MAX_FIELDS) throw usage(`the listing is over the limit of ${MAX_FIELDS} fields`);
    const { sort = 'id' } = input;
    const { rows, next_cursor } = await (sort === 'id'
      ? pageById(snapshot.sql, query, input)
      : pageByField(snapshot, query, input, sort));
    const all = matchingIds(query.filters, query.conditions);
    const whole = next_cursor === undefined && input.cursor === undefined;
    // With an order, SQLite merges the ranges as it reads them, and builds no table for each.
    const ordered = query.filters.length > 1 ? ' ORDER BY 1 LIMIT 2147483647' : '';
    const count = whole
      ? rows.length
      : await countOf(snapshot.sql, `(${all.text}${ordered}) AS matching`, all.parameters);
    const ids = rows.map(({ id }) => id);
    const docs = (await documentRows(snapshot.sql, ids)).map((row) => listedRow(row, extra));
    return { count, docs, next_cursor };
  },
});

/** In the order of the ids. */
export async function documentRows(sql: Sql, ids: readonly string[]): Promise<DocumentRow[]> {
  const found = new Map<string, DocumentRow>();
  for (const some of slices(ids, 5000)) {
    const rows = await sql.all<DocumentRow>(
      'SELECT id, d.key, type, title, version, size, frontmatter FROM documents AS d JOIN heads AS h ON h.key = d.key WHERE id IN ?',
      [some],
    );
    for (const row of rows) found.set(row.id, row);
  }
  return ids.flatMap((id) => found.get(id) ?? []);
}

function listedRow({ id, type, title, version, frontmatter }: DocumentRow, extra: readonly string[]) {
  const row: Fields & Pick<DocumentRow, 'id' | 'type' | 'title' | 'version'> = { id, type, title, version };
  const fields = extra.length > 0 ? (JSON.parse(frontmatter) as Fields) : {};
  for (const name of extra) {
    const value = fieldNamed(fields, name);
    // The row's own id and version are never hidden by a field of the same name.
    if (name === 'id' || name === 'version') {
      if (value !== undefined) row[`frontmatter.${name}`] = value;
    } else if (name !== '' && name !== 'type' && name !== 'title') setOwn(row, name, value ?? null);
  }
  return row;
}

async function pageById(sql: Sql, { filters, conditions, size }: Query, input: Input) {
  const [after] = placeOf<[string]>(input, '');
  const { text, parameters } = matchingIds(filters, [
    ...(after ? [fragment(input.desc ? 'id < ?' : 'id > ?', after)] : []),
    ...conditions,
  ]);
  const rows = await sql.all<{ id: string }>(`${text} ORDER BY 1${input.desc ? ' DESC' : ''} LIMIT ?`, [
    ...parameters,
    size + 1,
  ]);
  return cutPage(rows, size, ({ id }) => [id]);
}

interface Placed {
  id: string;
  place: string;
}

/**
 * A document keeps the place that it had when the first page was read, so an edit to its sort field cannot carry it
 * across the cursor. The index gives that place for unchanged documents, and history for the few that changed.
 */
async function pageByField(snapshot: Snapshot, { filters, conditions, size }: Query, input: Input, field: string) {
  const { sql } = snapshot;
  const [afterPlace, afterId, start] = placeOf<[string, string, number]>(input, '', '', snapshot.state.revision);
  if (start < snapshot.state.floor) {
    throw new SheafError('CONFLICT', 'gc has dropped history that this cursor needs; list again from the first page', {
      details: { parameter: 'cursor' },
    });
  }
  const [direction, last] = input.desc ? [-1, '0'] : [1, '9'];
  const order = (a: Placed, b: Placed) => direction * compareText(a.place, b.place) || compareText(a.id, b.id);
  const changedKeys = await sql.all<{ key: string }>('SELECT DISTINCT key FROM history WHERE revision > ?', [start]);
  const changed = changedKeys
    .map(({ key }) => key)
    .filter(isDocumentKey)
    .map(idOf);
  const unchanged = matchingIds(filters, [
    ...conditions,
    ...(changed.length > 0 ? [fragment('NOT (id IN ?)', changed)] : []),
  ]);
  const past = afterId
    ? fragment(`place ${input.desc ? '<' : '>'} ? OR (place = ? AND id > ?)`, afterPlace, afterPlace, afterId)
    : fragment('1 = 1');
  const rows = await sql.all<Placed>(
    `WITH placed AS MATERIALIZED (
       SELECT id, coalesce((SELECT min(rank || '') FROM fields AS f WHERE f.id = m.id AND name = ?), '${last}') AS place FROM (${unchanged.text}) AS m
     ) SELECT id, place FROM placed WHERE ${past.text} ORDER BY place${input.desc ? ' DESC' : ''}, id LIMIT ?`,
    [shortened(field), ...unchanged.parameters, ...past.parameters, size + 1],
  );
  const moved = matchingIds(filters, [...conditions, fragment('id IN ?', changed)]);
  for (const { id } of changed.length > 0 ? await sql.all<{ id: string }>(moved.text, moved.parameters) : []) {
    const row = { id, place: (await placeAt(snapshot, id, field, start)) ?? last };
    if (!afterId || order(row, { id: afterId, place: afterPlace }) > 0) rows.push(row);
  }
  return cutPage(changed.length > 0 ? rows.sort(order) : rows, size, ({ id, place }) => [place, id, start]);
}

/** The rank of a field at a revision, or in the first version after it. */
async function placeAt(snapshot: Snapshot, id: string, field: string, revision: number): Promise<string | undefined> {
  const key = `${id}.md`;
  const first =
    'SELECT version FROM history WHERE key IN ? AND revision > ? AND version IS NOT NULL ORDER BY revision LIMIT 1';
  const version =
    (await changeAt(snapshot.sql, key, revision))?.version ??
    (await snapshot.sql.get<{ version: string }>(first, [spellingsOf(key), revision]))?.version;
  if (version === undefined) return undefined;
  const { readLeniently } = await import('../document/analysis.js');
  const { bytes } = await sourceOf(snapshot, { key, version, size: (await sizeOf(snapshot.sql, version)) ?? 0 });
  const values = scalarsOf(readLeniently(bytes).fields).filter(([name]) => name === field);
  return values.map(([, value]) => rankOf(value.replaceAll('\0', '\ufffd'))).sort(compareText)[0];
}
