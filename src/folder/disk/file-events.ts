import { existsSync } from 'node:fs';
import { platform } from 'node:os';
import { basename, relative } from 'node:path';
import { subscribe } from '@parcel/watcher';
import { messageOf } from '../../base/errors.js';
import { succeeds } from '../../base/waiting.js';
import type { FolderRecord } from '../record/record.js';
import type { Scope } from '../rounds.js';
import { statsAt } from './disk.js';
import { IGNORE_FILES } from './ignoring.js';
import { isHiddenPath, isScratchFile } from './names.js';
import { identityOf } from './stamps.js';

/** Collects the paths that change in a folder. It may miss some, so its user must look at the whole folder now and then. */
export class FileEvents {
  /** Why no events come, if none do. */
  failure: string | undefined;
  private changed: Set<string> | 'all' = 'all';
  private subscription: { identity: string | undefined; end(): Promise<void> } | undefined;

  constructor(
    private readonly record: FolderRecord,
    private readonly wake: () => void,
  ) {}

  /** What has changed since this was last called. */
  take(): Scope {
    const { changed } = this;
    this.changed = new Set();
    return changed === 'all' ? changed : [...changed];
  }

  /** Starts to listen, and starts again if the folder has been replaced by another. */
  async listen(): Promise<void> {
    const { root } = this.record;
    const stats = statsAt(root);
    const identity = stats && identityOf(stats);
    if (this.subscription && this.subscription.identity === identity) return;
    await this.close();
    this.changed = 'all';
    this.subscription = { identity, end: () => Promise.resolve() };
    if (!stats) return;
    try {
      // Left to choose, the library would first run a shell to look for Watchman.
      const options = {
        ignore: [/(?:^|\/)\.[^/]*\/|^\.(?:git|sheaf)$/],
        backend: platform() === 'linux' ? ('inotify' as const) : undefined,
      };
      const started = await subscribe(root, (error, events) => this.note(error ? undefined : events), options);
      this.subscription.end = () => started.unsubscribe();
      this.failure = undefined;
    } catch (error) {
      this.failure = messageOf(error);
    }
  }

  async close(): Promise<void> {
    // A folder that is gone has ended its subscription already.
    if (this.subscription) await succeeds(this.subscription.end());
  }

  /** With no events, some were lost. */
  private note(events: readonly { path: string; type: string }[] | undefined): void {
    if (!events) this.changed = 'all';
    for (const { path: file, type } of events ?? []) {
      const path = relative(this.record.root, file).normalize('NFC');
      if (this.changed === 'all') break;
      if (this.concernsOthers(path, type)) this.changed = 'all';
      else if (!isHiddenPath(path)) this.changed.add(path);
    }
    this.wake();
  }

  /** A folder that comes or goes brings no event for each of its files, and an ignore file is about others. */
  private concernsOthers(path: string, type: string): boolean {
    if (IGNORE_FILES.includes(basename(path))) return true;
    if (isHiddenPath(path) || isScratchFile(`${this.record.root}/${path}`)) return false;
    return type === 'delete' || existsSync(`${this.record.root}/${path}/`);
  }
}
