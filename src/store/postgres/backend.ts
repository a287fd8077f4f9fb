import { randomInt } from 'node:crypto';
import pg from 'pg';
import { outcomeUnknown, SheafError } from '../../output/errors.js';
import { type Backend, type Mutex, mutexTimeout, type Sql } from '../backend.js';
import { settled } from '../files.js';
import { checkFormat } from '../format.js';
import { createTables, FORMAT_VERSION, TABLE_NAMES } from '../schema.js';
import { poll } from '../waiting.js';
import { type Address, checkAddress } from './address.js';
import { isServerError, translate } from './failures.js';
import { CREATE_PIECES_TABLE, Pieces } from './pieces.js';
import { CREATE_SEARCH_TABLES, postgresSearch } from './search.js';
import { PostgresSql } from './sql.js';
import { watchForSilence } from './silence.js';

export { readAddress, sameDatabase, saveAddress } from './address.js';

const DIALECT = { types: { text: 'text COLLATE "C"', integer: 'bigint', bytes: 'bytea' }, clustered: '' };
const POOL_SIZE = 8;
const numbers = new pg.TypeOverrides();
numbers.setTypeParser(pg.types.builtins.INT8, Number);

export class PostgresBackend implements Backend {
  readonly adapter = 'postgres';
  adapterVersion: string | undefined;
  readonly losesReplies = true;
  readonly search = postgresSearch;
  readonly large = new Pieces({ borrow: (work) => this.borrow(work), presence: () => this.announcePresence() });
  private readonly pool: pg.Pool;
  private readonly prepared = new WeakSet<pg.PoolClient>();
  private formatChecked = false;
  private presence: Promise<{ name: string; client: pg.PoolClient }> | undefined;

  constructor(
    private readonly address: Address,
    private readonly timeoutMs: number,
  ) {
    checkAddress(address);
    this.pool = new pg.Pool({
      connectionString: address.url,
      max: POOL_SIZE,
      connectionTimeoutMillis: Math.max(1000, timeoutMs),
      fallback_application_name: 'sheaf',
      allowExitOnIdle: true,
      keepAlive: true,
      pipeline: true,
      types: numbers,
    });
    // The pool drops an idle connection that fails, and the next call opens another.
    this.pool.on('error', () => undefined);
  }

  /** Makes the schema's tables unless it has them. */
  createTables(): Promise<void> {
    const { schema } = this.address;
    return this.session(async (client, sql) => {
      await sql.run('BEGIN');
      await sql.run('SELECT pg_advisory_xact_lock(hashtext(?), 0)', [schema]);
      const tables = await sql.all<{ tablename: string }>('SELECT tablename FROM pg_tables WHERE schemaname = ?', [
        schema,
      ]);
      if (tables.length === 0) {
        const hasSchema = await sql.get('SELECT 1 FROM pg_namespace WHERE nspname = ?', [schema]);
        const script = `${hasSchema ? '' : `CREATE SCHEMA "${schema}";`}
          ${createTables(DIALECT)}${CREATE_PIECES_TABLE}${CREATE_SEARCH_TABLES}
          CREATE TABLE sheaf_format AS SELECT ${FORMAT_VERSION} AS format`;
        await client.query(script).catch((error: unknown) => Promise.reject(translate(error)));
      } else if (!tables.some(({ tablename }) => tablename === 'sheaf_format')) {
        throw new SheafError(
          'ALREADY_EXISTS',
          `the schema ${schema} holds another program's tables; choose another with --schema`,
        );
      }
      await sql.run('COMMIT');
    });
  }

  read<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    return this.transaction(['BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY'], async (_client, sql) => {
      const result = await work(sql);
      // The next statement on this connection comes after it, so nothing has to wait for it.
      void settled(sql.run('COMMIT'));
      return result;
    });
  }

  /** The lock is held to the commit, so revisions become visible in order. It does not keep readers out. */
  write<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    return this.transaction(
      ['BEGIN ISOLATION LEVEL READ COMMITTED', 'LOCK TABLE state IN EXCLUSIVE MODE'],
      async (client, sql) => {
        const result = await work(sql);
        const { command } = await client.query('COMMIT').catch((error: unknown) => {
          throw isServerError(error) ? translate(error) : outcomeUnknown(translate(error), undefined);
        });
        if (command !== 'COMMIT') throw new SheafError('RUNTIME', 'PostgreSQL rolled the transaction back');
        return result;
      },
    );
  }

  exclusive<Result>(mutex: Mutex, work: () => Promise<Result>): Promise<Result> {
    const lock = [this.address.schema, mutex];
    return (async () => {
      let holder: pg.PoolClient | undefined;
      // A waiter gives its connection back between tries, or the waiters could leave the holder none to work with.
      const take = async () => {
        const client = await this.connect();
        try {
          const row = await new PostgresSql(client).get<{ taken: boolean }>(
            'SELECT pg_try_advisory_lock(hashtext(?), hashtext(?)) AS taken',
            lock,
          );
          if (row?.taken) holder = client;
          return holder !== undefined;
        } finally {
          if (!holder) client.release();
        }
      };
      if (!(await poll(this.timeoutMs, take)) || !holder) throw mutexTimeout(mutex);
      try {
        return await work();
      } finally {
        holder.release(true);
      }
    })();
  }

  /** PostgreSQL reports damage on the statement that meets it. */
  check(): Promise<string[]> {
    return Promise.resolve([]);
  }

  compact(erase: boolean): Promise<void> {
    const tables = [...TABLE_NAMES.filter((table) => table !== 'state'), 'pieces', 'search'];
    return this.borrow((sql) => sql.run(`VACUUM (${erase ? 'FULL, ' : ''}ANALYZE) ${tables.join(', ')}`));
  }

  async close(): Promise<void> {
    (await this.presence?.catch(() => undefined))?.client.release(true);
    this.presence = undefined;
    await this.pool.end();
  }

  private borrow<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    return this.session((_client, sql) => work(sql));
  }

  private transaction<Result>(
    begin: string[],
    work: (client: pg.PoolClient, sql: Sql) => Promise<Result>,
  ): Promise<Result> {
    return this.session(async (client, sql) => {
      if (!this.formatChecked) await this.checkIdentity(sql);
      await Promise.all(begin.map((statement) => sql.run(statement)));
      return work(client, sql);
    });
  }

  private async session<Result>(work: (client: pg.PoolClient, sql: Sql) => Promise<Result>): Promise<Result> {
    const client = await this.connect();
    const sql = new PostgresSql(client);
    const stopWatching = watchForSilence(client, this.timeoutMs, this.pool.options);
    let broken = false;
    try {
      return await work(client, sql);
    } catch (error) {
      broken = await sql.run('ROLLBACK').then(
        () => false,
        () => true,
      );
      throw error;
    } finally {
      stopWatching();
      client.release(broken);
    }
  }

  private async connect(): Promise<pg.PoolClient> {
    let client: pg.PoolClient | undefined;
    try {
      client = await this.pool.connect();
      if (this.prepared.has(client)) return client;
      // A connection that fails while in use also fails its statements, which is where that is reported.
      client.on('error', () => undefined);
      // A receipt means durable, whatever the server's default; a stricter setting is kept.
      await client.query(`SET search_path = "${this.address.schema}"; SET lock_timeout = ${Math.max(1, Math.ceil(this.timeoutMs))};
        SET jit = off; SET client_min_messages = error; SET bytea_output = hex;
        SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`);
      this.prepared.add(client);
      return client;
    } catch (error) {
      client?.release(true);
      throw translate(error);
    }
  }

  private async checkIdentity(sql: Sql): Promise<void> {
    const row = await sql.get<{ format: number; server: string }>(
      "SELECT format, current_setting('server_version') AS server FROM sheaf_format",
    );
    checkFormat(row?.format ?? 0);
    this.adapterVersion = row?.server.split(' ')[0];
    this.formatChecked = true;
  }

  private async announcePresence(): Promise<string> {
    const announce = async () => {
      const client = await this.connect();
      const name = String(randomInt(2 ** 47));
      const forget = () => {
        if (this.presence !== announcement) return;
        this.presence = undefined;
        client.release(true);
      };
      client.once('error', forget);
      await new PostgresSql(client).run('SELECT pg_advisory_lock(?::bigint)', [name]);
      return { name, client };
    };
    const announcement: Promise<{ name: string; client: pg.PoolClient }> = (this.presence ??= announce());
    try {
      return (await announcement).name;
    } catch (error) {
      if (this.presence === announcement) this.presence = undefined;
      throw error;
    }
  }
}
