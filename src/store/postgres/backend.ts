import { SheafError } from '../../base/errors.js';
import { poll, settled } from '../../base/waiting.js';
import { type Backend, type Mutex, mutexTimeout, type Sql } from '../backend.js';
import { checkFormat, refuseUnknownFormat } from '../migrations/format.js';
import type { Address } from './address.js';
import { type AdvisoryLock, Connections, type Isolation } from './connections.js';
import { eraseDeletedRows } from './erasing.js';
import { Pieces } from './pieces.js';
import { postgresSearch } from './search.js';
import type { PostgresSql } from './sql.js';
import { ensureTables, markAsCurrent, POSTGRES_DIALECT, POSTGRES_TABLES, readFormat } from './tables.js';

export class PostgresBackend implements Backend {
  readonly adapter = 'postgres';
  readonly dialect = POSTGRES_DIALECT;
  adapterVersion: string | undefined;
  readonly losesReplies = true;
  readonly search = postgresSearch;
  readonly large: Pieces;
  private readonly connections: Connections;
  private readonly mutexes = new Set<AdvisoryLock>();

  constructor(
    private readonly address: Address,
    private readonly timeoutMs: number,
  ) {
    this.connections = new Connections(address, timeoutMs);
    this.large = new Pieces(this.connections);
  }

  /** Makes the schema's tables unless it has them, and returns their format. */
  createTables(): Promise<number> {
    return this.connections.committing((sql) => ensureTables(sql, this.address.schema));
  }

  read<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    return this.transaction('REPEATABLE READ READ ONLY', async (sql) => {
      const result = await work(sql);
      await sql.finish();
      return result;
    });
  }

  /** The lock is held to the commit, so revisions become visible in order. It does not keep readers out. */
  write<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    return this.transaction('READ COMMITTED', async (sql) => {
      // The first statement is sent behind it, and reports its failure if it has one.
      void settled(sql.run('LOCK TABLE state IN EXCLUSIVE MODE'));
      const result = await work(sql);
      this.checkMutexes();
      await sql.commit();
      return result;
    });
  }

  upgrade(work: (sql: Sql, format: number) => Promise<void>): Promise<void> {
    return this.connections.committing(async (sql) => {
      await sql.run('LOCK TABLE sheaf_format, state IN ACCESS EXCLUSIVE MODE');
      const format = await readFormat(sql);
      refuseUnknownFormat(format);
      await work(sql, format);
      await markAsCurrent(sql);
    });
  }

  async exclusive<Result>(mutex: Mutex, work: () => Promise<Result>): Promise<Result> {
    let lock: AdvisoryLock | undefined;
    // A waiter gives its connection back between tries, or the waiters could leave the holder none to work with.
    await poll(this.timeoutMs, async () => {
      lock = await this.connections.tryLock(`sheaf:${this.address.schema}:${mutex}`);
      return lock !== undefined;
    });
    if (!lock) throw mutexTimeout(mutex);
    this.mutexes.add(lock);
    try {
      return await work();
    } finally {
      this.mutexes.delete(lock);
      await lock.release();
    }
  }

  noteTokenUse(id: string, time: number): Promise<void> {
    return this.connections.committing(async (sql) => {
      await sql.run('SELECT 1 FROM tokens WHERE id = ? FOR UPDATE NOWAIT', [id]);
      await sql.run('UPDATE tokens SET used_at = ? WHERE id = ?', [time, id]);
    });
  }

  /** PostgreSQL reports damage on the statement that meets it. */
  check(): Promise<string[]> {
    return Promise.resolve([]);
  }

  async compact(erase: boolean): Promise<void> {
    if (erase) await eraseDeletedRows(this.connections, this.timeoutMs);
    const tables = POSTGRES_TABLES.filter((table) => table !== 'state').map(
      (table) => `"${this.address.schema}".${table}`,
    );
    await this.connections.runAlone(`VACUUM (ANALYZE, SKIP_LOCKED) ${tables.join(', ')}`);
  }

  async close(): Promise<void> {
    await this.large.close();
    await this.connections.close();
  }

  private transaction<Result>(isolation: Isolation, work: (sql: PostgresSql) => Promise<Result>): Promise<Result> {
    return this.connections.transaction(isolation, async (sql) => {
      this.checkMutexes();
      if (this.adapterVersion === undefined) await this.checkIdentity(sql);
      return work(sql);
    });
  }

  /** A mutex ends with its connection, and the work under it must not go on over a new one. */
  private checkMutexes(): void {
    if (![...this.mutexes].some(({ lost }) => lost)) return;
    throw new SheafError('TRANSIENT', 'the connection to PostgreSQL that held a lock was lost', {
      details: { reason: 'unavailable' },
    });
  }

  private async checkIdentity(sql: Sql): Promise<void> {
    const row = await sql.get<{ format: number; server: string }>(
      "SELECT format, current_setting('server_version') AS server FROM sheaf_format",
    );
    checkFormat(row?.format ?? 0);
    this.adapterVersion = row?.server.split(' ')[0];
  }
}
