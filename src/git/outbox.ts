import { slices } from '../base/collections.js';
import { foldCase, foldersOf, ROSTER_KEY } from '../document/keys.js';
import type { Sql } from '../store/backend.js';
import { ACTOR_COLUMN } from '../store/queries/history.js';
import type { Row } from '../store/schema.js';
import { readConflicts } from './conflicts.js';
import { isPassedOver, tooLarge } from './incoming.js';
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

/** Why a change must not go to the branch. A `quiet` one is no failure, or is already reported as a conflict. */
interface Objection {
  reason: string;
  quiet?: true;
}

/** Finds which of some paths a new key could not be stored beside, in a clone that had them. */
function clashFinder(paths: Iterable<string>): (key: string) => string | undefined {
  const files = new Map([...paths].map((path) => [foldCase(path.normalize('NFC')), path]));
  const folders = new Map([...files].flatMap(([fold, path]) => foldersOf(fold).map((folder) => [folder, path])));
  return (key) => {
    if (files.size === 0) return undefined;
    const fold = foldCase(key);
    return folders.get(fold) ?? [fold, ...foldersOf(fold)].map((path) => files.get(path)).find(Boolean);
  };
}

/** A null `size` is a deletion, and a null `path` a key that the branch did not have at the last sync. */
export async function publicationRules(
  sql: Sql,
  link: Link,
): Promise<(change: Pick<Unpublished, 'key' | 'size' | 'path'>) => Objection | undefined> {
  const conflicts = await readConflicts(sql);
  const inConflict = new Set(conflicts.map(({ key }) => key));
  const held = new Map((await sql.all<Row<'sync_held'>>('SELECT * FROM sync_held')).map((row) => [row.path, row]));
  const clashWithHeld = clashFinder(held.keys());
  const clashWithConflict = clashFinder(conflicts.filter(({ theirs }) => theirs !== null).map(({ key }) => key));
  return ({ key, size, path }) => {
    if (isUnder(link.exclude, key)) return { reason: 'sync.exclude covers it', quiet: true };
    if (inConflict.has(key)) return { reason: 'it is in conflict', quiet: true };
    const inPlace = held.get(path ?? clashWithHeld(key) ?? key);
    if (inPlace) {
      const reason = `the branch has ${inPlace.path} in its place: ${inPlace.reason}`;
      return size === null && isPassedOver(inPlace) ? { reason, quiet: true } : { reason };
    }
    const rival = path === null ? clashWithConflict(key) : undefined;
    if (rival !== undefined)
      return { reason: `it cannot be stored beside ${rival}, which is in conflict`, quiet: true };
    return size !== null && size > link.max_bytes && key !== ROSTER_KEY ? { reason: tooLarge(size, link) } : undefined;
  };
}
