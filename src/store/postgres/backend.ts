import { SheafError } from '../../base/errors.js';
import { settled } from '../../base/files.js';
import { poll } from '../../base/waiting.js';
import { type Backend, type Mutex, mutexTimeout, type Sql } from '../backend.js';
import { checkFormat } from '../migrations/format.js';
import { TABLE_NAMES } from '../schema.js';
import type { Address } from './address.js';
import { Connections, type Lock } from './connections.js';
import { Pieces } from './pieces.js';
import { postgresSearch } from './search.js';
import type { PostgresSql } from './sql.js';
import { ensureTables } from './tables.js';

export { readAddress, sameDatabase, saveAddress } from './address.js';
export { isMigrating } from './tables.js';

export class PostgresBackend implements Backend {
  readonly adapter = 'postgres';
  adapterVersion: string | undefined;
  readonly losesReplies = true;
  readonly search = postgresSearch;
  readonly large: Pieces;
  private readonly connections: Connections;
  private readonly mutexes = new Set<Lock>();

  constructor(
    private readonly address: Address,
    private readonly timeoutMs: number,
  ) {
    this.connections = new Connections(address, timeoutMs);
    this.large = new Pieces(this.connections);
  }

  /** Makes the schema's tables unless it has them. */
  createTables(): Promise<void> {
    return this.connections.session((sql) => ensureTables(sql, this.address.schema));
  }

  read<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    return this.transaction('BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY', async (sql) => {
      const result = await work(sql);
      // The next statement on this connection comes after it, so nothing has to wait for it.
      void settled(sql.run('COMMIT'));
      return result;
    });
  }

  /** The lock is held to the commit, so revisions become visible in order. It does not keep readers out. */
  write<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    return this.transaction('BEGIN ISOLATION LEVEL READ COMMITTED; LOCK TABLE state IN EXCLUSIVE MODE', async (sql) => {
      const result = await work(sql);
      this.checkMutexes();
      await sql.commit();
      return result;
    });
  }

  async exclusive<Result>(mutex: Mutex, work: () => Promise<Result>): Promise<Result> {
    let lock: Lock | undefined;
    // A waiter gives its connection back between tries, or the waiters could leave the holder none to work with.
    const take = async () => (lock = await this.connections.tryLock(`sheaf:${this.address.schema}:${mutex}`));
    await poll(this.timeoutMs, async () => (await take()) !== undefined);
    if (!lock) throw mutexTimeout(mutex);
    this.mutexes.add(lock);
    try {
      return await work();
    } finally {
      this.mutexes.delete(lock);
      await lock.release();
    }
  }

  /** PostgreSQL reports damage on the statement that meets it. */
  check(): Promise<string[]> {
    return Promise.resolve([]);
  }

  compact(erase: boolean): Promise<void> {
    const tables = [...TABLE_NAMES.filter((table) => table !== 'state'), 'pieces', 'search'];
    return this.connections.session((sql) => sql.run(`VACUUM (${erase ? 'FULL, ' : ''}ANALYZE) ${tables.join(', ')}`));
  }

  async close(): Promise<void> {
    await this.large.close();
    await this.connections.close();
  }

  private transaction<Result>(begin: string, work: (sql: PostgresSql) => Promise<Result>): Promise<Result> {
    return this.connections.session(async (sql) => {
      this.checkMutexes();
      if (this.adapterVersion === undefined) await this.checkIdentity(sql);
      // The first statement is sent behind it, and reports its failure if it has one.
      void settled(sql.script(begin));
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
