import type { Warning } from '../base/errors.js';
import type { Progress } from '../base/progress.js';
import { handOver } from '../store/layout.js';
import type { Store } from '../store/store.js';
import type { Authorship } from '../store/write/changes.js';
import type { Staging } from '../store/write/staging.js';
import type { Transaction } from '../store/write/transaction.js';
import { countPacks, emptyCache, prepareCache } from './cache.js';
import { gitMessage, suggestsDamage } from './failures.js';
import { Remote } from './remote.js';
import { type GitHost, GitRunner } from './runner.js';

const PACKS_WORTH_JOINING = 30;

/** What sharing needs from the call that it serves. */
export interface SyncHost {
  store: Store;
  staging: Staging;
  git: GitHost;
  timeoutMs: number;
  actor: string;
  /** Admits a transaction's changes, and ends it as a revision of this call, or of the write that `authorship` describes. */
  seal(transaction: Transaction, options?: { authorship?: Authorship; warn?: SyncHost['warn'] }): Promise<void>;
  warn(warning: Warning): void;
  progress: Progress;
}

/** One turn under the sync mutex, and what it has done so far. */
export class Session {
  readonly git: GitRunner;
  readonly done = { pulled: 0, pushed: 0, merged: 0 };

  /** `mayPublish` says that the caller asked to publish all local changes, so that a hint may lead to that too. */
  constructor(
    readonly host: SyncHost,
    readonly mayPublish: boolean,
  ) {
    this.git = new GitRunner(this.repository, host.git, host.timeoutMs, { GIT_DIR: this.repository });
  }

  get repository(): string {
    return this.host.store.layout.repository;
  }

  remote({ url, branch }: { url: string; branch: string }): Remote {
    return new Remote(this.git, url, branch);
  }
}

async function joinPacks({ git, host }: Session): Promise<void> {
  const repack = (how: string) => git.run(['repack', '-d', '-q', '-n', how, '--no-write-bitmap-index']);
  let result = await repack('--geometric=2');
  // Git before 2.32 can only join them all.
  if (result.stderr.includes('unknown option')) result = await repack('-a');
  if (result.status !== 0) host.warn({ code: 'GIT_REPACK', message: gitMessage(result) });
}

export function inSession<Result>(
  host: SyncHost,
  { mayPublish }: { mayPublish: boolean },
  work: (session: Session) => Promise<Result>,
): Promise<Result> {
  const { layout } = host.store;
  return host.store.exclusive('sync', async () => {
    const session = new Session(host, mayPublish);
    prepareCache(layout);
    try {
      if (countPacks(session.repository) > PACKS_WORTH_JOINING) await joinPacks(session);
      return await work(session);
    } catch (error) {
      if (!suggestsDamage(error)) throw error;
      emptyCache(layout);
      return await work(session);
    } finally {
      handOver(layout, layout.repository);
    }
  });
}
