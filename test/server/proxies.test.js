// What proxies between a client and the server add, and ask for.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createServer as createTlsServer } from 'node:tls';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { temporaryFolder } from '../support/cli.js';
import { lacks, newServedTeam, startStandIn } from './support.js';

let team;
beforeAll(async () => (team = await newServedTeam()));
afterAll(() => team.close());

async function listening(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return server.address().port;
}

function pipeTo(port, socket) {
  const upstream = connect(port, '127.0.0.1');
  for (const end of [socket, upstream]) end.on('error', () => undefined);
  socket.pipe(upstream).pipe(socket);
}

test.each(['-gzip', '-br', '-zstd'])('an entity tag with the suffix %s still names its version', async (suffix) => {
  const path = `/v1/objects/tagged${suffix}`;
  const { version } = await team.owner.call('promote', { doc_key: `tagged${suffix}`, content: 'one' });
  const tag = `"${version}${suffix}"`;
  expect((await team.http('GET', path, { headers: { 'if-none-match': tag } })).status).toBe(304);
  const replace = async () => (await team.http('PUT', path, { headers: { 'if-match': tag }, body: 'two' })).status;
  expect([await replace(), await replace()]).toEqual([200, 412]);
});

test('Retry-After is waited for, or reported where it is longer than the timeout', async () => {
  const arrivals = [];
  const busy = await startStandIn((_incoming, outgoing, number) => {
    arrivals.push(performance.now());
    outgoing.writeHead(429, { 'retry-after': number === 1 ? '1' : '3600' }).end();
  });
  onTestFinished(() => busy.close());
  const error = await team.cli.fails(['list', '--remote', busy.url]);
  expect(error).toMatchObject({ code: 'TRANSIENT', details: { retry_after: 3600 } });
  expect(arrivals).toHaveLength(2);
  expect(arrivals[1] - arrivals[0]).toBeGreaterThanOrEqual(1000);
});

test.skipIf(lacks('openssl'))('HTTPS_PROXY is used, but not for a host in NO_PROXY', async () => {
  const folder = temporaryFolder();
  const [key, cert] = [join(folder, 'key'), join(folder, 'cert')];
  const kind = ['-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-subj', '/CN=sheaf'];
  const names = ['-addext', 'subjectAltName=DNS:localhost'];
  execFileSync('openssl', ['req', ...kind, ...names, '-keyout', key, '-out', cert], { stdio: 'ignore' });
  const identity = { key: readFileSync(key), cert: readFileSync(cert) };
  const tlsPort = await listening(createTlsServer(identity, (socket) => pipeTo(new URL(team.url).port, socket)));
  const tunnels = [];
  const proxy = createServer().on('connect', ({ url }, socket) => {
    tunnels.push(url);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeTo(tlsPort, socket);
  });
  const env = { HTTPS_PROXY: `http://127.0.0.1:${await listening(proxy)}`, NODE_EXTRA_CA_CERTS: cert };
  const whoami = ['whoami', '--remote', `https://localhost:${tlsPort}`];
  for (const more of [{}, { NO_PROXY: 'localhost' }])
    expect((await team.cli.ok(whoami, { env: { ...env, ...more } })).member).toBe('ops');
  expect(tunnels).toEqual([`localhost:${tlsPort}`]);
});
