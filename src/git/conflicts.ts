import type { Fragment, Sql } from '../store/backend.js';
import { allOf } from '../store/queries/fragments.js';

/** Each side is a version, or null where the key is absent on that side. */
export interface Conflict {
  key: string;
  base: string | null;
  ours: string | null;
  theirs: string | null;
}

/** Ours is the live head, and theirs is what the branch had at the last sync. Conditions name the key as `c.key`. */
export function readConflicts(sql: Sql, conditions: readonly Fragment[] = []): Promise<Conflict[]> {
  const where = allOf(conditions);
  return sql.all(
    `SELECT c.key, c.base, h.version AS ours, b.version AS theirs
     FROM conflicts AS c LEFT JOIN heads AS h ON h.key = c.key LEFT JOIN sync_base AS b ON b.key = c.key
     WHERE ${where.text} ORDER BY c.key`,
    where.parameters,
  );
}
