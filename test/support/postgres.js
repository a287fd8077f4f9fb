// A real, temporary PostgreSQL on loopback.
import { execFile, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

const DEBIAN = '/usr/lib/postgresql';
// The server refuses to run as root.
const NOBODY = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};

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

/** `settings` are the server's, such as `{ max_connections: 10 }`. */
export async function startPostgres(settings = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'sheaf-postgres-'));
  const [data, port, password] = [join(folder, 'data'), await freePort(), 'wheat-and-rye'];
  writeFileSync(join(folder, 'password'), password);
  if (NOBODY.uid) chownSync(folder, NOBODY.uid, NOBODY.gid);
  const run = (program, ...args) =>
    promisify(execFile)(join(programs, program), ['-D', data, ...args], { cwd: folder, ...NOBODY });
  await run(
    'initdb',
    '-U',
    'sheaf',
    '-A',
    'scram-sha-256',
    '--pwfile',
    'password',
    '-E',
    'UTF8',
    '--no-locale',
    '--no-sync',
  );
  const all = { port, listen_addresses: '127.0.0.1', unix_socket_directories: folder, ...settings };
  const options = Object.entries(all).map(([name, value]) => `-c ${name}=${value}`);
  const start = () => run('pg_ctl', '-w', '-l', join(folder, 'log'), '-o', options.join(' '), 'start');
  /** `immediate` is a crash: the next start has to recover. */
  const stop = (mode = 'fast') => run('pg_ctl', '-w', '-m', mode, 'stop');
  await start();
  return {
    url: `postgres://sheaf:${password}@127.0.0.1:${port}/postgres`,
    port,
    password,
    data,
    start,
    stop,
    async remove() {
      if (existsSync(join(data, 'postmaster.pid'))) await stop('immediate');
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
