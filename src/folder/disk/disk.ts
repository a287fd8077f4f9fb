import {
  linkSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  renameSync,
  rmdirSync,
  type Stats,
  unlinkSync,
} from 'node:fs';
import { platform } from 'node:os';
import { relative } from 'node:path';
import { codeOf, messageOf } from '../../base/errors.js';
import { setOwnershipAt } from '../../base/ownership.js';
import { foldersOf } from '../../document/keys.js';
import { RECORD_NAME } from './names.js';

/** A folder above a path that Sheaf does not pass through. */
export interface Barrier {
  folder: string;
  kind: 'file' | 'symbolic link' | 'nested bundle' | 'exported folder';
}

const UNLESS_ABSENT = { throwIfNoEntry: false } as const;

/** Undefined where nothing is there. Any other failure is thrown, since it must not pass for absence. */
export function statsAt(path: string): Stats | undefined {
  try {
    return lstatSync(path, UNLESS_ABSENT);
  } catch (error) {
    if (codeOf(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

/** One look at a folder on disk. No path through it follows a link, so nothing outside it is touched. */
export class Disk {
  private readonly kinds = new Map<string, Barrier['kind'] | undefined>();
  private readonly made = new Set<string>();

  constructor(readonly root: string) {}

  stats(spelling: string): Stats | undefined {
    const path = `${this.root}/${spelling}`;
    const stats = statsAt(path);
    // macOS answers to a name in any letter case, and `a.md` must not pass for `A.md`.
    if (platform() !== 'darwin' || !stats?.isFile()) return stats;
    return realpathSync
      .native(path)
      .normalize('NFC')
      .endsWith(`/${spelling.normalize('NFC')}`)
      ? stats
      : undefined;
  }

  /** The outermost one above a path. */
  barrier(spelling: string): Barrier | undefined {
    for (const folder of foldersOf(spelling)) {
      if (!this.kinds.has(folder)) this.kinds.set(folder, this.kindOf(folder));
      const kind = this.kinds.get(folder);
      if (kind) return { folder, kind };
    }
    return undefined;
  }

  /** Where a key's file is, or goes: any name on the way may be in NFD, if it was typed on a Mac. */
  locate(path: string, likely = path): string {
    if (path.normalize('NFD') === path || this.stats(likely)) return likely;
    const names: string[] = [];
    for (const name of path.split('/'))
      names.push([name, name.normalize('NFD')].find((spelling) => this.stats([...names, spelling].join('/'))) ?? name);
    return names.join('/');
  }

  /** Makes the folders above a path, for the owner of the root. It never makes the root, which may be an unmounted disk. */
  makeFoldersFor(spelling: string, { uid, gid }: Stats): void {
    for (const folder of foldersOf(spelling)) {
      const path = `${this.root}/${folder}`;
      if (!this.made.has(folder) && !statsAt(path)) {
        mkdirSync(path);
        const made = lstatSync(path);
        if (made.uid !== uid) setOwnershipAt(path, { uid, gid, mode: made.mode });
      }
      this.made.add(folder);
    }
  }

  /** Removes the folders above a path for as long as they are empty. */
  prune(spelling: string): void {
    try {
      for (const folder of foldersOf(spelling).reverse()) rmdirSync(`${this.root}/${folder}`);
    } catch (error) {
      if (!['ENOTEMPTY', 'ENOENT', 'ENOTDIR', 'EACCES', 'EBUSY'].includes(codeOf(error) ?? '')) throw error;
    }
  }

  filesIn(folder: string): string[] {
    const entries = readdirSync(`${this.root}/${folder}`, { recursive: true, withFileTypes: true });
    return entries
      .filter((entry) => !entry.isDirectory())
      .map((entry) => relative(this.root, `${entry.parentPath}/${entry.name}`));
  }

  private kindOf(folder: string): Barrier['kind'] | undefined {
    const stats = this.stats(folder);
    if (!stats) return undefined;
    if (stats.isSymbolicLink()) return 'symbolic link';
    if (!stats.isDirectory()) return 'file';
    return foreignKindOf((name) => statsAt(`${this.root}/${folder}/${name}`) !== undefined);
  }
}

/** A folder whose files belong to something else. `holds` says whether it has an entry of some name. */
export function foreignKindOf(holds: (name: string) => boolean): 'nested bundle' | 'exported folder' | undefined {
  if (holds('.sheaf')) return 'nested bundle';
  return holds(RECORD_NAME) ? 'exported folder' : undefined;
}

/** What a failure of the file system says, without the call and the path that Node adds. */
export function reasonOf(error: unknown): string {
  return messageOf(error).replace(/^E[A-Z]+: ([^,]+).*/s, '$1');
}

/** Unlike a rename, it never replaces a file that an editor has just put there. False where one is there. */
export function putUnlessTaken(file: string, target: string): boolean {
  try {
    linkSync(file, target);
  } catch (error) {
    if (codeOf(error) === 'EEXIST') return false;
    // This file system has no hard links.
    if (!['EPERM', 'ENOTSUP', 'ENOSYS'].includes(codeOf(error) ?? '')) throw error;
    if (statsAt(target)) return false;
    renameSync(file, target);
    return true;
  }
  unlinkSync(file);
  return true;
}
