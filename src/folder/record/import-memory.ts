import { existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { versionOf } from '../../base/digest.js';
import { statsAt } from '../disk/disk.js';
import { identityOf } from '../disk/stamps.js';
import { type FolderCall, localFolderIfWritable, writeJson } from './local-state.js';

/** The memories of this many folders are kept: those that were imported last. */
const MOST_REMEMBERED = 100;

interface Remembered {
  /** The store's, after that import. */
  revision: number;
  versions: Record<string, string>;
}

/** What earlier imports took from one folder into one store and prefix. It is kept on this machine, outside the folder. */
export class ImportMemory {
  readonly versions: Map<string, string>;
  private readonly file: string | undefined;

  constructor(
    call: FolderCall,
    root: string,
    { store, prefix, revision }: { store: string; prefix: string; revision: number },
  ) {
    const stats = statSync(root);
    // With no time of birth, a new folder can have all the marks of one that was removed.
    const folder = stats.birthtimeMs > 0 ? localFolderIfWritable(call, 'imports') : undefined;
    this.file = folder && `${folder}/${versionOf([store, prefix, identityOf(stats)].join('\n')).slice(-32)}.json`;
    const remembered =
      this.file && existsSync(this.file) ? (JSON.parse(readFileSync(this.file, 'utf8')) as Remembered) : undefined;
    // A store that has been put back to an earlier state may lack what was imported.
    this.versions = new Map(remembered && remembered.revision <= revision ? Object.entries(remembered.versions) : []);
  }

  keep(versions: ReadonlyMap<string, string>, revision: number): void {
    if (this.file === undefined) return;
    writeJson(this.file, { revision, versions: Object.fromEntries(versions) } satisfies Remembered, { mode: 0o600 });
    const folder = dirname(this.file);
    const files = readdirSync(folder).map((name) => ({
      path: `${folder}/${name}`,
      time: statsAt(`${folder}/${name}`)?.mtimeMs ?? 0,
    }));
    for (const { path } of files.sort((a, b) => b.time - a.time).slice(MOST_REMEMBERED)) rmSync(path, { force: true });
  }
}
