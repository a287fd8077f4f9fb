// Limits, broken requests, locks, the log and the end of a server.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { statSync } from 'node:fs';
import { connect } from 'node:net';
import Database from 'better-sqlite3';
import { describe, expect, test } from 'vitest';
import { openBundle } from '../../dist/index.js';
import { versionOf } from '../support/cli.js';
import { begin, filesUnder, newServedTeam, PATIENTLY, sendRaw } from './support.js';

const MIB = 1024 * 1024;

async function served({ onTestFinished }, ...flags) {
  const team = await newServedTeam(...flags);
  onTestFinished(() => team.close());
  return team;
}

function beginUpload({ url, token }, key, size, more) {
  const headers = { 'if-none-match': '*', ...(size && { 'content-length': size }), ...more };
  return begin(url, 'PUT', `/v1/objects/${key}`, { token, headers });
}

/** Files of content, finished or not. */
const largeFiles = ({ place }) =>
  filesUnder(place.dir).filter((path) => statSync(path, { throwIfNoEntry: false })?.size >= MIB);

function holdWriteLock({ place }) {
  const database = new Database(
    filesUnder(place.dir)
      .find((path) => path.endsWith('-wal'))
      .slice(0, -4),
  );
  database.exec('BEGIN IMMEDIATE');
  return () => void database.close();
}

describe.concurrent('limits', () => {
  test('too much JSON, too large a document and too many headers are refused at once', async (context) => {
    const team = await served(context);
    const declared = begin(team.url, 'POST', '/v1/ops/list', {
      token: team.token,
      headers: { 'content-length': 49 * MIB },
    });
    const document = beginUpload(team, 'a.md', 33 * MIB);
    const endless = begin(team.url, 'POST', '/v1/ops/list', { token: team.token });
    for (const { outgoing } of [declared, document]) outgoing.flushHeaders();
    endless.outgoing.write(Buffer.alloc(48 * MIB + 1, ' '));
    const replies = await Promise.all([declared, document, endless].map(({ reply }) => reply));
    expect(replies.map((reply) => [reply.status, reply.json().error.details.limit])).toEqual([
      [413, 'json_bytes'],
      [413, 'document_bytes'],
      [413, 'json_bytes'],
    ]);
    expect((await team.http('GET', '/healthz', { headers: { padding: 'x'.repeat(17_000) } })).status).toBe(431);
  });

  test('a connection that stands still is closed', async (context) => {
    const team = await served(context, '--timeout', 5);
    const upload = `PUT /v1/objects/a HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer ${team.token}\r\nIf-None-Match: *\r\nContent-Length: 9\r\n\r\nhalf`;
    const texts = ['', 'GET /healthz HTTP/1.1\r\n', upload, 'GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n'];
    const received = await Promise.all(texts.map((text) => sendRaw(team.url, text)));
    expect(received.map((text) => text.startsWith('HTTP/1.1 2'))).toEqual([false, false, false, true]);
    expect(await team.owner.call('blobs')).toMatchObject({ count: 0 });
  });
});

describe('a broken upload leaves nothing behind', () => {
  test.for([
    ['with a length', 8 * MIB],
    ['in chunks', undefined],
  ])('%s', async ([, size], context) => {
    const team = await served(context);
    const { outgoing, reply } = beginUpload(team, 'broken', size);
    outgoing.write(randomBytes(4 * MIB));
    await expect.poll(() => largeFiles(team), PATIENTLY).toHaveLength(1);
    outgoing.destroy();
    await expect(reply).rejects.toThrow();
    await expect.poll(() => largeFiles(team), PATIENTLY).toEqual([]);
    expect(await team.op('blobs')).toMatchObject({ revision: 1, result: { count: 0 } });
  });

  test('from an import whose source fails', async (context) => {
    const team = await served(context);
    const client = await openBundle({ remote: team.url, token: team.token });
    async function* files() {
      yield { path: 'whole', content: randomBytes(4 * MIB) };
      throw new Error('the source failed');
    }
    await expect(client.call('import', { files: files() })).rejects.toMatchObject({ message: 'the source failed' });
    await expect.poll(() => largeFiles(team), PATIENTLY).toEqual([]);
    expect(await client.call('blobs')).toMatchObject({ count: 0 });
    await client.close();
  });

  test('from a token that is revoked while it uploads', async (context) => {
    const team = await served(context);
    const { id, token } = await team.issue('editor');
    const { outgoing, reply } = beginUpload({ ...team, token }, 'late');
    outgoing.write(randomBytes(4 * MIB));
    await expect.poll(() => largeFiles(team), PATIENTLY).toHaveLength(1);
    await team.owner.call('token.revoke', { id });
    outgoing.end();
    expect((await reply).status).toBe(401);
    expect(largeFiles(team)).toEqual([]);
  });
});

test('reads are answered while a write waits for the lock', async (context) => {
  const team = await served(context, '--timeout', 170);
  const release = holdWriteLock(team);
  const write = team.op('doc.write', { id: 'patient', body: '' });
  for (let reads = 0; reads < 20; reads++) expect(await team.op('list')).toMatchObject({ result: { count: 0 } });
  release();
  expect(await write).toMatchObject({ ok: true, revision: 2 });
});

test('long work keeps the connection alive for a client that asks, and the envelope follows', async (context) => {
  const team = await served(context, '--timeout', 170);
  const release = holdWriteLock(team);
  const options = { token: team.token, headers: { 'sheaf-heartbeat': 50 } };
  const { outgoing, reply } = begin(team.url, 'POST', '/v1/ops/batch', options);
  await once(outgoing.end(JSON.stringify({ requests: [{ op: 'doc.update', id: 'absent', title: 'x' }] })), 'response');
  release();
  const { status, bytes, json } = await reply;
  expect([status, `${bytes}`[0], json().error.code]).toEqual([200, ' ', 'NOT_FOUND']);
});

test('a lock that outlasts the timeout is a retryable 503', async (context) => {
  const team = await served(context, '--timeout', 0.1);
  context.onTestFinished(holdWriteLock(team));
  const reply = await team.http('DELETE', '/v1/objects/a');
  expect([reply.status, reply.json().error]).toMatchObject([503, { retryable: true, details: { reason: 'timeout' } }]);
});

test('the log has one line a request, and stdout only the receipt', async () => {
  const team = await newServedTeam();
  await team.op('list');
  await team.http('HEAD', '/v1/objects/a%0Ab?at=1');
  await team.http('HEAD', '/healthz');
  await team.http('GET', '/', { token: null });
  const { status, stdout, stderr } = await team.close();
  expect([status, JSON.parse(stdout).url]).toEqual([0, team.url]);
  expect(
    stderr
      .replace(/^[\d-]+T[\d:.]+Z | \d+ms|=[\da-f]{12}/gm, '')
      .trimEnd()
      .split('\n')
      .sort(),
  ).toEqual([
    'GET / 401',
    'HEAD /healthz 200 token',
    'HEAD /v1/objects/a%0Ab 400 token',
    'POST /v1/ops/list 200 member=ops token',
  ]);
});

test('SIGTERM ends idle connections, refuses new ones and finishes open requests', async (context) => {
  const team = await served(context);
  const idle = connect(new URL(team.url).port, '127.0.0.1').resume();
  await once(idle, 'connect');
  const { outgoing, reply } = beginUpload(team, 'last', 4, { expect: '100-continue', connection: 'keep-alive' });
  await once(outgoing, 'continue');
  team.child.kill('SIGTERM');
  await once(idle, 'close');
  await expect(team.op('list')).rejects.toMatchObject({ code: 'ECONNREFUSED' });
  outgoing.end('last');
  expect(await reply).toMatchObject({ status: 201, headers: { connection: 'close' } });
  expect((await team.ended).status).toBe(0);
  expect(await team.owner.call('pull', { doc_key: 'last' })).toMatchObject({ version: versionOf('last') });
});

test('a port that is taken is a clear error', async (context) => {
  const team = await served(context);
  const failure = await team.place.fails(['serve', '--port', new URL(team.url).port]);
  expect(failure).toMatchObject({ code: 'RUNTIME', details: { reason: 'listen' } });
});
