import { lstatSync, readdirSync, readFileSync, rmdirSync, rmSync, type Stats } from 'node:fs';
import { relative } from 'node:path';
import { runningVersion, versionOf } from '../base/digest.js';
import { codeOf, SheafError } from '../base/errors.js';
import { CHUNK_BYTES, readFileChunks } from '../base/files.js';
import { foldCase, foldersOf } from '../document/keys.js';

function stampOf({ ino, size, mtimeMs }: Stats): string {
  return `${ino} ${size} ${mtimeMs}`;
}

/** The folder that is exported to. No path through it follows a link, so nothing outside it is touched. */
export class Destination {
  private readonly folders = new Map<string, Stats | undefined>();

  private readonly stamps = new Map<string, string>();

  constructor(readonly root: string) {}

  /** The nearest thing above a path that is there and is no real folder. */
  blocker(path: string): string | undefined {
    return foldersOf(path).find((folder) => {
      if (!this.folders.has(folder)) this.folders.set(folder, this.stats(folder));
      return this.folders.get(folder)?.isDirectory() === false;
    });
  }

  stats(path: string): Stats | undefined {
    return lstatSync(`${this.root}/${path}`, { throwIfNoEntry: false });
  }

  /** Where a key's file is, or goes: any name on the way may be in NFD, if it was typed on a Mac. */
  locate(key: string): string {
    if (key.normalize('NFD') === key) return key;
    const exists = (path: string) => !this.blocker(path) && this.stats(path) !== undefined;
    const names: string[] = [];
    for (const name of key.split('/')) {
      names.push([name, name.normalize('NFD')].find((spelling) => exists([...names, spelling].join('/'))) ?? name);
    }
    return names.join('/');
  }

  /** Equal for two spellings of one file, as on a file system that ignores letter case. */
  identity(path: string): string {
    const stats = this.stats(path);
    return `${stats?.dev} ${stats?.ino} ${foldCase(path.normalize('NFC'))}`;
  }

  /** Undefined where nothing is there, and `other` for what is not a regular file. */
  async version(path: string): Promise<string | undefined> {
    const stats = this.blocker(path) ? undefined : this.stats(path);
    if (!stats?.isFile()) return stats && 'other';
    this.stamps.set(path, stampOf(stats));
    if (stats.size <= CHUNK_BYTES) return versionOf(readFileSync(`${this.root}/${path}`));
    const running = runningVersion();
    for await (const chunk of readFileChunks(`${this.root}/${path}`)) running.add(chunk);
    return running.finish();
  }

  /** An editor may save a file after the export has decided to replace or remove it. */
  checkUntouched(path: string): void {
    const stats = this.stats(path);
    if (!stats?.isFile() || stampOf(stats) === this.stamps.get(path)) return;
    throw new SheafError('CONFLICT', `${path} was saved while the export ran, and is left as it is`, {
      details: { count: 1, files: [{ path, reason: 'it was edited' }] },
    });
  }

  filesIn(folder: string): string[] {
    const entries = readdirSync(`${this.root}/${folder}`, { recursive: true, withFileTypes: true });
    return entries
      .filter((entry) => !entry.isDirectory())
      .map((entry) => relative(this.root, `${entry.parentPath}/${entry.name}`));
  }

  remove(path: string): void {
    if (this.stamps.has(path)) this.checkUntouched(path);
    rmSync(`${this.root}/${path}`, { force: true });
    try {
      for (const folder of foldersOf(path).reverse()) rmdirSync(`${this.root}/${folder}`);
    } catch (error) {
      if (codeOf(error) !== 'ENOTEMPTY') throw error;
    }
  }
}
