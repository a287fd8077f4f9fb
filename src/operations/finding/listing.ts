import { usage } from '../../base/errors.js';
import { fieldNamed, type Fields, setOwn } from '../../document/header/fields.js';
import {
  countSelected,
  type DocumentRow,
  documentRows,
  fieldsOfRow,
  selectedIds,
} from '../../store/queries/documents.js';
import type { Selection } from '../../store/queries/filters.js';
import type { Snapshot } from '../../store/snapshot.js';
import { defineRead } from '../core/operation.js';
import { cutPage, pageSize, PAGING, placeOf } from '../core/paging.js';
import { flag, line, list, type Parsed } from '../core/params.js';
import { FILTERS, selectionOf } from './filters.js';
import { pageByField } from './sorted-page.js';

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

interface Page {
  rows: string[];
  next_cursor?: string;
  /** The size of the whole selection, where it is known already. */
  total?: number;
}

export const listDocuments = defineRead({
  summary: 'List documents, filtered and sorted by their fields',
  role: 'reader',
  params: PARAMS,
  scans: true,
  async run(input, { snapshot, caller }) {
    const selection = selectionOf(input, caller);
    const extra = (input.fields ?? []).flatMap((names) => names.split(',')).map((name) => name.trim());
    if (extra.length > MAX_FIELDS) throw usage(`the listing is over the limit of ${MAX_FIELDS} fields`);
    const { sort = 'id' } = input;
    const {
      rows: ids,
      next_cursor,
      total,
    }: Page = await (sort === 'id'
      ? pageById(snapshot, selection, input)
      : pageByField(snapshot, selection, input, sort));
    const isWhole = next_cursor === undefined && input.cursor === undefined;
    const [count, rows] = await Promise.all([
      isWhole ? ids.length : (total ?? countSelected(snapshot, selection)),
      documentRows(snapshot, ids),
    ]);
    return { count, docs: rows.map((row) => listedRow(row, extra)), next_cursor };
  },
});

function listedRow({ id, type, title, version, frontmatter }: DocumentRow, extra: readonly string[]) {
  const row: Fields & Pick<DocumentRow, 'id' | 'type' | 'title' | 'version'> = { id, type, title, version };
  const fields = extra.length > 0 ? fieldsOfRow({ frontmatter }) : {};
  for (const name of extra) {
    const value = fieldNamed(fields, name);
    // The row's own id and version are never hidden by a field of the same name.
    if (name === 'id' || name === 'version') {
      if (value !== undefined) row[`frontmatter.${name}`] = value;
    } else if (name !== '' && name !== 'type' && name !== 'title') setOwn(row, name, value ?? null);
  }
  return row;
}

async function pageById(snapshot: Snapshot, selection: Selection, input: Input) {
  const after = input.cursor === undefined ? undefined : placeOf<[string]>(input, '')[0];
  const size = pageSize(input);
  const { ids, count } = await selectedIds(snapshot, selection, { after, descending: input.desc, limit: size + 1 });
  return { ...cutPage(ids, size, (id) => [id]), total: count };
}
