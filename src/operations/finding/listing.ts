import { slices } from '../../base/collections.js';
import { usage } from '../../base/errors.js';
import { fieldNamed, type Fields, setOwn } from '../../document/header/fields.js';
import type { Sql } from '../../store/backend.js';
import { countOf, fragment, startsWith } from '../../store/queries/fragments.js';
import { defineRead } from '../core/operation.js';
import { cutPage, pageSize, PAGING, placeOf } from '../core/paging.js';
import { flag, line, list, type Parsed } from '../core/params.js';
import { FILTERS, filtersOf, matchingIds } from './filters.js';
import { pageByField, type Query } from './sorted-page.js';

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
