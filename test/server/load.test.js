// Requests that would take a server's time or memory from its other callers.
import { once } from 'node:events';
import { connect } from 'node:net';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { begin, newServedTeam, PATIENTLY, sendRaw } from './support.js';

let team, reader;
beforeAll(async () => {
  team = await newServedTeam();
  reader = (await team.issue('viewer')).token;
  await team.owner.call('doc.write', { id: 'small', body: 'moss' });
  await team.owner.call('doc.write', { id: 'large', body: 'word '.repeat(200_000) });
  await team.owner.call('promote', { doc_key: 'blob', content: Buffer.alloc(24 << 20) });
});
afterAll(async () => expect((await team.close()).status).toBe(0));

const batchOf = (count, request) => ({ requests: Array(count).fill(request) });
const readSmall = (token) => team.http('GET', '/v1/objects/small.md', { token });

test('a batch is refused past its limits on requests, results and scans', async () => {
  const limitOf = async (input, token) => (await team.op('batch', input, token)).error.details.limit;
  expect(await limitOf(batchOf(100_001, { op: 'whoami' }), reader)).toBe('batch_requests');
  expect(await limitOf(batchOf(5000, { op: 'doc.read', id: 'large' }), reader)).toBe('batch_result_bytes');
  const { requests } = batchOf(101, { op: 'search', words: '+' });
  expect(await limitOf({ requests: [{ op: 'doc.write', id: 'new' }, ...requests] })).toBe('batch_scans');
  expect((await readSmall(reader)).status).toBe(200);
});

test('a batch that only reads needs no write lock', async () => {
  const database = new Database(join(team.place.dir, '.sheaf/store/sheaf.db')).exec('BEGIN IMMEDIATE');
  onTestFinished(() => void database.close());
  const { result } = await team.op('batch', batchOf(200, { op: 'search', words: 'moss' }), reader);
  expect(result.results).toHaveLength(200);
});

test("a reader's batch may not fetch with --shared", async () => {
  const args = ['batch', '-', '--atomic', '--shared', '--actor', 'viewer'];
  const { stdout } = await team.place.run(args, { input: '{"op":"list"}\n' });
  expect(JSON.parse(stdout).error.code).toBe('FORBIDDEN');
});

test('JSON with too many values is refused', async () => {
  const reply = await team.http('POST', '/v1/ops/batch', { body: `{"requests":[${'{},'.repeat(3_000_000)}{}]}` });
  expect([reply.status, reply.json().error.details.limit]).toEqual([413, 'json_values']);
});

test('small reads are answered while a large document is parsed', async () => {
  const body = `|a|b|\n|-|-|\n|[x](x.md)|y|\n${'|1|2|\n'.repeat(500_000)}`;
  const { outgoing, reply } = begin(team.url, 'PUT', '/v1/objects/table.md', {
    token: team.token,
    headers: { 'if-none-match': '*' },
  });
  await once(outgoing.end(body), 'finish');
  let isWritten = false;
  const writing = reply.finally(() => (isWritten = true));
  let answered = 0;
  while (!isWritten) if ((await readSmall(reader)).status === 200) answered++;
  expect((await writing).status).toBe(201);
  expect(answered).toBeGreaterThan(20);
});

test('replies that a token leaves unread use up its own share of memory, and no other', async () => {
  const { token } = await team.issue('viewer');
  const sockets = Array.from({ length: 60 }, () => connect(new URL(team.url).port, '127.0.0.1').pause());
  const hangUp = () => sockets.forEach((socket) => socket.destroy());
  onTestFinished(hangUp);
  for (const socket of sockets)
    socket.write(`GET /v1/objects/blob HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ${token}\r\n\r\n`);
  const readBlob = (as) => team.http('GET', '/v1/objects/blob', { token: as });
  await expect.poll(() => readBlob(token), PATIENTLY).toMatchObject({ status: 503, headers: { 'retry-after': '1' } });
  expect((await readBlob(reader)).status).toBe(200);
  hangUp();
  await expect.poll(async () => (await readBlob(token)).status, PATIENTLY).toBe(200);
});

test('a caller with no token is refused at the headers, and cannot keep the connection by dripping a body', async () => {
  const socket = connect(new URL(team.url).port, '127.0.0.1').on('error', () => undefined);
  socket.write('POST /v1/ops/list HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000000\r\n\r\n');
  const dripping = setInterval(() => socket.write(' '), 100);
  onTestFinished(() => clearInterval(dripping));
  expect(String(await once(socket, 'data'))).toMatch(/^HTTP\/1.1 401/);
  await new Promise((resolve) => socket.on('close', resolve));
});

test('pipelined requests are answered in turn, and a dropped connection gives back all that they held', async () => {
  const { token } = await team.issue('viewer');
  const get = (key, more = '') =>
    `GET /v1/objects/${key} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ${token}\r\n${more}\r\n`;
  const answers = await sendRaw(team.url, get('small.md').repeat(9) + get('absent', 'Connection: close\r\n'));
  expect(answers.match(/HTTP\/1.1 \d+/g)).toEqual([...Array(9).fill('HTTP/1.1 200'), 'HTTP/1.1 404']);
  for (let round = 0; round < 3; round++) {
    const socket = connect(new URL(team.url).port, '127.0.0.1');
    socket.write(get('blob').repeat(50));
    await once(socket, 'data');
    socket.destroy();
  }
  const downloads = Array.from({ length: 6 }, () => team.http('GET', '/v1/objects/blob', { token }));
  expect((await Promise.all(downloads)).map(({ status }) => status)).toEqual(Array(6).fill(200));
});

const SLOW_READ = { op: 'doc.read', id: 'large', field: 'type' };

test('reads in a batch that writes hold the lock for only so long', async () => {
  const { error } = await team.op('batch', {
    requests: [{ op: 'doc.write', id: 'never' }, ...batchOf(90_000, SLOW_READ).requests],
  });
  expect([error.details.limit, (await team.op('doc.read', { id: 'never' })).error.code]).toEqual([
    'batch_seconds',
    'NOT_FOUND',
  ]);
});

test('a query is answered while the batches of several tokens run', async () => {
  const tokens = [reader, reader, reader, (await team.issue('viewer')).token];
  let ended = 0;
  for (const token of tokens) {
    const { outgoing, reply } = begin(team.url, 'POST', '/v1/ops/batch', { token });
    reply.then(() => ended++).catch(() => undefined);
    onTestFinished(() => void outgoing.destroy());
    await once(outgoing.end(JSON.stringify(batchOf(20_000, SLOW_READ))), 'finish');
  }
  for (let round = 0; round < 5; round++) expect((await team.op('doc.read', { id: 'small' })).ok).toBe(true);
  expect(ended).toBe(0);
});
