import pg from 'pg';
import { codeOf } from '../../base/errors.js';
import { backOff } from '../../base/waiting.js';
import { type Address, checkAddress } from './address.js';
import { offersNoTls, TOO_MANY_CONNECTIONS, translate } from './failures.js';
import { watchForSilence } from './silence.js';
import { PostgresSql } from './sql.js';
import { connectionStrings } from './tls.js';

const POOL_SIZE = 8;
const numbers = new pg.TypeOverrides();
numbers.setTypeParser(pg.types.builtins.INT8, Number);

/** An advisory lock on a connection of its own. */
export interface Lock {
  /** Its connection has failed, so another process may have it by now. */
  readonly lost: boolean;
  release(): Promise<void>;
}

/** The pool of one process. */
export class Connections {
  private readonly pool: pg.Pool;
  private readonly plainUrl: string | undefined;
  private readonly prepared = new WeakSet<pg.PoolClient>();
  private sessions = 0;

  constructor(
    private readonly address: Address,
    private readonly timeoutMs: number,
  ) {
    checkAddress(address);
    const { first, plain } = connectionStrings(address.url);
    this.plainUrl = plain;
    this.pool = new pg.Pool({
      connectionString: first,
      max: POOL_SIZE,
      connectionTimeoutMillis: Math.max(1000, timeoutMs),
      fallback_application_name: 'sheaf',
      allowExitOnIdle: true,
      keepAlive: true,
      keepAliveInitialDelayMillis: 10_000,
      pipeline: true,
      types: numbers,
    });
    // The pool drops an idle connection that fails, and the next call opens another.
    this.pool.on('error', () => undefined);
    // A connection that fails while in use also fails its statements, which is where that is reported.
    this.pool.on('connect', (client) => client.on('error', () => undefined));
  }

  /** Lends a connection. A transaction that the work leaves open by failing is rolled back. */
  async session<Result>(work: (sql: PostgresSql) => Promise<Result>): Promise<Result> {
    const client = await this.connect();
    let broken = false;
    this.sessions++;
    try {
      return await this.use(client, work);
    } catch (error) {
      broken = !(await succeeds(this.use(client, (sql) => sql.run('ROLLBACK'))));
      throw error;
    } finally {
      this.sessions--;
      client.release(broken);
    }
  }

  /** Takes the lock of that name, unless another connection has it. */
  async tryLock(name: string): Promise<Lock | undefined> {
    const client = await this.connect();
    const call = (action: string) =>
      this.use(client, (sql) => sql.get<{ done: boolean }>(`SELECT ${action}(hashtextextended(?, 0)) AS done`, [name]));
    const taken = await call('pg_try_advisory_lock').catch((error: unknown) => {
      client.release(true);
      throw error;
    });
    if (!taken?.done) return void client.release();
    const lose = () => void (lock.lost = true);
    const lock = {
      lost: false,
      async release() {
        client.off('error', lose).release(!(await succeeds(call('pg_advisory_unlock'))));
      },
    };
    client.on('error', lose);
    return lock;
  }

  close(): Promise<void> {
    return this.pool.ending ? Promise.resolve() : this.pool.end();
  }

  private async use<Result>(client: pg.PoolClient, work: (sql: PostgresSql) => Promise<Result>): Promise<Result> {
    const sql = new PostgresSql(client);
    const stopWatching = watchForSilence(client, this.timeoutMs, this.pool.options);
    try {
      return await work(sql);
    } finally {
      sql.end();
      stopWatching();
    }
  }

  private async connect(): Promise<pg.PoolClient> {
    const client = await this.checkOut();
    if (this.prepared.has(client)) return client;
    await this.use(client, (sql) => sql.script(this.settings())).catch((error: unknown) => {
      client.release(true);
      throw error;
    });
    this.prepared.add(client);
    return client;
  }

  private async checkOut(): Promise<pg.PoolClient> {
    const { pool, plainUrl } = this;
    const deadline = Date.now() + this.timeoutMs;
    for (let attempt = 0; ; attempt++) {
      const url = pool.options.connectionString;
      try {
        return await pool.connect();
      } catch (error) {
        const isFull = codeOf(error) === TOO_MANY_CONNECTIONS;
        if (plainUrl !== undefined && url !== plainUrl && offersNoTls(error)) pool.options.connectionString = plainUrl;
        // A full server is no reason to fail while one of our own connections will come free.
        else if (isFull && this.sessions + pool.idleCount > 0 && Date.now() < deadline) await backOff(attempt, 10, 200);
        else throw translate(error);
      }
    }
  }

  /**
   * A receipt means durable, whatever the server's default; a stricter setting is kept. The keepalives make the
   * server free the locks of a machine that has vanished within half a minute, and not after two hours.
   * A plan is kept while its table grows, so one that scans a table because it is small must not be made.
   */
  private settings(): string {
    return `SET search_path = "${this.address.schema}"; SET lock_timeout = ${Math.max(1, Math.ceil(this.timeoutMs))};
      SET enable_seqscan = off; SET jit = off; SET client_min_messages = error; SET bytea_output = hex;
      SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4;
      SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`;
  }
}

function succeeds(work: Promise<unknown>): Promise<boolean> {
  return work.then(
    () => true,
    () => false,
  );
}
