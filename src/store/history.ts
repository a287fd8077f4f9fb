import { idOf, isDocumentKey } from '../document/keys.js';
import type { Sql } from './backend.js';
import type { Row } from './schema.js';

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
  for (const visited = new Set<string>(); ;) {
    const change = await changeAt(sql, move?.key ?? key);
    if (change?.version) return move;
    if (!change?.moved || visited.has(change.moved)) return undefined;
    visited.add(change.moved);
    move = { key: change.moved, revision: change.revision };
  }
}

export async function sizeOf(sql: Sql, version: string): Promise<number | undefined> {
  return (await sql.get<{ size: number }>('SELECT size FROM contents WHERE version = ?', [version]))?.size;
}

/** Selects history rows as `h`, with who made each change and when. */
export const HISTORY_WITH_AUTHORS = 'history AS h JOIN revisions AS r ON r.revision = h.revision';
export const ACTOR_COLUMN = 'coalesce(h.author, r.actor) AS actor';
