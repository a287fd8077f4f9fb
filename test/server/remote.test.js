// The remote client on a bad network.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { openBundle } from '../../dist/index.js';
import { parseServerUrl } from '../../src/client/server-url.ts';
import { versionOf, writeFiles } from '../support/cli.js';
import { lacks, newServedTeam, startProxy, startStandIn } from './support.js';

const LARGE = Buffer.concat([randomBytes(3_000_000), Buffer.from('marker'), randomBytes(100_000)]);

let team;
beforeAll(async () => {
  team = await newServedTeam();
  await team.owner.call('doc.write', { id: 'small', body: 'marker' });
  await team.owner.call('promote', { doc_key: 'large', content: LARGE });
  writeFiles(team.cli.dir, { large: LARGE, 'folder/marker.txt': 'text' });
});
afterAll(() => team.close());

async function during(starting) {
  const server = await starting;
  onTestFinished(() => server.close());
  return server;
}

const proxy = (hooks) => during(startProxy(team.url, hooks));
const standIn = (handle) => during(startStandIn(handle));
const ok = ({ url }, ...args) => team.cli.ok([...args, '--remote', url]);
const fails = ({ url }, ...args) => team.cli.fails([...args, '--remote', url]);
const versionsOf = async (doc_key) => (await team.owner.call('history', { doc_key })).count;
const UNKNOWN = { code: 'TRANSIENT', retryable: false, details: { committed: 'unknown' } };

describe('a reply that is lost after the commit', () => {
  const loseFirst = { onReply: (body, number) => (number === 1 ? undefined : body) };

  test('is asked for again, and the write lands once', async () => {
    await team.owner.call('doc.write', { id: 'log', body: '' });
    const lossy = await proxy(loseFirst);
    const receipt = await ok(lossy, 'doc', 'update', 'log', '--append', 'once');
    expect([receipt.changed, receipt.replayed, lossy.requests.length]).toEqual([true, undefined, 2]);
    expect((await team.owner.call('doc.read', { id: 'log' })).body.trim()).toBe('once');
  });

  test('is asked for again where the bytes came from a short pipe', async () => {
    const { url } = await proxy(loseFirst);
    await team.cli.ok(['promote', '-', '--doc-key', 'piped', '--remote', url], { input: 'x' });
    expect(await versionsOf('piped')).toBe(1);
  });

  test.for([
    ['every time', 'always.md', ['doc', 'write', 'always', '--body', 'x'], 4],
    ['after a stream', 'streamed', ['promote', 'large', '--doc-key', 'streamed'], 1],
  ])('%s leaves a doubt that the request id settles', async ([, key, command, attempts]) => {
    const lossy = await proxy({ onReply: () => undefined });
    const failure = await fails(lossy, ...command);
    expect([failure, lossy.requests.length]).toMatchObject([UNKNOWN, attempts]);
    expect(await ok(team, ...command, '--request-id', failure.details.request_id)).toMatchObject({ replayed: true });
    expect(await versionsOf(key)).toBe(1);
  });

  test('is no success where it held a new token', async () => {
    const { details } = await fails(await proxy(loseFirst), 'token', 'create', 'viewer');
    expect(details).toMatchObject({ reason: 'secret_lost', committed: true });
    expect(await ok(team, 'token', 'revoke', details.id)).toMatchObject({ changed: true });
  });

  test('is never taken for a purge that found nothing', async () => {
    await team.owner.call('promote', { doc_key: 'erased', content: 'x' });
    const { result, error } = JSON.parse(
      (
        await team.cli.run([
          'purge',
          '--doc-key',
          'erased',
          '--yes',
          '--envelope',
          '--remote',
          (await proxy(loseFirst)).url,
        ])
      ).stdout,
    );
    expect(error?.details.committed ?? result.key).toMatch(/^(unknown|erased)$/);
  });
});

describe('bytes that change on the way', () => {
  const alter = (body) => Buffer.from(body.toString('latin1').replace('marker', 'market'), 'latin1');

  test.for([
    ['doc', 'read', 'small'],
    ['doc', 'read', 'small', '--body-out', 'kept'],
    ['pull', '--doc-key', 'small.md', '--out', 'kept'],
    ['pull', '--doc-key', 'large', '--out', 'kept'],
  ])('down fail %s %s %s %s', async (command) => {
    writeFiles(team.cli.dir, { kept: 'old' });
    expect((await fails(await proxy({ onReply: alter }), ...command)).code).toBe('INTEGRITY_MISMATCH');
    expect(readFileSync(join(team.cli.dir, 'kept'), 'utf8')).toBe('old');
  });

  test.for([
    ['doc', 'write', 'altered', '--body', 'marker'],
    ['promote', 'large', '--doc-key', 'altered'],
    ['import', 'folder'],
  ])('up fail %s %s, and write nothing', async (command) => {
    const { revision } = await team.op('whoami');
    expect((await fails(await proxy({ onRequest: alter }), ...command)).code).toBe('INTEGRITY_MISMATCH');
    expect(await team.op('whoami')).toMatchObject({ revision });
  });

  test('a download that ends early is not taken for whole', async () => {
    const cutting = await proxy({ onReply: (body) => body.subarray(0, 2_000_000) });
    expect(await fails(cutting, 'pull', '--doc-key', 'large', '--out', 'kept')).toMatchObject({ code: 'TRANSIENT' });
  });
});

describe('a server that does not answer', () => {
  test('is retryable where nothing listens', async () => {
    const gone = await startStandIn();
    await gone.close();
    const expected = { code: 'TRANSIENT', retryable: true, status: 1, details: { reason: 'unreachable' } };
    expect(await fails(gone, 'doc', 'write', 'a', '--body', '')).toMatchObject(expected);
    expect(await fails(gone, 'promote', 'large', '--doc-key', 'a')).toMatchObject(expected);
  });

  test('times out, and leaves a write in doubt', async () => {
    const silent = await standIn(() => undefined);
    const timeout = { code: 'TRANSIENT', retryable: true, details: { reason: 'timeout' } };
    expect(await fails(silent, 'list', '--timeout', '0.3')).toMatchObject(timeout);
    expect(await fails(silent, 'doc', 'write', 'a', '--body', '', '--timeout', '1')).toMatchObject(UNKNOWN);
    expect(await fails(silent, 'promote', '/dev/zero', '--doc-key', 'a', '--timeout', '0.3')).toMatchObject(timeout);
  });

  test('times out in the middle of a reply', async () => {
    const stalled = await standIn((_, outgoing) =>
      outgoing.writeHead(200, { 'content-type': 'application/json' }).write('{'),
    );
    expect(await fails(stalled, 'list', '--timeout', '0.3')).toMatchObject({ details: { reason: 'timeout' } });
  });

  test("is tried a bounded number of times behind a proxy's error page", async () => {
    const gateway = await standIn((_, outgoing) => outgoing.writeHead(502).end('<h1>Bad gateway</h1>'));
    expect(await fails(gateway, 'list')).toMatchObject({
      code: 'TRANSIENT',
      retryable: true,
      details: { status: 502 },
    });
    expect(gateway.requests).toHaveLength(4);
  });

  test('is not blamed for a slow source or a slow reader', async () => {
    const { stdout, stderr } = await team.cli.shell(`set -eo pipefail
      (cat large; sleep 4; cat large) | sheaf promote - --doc-key twice --timeout 3 >/dev/null &
      sheaf pull --doc-key large --out - --timeout 3 | (sleep 4; sha256sum)
      wait $! && echo stored`);
    expect(stdout, stderr).toBe(`${versionOf(LARGE).slice(7)}  -\nstored\n`);
  });
});

test('a refusal reaches a client that is still uploading, and its next call works', async () => {
  const client = await openBundle({ remote: team.url, token: (await team.issue('viewer')).token });
  onTestFinished(() => client.close());
  function* endless() {
    for (;;) yield LARGE;
  }
  await expect(client.call('promote', { doc_key: 'a', content: endless() })).rejects.toMatchObject({
    code: 'FORBIDDEN',
  });
  expect(await client.call('whoami')).toMatchObject({ member: 'viewer' });
});

test.for([['sync'], ['backup', '--out', 'copy'], ['config', 'get'], ['init'], ['doc', 'delete', 'a', '--shared']])(
  '%s %s is for a local bundle',
  async (command) => expect(await fails(team, ...command)).toMatchObject({ code: 'NOT_IMPLEMENTED', status: 2 }),
);

describe('where a token goes', () => {
  test.for(['http://127.0.0.1:1', 'http://localhost', 'http://[::1]:1', 'http://127.1', 'https://sheaf.invalid/a'])(
    '%s may have it',
    (url) => expect(parseServerUrl(url).href).toBe(new URL(url).href),
  );

  test.for([
    ['http://sheaf.invalid', 'FORBIDDEN'],
    ['http://127.0.0.1.invalid', 'FORBIDDEN'],
    ['http://localhost.invalid', 'FORBIDDEN'],
    ['http://192.0.2.1', 'FORBIDDEN'],
    ['http://127.0.0.1@sheaf.invalid', 'USAGE'],
    ['https://sheaf.invalid/?token=x', 'USAGE'],
    ['ftp://127.0.0.1', 'USAGE'],
    ['127.0.0.1:4818', 'USAGE'],
  ])('%s is %s', ([url, code]) => expect(() => parseServerUrl(url)).toThrow(expect.objectContaining({ code })));

  test('plain HTTP beyond loopback is refused before the name is looked up', async () => {
    const failure = await fails({ url: 'http://sheaf.invalid' }, 'list');
    expect(failure).toMatchObject({ code: 'FORBIDDEN', details: { reason: 'plain_http' } });
  });

  test('neither a redirect nor a path like a host takes it to another origin', async () => {
    const other = await standIn((_, outgoing) => outgoing.end());
    const redirecting = await standIn(({ url }, outgoing) =>
      outgoing.writeHead(307, { location: other.url + url }).end(),
    );
    for (const url of [redirecting.url, redirecting.url + other.url.slice('http:'.length)]) {
      const failure = await fails({ url }, 'doc', 'delete', 'a');
      expect(failure).toMatchObject({ code: 'RUNTIME', details: { status: 307 } });
    }
    expect(other.requests).toEqual([]);
  });

  test('a server may be under a path', async () => {
    const mounted = await proxy({ strip: '/team' });
    expect(await ok({ url: `${mounted.url}/team/` }, 'whoami')).toMatchObject({ member: 'ops' });
  });

  test.skipIf(lacks('openssl'))('over TLS, only to a server that is trusted', async () => {
    await team.cli.shell(
      'openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1',
    );
    const [key, cert] = ['key', 'cert'].map((name) => readFileSync(join(team.cli.dir, name)));
    let requests = 0;
    const secure = createServer({ key, cert }, async ({ url, headers: { authorization } }, outgoing) => {
      requests++;
      const reply = await team.http('POST', url, { headers: { authorization } });
      outgoing.writeHead(reply.status, reply.headers).end(reply.bytes);
    });
    await once(secure.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void secure.close());
    const url = `https://127.0.0.1:${secure.address().port}`;
    const { code, details } = await fails({ url }, 'doc', 'delete', 'a');
    expect([code, details, requests]).toEqual(['RUNTIME', { reason: 'tls' }, 0]);
    const trusted = await team.cli.ok(['whoami', '--remote', url], { env: { NODE_EXTRA_CA_CERTS: 'cert' } });
    expect(trusted).toMatchObject({ member: 'ops' });
  });
});
