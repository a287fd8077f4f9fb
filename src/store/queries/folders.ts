import { groupBy, slices } from '../../base/collections.js';
import { compareText } from '../../document/header/ordering.js';
import { foldCase, folderOf, foldersOf, spellingsOf } from '../../document/keys.js';
import type { Queryable } from '../backend.js';
import type { Row } from '../schema.js';
import type { ConflictSide } from './conflicts.js';
import { allOf, anyOf, compose, fragment, rowsOf, startsWith } from './fragments.js';

const KEYS_PER_STATEMENT = 5000;

/** The id of an exported folder starts so. Its conflicts are everybody's, and a working folder's only its own machine's. */
export const EXPORTED = 'export-';

/** `ours` is the file, and null where that is gone. A settled one tells the folder that its file has been dealt with. */
export type FolderConflict = Row<'folder_conflicts'>;

async function inSlices<Result>(
  keys: readonly string[],
  ask: (some: string[]) => Promise<Result[]>,
): Promise<Result[]> {
  const groups = [];
  for (const some of slices(keys, KEYS_PER_STATEMENT)) groups.push(await ask(some));
  return groups.flat();
}

export function conflictsOfFolder({ sql }: Queryable, folder: string): Promise<FolderConflict[]> {
  return sql.all('SELECT * FROM folder_conflicts WHERE folder = ?', [folder]);
}

/** Those under a prefix that are open, of exported folders and of this working folder, each with its key's head. */
export function openFolderConflicts({ sql }: Queryable, workingFolder: string | undefined, prefix: string) {
  const isVisible = anyOf([fragment('folder = ?', workingFolder ?? ''), ...startsWith('folder', EXPORTED)]);
  return rowsOf<FolderConflict & { theirs: string | null }>(
    sql,
    compose`SELECT c.*, h.version AS theirs FROM folder_conflicts AS c LEFT JOIN heads AS h ON h.key = c.key
      WHERE settled = 0 AND ${allOf([isVisible, ...startsWith('c.key', prefix)])} ORDER BY c.key, folder DESC`,
  );
}

export function saveFolderConflicts({ sql }: Queryable, conflicts: readonly FolderConflict[]): Promise<void> {
  return sql.upsert('folder_conflicts', conflicts);
}

export async function dropFolderConflicts({ sql }: Queryable, folder: string, keys: readonly string[]): Promise<void> {
  for (const some of slices(keys, KEYS_PER_STATEMENT))
    await sql.run('DELETE FROM folder_conflicts WHERE folder = ? AND key IN ?', [folder, some]);
}

/** Makes versions that were never a head readable under their keys. Their content must be in the store. */
export function setAside({ sql }: Queryable, sides: readonly ConflictSide[]): Promise<void> {
  return sql.upsert('conflict_sides', [
    ...new Map(sides.map((side) => [`${side.key} ${side.version}`, side])).values(),
  ]);
}

/** The versions of a key that can be read, and that its history does not have. */
export function versionsSetAside(
  { sql }: Queryable,
  key: string,
  limit: number,
): Promise<{ version: string; revision: number }[]> {
  return sql.all(
    `SELECT version, revision FROM conflict_sides AS s WHERE key IN ?
     AND NOT EXISTS (SELECT 1 FROM history AS h WHERE h.key = s.key AND h.version = s.version) ORDER BY revision DESC, version LIMIT ?`,
    [spellingsOf(key), limit],
  );
}

/** Those among some versions that their keys have had. */
export async function inHistory<Held extends { key: string; version: string }>(
  { sql }: Queryable,
  wanted: readonly Held[],
): Promise<Held[]> {
  const found = [];
  for (const some of slices(wanted, KEYS_PER_STATEMENT)) {
    // `|| ''` keeps the planner from trying every version with every key.
    const rows = await sql.all<Held>(
      "SELECT DISTINCT key, version FROM history WHERE key IN ? AND version || '' IN ?",
      [some.map(({ key }) => key), some.map(({ version }) => version)],
    );
    const known = new Set(rows.map(({ key, version }) => `${key} ${version}`));
    found.push(some.filter(({ key, version }) => known.has(`${key} ${version}`)));
  }
  return found.flat();
}

/** How each of these keys, which must have no head, came to be gone. One that never existed has no row. */
export function departuresOf({ sql }: Queryable, keys: readonly string[]) {
  return inSlices(keys, (some) =>
    sql.all<{ key: string; action: string; revision: number }>(
      'SELECT key, action, revision FROM history AS h WHERE key IN ? AND revision = (SELECT max(revision) FROM history WHERE key = h.key)',
      [some],
    ),
  );
}

export function headsOfKeys({ sql }: Queryable, keys: readonly string[]) {
  return inSlices(keys, (some) =>
    sql.all<{ key: string; version: string }>('SELECT key, version FROM heads WHERE key IN ? ORDER BY key', [some]),
  );
}

/** The keys that the write with a trace id changed, if it came after a revision. */
export async function keysChangedBy({ sql }: Queryable, trace: string, since: number): Promise<string[]> {
  const rows = await sql.all<{ key: string }>(
    'SELECT key FROM history WHERE revision IN (SELECT revision FROM revisions WHERE revision > ? AND trace_id = ?)',
    [since, trace],
  );
  return rows.map(({ key }) => key);
}

/** Folders under a prefix whose names differ only by letter case, and so are one folder on macOS. */
export async function caseCollisions({ sql }: Queryable, scope: string): Promise<{ folder: string; other: string }[]> {
  // Trimming every character but `/` off the end of a key leaves its folder.
  const rows = await rowsOf<{ folder: string }>(
    sql,
    compose`SELECT DISTINCT rtrim(key, replace(key, '/', '')) AS folder FROM heads WHERE ${allOf(startsWith('key', scope))}`,
  );
  const folders = [...new Set(rows.flatMap(({ folder }) => foldersOf(folder)))].sort(compareText);
  // Those inside two such folders collide too, and need no row of their own.
  const spellings = groupBy(folders, (folder) => folderOf(folder) + foldCase(folder));
  return [...spellings.values()].flatMap(([first, ...others]) =>
    others.map((other) => ({ folder: `${first}/`, other: `${other}/` })),
  );
}
