import type { Queryable } from '../backend.js';
import { TAG } from '../index/values.js';
import { conditionsOnId, type Selection } from './filters.js';
import { allOf, compose, fragment, rowsOf } from './fragments.js';
import { valuesOf } from './values.js';

export interface Group {
  /** As the index holds it. */
  value: string;
  count: number;
  /** One of its documents. */
  example: string;
}

/** The values that a field has in a selection, the commonest first, and how many documents have any. */
export async function groupsByField(database: Queryable, selection: Selection, name: string) {
  const where = allOf([fragment("value <> ''"), ...(await conditionsOnId(database, selection))]);
  const rows = compose`${await valuesOf(database, name)} WHERE ${where}`;
  const [groups, [holders]] = await Promise.all([
    rowsOf<Group>(
      database.sql,
      compose`SELECT value, count(*) AS count, min(id) AS example FROM ${rows} GROUP BY rank, value ORDER BY 2 DESC, rank, value`,
    ),
    rowsOf<{ count: number }>(database.sql, compose`SELECT count(DISTINCT id) AS count FROM ${rows}`),
  ]);
  return { groups, holders: holders?.count ?? 0 };
}

/** The tags of a selection, the commonest first. Spellings that differ only by letter case are one tag. */
export async function tagCounts(database: Queryable, selection: Selection): Promise<{ tag: string; count: number }[]> {
  const where = allOf([fragment("name = ? AND value <> ''", TAG), ...(await conditionsOnId(database, selection))]);
  return rowsOf(
    database.sql,
    compose`SELECT max(value) AS tag, count(*) AS count FROM fields WHERE ${where} GROUP BY rank ORDER BY 2 DESC, rank`,
  );
}
