import { textOf, typedValue, type Value } from '../../document/header/fields.js';
import { indexedField, isShortened } from '../../store/index/values.js';
import { countSelected, documentRows, valuesInRow } from '../../store/queries/documents.js';
import type { Selection } from '../../store/queries/filters.js';
import { type Group, groupsByField, tagCounts } from '../../store/queries/groups.js';
import type { Snapshot } from '../../store/snapshot.js';
import { defineRead } from '../core/operation.js';
import { pageByOffset, PAGING } from '../core/paging.js';
import type { Parsed } from '../core/params.js';
import { doubtsAbout } from './doubts.js';
import { FILTERS, selectionOf } from './filters.js';

/** A document counts once for each item of a list. Those with no value come last, under null. */
export async function pageOfGroups(
  snapshot: Snapshot,
  selection: Selection,
  field: string,
  paging: Parsed<typeof PAGING>,
) {
  const [count, { groups, holders }] = await Promise.all([
    countSelected(snapshot, selection),
    groupsByField(snapshot, selection, field),
  ]);
  const { rows, next_cursor } = pageByOffset([...groups, ...(count > holders ? [null] : [])], paging);
  const needsHeader = (group: Group | null): group is Group => group !== null && mayDifferInHeader(group.value);
  const examples = await documentRows(
    snapshot,
    rows.filter(needsHeader).map(({ example }) => example),
  );
  const byId = new Map(examples.map((row) => [row.id, row]));
  const valueOf = (group: Group): Value => {
    const row = needsHeader(group) ? byId.get(group.example) : undefined;
    const values = row ? valuesInRow(row, field) : [];
    return values.find((value) => indexedField(field, textOf(value)).value === group.value) ?? group.value;
  };
  return {
    count,
    groups: rows.map((group) =>
      group ? { value: valueOf(group), count: group.count } : { value: null, count: count - holders },
    ),
    next_cursor,
  };
}

/** The index holds every value as text, and a long one only in part. */
function mayDifferInHeader(value: string): boolean {
  return typedValue(value) !== value || isShortened(value);
}

export const tags = defineRead({
  summary: 'List the tags in use, from headers and prose, the commonest first',
  role: 'reader',
  params: { ...FILTERS, ...PAGING },
  scans: true,
  async run(input, context) {
    const selection = selectionOf(input, context.caller);
    const all = await tagCounts(context.snapshot, selection);
    const { rows, next_cursor } = pageByOffset(all, input);
    return {
      count: all.length,
      tags: rows,
      ...(await doubtsAbout(context, selection, { isEmpty: all.length === 0 })),
      next_cursor,
    };
  },
});
