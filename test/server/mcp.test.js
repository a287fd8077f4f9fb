import { join } from 'node:path';
import Database from 'better-sqlite3';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { BIN, environment, temporaryFolder, Workplace } from '../support/cli.js';
import { newServedTeam } from './support.js';

let team;
beforeAll(async () => (team = await newServedTeam()));
afterAll(() => team.close());

async function connect(flags, token) {
  const client = new Client({ name: 'test', version: '1' });
  const env = environment(token && { SHEAF_TOKEN: token });
  await client.connect(new StdioClientTransport({ command: process.execPath, args: [BIN, 'mcp', ...flags], env }));
  onTestFinished(() => client.close());
  const call = async (name, input) => {
    const { content, structuredContent, isError } = await client.callTool({ name, arguments: input });
    expect(JSON.parse(content[0].text)).toEqual(structuredContent);
    expect(isError).toBe('error' in structuredContent);
    return structuredContent;
  };
  return { client, call };
}

describe.each(['local', 'remote'])('over a %s bundle', (kind) => {
  const selection = () => (kind === 'local' ? ['--dir', team.place.dir] : ['--remote', team.url]);

  test('tools read, write with preconditions, search, follow links and show history', async () => {
    const { call } = await connect(selection(), team.token);
    const [id, to] = [`${kind}/fern`, `${kind}/moss`];
    const { version } = await call('doc_write', { id, title: 'Fern', body: 'Likes shade.' });
    expect(await call('doc_read', { id })).toMatchObject({ version, body: 'Likes shade.' });
    const { version: actual } = await call('link_add', { from: id, to, expected_version: version });
    expect((await call('doc_update', { id, title: 'x', expected_version: version })).error).toMatchObject({
      code: 'STALE_HEAD',
      details: { expected: version, actual },
    });
    expect((await call('doc_read', { idd: id })).error.code).toBe('USAGE');
    expect(await call('search', { words: 'shade', prefix: kind })).toMatchObject({ results: [{ id }] });
    expect(await call('link_show', { id })).toMatchObject({ outbound: [{ to }] });
    expect(await call('doc_history', { id })).toMatchObject({ count: 2 });
    await call('promote', { doc_key: `${kind}/blob`, content_base64: 'AP8=' });
    expect(await call('pull', { doc_key: `${kind}/blob` })).toMatchObject({ content_base64: 'AP8=' });
    expect((await call('doc_delete', { id, shared: true })).error.code).toBe('NOT_IMPLEMENTED');
  });

  test('null stands for an argument that is not given, wherever the write stays guarded', async () => {
    const { client, call } = await connect(selection(), team.token);
    const { tools } = await client.listTools();
    const withNulls = (name, input) => {
      const names = Object.keys(tools.find((tool) => tool.name === name).inputSchema.properties);
      return call(name, { ...Object.fromEntries(names.map((each) => [each, null])), ...input });
    };
    const id = `${kind}/nulls`;
    const { version } = await withNulls('doc_write', { id, body: 'one' });
    expect(await withNulls('doc_update', { id, body: 'two', expected_version: version })).toMatchObject({
      changed: true,
    });
    for (const [name, input] of [
      ['doc_update', { body: 'x' }],
      ['doc_write', { body: 'x', force: true }],
      ['doc_delete', {}],
    ])
      expect((await withNulls(name, { id, ...input })).error.code).toBe('USAGE');
    expect(await withNulls('doc_read', { id })).toMatchObject({ body: 'two' });
  });

  test('a list or a map may come as JSON text', async () => {
    const { call } = await connect(selection(), team.token);
    const id = `${kind}/tagged`;
    await call('doc_write', { id, tag: '["boat","wood"]', set: '{"length":4}' });
    expect((await call('doc_read', { id })).frontmatter).toMatchObject({ tags: ['boat', 'wood'], length: 4 });
  });

  test('a call that is cancelled while it waits for the lock is dropped', async () => {
    const { client, call } = await connect(selection(), team.token);
    const id = `${kind}/spared`;
    await call('doc_write', { id });
    const database = new Database(join(team.place.dir, '.sheaf/store/sheaf.db')).exec('BEGIN IMMEDIATE');
    const cancelling = new AbortController();
    const deleting = client.callTool({ name: 'doc_delete', arguments: { id } }, { signal: cancelling.signal });
    await client.ping();
    cancelling.abort();
    await expect(deleting).rejects.toThrow();
    await client.ping();
    // A server hears of the cancellation when the connection closes, which comes before a later request.
    await team.op('whoami');
    database.close();
    await call('doc_write', { id: `${id}-later` });
    expect(await call('doc_read', { id })).toMatchObject({ id });
  });

  test('a change of role and a revocation apply to the next call', async () => {
    await team.owner.call('member.add', { name: kind, role: 'writer' });
    const { id, token } = await team.issue(kind);
    const { call } = await connect(selection(), token);
    expect(await call('doc_delete', { id: 'absent' })).toMatchObject({ deleted: false });
    await team.owner.call('member.set-role', { name: kind, role: 'reader' });
    expect((await call('doc_delete', { id: 'absent' })).error.code).toBe('FORBIDDEN');
    await team.owner.call('token.revoke', { id });
    expect((await call('list', {})).error.code).toBe('AUTH_REQUIRED');
  });

  test('every request is answered, in effect in order, when stdin closes at once', async () => {
    const id = `${kind}/log`;
    const numbers = Array.from({ length: 100 }, (_, n) => `${n}`);
    const calls = [
      ['doc_write', { id, body: '' }],
      ...numbers.map((append) => ['doc_update', { id, append }]),
      ['doc_read', { id }],
    ];
    const lines = calls.map(([name, input], at) => request(at + 1, 'tools/call', { name, arguments: input }));
    const { status, answers, stderr } = await converse(selection(), lines.join('\n'));
    expect([status, stderr, answers.length]).toEqual([0, '', calls.length]);
    const { body } = answers.find((answer) => answer.id === calls.length).result.structuredContent;
    expect(body.trim().split(/\s+/)).toEqual(numbers);
  });
});

const request = (id, method, params) => JSON.stringify({ jsonrpc: '2.0', id, method, params });

/** Sends an opening and then the text, and closes stdin. Each line of stdout must be JSON-RPC. */
async function converse(flags, text) {
  const opening = { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'test', version: '1' } };
  const input = Buffer.from(`${request(0, 'initialize', opening)}\n${text}`, 'latin1');
  const { status, stdout, stderr } = await team.place.run(['mcp', ...flags], {
    input,
    env: { SHEAF_TOKEN: team.token },
  });
  const messages = stdout.trimEnd().split('\n').map(JSON.parse);
  for (const { jsonrpc } of messages) expect(jsonrpc).toBe('2.0');
  return { status, stderr, answers: messages.filter(({ id }) => id !== 0) };
}

test('the tools have schemas and hints, take no path, and manage nothing', async () => {
  const { tools } = await (await connect(['--dir', team.place.dir])).client.listTools();
  const named = Object.fromEntries(tools.map((tool) => [tool.name, tool]));
  expect(named.doc_read).toMatchObject({ inputSchema: { required: ['id'] }, annotations: { readOnlyHint: true } });
  expect(named.doc_delete.annotations).toMatchObject({ readOnlyHint: false, destructiveHint: true });
  expect(named.link_add.annotations).toMatchObject({ readOnlyHint: false, destructiveHint: false });
  expect(Object.keys(named).filter((name) => /token|purge|gc|sync|backup|config|member_(?!list)/.test(name))).toEqual(
    [],
  );
  const inputs = tools.flatMap(({ inputSchema }) => Object.keys(inputSchema.properties));
  expect(inputs.filter((name) => /file|path|folder|out$|command|url|shared/.test(name))).toEqual([]);
});

test('--read-only neither lists nor runs a write', async () => {
  const { client } = await connect(['--dir', team.place.dir, '--read-only']);
  const { tools } = await client.listTools();
  expect([...new Set(tools.map(({ annotations }) => annotations.readOnlyHint))]).toEqual([true]);
  await expect(client.callTool({ name: 'doc_write', arguments: { id: 'refused' } })).rejects.toThrow(/no tool/);
  expect((await team.op('doc.read', { id: 'refused' })).error.code).toBe('NOT_FOUND');
});

test('a result too large for a client is an error, and the connection goes on', async () => {
  await team.owner.call('promote', { doc_key: 'large', content: Buffer.alloc(6_000_000) });
  const { call } = await connect(['--dir', team.place.dir]);
  expect((await call('pull', { doc_key: 'large' })).error.details).toMatchObject({ limit: 'tool_result_bytes' });
  expect(await call('whoami', {})).toMatchObject({ role: 'admin' });
});

test('a bad line gets an error, stores nothing, and the next is answered', async () => {
  const notUtf8 = request(1, 'tools/call', { name: 'doc_write', arguments: { id: 'latin', body: 'cr\xe8me' } });
  const lines = ['{', '', notUtf8, '{"id":2}', 'x'.repeat(48 * 1024 * 1024 + 1), request(3, 'ping')];
  const { answers } = await converse([], lines.join('\n'));
  expect(answers.map(({ id, error }) => [id, error?.code])).toEqual([
    [null, -32700],
    [null, -32700],
    [2, -32600],
    [null, -32600],
    [3, undefined],
  ]);
  expect((await team.op('doc.read', { id: 'latin' })).error.code).toBe('NOT_FOUND');
});

test('a failure to start goes to stderr', async () => {
  const { status, stdout, stderr } = await new Workplace(temporaryFolder()).run(['mcp', '--dir', '.']);
  expect([status, stdout, stderr]).toEqual([6, '', expect.stringContaining('NOT_FOUND')]);
});
