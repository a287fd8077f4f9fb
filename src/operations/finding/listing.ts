import { slices } from '../../base/collections.js';
import { usage } from '../../base/errors.js';
import type { Fields, Value } from '../../document/header/fields.js';
import { countSelected, type DocumentRow, documentRows, selectedIds } from '../../store/queries/documents.js';
import type { Selection } from '../../store/queries/filters.js';
import type { SortKey } from '../../store/queries/sorting.js';
import { countReady, readyDocuments } from '../../store/queries/work.js';
import type { Snapshot } from '../../store/snapshot.js';
import { defineRead } from '../core/operation.js';
import { cutPage, pageSize, PAGING, placeOf } from '../core/paging.js';
import { atMostOne, flag, line, type Parsed } from '../core/params.js';
import { listDeleted } from '../objects/deleting.js';
import { fieldsToShow, labelsOf, namesIn, withFields } from './columns.js';
import { doubtsAbout } from './doubts.js';
import { FILTERS, selectionOf } from './filters.js';
import { pageOfGroups } from './grouping.js';
import { pageByKeys } from './sorted-page.js';

const MAX_SORT_KEYS = 8;
/** Headers are fetched for so many rows at a time, so that a long listing does not hold them all. */
const ROWS_AT_ONCE = 2000;

const PARAMS = {
  ...FILTERS,
  fields: fieldsToShow,
  sort: line('Order by these fields, as in priority,-due; a - reverses one, and documents without it come last'),
  desc: flag('Reverse the order'),
  group_by: line('Count the documents by the values of this field, and list those'),
  deleted: flag('List the deleted documents and blobs that restore can bring back'),
  ...PAGING,
};

type Input = Parsed<typeof PARAMS>;

export type ListedDocument = Fields & { id: string; type?: Value; title?: Value; version: string };

export interface ListReceipt {
  count: number;
  /** Empty with `group_by`. */
  docs: ListedDocument[];
  groups?: { value: Value; count: number }[];
  /** With filters: how many documents are malformed. */
  unreadable?: number;
  next_cursor?: string;
}

interface Page {
  rows: string[];
  next_cursor?: string;
  /** The size of the whole selection, where it is known already. */
  total?: number;
}

export function sortKeysOf({ sort, desc = false }: Pick<Input, 'sort' | 'desc'>): SortKey[] {
  const keys = namesIn(sort === undefined ? [] : [sort]).map((typed) => ({
    name: typed.replace(/^-/, ''),
    descending: typed.startsWith('-') !== desc,
  }));
  if (keys.length > MAX_SORT_KEYS) throw usage(`the listing is over the limit of ${MAX_SORT_KEYS} fields to sort by`);
  return keys;
}

export const listDocuments = defineRead({
  summary: 'List documents, filtered, sorted or grouped by their fields',
  role: 'reader',
  params: PARAMS,
  scans: true,
  check(input) {
    for (const other of Object.keys(PARAMS))
      if (!['deleted', 'prefix', ...Object.keys(PAGING)].includes(other)) atMostOne<string>(input, 'deleted', other);
    for (const other of ['fields', 'sort', 'desc'] as const) atMostOne(input, 'group_by', other);
    if (input.sort === undefined) atMostOne(input, 'ready', 'desc');
  },
  async run(input, context): Promise<ListReceipt> {
    if (input.deleted) return listDeleted(context, input);
    const { snapshot, caller } = context;
    const selection = selectionOf(input, caller);
    if (input.group_by !== undefined) {
      const { count, groups, next_cursor } = await pageOfGroups(snapshot, selection, input.group_by, input);
      const doubts = await doubtsAbout(context, selection, { isEmpty: count === 0, ordering: [input.group_by] });
      return { count, docs: [], groups, ...doubts, next_cursor };
    }
    const names = namesIn(input.fields);
    const keys = sortKeysOf(input);
    const unsorted = input.ready ? pageOfWork : pageById;
    const page: Page = await (keys.length === 0
      ? unsorted(snapshot, selection, input)
      : pageByKeys(snapshot, selection, input, keys));
    const { rows: ids, next_cursor, total } = page;
    const isWhole = next_cursor === undefined && input.cursor === undefined;
    const [count, docs] = await Promise.all([
      isWhole ? ids.length : (total ?? countSelected(snapshot, selection)),
      listedRows(snapshot, ids, names),
    ]);
    const ordering = keys.map(({ name }) => name).filter((name) => name !== 'id');
    return { count, docs, ...(await doubtsAbout(context, selection, { isEmpty: count === 0, ordering })), next_cursor };
  },
});

async function listedRows(
  snapshot: Snapshot,
  ids: readonly string[],
  names: readonly string[],
): Promise<ListedDocument[]> {
  const own = (row: DocumentRow) => {
    const { type, title } = labelsOf(row);
    return { id: row.id, type, title, version: row.version };
  };
  const listed = [];
  for (const some of slices(ids, ROWS_AT_ONCE))
    listed.push(...(await withFields(snapshot, await documentRows(snapshot, some), names, own)));
  return listed;
}

async function pageById(snapshot: Snapshot, selection: Selection, input: Input) {
  const after = input.cursor === undefined ? undefined : placeOf<[string]>(input, '')[0];
  const size = pageSize(input);
  const { ids, count } = await selectedIds(snapshot, selection, { after, descending: input.desc, limit: size + 1 });
  return { ...cutPage(ids, size, (id) => [id]), total: count };
}

/** In the order in which `claim take` would take them. */
async function pageOfWork(snapshot: Snapshot, selection: Selection, input: Input): Promise<Page> {
  const after = input.cursor === undefined ? undefined : placeOf<[string, string]>(input, '', '');
  const size = pageSize(input);
  const { rows, next_cursor } = cutPage(
    await readyDocuments(snapshot, selection, { after, limit: size + 1 }),
    size,
    ({ place, id }) => [place, id],
  );
  return { rows: rows.map(({ id }) => id), next_cursor, total: await countReady(snapshot, selection) };
}
