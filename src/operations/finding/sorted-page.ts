import { SheafError } from '../../base/errors.js';
import { scalarsOf } from '../../document/header/fields.js';
import { compareText } from '../../document/header/ordering.js';
import { idOf, isDocumentKey, keyOfId } from '../../document/keys.js';
import { DocumentText } from '../../document/reading.js';
import { MAX_DOCUMENT_BYTES } from '../../document/text.js';
import { indexedField } from '../../store/index/values.js';
import { type PageByField, type Placed, placedByField } from '../../store/queries/documents.js';
import type { Selection } from '../../store/queries/filters.js';
import { changeAt, firstVersionAfter, keysChangedAfter } from '../../store/queries/history.js';
import type { Snapshot } from '../../store/snapshot.js';
import { cursorFor, pageSize, type PAGING, placeOf } from '../core/paging.js';
import type { Parsed } from '../core/params.js';

const EVERY_DOCUMENT: Selection = { filters: [], prefixes: [] };

/** The order of documents by one field, as it is now or was at a revision. */
class FieldOrder {
  /** The place of a document without the field: after every rank. */
  private readonly last: string;
  private readonly remembered = new Map<string, Placed>();

  constructor(
    private readonly snapshot: Snapshot,
    private readonly field: string,
    private readonly descending: boolean,
    private readonly revision: number,
  ) {
    this.last = descending ? '0' : '9';
  }

  readonly compare = (a: Placed, b: Placed): number =>
    (this.descending ? -1 : 1) * compareText(a.place, b.place) || compareText(a.id, b.id);

  /** The first documents of a selection, as the index places them. */
  now(selection: Selection, page: Pick<PageByField, 'after' | 'limit' | 'only' | 'except'>): Promise<Placed[]> {
    const { field, descending, last: missing } = this;
    return placedByField(this.snapshot, selection, { field, descending, missing, ...page });
  }

  /** A document's place at the revision, or in its first version after it. */
  async earlier(id: string): Promise<Placed> {
    const placed = this.remembered.get(id) ?? { id, place: (await this.earlierRank(keyOfId(id))) ?? this.last };
    this.remembered.set(id, placed);
    return placed;
  }

  private async earlierRank(key: string): Promise<string | undefined> {
    const { snapshot, revision } = this;
    const version =
      (await changeAt(snapshot, key, revision))?.version ?? (await firstVersionAfter(snapshot, key, revision));
    if (version === undefined || ((await snapshot.sizeOf(version)) ?? 0) > MAX_DOCUMENT_BYTES) return undefined;
    const { fields } = new DocumentText(await snapshot.bytes({ key, version })).readHeader();
    const values = scalarsOf(fields).filter(([name]) => name === this.field);
    return values.map(([name, value]) => indexedField(name, value).rank).sort(compareText)[0];
  }
}

async function changedSince(snapshot: Snapshot, revision: number): Promise<string[]> {
  if (revision < snapshot.state.floor) {
    throw new SheafError('CONFLICT', 'gc has dropped history that this cursor needs; list again from the first page', {
      details: { parameter: 'cursor' },
    });
  }
  return (await keysChangedAfter(snapshot, revision)).filter(isDocumentKey).map(idOf);
}

/** Whether these changes have moved a document to, from or within the part of the order that follows `end`. */
async function reordersRest(order: FieldOrder, changed: string[], end: Placed): Promise<boolean> {
  for (const now of await order.now(EVERY_DOCUMENT, { only: changed, limit: changed.length })) {
    const earlier = await order.earlier(now.id);
    if (earlier.place !== now.place && [earlier, now].some((row) => order.compare(row, end) > 0)) return true;
  }
  return false;
}

/**
 * A document keeps the place that it had at the cursor's revision, so an edit to its sort field cannot carry it across
 * the cursor. The index gives that place for unchanged documents, and history for those that changed. The cursor's
 * revision moves up whenever that leaves the rest of the order as it is, so that each change is looked at once.
 */
export async function pageByField(
  snapshot: Snapshot,
  selection: Selection,
  input: Parsed<typeof PAGING> & { desc?: boolean },
  field: string,
): Promise<{ rows: string[]; next_cursor: string | undefined }> {
  const size = pageSize(input);
  const [place, id, revision] = placeOf<[string, string, number]>(input, '', '', snapshot.state.revision);
  const after = id ? { id, place } : undefined;
  const order = new FieldOrder(snapshot, field, input.desc === true, revision);
  const changed = await changedSince(snapshot, revision);
  const rows = await order.now(selection, { except: changed, after, limit: size + 1 });
  if (changed.length > 0) {
    for (const { id } of await order.now(selection, { only: changed, limit: changed.length })) {
      const row = await order.earlier(id);
      if (!after || order.compare(row, after) > 0) rows.push(row);
    }
    rows.sort(order.compare);
  }
  const end = rows.length > size ? rows[size - 1] : undefined;
  const ids = rows.slice(0, size).map((row) => row.id);
  if (!end) return { rows: ids, next_cursor: undefined };
  const pinned = changed.length > 0 && (await reordersRest(order, changed, end));
  const next_cursor = cursorFor(end.place, end.id, pinned ? revision : snapshot.state.revision);
  return { rows: ids, next_cursor };
}
