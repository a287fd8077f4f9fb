import type pg from 'pg';
import { settled, succeeds } from '../../base/waiting.js';
import { type Address, checkSchemaName } from './address.js';
import { Pool } from './pool.js';
import { internalsOf, watchForSilence } from './silence.js';
import { PostgresSql } from './sql.js';

/** An advisory lock, held by an open transaction on a connection of its own. */
export interface AdvisoryLock {
  /** Its connection has failed, so another process may have it by now. */
  readonly lost: boolean;
  release(): Promise<void>;
}

export type Isolation = 'READ COMMITTED' | 'REPEATABLE READ READ ONLY';

/**
 * Transactions on one bundle's schema. Nothing rests on the state of a session: a pooler may give each transaction to
 * another server connection, on which another bundle's was the last.
 */
export class Connections {
  private readonly pool: Pool;
  private readonly isPooled = new WeakMap<pg.PoolClient, boolean>();
  private inUse = 0;

  constructor(
    private readonly address: Address,
    private readonly timeoutMs: number,
  ) {
    this.pool = new Pool(address.url, timeoutMs);
    checkSchemaName(address.schema);
  }

  /** The work ends the transaction, with `commit` or `finish`. If it fails first, the transaction is rolled back. */
  transaction<Result>(isolation: Isolation, work: (sql: PostgresSql) => Promise<Result>): Promise<Result> {
    return this.lend((sql) => {
      // The first statement is sent behind it, and reports its failure if it has one.
      void settled(sql.script(this.begin(isolation)));
      return work(sql);
    });
  }

  /** A transaction that is committed when the work is done. */
  committing<Result>(work: (sql: PostgresSql) => Promise<Result>): Promise<Result> {
    return this.transaction('READ COMMITTED', async (sql) => {
      const result = await work(sql);
      await sql.run('COMMIT');
      return result;
    });
  }

  /** For a statement that cannot be in a transaction. It must name its schema itself. */
  runAlone(statement: string): Promise<void> {
    return this.lend(async (sql) => void (await sql.script(statement)));
  }

  /** Takes the lock of that name, unless another connection has it. Names are Sheaf's own, and need no escaping. */
  async tryLock(name: string): Promise<AdvisoryLock | undefined> {
    const client = await this.connect();
    const end = async () => client.release(!(await succeeds(this.use(client, (sql) => sql.script('ROLLBACK')))));
    // As a script it keeps no snapshot while the transaction stands idle.
    const take = `${this.begin('READ COMMITTED')};
      SELECT set_config(name, '0', true) FROM unnest('{idle_in_transaction_session_timeout,transaction_timeout}'::text[]) AS name
        WHERE current_setting(name, true) IS NOT NULL;
      SELECT 1 WHERE pg_try_advisory_xact_lock(hashtextextended('${name}', 0))`;
    const taken = await this.use(client, (sql) => sql.script(take)).catch((error: unknown) => {
      client.release(true);
      throw error;
    });
    if (taken.length === 0) {
      await end();
      return undefined;
    }
    const lose = () => {
      lock.lost = true;
    };
    const lock = {
      lost: false,
      release() {
        client.off('error', lose);
        return end();
      },
    };
    client.on('error', lose);
    return lock;
  }

  close(): Promise<void> {
    return this.pool.close();
  }

  private async lend<Result>(work: (sql: PostgresSql) => Promise<Result>): Promise<Result> {
    const client = await this.connect();
    let broken = false;
    this.inUse++;
    try {
      return await this.use(client, work);
    } catch (error) {
      broken = !(await succeeds(this.use(client, (sql) => sql.script('ROLLBACK'))));
      throw error;
    } finally {
      this.inUse--;
      client.release(broken);
    }
  }

  private async use<Result>(client: pg.PoolClient, work: (sql: PostgresSql) => Promise<Result>): Promise<Result> {
    const isPooled = this.isPooled.get(client) ?? true;
    const sql = new PostgresSql(client, isPooled);
    const stopWatching = watchForSilence(
      client,
      this.timeoutMs,
      (config) => this.pool.newClient(config),
      this.isPooled.get(client) === true,
    );
    try {
      return await work(sql);
    } finally {
      sql.end();
      stopWatching();
    }
  }

  private async connect(): Promise<pg.PoolClient> {
    const client = await this.pool.checkOut(() => this.inUse > 0);
    if (this.isPooled.has(client)) return client;
    const server = await this.use(client, (sql) => sql.get<{ pid: number }>('SELECT pg_backend_pid() AS pid')).catch(
      (error: unknown) => {
        client.release(true);
        throw error;
      },
    );
    // A pooler greets its clients with a process id of its own making.
    this.isPooled.set(client, server?.pid !== internalsOf(client).processID);
    return client;
  }

  /**
   * A receipt means durable, whatever the server's default; a stricter setting is kept. The keepalives make the
   * server free the locks of a machine that has vanished within half a minute, and not after two hours.
   * A plan is kept while its table grows, so one that scans a table because it is small must not be made.
   */
  private begin(isolation: Isolation): string {
    const settings = [
      `search_path = "${this.address.schema}"`,
      `lock_timeout = ${Math.max(1, Math.ceil(this.timeoutMs))}`,
      ...['enable_seqscan = off', 'jit = off', 'client_min_messages = error', 'bytea_output = hex'],
    ];
    if (isolation !== 'READ COMMITTED')
      return `BEGIN ISOLATION LEVEL ${isolation}${local([...settings, "work_mem = '32MB'"])}`;
    const keepalives = ['tcp_keepalives_idle = 10', 'tcp_keepalives_interval = 5', 'tcp_keepalives_count = 4'];
    return `BEGIN ISOLATION LEVEL ${isolation}${local([...settings, ...keepalives])};
      SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`;
  }
}

function local(settings: readonly string[]): string {
  return settings.map((setting) => `; SET LOCAL ${setting}`).join('');
}
