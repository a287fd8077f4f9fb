import { existsSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { codeOf, SystemFailure, timedOut } from '../base/errors.js';
import { syncFolder } from '../base/files.js';
import { setOwnershipAt } from '../base/ownership.js';
import { type Layout, ownershipIn } from './layout.js';
import { Connection, translate } from './sqlite/connection.js';
import { lockFile } from './sqlite/file-lock.js';

/** Tells whether a file has changed. Times are in whole microseconds. `ctime` is negative where the file was too fresh to tell. */
export type Stamp = readonly [inode: number, size: number, mtime: number, ctime: number];

/** Each file's spelling, and in the same order the four numbers of each one's stamp. With no stamp they match nothing. */
export interface Stamps {
  spellings: string[];
  numbers: number[];
}

/** What a folder knows of one path. */
export interface FileEntry {
  /** Below the folder's prefix, in NFC. */
  path: string;
  /** The path as it is on disk. */
  spelling: string;
  /** The version that the file last had in step with the store, against which its edits are merged. */
  base: string | null;
  /** What the file held at the last look, and null where it was absent. It differs from `base` only with a `trouble`. */
  seen: string | null;
  stamp: Stamp | null;
  /**
   * Why file and head are out of step.
   * - `conflict`, `held`, `refused`: it has an edit that overlaps with the head's, awaits a yes, or cannot be stored.
   * - `unusable`: the path cannot be read, or is no plain file.
   * - `behind`: it is not edited, and has yet to be brought up to its head.
   */
  trouble: 'conflict' | 'held' | 'refused' | 'unusable' | 'behind' | null;
  reason: string | null;
}

export interface StateChange {
  set?: readonly FileEntry[];
  drop?: readonly string[];
  /** JSON values by name. Undefined removes one. */
  notes?: object;
}

const CREATE = `
  CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
  CREATE TABLE IF NOT EXISTS files (
    path TEXT PRIMARY KEY, spelling TEXT NOT NULL, base TEXT, seen TEXT,
    inode INTEGER, size INTEGER, mtime INTEGER, ctime INTEGER, trouble TEXT, reason TEXT
  ) WITHOUT ROWID;
  CREATE INDEX IF NOT EXISTS files_1 ON files (path) WHERE trouble IS NOT NULL`;

type StoredEntry = Omit<FileEntry, 'stamp'> & { inode: number | null; size: number; mtime: number; ctime: number };

function entryOf({ inode, size, mtime, ctime, ...entry }: StoredEntry): FileEntry {
  return { ...entry, stamp: inode === null ? null : [inode, size, mtime, ctime] };
}

/**
 * The state of a bundle's working folder. It is a SQLite file of its own, beside the store and on either backend, so
 * that it belongs to one machine and is in no backup.
 */
export class FolderState {
  private readonly connection: Connection;

  private constructor(layout: Layout, timeoutMs: number) {
    this.connection = guarded(() => new Connection(layout.folderState, { fileMustExist: true, timeout: timeoutMs }));
  }

  static open(layout: Layout, timeoutMs: number): FolderState | undefined {
    return existsSync(layout.folderState) ? new FolderState(layout, timeoutMs) : undefined;
  }

  /** Replaces any that there is. It appears whole. */
  static create(layout: Layout, timeoutMs: number, first: StateChange): void {
    const unfinished = { ...layout, folderState: `${layout.folderState}.new` };
    FolderState.remove(unfinished);
    writeFileSync(unfinished.folderState, '', { mode: 0o600 });
    setOwnershipAt(unfinished.folderState, ownershipIn(layout, 'file'));
    const state = new FolderState(unfinished, timeoutMs);
    try {
      guarded(() => state.connection.exec(CREATE));
      state.commit(first);
    } finally {
      state.close();
    }
    FolderState.remove(layout);
    renameSync(unfinished.folderState, layout.folderState);
    FolderState.remove(unfinished);
    syncFolder(layout.store);
  }

  static remove({ folderState }: Layout): void {
    for (const path of [folderState, `${folderState}-journal`]) rmSync(path, { force: true });
  }

  notes(): Record<string, unknown> {
    const rows = this.all<{ name: string; value: string }>('SELECT * FROM notes');
    return Object.fromEntries(rows.map(({ name, value }) => [name, JSON.parse(value)]));
  }

  entry(path: string): FileEntry | undefined {
    return this.all<StoredEntry>('SELECT * FROM files WHERE path = ?', path).map(entryOf)[0];
  }

  entries(): FileEntry[] {
    return this.all<StoredEntry>('SELECT * FROM files').map(entryOf);
  }

  troubled(): FileEntry[] {
    return this.all<StoredEntry>('SELECT * FROM files WHERE trouble IS NOT NULL').map(entryOf);
  }

  size(): number {
    return Number(guarded(() => this.connection.value('SELECT count(seen) FROM files')));
  }

  /** As little as will do for a look at a whole folder: in two flat lists, which are far quicker to fetch than rows. */
  stamps(): Stamps {
    const select = `SELECT json_group_array(spelling) AS spellings,
      group_concat(iif(inode IS NULL, '0,0,0,-1', concat_ws(',', inode, size, mtime, ctime))) AS numbers FROM files`;
    const [row] = this.all<{ spellings: string; numbers: string | null }>(select);
    return {
      spellings: JSON.parse(row?.spellings ?? '[]') as string[],
      numbers: JSON.parse(`[${row?.numbers ?? ''}]`) as number[],
    };
  }

  /** The versions that merges may still need. */
  bases(): { path: string; base: string }[] {
    return this.all('SELECT path, base FROM files WHERE base IS NOT NULL');
  }

  commit({ set = [], drop = [], notes = {} }: StateChange): void {
    const { connection } = this;
    guarded(() => {
      connection.exec('PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE');
      try {
        for (const path of drop) connection.prepare('DELETE FROM files WHERE path = ?').run(path);
        for (const { path, spelling, base, seen, stamp, trouble, reason } of set) {
          const put = connection.prepare('INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)');
          put.run(path, spelling, base, seen, ...(stamp ?? [null, null, null, null]), trouble, reason);
        }
        for (const [name, value] of Object.entries(notes)) {
          if (value === undefined) connection.prepare('DELETE FROM notes WHERE name = ?').run(name);
          else connection.prepare('INSERT OR REPLACE INTO notes VALUES (?, ?)').run(name, JSON.stringify(value));
        }
        connection.exec('COMMIT');
      } finally {
        connection.rollBack();
      }
    });
  }

  close(): void {
    this.connection.close();
  }

  private all<Result>(text: string, ...parameters: string[]): Result[] {
    return guarded(() => this.connection.prepare(text).all(...parameters) as Result[]);
  }
}

/** Only one process at a time changes a folder's files or its record. The lock is a file of that name in `store`. */
export async function withFolderLock<Result>(
  place: Pick<Layout, 'store'>,
  name: string,
  timeoutMs: number,
  work: () => Promise<Result>,
): Promise<Result> {
  const release = await lockFile(place, name, 'exclusive', timeoutMs);
  if (!release) throw timedOut('another command to finish with the folder');
  return work().finally(release);
}

/** The versions that `gc` must leave for a working folder, but for those of some keys. */
export function folderRoots(layout: Layout, timeoutMs: number, except: readonly string[]): string[] {
  const state = FolderState.open(layout, timeoutMs);
  if (!state) return [];
  try {
    const { prefix } = state.notes().place as { prefix: string };
    return state.bases().flatMap(({ path, base }) => (except.includes(prefix + path) ? [] : base));
  } finally {
    state.close();
  }
}

function guarded<Result>(work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    if (!/CORRUPT|NOTADB/.test(codeOf(error) ?? '')) throw translate(error);
    throw new SystemFailure(
      'INTEGRITY_MISMATCH',
      "the working folder's state is damaged; end it with checkout --detach, and check it out again",
      {
        details: { reason: 'folder_state_damaged' },
        help: ['checkout', '--help'],
        cause: error,
      },
    );
  }
}
