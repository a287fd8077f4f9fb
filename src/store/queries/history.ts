import { idOf, isDocumentKey } from '../../document/keys.js';
import type { Sql } from '../backend.js';
import type { Row } from '../schema.js';

/** A state that a key has had. */
export interface PastState {
  key: string;
  version: string;
  revision: number;
  content_type: string;
}

/** The keys under which one object's history may be filed. */
export function spellingsOf(key: string): string[] {
  return isDocumentKey(key) ? ['md', 'MD', 'Md', 'mD'].map((ending) => `${idOf(key)}.${ending}`) : [key];
}

/** The last change to a key at or before a revision. */
export async function changeAt(
  sql: Sql,
  key: string,
  revision = Number.MAX_SAFE_INTEGER,
): Promise<Row<'history'> | undefined> {
  const rows = await Promise.all(
    spellingsOf(key).map((spelling) =>
      sql.get<Row<'history'>>('SELECT * FROM history WHERE key = ? AND revision <= ? ORDER BY revision DESC LIMIT 1', [
        spelling,
        revision,
      ]),
    ),
  );
  const found = rows.filter((row) => row !== undefined);
  return found.sort((a, b) => b.revision - a.revision || Number(a.version === null) - Number(b.version === null))[0];
}

/** What a key held at a revision; or a version that it has had, in its history or as a side of a conflict. */
export async function pastState(sql: Sql, key: string, at: string | number): Promise<PastState | undefined> {
  if (typeof at === 'number') {
    const row = await changeAt(sql, key, at);
    return row?.version ? (row as PastState) : undefined;
  }
  const find = (table: string) =>
    sql.get<PastState>(
      `SELECT key, version, revision, content_type FROM ${table} WHERE key IN ? AND version = ? ORDER BY revision DESC LIMIT 1`,
      [spellingsOf(key), at],
    );
  return (await find('history')) ?? find('conflict_sides');
}

/** Where a key that is gone has moved to, through any number of moves, if it is still there. */
export async function lastMove(sql: Sql, key: string): Promise<{ key: string; revision: number } | undefined> {
  let move: { key: string; revision: number } | undefined;
  let departure = await changeAt(sql, key);
  while (departure?.moved && departure.version === null) {
    const { revision } = departure;
    // After several moves in one atomic batch, only the last key knows of the first.
    const arrival = await sql.get<{ key: string }>(
      'SELECT key FROM history WHERE revision = ? AND moved = ? AND version IS NOT NULL',
      [revision, departure.key],
    );
    move = { key: arrival?.key ?? departure.moved, revision };
    // The first departure is this document's. A later one is of another that has taken the key since.
    departure = await sql.get<Row<'history'>>(
      'SELECT * FROM history WHERE key IN ? AND revision > ? AND version IS NULL AND moved IS NOT NULL ORDER BY revision LIMIT 1',
      [spellingsOf(move.key), revision],
    );
  }
  return move && (await changeAt(sql, move.key))?.version ? move : undefined;
}

export async function sizeOf(sql: Sql, version: string): Promise<number | undefined> {
  return (await sql.get<{ size: number }>('SELECT size FROM contents WHERE version = ?', [version]))?.size;
}

/** Selects history rows as `h`, with who made each change and when. */
export const HISTORY_WITH_AUTHORS = 'history AS h JOIN revisions AS r ON r.revision = h.revision';
export const ACTOR_COLUMN = 'coalesce(h.author, r.actor) AS actor';
