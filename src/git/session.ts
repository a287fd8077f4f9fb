import type { Warning } from '../base/errors.js';
import type { Store } from '../store/store.js';
import type { Staging } from '../store/write/staging.js';
import type { Authorship, Transaction } from '../store/write/transaction.js';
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
  /** Ends a transaction as a revision of this call, or of the write that `authorship` describes. */
  seal(transaction: Transaction, authorship?: Authorship): Promise<void>;
  warn(warning: Warning): void;
  progress(step: string, done?: number, total?: number): void;
}

/** One turn under the sync mutex, and what it has done so far. */
export class Session {
  readonly git: GitRunner;
  readonly done = { pulled: 0, pushed: 0, merged: 0 };

  constructor(readonly host: SyncHost) {
    this.git = new GitRunner(this.repository, host.git, host.timeoutMs, { GIT_DIR: this.repository });
  }

  get repository(): string {
    return this.host.store.layout.repository;
  }

  remote({ url, branch }: { url: string; branch: string }): Remote {
    return new Remote(this.git, url, branch);
  }
}

export function inSession<Result>(host: SyncHost, work: (session: Session) => Promise<Result>): Promise<Result> {
  return host.store.backend.exclusive('sync', async () => {
    const session = new Session(host);
    prepareCache(session.repository);
    if (countPacks(session.repository) > PACKS_WORTH_JOINING) {
      const result = await session.git.run(['repack', '-d', '-q', '-n', '--geometric=2', '--no-write-bitmap-index']);
      if (result.status !== 0) host.warn({ code: 'GIT_REPACK', message: gitMessage(result) });
    }
    try {
      return await work(session);
    } catch (error) {
      if (!suggestsDamage(error)) throw error;
      emptyCache(session.repository);
      return work(session);
    }
  });
}
