import { SheafError } from '../../base/errors.js';
import { scalarsOf } from '../../document/header/fields.js';
import { compareText, rankOf } from '../../document/header/ordering.js';
import { idOf, isDocumentKey } from '../../document/keys.js';
import { MAX_DOCUMENT_BYTES } from '../../document/text.js';
import type { Fragment } from '../../store/backend.js';
import { shortened } from '../../store/index/values.js';
import { fragment } from '../../store/queries/fragments.js';
import { changeAt, sizeOf, spellingsOf } from '../../store/queries/history.js';
import type { Snapshot } from '../../store/snapshot.js';
import { cursorFor, placeOf } from '../core/paging.js';
import { type Filter, matchingIds } from './filters.js';

export interface Query {
  filters: Filter[];
  /** On a column named `id`. */
  conditions: Fragment[];
  size: number;
}

interface Placed {
  id: string;
  place: string;
}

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

  /** The first of those ids, as the index places them. */
  now(ids: Fragment, limit: number, after?: Placed): Promise<Placed[]> {
    const past = after
      ? fragment(`place ${this.descending ? '<' : '>'} ? OR (place = ? AND id > ?)`, after.place, after.place, after.id)
      : fragment('1 = 1');
    return this.snapshot.sql.all<Placed>(
      `WITH placed AS MATERIALIZED (
         SELECT id, coalesce((SELECT min(rank || '') FROM fields AS f WHERE f.id = m.id AND name = ?), '${this.last}') AS place
         FROM (${ids.text}) AS m
       ) SELECT id, place FROM placed WHERE ${past.text} ORDER BY place${this.descending ? ' DESC' : ''}, id LIMIT ?`,
      [shortened(this.field), ...ids.parameters, ...past.parameters, limit],
    );
  }

  /** A document's place at the revision, or in its first version after it. */
  async earlier(id: string): Promise<Placed> {
    const placed = this.remembered.get(id) ?? { id, place: (await this.earlierRank(`${id}.md`)) ?? this.last };
    this.remembered.set(id, placed);
    return placed;
  }

  private async earlierRank(key: string): Promise<string | undefined> {
    const { sql } = this.snapshot;
    const first =
      'SELECT version FROM history WHERE key IN ? AND revision > ? AND version IS NOT NULL ORDER BY revision LIMIT 1';
    const version =
      (await changeAt(sql, key, this.revision))?.version ??
      (await sql.get<{ version: string }>(first, [spellingsOf(key), this.revision]))?.version;
    if (version === undefined) return undefined;
    const { readLeniently } = await import('../../document/analysis.js');
    if (((await sizeOf(sql, version)) ?? 0) > MAX_DOCUMENT_BYTES) return undefined;
    const bytes = await this.snapshot.bytes({ key, version });
    const values = scalarsOf(readLeniently(bytes).fields).filter(([name]) => name === this.field);
    return values.map(([, value]) => rankOf(value.replaceAll('\0', '\ufffd'))).sort(compareText)[0];
  }
}

async function changedSince({ sql, state }: Snapshot, revision: number): Promise<string[]> {
  if (revision < state.floor) {
    throw new SheafError('CONFLICT', 'gc has dropped history that this cursor needs; list again from the first page', {
      details: { parameter: 'cursor' },
    });
  }
  const rows = await sql.all<{ key: string }>('SELECT DISTINCT key FROM history WHERE revision > ?', [revision]);
  return rows.flatMap(({ key }) => (isDocumentKey(key) ? [idOf(key)] : []));
}

/** Whether these changes have moved a document to, from or within the part of the order that follows `end`. */
async function reordersRest(order: FieldOrder, changed: string[], end: Placed): Promise<boolean> {
  for (const now of await order.now(matchingIds([], [fragment('id IN ?', changed)]), changed.length)) {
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
  { filters, conditions, size }: Query,
  input: { cursor?: string; desc?: boolean },
  field: string,
): Promise<{ rows: Placed[]; next_cursor: string | undefined }> {
  const [place, id, revision] = placeOf<[string, string, number]>(input, '', '', snapshot.state.revision);
  const after = id ? { id, place } : undefined;
  const order = new FieldOrder(snapshot, field, input.desc === true, revision);
  const changed = await changedSince(snapshot, revision);
  const matching = (...more: Fragment[]) => matchingIds(filters, [...conditions, ...more]);
  const unchanged = changed.length > 0 ? matching(fragment('NOT (id IN ?)', changed)) : matching();
  const rows = await order.now(unchanged, size + 1, after);
  if (changed.length > 0) {
    const { text, parameters } = matching(fragment('id IN ?', changed));
    for (const { id } of await snapshot.sql.all<{ id: string }>(text, parameters)) {
      const row = await order.earlier(id);
      if (!after || order.compare(row, after) > 0) rows.push(row);
    }
    rows.sort(order.compare);
  }
  const end = rows.length > size ? rows[size - 1] : undefined;
  if (!end) return { rows, next_cursor: undefined };
  const pinned = changed.length > 0 && (await reordersRest(order, changed, end));
  const next_cursor = cursorFor(end.place, end.id, pinned ? revision : snapshot.state.revision);
  return { rows: rows.slice(0, size), next_cursor };
}
