import type { Backend, Sql } from './backend.js';
import { Indexer } from './index/indexer.js';
import type { Layout } from './layout.js';
import { readState, Snapshot } from './snapshot.js';
import { WriteQueue } from './write/queue.js';
import { Staging } from './write/staging.js';
import type { Transaction } from './write/transaction.js';

/** A bundle's state, on either backend. */
export class Store {
  readonly indexer = new Indexer();
  private readonly snapshots = new WeakMap<Sql, Promise<Snapshot>>();
  private readonly queue: WriteQueue;

  constructor(
    readonly backend: Backend,
    readonly layout: Layout,
  ) {
    this.queue = new WriteQueue(backend, this.indexer);
  }

  read<Result>(work: (snapshot: Snapshot) => Promise<Result>): Promise<Result> {
    return this.backend.read(async (sql) => {
      let snapshot = this.snapshots.get(sql);
      if (!snapshot)
        this.snapshots.set(sql, (snapshot = readState(sql).then((state) => new Snapshot(this.backend, sql, state))));
      return work(await snapshot);
    });
  }

  /**
   * Runs under the write lock, all or nothing, and resolves once it is durable. It must wait for nothing outside.
   * The heads of `keys` are looked up together with those of the writes that share its commit.
   */
  write<Result>(work: (transaction: Transaction) => Promise<Result>, keys?: readonly string[]): Promise<Result> {
    return this.queue.submit(work, true, keys);
  }

  /** Runs like a write, and is then taken back. */
  rehearse<Result>(work: (transaction: Transaction) => Promise<Result>): Promise<Result> {
    return this.queue.submit(work, false);
  }

  staging(): Staging {
    return new Staging(this.backend.large, this.layout.temporary);
  }

  async close(): Promise<void> {
    await this.indexer.close();
    await this.backend.close();
  }
}
