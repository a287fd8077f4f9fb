import { compareText } from '../../document/header/ordering.js';
import { keyOfId } from '../../document/keys.js';
import type { Fragment, Queryable, Sql } from '../backend.js';
import { indexedField } from '../index/values.js';
import { IS_UNBLOCKED } from '../schema.js';
import type { Snapshot } from '../snapshot.js';
import { conditionsOnId, type Filter, type Selection } from './filters.js';
import { allOf, among, bound, compose, countWhere, fragment, rowsOf, startsWith } from './fragments.js';

/** Conditions on `governed`, for the documents that can be taken now. A blocker outside `scope` is never done. */
export function isReady(scope: string, now = Date.now()): Fragment {
  const inScope = allOf(startsWith('r.target', scope));
  const hasNoBlockerOutside = compose`NOT EXISTS (SELECT 1 FROM refs AS r WHERE r.source = governed.id AND r.blocks = 1 AND NOT (${inScope}))`;
  return allOf([fragment(IS_UNBLOCKED), fragment('free_at <= ?', now), ...(scope === '' ? [] : [hasNoBlockerOutside])]);
}

/** The same for a selection that has the filter `ready`. The index of ready work has each document's type, too. */
async function readyIn(database: Queryable, { filters, prefixes }: Selection): Promise<Fragment> {
  const isType = ({ name, test, negated }: Filter) => name === 'type' && test === '=' && !negated;
  const own = filters.flatMap((filter) => {
    if (filter.test === 'ready') return isReady(filter.values[0] ?? '');
    return isType(filter) ? among('type', filter.values) : [];
  });
  const others = filters.filter((filter) => filter.test !== 'ready' && !isType(filter));
  // `|| ''` keeps the planner on the index that has the order.
  const ofOthers =
    others.length === 0
      ? startsWith("id || ''", ...prefixes)
      : await conditionsOnId(database, { filters: others, prefixes });
  return allOf([...own, ...ofOthers]);
}

export interface ReadyPage {
  after?: [place: string, id: string];
  limit: number;
}

/** In the order of their workflows, and then of their ids. */
export async function readyDocuments(database: Queryable, selection: Selection, { after, limit }: ReadyPage) {
  const past = after ? [fragment('(place, id) > (?, ?)', ...after)] : [];
  return rowsOf<{ id: string; place: string }>(
    database.sql,
    compose`SELECT id, place FROM governed WHERE ${allOf([await readyIn(database, selection), ...past])} ORDER BY place, id LIMIT ${bound(limit)}`,
  );
}

export async function countReady(database: Queryable, selection: Selection): Promise<number> {
  return countWhere(database.sql, 'governed', [await readyIn(database, selection)]);
}

/** The ids of the documents whose headers have a claim with this id. */
async function idsWithClaim(sql: Sql, claimId: string): Promise<string[]> {
  const { name, value, rank } = indexedField('claim.id', claimId);
  const rows = await sql.all<{ id: string }>('SELECT id FROM fields WHERE name = ? AND rank = ? AND value = ?', [
    name,
    rank,
    value,
  ]);
  return rows.map(({ id }) => id);
}

/** Those that may hold the claim, as far as the database knows: first without the writes that are still buffered, which is quicker. */
export async function* keysThatMayHold(snapshot: Snapshot, claimId: string): AsyncGenerator<string> {
  for (const sql of [snapshot.unbuffered, snapshot.sql]) yield* (await idsWithClaim(sql, claimId)).map(keyOfId);
}

export async function claimedIds({ sql }: Queryable, prefixes: Selection['prefixes']): Promise<string[]> {
  const rows = await rowsOf<{ id: string }>(
    sql,
    compose`SELECT DISTINCT id || '' AS id FROM fields WHERE ${allOf([fragment("name = 'claim.id'"), ...startsWith("id || ''", ...prefixes)])}`,
  );
  return rows.map(({ id }) => id).sort(compareText);
}
