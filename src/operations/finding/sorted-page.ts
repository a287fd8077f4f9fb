import { SheafError } from '../../base/errors.js';
import { compareText, naturalRank, rankOf } from '../../document/header/ordering.js';
import { idOf, isDocumentKey, keyOfId } from '../../document/keys.js';
import { MAX_DOCUMENT_BYTES } from '../../document/text.js';
import { indexRows } from '../../store/index/rows.js';
import type { Selection } from '../../store/queries/filters.js';
import { keysChangedAfter, versionAround } from '../../store/queries/history.js';
import { lastPlace, type Placed, sortedDocuments, type SortedPage, type SortKey } from '../../store/queries/sorting.js';
import { indexedNames, isHeadField } from '../../store/queries/values.js';
import type { Snapshot } from '../../store/snapshot.js';
import { cursorFor, pageSize, type PAGING, placeOf } from '../core/paging.js';
import type { Parsed } from '../core/params.js';

const EVERY_DOCUMENT: Selection = { filters: [], prefixes: [] };

/** The order of documents by some fields, as it is now or was at a revision. */
class FieldOrder {
  private readonly remembered = new Map<string, Placed>();

  constructor(
    private readonly snapshot: Snapshot,
    private readonly keys: readonly SortKey[],
    private readonly revision: number,
  ) {}

  readonly compare = (a: Placed, b: Placed): number => {
    const byEachKey = this.keys.map(
      ({ descending }, at) => (descending ? -1 : 1) * compareText(a.places[at] ?? '', b.places[at] ?? ''),
    );
    return byEachKey.find((order) => order !== 0) ?? compareText(a.id, b.id);
  };

  /** The first documents of a selection, as the index places them. */
  now(selection: Selection, page: SortedPage): Promise<Placed[]> {
    return sortedDocuments(this.snapshot, selection, this.keys, page);
  }

  /** A document's place at the revision, or in its first version after it. */
  async earlier(id: string): Promise<Placed> {
    const placed = this.remembered.get(id) ?? { id, places: await this.earlierPlaces(id) };
    this.remembered.set(id, placed);
    return placed;
  }

  private async earlierPlaces(id: string): Promise<string[]> {
    const { snapshot } = this;
    const state = await versionAround(snapshot, keyOfId(id), this.revision);
    if (!state) return this.keys.map(lastPlace);
    const isReadable = ((await snapshot.sizeOf(state.version)) ?? 0) <= MAX_DOCUMENT_BYTES;
    const { fields } = indexRows([
      { key: state.key, bytes: isReadable ? await snapshot.bytes(state) : null, sameBody: true },
    ]);
    return this.keys.map((key) => {
      if (key.name === 'id') return naturalRank(id);
      if (isHeadField(key.name)) return rankOf(key.name === '@actor' ? state.actor : state.timestamp);
      const values = fields.filter(({ name, value }) => indexedNames(key.name).includes(name) && value !== '');
      return values.map(({ rank }) => rank).sort(compareText)[0] ?? lastPlace(key);
    });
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
    if (order.compare(earlier, now) !== 0 && [earlier, now].some((row) => order.compare(row, end) > 0)) return true;
  }
  return false;
}

/**
 * A document keeps the place that it had at the cursor's revision, so an edit to its sort field cannot carry it across
 * the cursor. The index gives that place for unchanged documents, and history for those that changed. The cursor's
 * revision moves up whenever that leaves the rest of the order as it is, so that each change is looked at once.
 */
export async function pageByKeys(
  snapshot: Snapshot,
  selection: Selection,
  input: Parsed<typeof PAGING>,
  keys: readonly SortKey[],
): Promise<{ rows: string[]; next_cursor: string | undefined }> {
  const size = pageSize(input);
  const [id, revision, ...places] = placeOf<[string, number, ...string[]]>(
    input,
    '',
    snapshot.state.revision,
    ...keys.map(() => ''),
  );
  const after = id ? { id, places } : undefined;
  const order = new FieldOrder(snapshot, keys, revision);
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
  const next_cursor = cursorFor(end.id, pinned ? revision : snapshot.state.revision, ...end.places);
  return { rows: ids, next_cursor };
}
