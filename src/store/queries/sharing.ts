import { slices } from '../../base/collections.js';
import type { Queryable } from '../backend.js';
import type { Row } from '../schema.js';
import type { Snapshot } from '../snapshot.js';
import type { Transaction } from '../write/transaction.js';
import { ACTOR_COLUMN } from './authors.js';
import { anyOf, startsWith } from './fragments.js';

const KEYS_PER_STATEMENT = 2000;

/** What the branch had for a key at the last sync. */
export type SyncBase = Row<'sync_base'>;
/** A path of the branch that was not taken in. `entry` is JSON, for the next look at it. */
export type HeldPath = Row<'sync_held'>;
/** A commit that was about to be pushed. `payload` is JSON, of what to record once it is seen on the branch. */
export type PendingCommit = Row<'sync_pending'>;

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

const OUTBOX = 'sync_outbox AS o LEFT JOIN heads AS n ON n.key = o.key LEFT JOIN sync_base AS b ON b.key = o.key';
const DIFFERS = 'n.version IS DISTINCT FROM b.version OR n.content_type IS DISTINCT FROM b.content_type';

export function unpublishedChanges({ sql }: Queryable): Promise<Unpublished[]> {
  return sql.all(
    `SELECT o.key, n.version, n.size, n.content_type, b.version AS base, b.path, b.mode, ${ACTOR_COLUMN}, r.trace_id AS trace, h.moved
     FROM ${OUTBOX}
     LEFT JOIN history AS h ON h.key = o.key AND h.revision = coalesce(n.revision, (SELECT max(revision) FROM history WHERE key = o.key))
     LEFT JOIN revisions AS r ON r.revision = h.revision
     WHERE ${DIFFERS} ORDER BY o.key`,
  );
}

/** For each unpublished key and each actor who has changed it here since it was last as on the branch, their last write. Newest first. */
export function unpublishedParts({ sql }: Queryable) {
  return sql.all<{ key: string } & Pick<Row<'revisions'>, 'revision' | 'actor' | 'timestamp' | 'message'>>(
    `SELECT own.key, r.revision, r.actor, r.timestamp, r.message FROM (
       SELECT o.key, max(h.revision) AS revision
       FROM sync_outbox AS o LEFT JOIN sync_base AS b ON b.key = o.key CROSS JOIN history AS h CROSS JOIN revisions AS r
       WHERE h.key = o.key AND r.revision = h.revision AND h.author IS NULL AND h.revision > coalesce(
         (SELECT max(revision) FROM history WHERE key = o.key AND revision >= o.since AND version = b.version), o.since - 1)
       GROUP BY o.key, r.actor
     ) AS own JOIN revisions AS r ON r.revision = own.revision ORDER BY r.revision DESC`,
  );
}

export async function touchesAny({ sql }: Queryable, revision: number, prefixes: readonly string[]): Promise<boolean> {
  if (prefixes.length === 0) return false;
  const { text, parameters } = anyOf(startsWith('key', ...prefixes));
  return (
    (await sql.get(`SELECT 1 FROM history WHERE revision = ? AND (${text}) LIMIT 1`, [revision, ...parameters])) !==
    undefined
  );
}

export async function basesOf({ sql }: Queryable, keys: readonly string[]): Promise<Map<string, SyncBase>> {
  const bases = new Map<string, SyncBase>();
  for (const some of slices(keys, KEYS_PER_STATEMENT))
    for (const row of await sql.all<SyncBase>('SELECT * FROM sync_base WHERE key IN ?', [some]))
      bases.set(row.key, row);
  return bases;
}

export function allBases({ sql }: Queryable): Promise<SyncBase[]> {
  return sql.all('SELECT * FROM sync_base');
}

/** Notes what the branch now has for some keys (`gone` for none), and drops from the outbox whatever equals that. */
export async function advanceBase(
  { sql, state }: Transaction,
  bases: readonly SyncBase[],
  gone: readonly string[],
): Promise<void> {
  for (const some of slices(bases, KEYS_PER_STATEMENT)) await sql.upsert('sync_base', some);
  await sql.run('DELETE FROM sync_base WHERE key IN ?', [gone]);
  const touched = [...bases.map(({ key }) => key), ...gone].map((key) => ({ key, since: state.revision + 1 }));
  for (const some of slices(touched, KEYS_PER_STATEMENT)) await sql.upsert('sync_outbox', some);
  await sql.run(`DELETE FROM sync_outbox WHERE key IN (SELECT o.key FROM ${OUTBOX} WHERE NOT (${DIFFERS}))`);
}

/** From an empty base every key is unpublished, and nothing on either side can look deleted. */
export async function startFromEmptyBase({ sql, state }: Transaction): Promise<void> {
  for (const table of ['sync_base', 'sync_outbox', 'sync_pending', 'sync_held', 'conflicts'])
    await sql.run(`DELETE FROM ${table}`);
  await sql.run('INSERT INTO sync_outbox SELECT key, 0 FROM heads');
  await sql.run('UPDATE state SET shared = 1');
  state.shared = 1;
}

/** The last revision at which a key is known to have been as it was on the branch, where it had `base`. */
export async function lastSharedRevision({ unbuffered }: Snapshot, key: string, base: string | null): Promise<number> {
  const row = await unbuffered.get<{ revision: number | null }>(
    `SELECT max(revision) AS revision FROM (
       SELECT revision FROM history WHERE key = ? AND (author IS NOT NULL OR version IS NOT DISTINCT FROM ?)
       UNION ALL SELECT revision FROM conflict_sides WHERE key = ? AND version = ?) AS shared`,
    [key, base, key, base],
  );
  return row?.revision ?? 0;
}

export function heldPaths({ sql }: Queryable): Promise<HeldPath[]> {
  return sql.all('SELECT * FROM sync_held ORDER BY path');
}

export async function replaceHeldPaths({ sql }: Queryable, held: readonly HeldPath[]): Promise<void> {
  await sql.run('DELETE FROM sync_held');
  await sql.upsert('sync_held', held);
}

/** The keys that are in conflict, and the paths that are held. */
export async function unsettledKeys({ sql }: Queryable): Promise<string[]> {
  const rows = await sql.all<{ key: string }>('SELECT key FROM conflicts UNION SELECT path FROM sync_held');
  return rows.map(({ key }) => key);
}

export function pendingCommits({ sql }: Queryable): Promise<PendingCommit[]> {
  return sql.all('SELECT * FROM sync_pending');
}

export function addPendingCommit({ sql }: Queryable, pending: PendingCommit): Promise<void> {
  return sql.upsert('sync_pending', [pending]);
}

export function dropPendingCommit({ sql }: Queryable, commit: string): Promise<void> {
  return sql.run('DELETE FROM sync_pending WHERE commit_id = ?', [commit]);
}

export function dropPendingCommits({ sql }: Queryable): Promise<void> {
  return sql.run('DELETE FROM sync_pending');
}
