import type { ConnectionOptions as TlsOptions } from 'node:tls';
import pg from 'pg';
import { codeOf } from '../../base/errors.js';
import { backOff } from '../../base/waiting.js';
import { ChannelBindingClient } from './channel-binding.js';
import { mayDependOnTls, offersNoTls, TOO_MANY_CONNECTIONS, translate } from './failures.js';
import { tlsAttempts } from './tls.js';
import { badUrl, type ConnectionOptions, parseDatabaseUrl } from './url.js';

const POOL_SIZE = 8;

function poolConfig(options: ConnectionOptions, timeoutMs: number): pg.PoolConfig {
  const { channel_binding: binding, connect_timeout: seconds = '0', sslnegotiation } = options;
  if (![undefined, 'disable', 'prefer', 'require'].includes(binding))
    throw badUrl('channel_binding must be one of disable, prefer, require');
  if (!/^\d+$/.test(seconds)) throw badUrl('connect_timeout must be a number of seconds');
  if (sslnegotiation !== undefined && sslnegotiation !== 'postgres' && sslnegotiation !== 'direct')
    throw badUrl('sslnegotiation must be postgres or direct');
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  return {
    host: options.host,
    port: Number(options.port),
    database: options.dbname,
    user: options.user,
    password: options.password,
    options: options.options,
    application_name: options.application_name ?? 'sheaf',
    sslnegotiation,
    enableChannelBinding: binding === 'prefer' || binding === 'require',
    Client: binding === 'require' ? ChannelBindingClient : undefined,
    max: POOL_SIZE,
    connectionTimeoutMillis: Number(seconds) * 1000 || Math.max(1000, timeoutMs),
    allowExitOnIdle: true,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
    pipeline: true,
    types,
  };
}

/** The connections of one process to the database that a URL names, made as `psql` would make them. */
export class Pool {
  private readonly pool: pg.Pool;
  private readonly config: pg.PoolConfig;
  /** The way that last worked comes first. */
  private attempts: (TlsOptions | false)[];

  constructor(
    url: string,
    private readonly timeoutMs: number,
  ) {
    const options = parseDatabaseUrl(url);
    this.attempts = tlsAttempts(options);
    this.config = poolConfig(options, timeoutMs);
    this.pool = new pg.Pool(this.config);
    // The pool drops an idle connection that fails, and the next call opens another.
    this.pool.on('error', () => undefined);
    // A connection that fails while in use also fails its statements, which is where that is reported.
    this.pool.on('connect', (client) => client.on('error', () => undefined));
  }

  /** A full server is no reason to fail while `mayComeFree` says that one of our own connections will. */
  async checkOut(mayComeFree: () => boolean): Promise<pg.PoolClient> {
    const deadline = Date.now() + this.timeoutMs;
    for (let attempt = 0; ; attempt++) {
      try {
        return await this.connect();
      } catch (error) {
        const isFull = codeOf(error) === TOO_MANY_CONNECTIONS;
        const canWait = (mayComeFree() || this.pool.idleCount > 0) && Date.now() < deadline;
        if (!isFull || !canWait) throw translate(error);
        await backOff(attempt, 10, 200);
      }
    }
  }

  /** A connection outside the pool, which is still to be opened. */
  newClient(overrides: pg.ClientConfig): pg.Client {
    const Client = this.config.Client === undefined ? pg.Client : ChannelBindingClient;
    return new Client({ ...this.config, ssl: this.attempts[0], ...overrides });
  }

  close(): Promise<void> {
    return this.pool.ending ? Promise.resolve() : this.pool.end();
  }

  private async connect(): Promise<pg.PoolClient> {
    const [first = false, second] = this.attempts;
    const connectWith = (ssl: TlsOptions | false) => {
      this.pool.options.ssl = ssl;
      return this.pool.connect();
    };
    try {
      return await connectWith(first);
    } catch (error) {
      if (second === undefined || !mayDependOnTls(error)) throw error;
      const client = await connectWith(second).catch((later: unknown) => {
        throw offersNoTls(error) ? later : error;
      });
      this.attempts = [second, first];
      return client;
    }
  }
}
