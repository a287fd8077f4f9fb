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
  const rows = compose`fields WHERE ${allOf([fragment('name = ?', TAG), ...(await conditionsOnId(database, selection))])}`;
  if (selection.filters.length > 0 || selection.prefixes.some(Boolean))
    return rowsOf(
      database.sql,
      compose`SELECT max(value) AS tag, count(*) AS count FROM ${rows} GROUP BY rank ORDER BY 2 DESC, rank`,
    );
  // Stepping from tag to tag and counting each one's range takes a third of the time of grouping their rows.
  return rowsOf(
    database.sql,
    compose`WITH RECURSIVE tags (own) AS (
        SELECT min(rank) FROM ${rows} UNION ALL SELECT (SELECT min(rank) FROM ${rows} AND rank > own) FROM tags WHERE own IS NOT NULL
      ) SELECT (SELECT value FROM ${rows} AND rank = own ORDER BY id LIMIT 1) AS tag, (SELECT count(*) FROM ${rows} AND rank = own) AS count
      FROM tags WHERE own IS NOT NULL ORDER BY 2 DESC, own`,
  );
}
