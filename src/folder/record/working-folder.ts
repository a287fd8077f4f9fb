import { existsSync, realpathSync, statSync } from 'node:fs';
import { isAbsolute, resolve } from 'node:path';
import { SheafError } from '../../base/errors.js';
import { Turnstile } from '../../base/waiting.js';
import { type FileEntry, FolderState, type Stamps, withFolderLock } from '../../store/folder-state.js';
import { ensureFolder, type Layout } from '../../store/layout.js';
import { statsAt } from '../disk/disk.js';
import { identityOf } from '../disk/stamps.js';
import type { FolderRecord, Notes, RecordChange } from './record.js';

/** Where a working folder is, and whose. */
export interface Place {
  /** Relative to the bundle's folder if it is inside that, so that the two can be moved or copied together. */
  path: string;
  prefix: string;
  id: string;
  /** The name under which its edits are recorded. */
  owner: string;
  noIgnore?: boolean;
  /** The identity of the `.sheaf/store` that it was checked out from. */
  home: string;
}

export function isInside(folder: string, path: string): boolean {
  return `${path}/`.startsWith(folder.endsWith('/') ? folder : `${folder}/`);
}

/** With its links resolved, if it is there. */
export function realPathOf(path: string): string {
  return existsSync(path) ? realpathSync(path) : resolve(path);
}

/** The record of a bundle's working folder. */
export class WorkingFolder implements FolderRecord {
  readonly root: string;
  readonly prefix: string;
  readonly id: string;
  readonly noIgnore: boolean | undefined;
  readonly attic: string;
  readonly place: Place;
  private readonly turn = new Turnstile(1);

  private constructor(
    private readonly layout: Layout,
    private readonly state: FolderState,
    private readonly inode: number,
    private readonly timeoutMs: number,
  ) {
    this.place = state.notes().place as Place;
    this.root = realPathOf(resolve(layout.root, this.place.path));
    this.prefix = this.place.prefix;
    this.id = this.place.id;
    this.noIgnore = this.place.noIgnore;
    this.attic = layout.attic;
  }

  static open(layout: Layout, timeoutMs: number): WorkingFolder | undefined {
    const stats = statsAt(layout.folderState);
    const state = stats && FolderState.open(layout, timeoutMs);
    return state && new WorkingFolder(layout, state, stats.ino, timeoutMs);
  }

  /** False in a copy of a bundle whose working folder lies outside it, and so is the original's. */
  get isOwn(): boolean {
    const cameAlong = !isAbsolute(this.place.path) && isInside(realpathSync(this.layout.root), this.root);
    return cameAlong || this.home === this.place.home;
  }

  get home(): string {
    return identityOf(statSync(this.layout.store));
  }

  /** False once it has been detached, or another has been checked out. */
  get isCurrent(): boolean {
    return statsAt(this.layout.folderState)?.ino === this.inode;
  }

  notes(): Notes {
    return this.state.notes();
  }

  entry(path: string): FileEntry | undefined {
    return this.state.entry(path);
  }

  entries(): FileEntry[] {
    return this.state.entries();
  }

  troubled(): FileEntry[] {
    return this.state.troubled();
  }

  stamps(): Stamps {
    return this.state.stamps();
  }

  size(): number {
    return this.state.size();
  }

  commit(change: RecordChange): void {
    this.state.commit(change);
  }

  exclusive<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.turn.pass(() =>
      withFolderLock(this.layout, WORKING_LOCK, this.timeoutMs, () => {
        if (!this.isCurrent) throw new SheafError('TRANSIENT', 'the working folder was detached meanwhile');
        ensureFolder(this.layout, this.attic);
        return work();
      }),
    );
  }

  /** Waits for the save that is under way. */
  close(): Promise<void> {
    return this.turn.pass(() => Promise.resolve(this.state.close()));
  }
}

export const WORKING_LOCK = 'folder';
