import { foldCase } from '../document/keys.js';
import type { Sql } from '../store/backend.js';
import { slices } from '../store/fragments.js';
import { ACTOR_COLUMN } from '../store/history.js';
import type { Row } from '../store/schema.js';
import { tooLarge } from './incoming.js';
import { isUnder, type Link } from './settings.js';

/** A key whose head is not what the branch had at the last sync. A null version is a deletion. */
export interface Unpublished {
  key: string;
  version: string | null;
  size: number | null;
  content_type: string | null;
  base: string | null;
  path: string | null;
  mode: string | null;
  actor: string | null;
  trace: string | null;
  moved: string | null;
}

export interface Held {
  key: string;
  direction: 'incoming' | 'outgoing';
  reason: string;
}

const DIFFERING = `sync_outbox AS o LEFT JOIN heads AS n ON n.key = o.key LEFT JOIN sync_base AS b ON b.key = o.key`;
const DIFFERS = 'n.version IS DISTINCT FROM b.version OR n.content_type IS DISTINCT FROM b.content_type';

export function readUnpublished(sql: Sql): Promise<Unpublished[]> {
  return sql.all(
    `SELECT o.key, n.version, n.size, n.content_type, b.version AS base, b.path, b.mode, ${ACTOR_COLUMN}, r.trace_id AS trace, h.moved
     FROM ${DIFFERING}
     LEFT JOIN history AS h ON h.key = o.key AND h.revision = coalesce(n.revision, (SELECT max(revision) FROM history WHERE key = o.key))
     LEFT JOIN revisions AS r ON r.revision = h.revision
     WHERE ${DIFFERS} ORDER BY o.key`,
  );
}

/** Notes what the branch now has for some keys (`gone` for none), and drops from the outbox whatever equals that. */
export async function advanceBase(sql: Sql, rows: readonly Row<'sync_base'>[], gone: readonly string[]): Promise<void> {
  for (const some of slices(rows, 2000)) await sql.upsert('sync_base', some);
  await sql.run('DELETE FROM sync_base WHERE key IN ?', [gone]);
  for (const some of slices([...rows.map(({ key }) => key), ...gone], 2000))
    await sql.upsert(
      'sync_outbox',
      some.map((key) => ({ key })),
    );
  await sql.run(`DELETE FROM sync_outbox WHERE key IN (SELECT o.key FROM ${DIFFERING} WHERE NOT (${DIFFERS}))`);
}

/** Tells why a change must not go to the branch: `skip` where that is no failure, else the reason to report. */
export async function publicationRules(
  sql: Sql,
  link: Link,
): Promise<(key: string, size: number | null) => string | { skip: string } | undefined> {
  const conflicts = new Set((await sql.all<{ key: string }>('SELECT key FROM conflicts')).map(({ key }) => key));
  const held = await sql.all<Row<'sync_held'>>('SELECT * FROM sync_held');
  const occupied = new Map(held.map((row) => [foldCase(row.path.normalize('NFC')), row]));
  return (key, size) => {
    if (isUnder(link.exclude, key)) return { skip: 'sync.exclude covers it' };
    if (conflicts.has(key)) return { skip: 'it is in conflict' };
    const other = occupied.get(foldCase(key));
    // Removing a key is how a clash of letter case is settled.
    if (other && (size !== null || other.path === key))
      return `the branch has ${other.path} in its place: ${other.reason}`;
    return size !== null && size > link.max_bytes && !key.startsWith('.sheaf/') ? tooLarge(size, link) : undefined;
  };
}
