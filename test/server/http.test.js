import { randomBytes } from 'node:crypto';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { OPERATIONS } from '../../src/operations/table.ts';
import { versionOf, writeFiles } from '../support/cli.js';
import { filesUnder, lacks, newServedTeam } from './support.js';

let team;
beforeAll(async () => (team = await newServedTeam()));
afterAll(() => team.close());

const CREATE = { 'if-none-match': '*' };
const tag = (content) => `"${versionOf(content)}"`;
const object = (method, key, headers, body) => team.http(method, `/v1/objects/${key}`, { headers, body });
const statusOf = async (...request) => (await object(...request)).status;

describe('objects', () => {
  test('are written by compare-and-swap', async () => {
    expect(await statusOf('PUT', 'a', {}, 'one')).toBe(428);
    expect(await statusOf('PUT', 'a', { 'if-match': '*' }, 'one')).toBe(412);
    expect(await object('PUT', 'a', CREATE, 'one')).toMatchObject({ status: 201, headers: { etag: tag('one') } });
    expect(await statusOf('PUT', 'a', CREATE, 'one')).toBe(412);
    const stale = await object('PUT', 'a', { 'if-match': tag('other') }, 'two');
    expect([stale.status, stale.json().error]).toMatchObject([412, { details: { actual: versionOf('one') } }]);
    for (const malformed of ['', '""', 'abc'])
      expect(await statusOf('PUT', 'a', { 'if-match': malformed }, 'two')).toBe(400);
    expect(await statusOf('PUT', 'a', { 'if-match': tag('one') }, 'two')).toBe(200);
    expect(await statusOf('PUT', 'a', { 'if-match': `${tag('one')}, W/${tag('two')}` }, 'three')).toBe(200);
    expect(await statusOf('DELETE', 'a', { 'if-match': tag('two') })).toBe(412);
    expect(await statusOf('DELETE', 'a', CREATE)).toBe(412);
    expect((await object('DELETE', 'a', { 'if-match': tag('three') })).json().result.deleted).toBe(true);
    expect((await object('DELETE', 'a')).json().result.deleted).toBe(false);
  });

  test('have one winner among writers of one head', async () => {
    await object('PUT', 'race', CREATE, 'start');
    const rivals = Array.from({ length: 16 }, (_, n) => statusOf('PUT', 'race', { 'if-match': tag('start') }, `${n}`));
    expect((await Promise.all(rivals)).sort()).toEqual([200, ...Array(15).fill(412)]);
  });

  test('are read whole, by their head alone, or as they were', async () => {
    const { revision } = (await object('PUT', 'n.md', CREATE, 'crème')).json();
    await object('PUT', 'n.md', { 'if-match': tag('crème') }, 'newer');
    const headers = { etag: tag('newer'), 'content-length': '5', 'content-type': 'text/markdown; charset=utf-8' };
    expect(await object('GET', 'n.md')).toMatchObject({ status: 200, headers, bytes: Buffer.from('newer') });
    expect(await object('HEAD', 'n.md')).toMatchObject({ status: 200, headers, bytes: Buffer.alloc(0) });
    expect(await statusOf('GET', 'n.md', { 'if-none-match': tag('newer') })).toBe(304);
    expect(await statusOf('GET', 'n.md', { 'if-none-match': tag('crème') })).toBe(200);
    expect(await statusOf('GET', 'n.md', { 'if-match': tag('crème') })).toBe(412);
    for (const at of [revision, versionOf('crème')])
      expect(`${(await object('GET', `n.md?at=${at}`)).bytes}`).toBe('crème');
    expect(await statusOf('HEAD', 'absent')).toBe(404);
  });

  test('are written once for one Idempotency-Key', async () => {
    const put = async (body) => (await object('PUT', 'once', { ...CREATE, 'idempotency-key': 'k1' }, body)).json();
    const { result } = await put('x');
    expect((await put('x')).result).toEqual({ ...result, replayed: true });
    expect((await put('y')).error.code).toBe('CONFLICT');
  });

  test('are not stored from a part or an encoding of their bytes', async () => {
    expect(await statusOf('PUT', 'part', { ...CREATE, 'content-range': 'bytes 5-5/6' }, 'x')).toBe(400);
    expect(await statusOf('PUT', 'part', { ...CREATE, 'content-encoding': 'gzip' }, 'x')).toBe(415);
    expect(await statusOf('GET', 'part')).toBe(404);
  });

  test('never arrive whole once they are damaged', async () => {
    const size = 3_000_001;
    await object('PUT', 'damaged', CREATE, randomBytes(size));
    const file = filesUnder(team.place.dir).find((path) => statSync(path).size === size);
    const bytes = readFileSync(file);
    bytes[10] ^= 1;
    await team.place.shell(`chmod u+w '${file}'`);
    writeFileSync(file, bytes);
    await expect(object('GET', 'damaged')).rejects.toMatchObject({ code: 'ECONNRESET' });
    const pulled = await team.cli.run(['pull', '--doc-key', 'damaged', '--out', '-']);
    expect([pulled.status, pulled.bytes.length < size]).toEqual([5, true]);
  });
});

describe('keys and types', () => {
  test.for(['a b/ü?#%+.txt', '東京/"quoted"; x=y', 'line\u2028break'])('%j is only a key', async (key) => {
    const path = encodeURIComponent(key);
    expect((await object('PUT', path, CREATE, key)).json().result.key).toBe(key);
    const { bytes, headers } = await object('GET', path.replaceAll('%2F', '/'));
    expect([`${bytes}`, headers['content-disposition']]).toEqual([key, 'attachment']);
  });

  test.for(['', '../x', '../../healthz', 'a/%2e%2e/b', '/a', 'a%5cb', 'a%0d%0aX-Injected:%201', 'a%00', '%ff', '%'])(
    '%j is refused',
    async (key) => {
      for (const method of ['GET', 'PUT']) {
        const { status, headers } = await object(method, key, CREATE);
        expect([status, headers['x-injected']]).toEqual([400, undefined]);
      }
    },
  );

  test('the roster is not an object of this route', async () => {
    expect(await statusOf('PUT', '.sheaf/members.yaml', { 'if-match': '*' }, 'x')).toBe(403);
  });

  test('a content type cannot carry a header', async () => {
    const input = { doc_key: 'typed', content: 'x', content_type: 'text/plain; a=b\r\nX-Injected: 1' };
    expect((await team.op('promote', input)).error.code).toBe('USAGE');
  });

  test.for([
    ['page.html', 'text/html'],
    ['image.svg', 'image/svg+xml'],
  ])("%s cannot run as the server's page", async ([key, type]) => {
    await object('PUT', key, CREATE, '<script>alert(1)</script>');
    expect((await object('GET', key)).headers).toMatchObject({
      'content-type': type,
      'content-disposition': 'attachment',
      'content-security-policy': "sandbox; default-src 'none'",
      'x-content-type-options': 'nosniff',
    });
  });
});

describe('operations', () => {
  test('take a batch request as it is, or no body', async () => {
    const envelope = await team.op('promote', { op: 'promote', doc_key: 'b', content_base64: 'AP8=' });
    expect(envelope).toMatchObject({ v: 1, ok: true, command: 'promote', executor: 'remote', diff: { added: ['b'] } });
    expect((await team.http('POST', '/v1/ops/whoami')).json().result.member).toBe('ops');
  });

  test.for([
    ['doc.read', '{'],
    ['doc.read', '[]'],
    ['doc.read', 'null'],
    ['doc.write', Buffer.from('{"id":"x","body":"\xff"}', 'latin1')],
    ['doc.read', '{"op":"doc.delete","id":"x"}'],
    ['doc.read', '{"id":"x","out":"file"}'],
    ['doc.write', '{"id":"x","body_file":"file"}'],
    ['import', '{"folder":"."}'],
    ['doc.apply', '{"id":"x","command":["true"]}'],
    ['constructor', '{}'],
  ])('%s refuses %s', async ([op, body]) => {
    const reply = await team.http('POST', `/v1/ops/${op}`, { body });
    expect([reply.status, reply.json().error.code]).toEqual([400, 'USAGE']);
  });

  test('never run Git', async () => {
    expect((await team.op('doc.write', { id: 'x', body: '', shared: true })).error.code).toBe('NOT_IMPLEMENTED');
  });
});

describe('other paths', () => {
  test('only /healthz is open', async () => {
    expect((await team.http('GET', '/healthz', { token: null })).json()).toEqual({ ok: true });
    for (const path of ['/', '/v1/openapi.json', '/v1/ops/nothing', '/v1/objects/%ff']) {
      const reply = await team.http('GET', path, { token: null, headers: { 'sheaf-actor': '%ff' } });
      expect(reply, path).toMatchObject({ status: 401, headers: { 'www-authenticate': 'Bearer' } });
    }
  });

  test('a wrong path or method is told so', async () => {
    expect((await team.http('GET', '/v2')).status).toBe(404);
    expect(await team.http('GET', '/v1/ops/list')).toMatchObject({ status: 405, headers: { allow: 'POST' } });
  });

  test('the description has each served operation with its input, and fits the envelope', async () => {
    const { openapi, paths, components } = (await team.http('GET', '/v1/openapi.json')).json();
    const served = Object.keys(OPERATIONS).filter((name) => !OPERATIONS[name].localOnly);
    expect(openapi).toBe('3.1.0');
    expect(Object.keys(paths)).toEqual([...served.map((name) => `/v1/ops/${name}`), '/v1/objects/{key}', '/healthz']);
    const { schema } = paths['/v1/ops/promote'].post.requestBody.content['application/json'];
    expect(schema).toMatchObject({
      required: ['doc_key', 'content_base64'],
      properties: { force: { type: 'boolean' } },
    });
    const { properties, required } = components.schemas.Envelope;
    for (const envelope of [await team.op('doc.write', { id: 'described' }), await team.op('list', {}, null)]) {
      expect(Object.keys(properties)).toEqual(expect.arrayContaining(Object.keys(envelope)));
      expect(Object.keys(envelope)).toEqual(expect.arrayContaining(required));
    }
  });
});

describe.skipIf(lacks('curl'))('curl', () => {
  const curl = (words, before = '') =>
    team.cli.shell(
      `${before} curl -sS -H "Authorization: Bearer $SHEAF_TOKEN" ${words.replaceAll('@/', '$SHEAF_REMOTE/v1/objects/')}`,
    );
  const bytes = randomBytes(4_000_000);
  beforeAll(() => void writeFiles(team.cli.dir, { large: bytes }));

  test('streams a file and a pipe up and down', async () => {
    await curl("-H 'If-None-Match: *' -T large @/file.png");
    await curl("-H 'If-None-Match: *' -T - @/pipe", 'cat large |');
    for (const key of ['file.png', 'pipe']) expect(versionOf((await curl(`@/${key}`)).bytes)).toBe(versionOf(bytes));
  });

  test("does not store curl's default form type", async () => {
    const { stdout } = await curl("-H 'If-None-Match: *' -X PUT --data-binary x @/form.txt");
    expect(JSON.parse(stdout).result.content_type).toBe('text/plain');
  });

  test('is refused before it uploads', async () => {
    const { stdout } = await curl(
      "--expect100-timeout 100 -T large -o /dev/null -w '%{http_code} %{size_upload}' @/refused",
    );
    expect(stdout).toBe('428 0');
  });
});
