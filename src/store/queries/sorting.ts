import type { Fragment, Queryable } from '../backend.js';
import { matchingIds, type Selection } from './filters.js';
import { bound, compose, fragment, joined, rowsOf } from './fragments.js';
import { valuesOf } from './values.js';

export interface SortKey {
  /** A field, or `id`. */
  name: string;
  descending: boolean;
}

/** A document, and its rank by each key. */
export interface Placed {
  id: string;
  places: string[];
}

export interface SortedPage {
  after?: Placed;
  limit: number;
  only?: readonly string[];
  except?: readonly string[];
}

/** The place of a document that has no value: after every rank. */
export function lastPlace({ descending }: SortKey): string {
  return descending ? '0' : '9';
}

async function placeBy(database: Queryable, key: SortKey): Promise<Fragment> {
  if (key.name === 'id') return fragment('(SELECT rank FROM documents AS d WHERE d.id = m.id)');
  // `|| ''` keeps the planner on the index of ids.
  const least = compose`SELECT min(rank || '') FROM ${await valuesOf(database, key.name)} WHERE v.id = m.id AND value <> ''`;
  return compose`coalesce((${least}), ${bound(lastPlace(key))})`;
}

function isAfter({ id, places }: Placed, keys: readonly SortKey[]): Fragment {
  return keys.reduceRight(
    (onTie, { descending }, at) => {
      const place = bound(places[at] ?? '');
      return compose`${`place_${at} ${descending ? '<' : '>'}`} ${place} OR (${`place_${at}`} = ${place} AND (${onTie}))`;
    },
    fragment('id > ?', id),
  );
}

/** The first documents of a selection in the order of the keys, and then of their ids. */
export async function sortedDocuments(
  database: Queryable,
  selection: Selection,
  keys: readonly SortKey[],
  page: SortedPage,
): Promise<Placed[]> {
  const { after, limit, only, except = [] } = page;
  const ids = (await matchingIds(database, selection))(
    ...(only ? [fragment('id IN ?', only)] : []),
    ...(except.length > 0 ? [fragment('NOT (id IN ?)', except)] : []),
  );
  const places = await Promise.all(
    keys.map(async (key, at) => compose`${await placeBy(database, key)} AS ${`place_${at}`}`),
  );
  const order = keys.map(({ descending }, at) => `place_${at}${descending ? ' DESC' : ''}`).join(', ');
  const rows = await rowsOf<Record<string, string> & { id: string }>(
    database.sql,
    compose`WITH placed AS MATERIALIZED (SELECT id, ${joined(places, ', ')} FROM (${ids}) AS m)
      SELECT * FROM placed WHERE ${after ? isAfter(after, keys) : '1 = 1'} ORDER BY ${order}, id LIMIT ${bound(limit)}`,
  );
  return rows.map((row) => ({ id: row.id, places: keys.map((_key, at) => row[`place_${at}`] ?? '') }));
}
