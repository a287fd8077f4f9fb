// A real, temporary PostgreSQL on loopback. The programs that come first on PATH choose its version.
import { execFile, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';

const DEBIAN = '/usr/lib/postgresql';
// The server refuses to run as root.
export const NOBODY = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};
const INITDB = ['-U', 'sheaf', '-A', 'scram-sha-256', '--pwfile', 'password', '-E', 'UTF8', '--no-locale', '--no-sync'];

function findPrograms() {
  const configured = spawnSync('pg_config', ['--bindir'], { encoding: 'utf8' }).stdout?.trim();
  const installed = existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, 'bin')) : [];
  const candidates = [...process.env.PATH.split(':'), configured ?? '', ...installed];
  return candidates.find((folder) => folder && existsSync(join(folder, 'initdb')));
}

const programs = findPrograms();
export const hasPostgres = programs !== undefined;

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/**
 * `settings` are the server's, such as `{ max_connections: 10 }`. `files` are written into its data folder, such as
 * `pg_hba.conf` or `server.key`.
 */
export async function startPostgres(settings = {}, files = {}) {
  if (!hasPostgres) throw new Error('PostgreSQL is not installed: there is no initdb');
  const folder = mkdtempSync(join(tmpdir(), 'sheaf-postgres-'));
  const [data, port, password] = [join(folder, 'data'), await freePort(), 'wheat-and-rye'];
  const url = `postgres://sheaf:${password}@127.0.0.1:${port}/postgres`;
  const giveToServer = (path) => NOBODY.uid && chownSync(path, NOBODY.uid, NOBODY.gid);
  const write = (path, content) => {
    writeFileSync(path, content, { mode: 0o600 });
    giveToServer(path);
  };
  const run = (program, ...args) =>
    promisify(execFile)(join(programs, program), ['-D', data, ...args], { cwd: folder, ...NOBODY });
  giveToServer(folder);
  write(join(folder, 'password'), password);
  await run('initdb', ...INITDB);
  for (const [name, content] of Object.entries(files)) write(join(data, name), content);
  const all = { port, listen_addresses: '127.0.0.1', unix_socket_directories: folder, ...settings };
  const options = Object.entries(all).map(([name, value]) => `-c ${name}=${value}`);
  const start = () => run('pg_ctl', '-w', '-l', join(folder, 'log'), '-o', options.join(' '), 'start');
  /** `immediate` is a crash: the next start has to recover. */
  const stop = (mode = 'fast') => run('pg_ctl', '-w', '-m', mode, 'stop');
  /** A connection of the superuser's, which the caller ends. */
  const connect = async (connectionString = url) => {
    const client = new pg.Client({ connectionString, ssl: false }).on('error', () => undefined);
    await client.connect();
    return client;
  };
  let schemas = 0;
  await start();
  return {
    url,
    port,
    password,
    data,
    /** The folder of its Unix socket. */
    folder,
    start,
    stop,
    connect,
    /** A name that no bundle on this server has. */
    newSchema: () => `bundle_${++schemas}`,
    async query(text, values) {
      const client = await connect();
      return (await client.query(text, values).finally(() => client.end())).rows;
    },
    async remove() {
      if (existsSync(join(data, 'postmaster.pid'))) await stop('immediate');
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
