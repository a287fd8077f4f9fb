import { addTo } from '../../base/collections.js';
import type { Fields } from '../../document/header/fields.js';
import { idOf } from '../../document/keys.js';
import type { Waits } from '../../document/kinds/cycles.js';
import { MEMBER } from '../../document/kinds/kind.js';
import type { Fragment, Queryable } from '../backend.js';
import type { Row } from '../schema.js';
import type { Head, Snapshot } from '../snapshot.js';
import { fieldsOfRow } from './documents.js';
import { allOf, bound, compose, fragment, rowsOf, startsWith } from './fragments.js';

export interface KindProblem {
  id: string;
  type: string;
  problem: string;
}

export type RefRow = Row<'refs'>;

/** Which documents a question about kinds is about: those that the caller sees, and of them perhaps only some. */
interface Among {
  scope: string;
  ids?: readonly string[];
}

function isAmong(column: string, { scope, ids }: Among): Fragment[] {
  return [...startsWith(column, scope), ...(ids ? [fragment(`${column} IN ?`, ids)] : [])];
}

/** The documents whose own bytes break their kinds. */
export function ownProblems({ sql }: Queryable, which: Among): Promise<KindProblem[]> {
  return rowsOf(
    sql,
    compose`SELECT id, type, problem FROM governed WHERE ${allOf([fragment('problem IS NOT NULL'), ...isAmong('id', which)])}`,
  );
}

/** Refs that lead to a document of another type, or name nobody among `members`. With no members, any name will do. */
export function wrongRefs({ sql }: Queryable, which: Among, members: readonly string[]) {
  const select = 'SELECT r.*, (SELECT type FROM governed WHERE id = r.source) AS type';
  const toDocuments = allOf([
    fragment('r.wanted <> ? AND d.type IS DISTINCT FROM r.wanted', MEMBER),
    ...isAmong('r.source', which),
    ...startsWith('r.target', which.scope),
  ]);
  const toMembers = allOf([
    fragment(
      members.length > 0 ? 'r.wanted = ? AND NOT (r.target IN ?)' : '1 = 0',
      ...(members.length > 0 ? [MEMBER, members] : []),
    ),
    ...isAmong('r.source', which),
  ]);
  return rowsOf<RefRow & { type: string; found: string | null }>(
    sql,
    compose`${select}, d.type AS found FROM refs AS r CROSS JOIN documents AS d WHERE d.id = r.target AND ${toDocuments}
      UNION ALL ${select}, NULL FROM refs AS r WHERE ${toMembers}`,
  );
}

/** The refs to some documents. Where `isFresh` is false, those that the write buffer still holds may be missed. */
export function refsTo(
  snapshot: Snapshot,
  ids: readonly string[],
  scope: string,
  { isFresh }: { isFresh: boolean },
): Promise<RefRow[]> {
  const condition = allOf([fragment('target IN ? AND wanted <> ?', ids, MEMBER), ...startsWith("source || ''", scope)]);
  return rowsOf(isFresh ? snapshot.sql : snapshot.unbuffered, compose`SELECT * FROM refs WHERE ${condition}`);
}

/** Who waits for whom, from some documents on. With none named, among those that both wait and are waited for. */
export async function waitsFrom({ sql }: Queryable, ids: readonly string[] | undefined, scope: string): Promise<Waits> {
  const isWait = allOf([
    fragment('r.blocks = 1'),
    ...startsWith("r.source || ''", scope),
    ...startsWith("r.target || ''", scope),
  ]);
  const query = ids
    ? compose`WITH RECURSIVE reached (source, target) AS (
        SELECT source, target FROM refs AS r WHERE source IN ${bound(ids)} AND ${isWait}
        UNION SELECT r.source, r.target FROM reached JOIN refs AS r ON r.source = reached.target WHERE ${isWait}
      ) SELECT * FROM reached`
    : compose`SELECT source, target FROM refs AS r WHERE ${isWait} AND EXISTS (SELECT 1 FROM refs AS next WHERE next.source = r.target)`;
  const waits = new Map<string, string[]>();
  for (const { source, target } of await rowsOf<RefRow>(sql, query)) addTo(waits, source, target);
  return waits;
}

export async function countsByType({ sql }: Queryable, scope: string): Promise<Map<string, number>> {
  const rows = await rowsOf<{ type: string; count: number }>(
    sql,
    compose`SELECT type, count(*) AS count FROM governed WHERE ${allOf(startsWith('id', scope))} GROUP BY type`,
  );
  return new Map(rows.map(({ type, count }) => [type, count]));
}

/** The documents of a type whose last change was at or before a time, each with the time of that change. */
export function unchangedSince({ sql }: Queryable, type: string, time: number, scope: string) {
  const condition = allOf([
    fragment('d.type = ? AND r.timestamp <= ?', type, new Date(time).toISOString()),
    ...startsWith('d.id', scope),
  ]);
  return rowsOf<{ id: string; timestamp: string }>(
    sql,
    compose`SELECT d.id, r.timestamp FROM documents AS d JOIN heads AS h ON h.key = d.key JOIN revisions AS r ON r.revision = h.revision WHERE ${condition}`,
  );
}

/** The header of a head as the indexes have it, unless the write buffer still holds that head. */
export async function indexedHeader({ unbuffered }: Snapshot, { key, version }: Head): Promise<Fields | undefined> {
  const row = await unbuffered.get<{ frontmatter: string }>(
    'SELECT frontmatter FROM documents AS d JOIN heads AS h ON h.key = d.key WHERE d.id = ? AND h.key = ? AND h.version = ?',
    [idOf(key), key, version],
  );
  return row && fieldsOfRow(row);
}
