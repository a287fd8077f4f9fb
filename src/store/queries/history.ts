import { spellingsOf } from '../../document/keys.js';
import type { Queryable } from '../backend.js';
import type { Row } from '../schema.js';
import type { Snapshot } from '../snapshot.js';
import { ACTOR_COLUMN, withCredit } from './authors.js';
import { countOf } from './fragments.js';

/** A state that a key has had. */
export interface PastState {
  key: string;
  version: string;
  revision: number;
  content_type: string;
}

export type HistoryEntry = Row<'history'>;

export const WITH_REVISIONS = 'history AS h JOIN revisions AS r ON r.revision = h.revision';
/** The last change to a key at or before a revision. */
export async function changeAt(
  { sql }: Queryable,
  key: string,
  revision = Number.MAX_SAFE_INTEGER,
): Promise<HistoryEntry | undefined> {
  const rows = await Promise.all(
    spellingsOf(key).map((spelling) =>
      sql.get<HistoryEntry>('SELECT * FROM history WHERE key = ? AND revision <= ? ORDER BY revision DESC LIMIT 1', [
        spelling,
        revision,
      ]),
    ),
  );
  const found = rows.filter((row) => row !== undefined);
  // One revision may remove one spelling and add another, which is then the later change.
  return found.sort((a, b) => b.revision - a.revision || Number(a.version === null) - Number(b.version === null))[0];
}

/** What a key held at a revision; or a version that it has had, in its history or as a side of a conflict. */
export async function pastState(database: Queryable, key: string, at: string | number): Promise<PastState | undefined> {
  if (typeof at === 'number') {
    const row = await changeAt(database, key, at);
    return row?.version ? { ...row, version: row.version, content_type: row.content_type ?? '' } : undefined;
  }
  const find = (table: string) =>
    database.sql.get<PastState>(
      `SELECT key, version, revision, content_type FROM ${table} WHERE key IN ? AND version = ? ORDER BY revision DESC LIMIT 1`,
      [spellingsOf(key), at],
    );
  return (await find('history')) ?? find('conflict_sides');
}

/** Where a key that is gone has moved to, through any number of moves, if it is still there. */
export async function lastMove(
  database: Queryable,
  key: string,
): Promise<{ key: string; revision: number } | undefined> {
  const { sql } = database;
  let move: { key: string; revision: number } | undefined;
  let departure = await changeAt(database, key);
  while (departure?.moved && departure.version === null) {
    const { revision } = departure;
    // After several moves in one atomic batch, only the last key knows of the first.
    const arrival = await sql.get<{ key: string }>(
      'SELECT key FROM history WHERE revision = ? AND moved = ? AND version IS NOT NULL',
      [revision, departure.key],
    );
    move = { key: arrival?.key ?? departure.moved, revision };
    // The first departure is this document's. A later one is of another that has taken the key since.
    departure = await sql.get<HistoryEntry>(
      'SELECT * FROM history WHERE key IN ? AND revision > ? AND version IS NULL AND moved IS NOT NULL ORDER BY revision LIMIT 1',
      [spellingsOf(move.key), revision],
    );
  }
  return move && (await changeAt(database, move.key))?.version ? move : undefined;
}

export interface HistoryRow {
  /** Null for a deletion. */
  version: string | null;
  revision: number;
  action: string;
  actor: string;
  timestamp: string;
  label: string | null;
  trace_id: string;
  /** The key that the object was moved from, or to. */
  moved: string | null;
}

/** The newest changes to a key before a revision, and the number of all its changes. */
export async function historyBefore({ sql }: Queryable, key: string, before: number, limit: number) {
  const visible = "key IN ? AND action <> 'purged'";
  const rows = await sql.all<HistoryRow & Pick<HistoryEntry, 'others' | 'made_at'>>(
    `SELECT version, h.revision, action, ${ACTOR_COLUMN}, timestamp, label, trace_id, moved, others, made_at FROM (
       SELECT * FROM history WHERE ${visible} AND revision < ? ORDER BY revision DESC LIMIT ?
     ) AS h JOIN revisions AS r ON r.revision = h.revision ORDER BY h.revision DESC`,
    [spellingsOf(key), before, limit],
  );
  return {
    rows: rows.map(withCredit<HistoryRow>),
    count: await countOf(sql, `history WHERE ${visible}`, [spellingsOf(key)]),
  };
}

/** Every version that a key has had. */
export async function versionsOfKey({ sql }: Queryable, key: string): Promise<string[]> {
  const rows = await sql.all<{ version: string }>(
    'SELECT DISTINCT version FROM history WHERE key = ? AND version IS NOT NULL',
    [key],
  );
  return rows.map(({ version }) => version);
}

/** What a key held at a revision or, if nothing, first held after it. */
export async function versionAround(database: Queryable, key: string, revision: number) {
  const standing = await changeAt(database, key, revision);
  return database.sql.get<{ key: string; version: string; timestamp: string; actor: string }>(
    `SELECT key, version, timestamp, ${ACTOR_COLUMN} FROM ${WITH_REVISIONS}
     WHERE key IN ? AND h.revision >= ? AND version IS NOT NULL ORDER BY h.revision LIMIT 1`,
    [spellingsOf(key), standing?.revision ?? revision],
  );
}

export async function keysChangedAfter({ sql }: Queryable, revision: number): Promise<string[]> {
  const rows = await sql.all<{ key: string }>('SELECT DISTINCT key FROM history WHERE revision > ?', [revision]);
  return rows.map(({ key }) => key);
}

/** The last change to a key by any of the writes with these trace ids. */
export function lastChangeBy(
  { unbuffered }: Snapshot,
  key: string,
  traces: readonly string[],
): Promise<HistoryEntry | undefined> {
  return unbuffered.get(
    `SELECT h.* FROM ${WITH_REVISIONS} WHERE h.key = ? AND r.trace_id IN ? ORDER BY h.revision DESC LIMIT 1`,
    [key, traces],
  );
}

/** Whether more than `count` changes have been made after a revision. */
export async function hasChangesBeyond({ unbuffered }: Snapshot, revision: number, count: number): Promise<boolean> {
  return (
    (await unbuffered.get('SELECT 1 FROM history WHERE revision > ? LIMIT 1 OFFSET ?', [revision, count])) !== undefined
  );
}
