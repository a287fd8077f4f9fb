import type { Progress } from '../base/progress.js';
import type { Backend, Mutex, Sql } from './backend.js';
import { Indexer } from './index/indexer.js';
import type { Layout } from './layout.js';
import { OutdatedStore } from './migrations/format.js';
import { explainMigrationFailure, migrateStore } from './migrations/migrate.js';
import { readState, Snapshot } from './snapshot.js';
import { TokenUse } from './token-use.js';
import { type WriteOptions, WriteQueue } from './write/queue.js';
import { Staging } from './write/staging.js';
import type { Transaction } from './write/transaction.js';

/** A bundle's state, on either backend. One of an older format is migrated when it is first used. */
export class Store {
  readonly indexer = new Indexer();
  private readonly snapshots = new WeakMap<Sql, Promise<Snapshot>>();
  private queue: WriteQueue | undefined;
  private uses: TokenUse | undefined;
  private migration: Promise<void> | undefined;

  constructor(
    readonly backend: Backend,
    readonly layout: Layout,
    private readonly progress?: Progress,
  ) {}

  /** Whether a commit can land although its reply is lost. Such a failure has `details.committed: unknown`. */
  get losesReplies(): boolean {
    return this.backend.losesReplies;
  }

  /** The database that holds the state. Its version is known once a transaction has begun. */
  get adapter(): { adapter: string; adapter_version: string | undefined } {
    return { adapter: this.backend.adapter, adapter_version: this.backend.adapterVersion };
  }

  get tokenUse(): TokenUse {
    this.uses ??= new TokenUse(this.backend);
    return this.uses;
  }

  read<Result>(work: (snapshot: Snapshot) => Promise<Result>): Promise<Result> {
    return this.onceCurrent(() => this.backend.read(async (sql) => work(await this.snapshotOn(sql))));
  }

  revision(): Promise<number> {
    return this.read(({ state }) => Promise.resolve(state.revision));
  }

  /** Runs under the write lock, all or nothing, and resolves once it is durable. It must wait for nothing outside. */
  write<Result>(work: (transaction: Transaction) => Promise<Result>, options: WriteOptions = {}): Promise<Result> {
    this.queue ??= new WriteQueue(this);
    const { queue } = this;
    return this.onceCurrent(() => queue.submit(work, options));
  }

  /** Runs like a write, and is then taken back. */
  rehearse<Result>(work: (transaction: Transaction) => Promise<Result>): Promise<Result> {
    return this.write(work, { isRehearsal: true });
  }

  /** Runs under a lock that all processes share and that dies with its holder. Reads and writes go on meanwhile. */
  exclusive<Result>(mutex: Mutex, work: () => Promise<Result>): Promise<Result> {
    return this.backend.exclusive(mutex, work);
  }

  staging(): Staging {
    return new Staging(this.backend.large, this.layout);
  }

  async close(): Promise<void> {
    await this.uses?.close();
    await this.indexer.close();
    await this.backend.close();
  }

  private snapshotOn(sql: Sql): Promise<Snapshot> {
    const snapshot = this.snapshots.get(sql) ?? readState(sql).then((state) => new Snapshot(this.backend, sql, state));
    this.snapshots.set(sql, snapshot);
    return snapshot;
  }

  /** An outdated store refuses a transaction before any of its work has run, so it is safe to begin again. */
  private onceCurrent<Result>(attempt: () => Promise<Result>): Promise<Result> {
    return attempt().catch(async (error: unknown) => {
      if (!(error instanceof OutdatedStore)) throw error;
      this.migration ??= migrateStore(this.backend, this.layout, this.indexer, this.progress).finally(() => {
        this.migration = undefined;
      });
      await this.migration.catch(explainMigrationFailure);
      return attempt();
    });
  }
}
