// Every write in the table of operations tries to store an invalid task, and to change a claim, through each interface.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { openBundle } from '../../dist/index.js';
import { offeredOperations } from '../../src/mcp/tools.ts';
import { OPERATIONS } from '../../src/operations/table.ts';
import { newBundle, startServer, versionOf } from '../support/cli.js';
import { documentOf, TASK, task } from './support.js';

const INVALID = task({ status: 'opne' });
const set = { status: 'opne' };
/** The contract lets these store a document that is invalid, with a warning. */
const STORES_AND_WARNS = ['import', 'save', 'restore', 'revert'];

/** An input for each write that can change a document. `id` is a valid task that is claimed, and that once was invalid. */
const ATTEMPTS = {
  'doc.write': ({ id }) => ({ id, type: 'Task', title: 'T', set, force: true }),
  'doc.update': ({ id }) => ({ id, set }),
  new: ({ id }) => ({ type: 'Task', title: 'T', id: `${id}-new`, set }),
  promote: ({ id }) => ({ doc_key: `${id}.md`, content: INVALID, force: true }),
  move: ({ id }) => ({ from: `${id}.txt`, to: `${id}-moved.md` }),
  import: ({ id }) => ({ files: [{ path: `${id}.md`, content: INVALID }], force: true }),
  save: ({ id, version }) => ({
    folder: 'export-1',
    bases: { [`${id}.md`]: version },
    files: [{ path: `${id}.md`, content: INVALID }],
  }),
  restore: ({ id }) => ({ doc_key: `${id}.md`, to: versionOf(INVALID) }),
  revert: ({ mending }) => ({ revision: mending }),
  'conflict.resolve': ({ id }) => ({ key: `${id}.md`, content: INVALID }),
  'claim.release': ({ claim }) => ({ claim, set }),
  'kind.add': () => ({
    files: [{ path: 'k.md', content: documentOf({ type: 'Kind', governs: 'Other', schema: { requird: [] } }) }],
  }),
  batch: ({ id }) => ({ requests: [{ op: 'doc.update', id, set }] }),
};

/** These choose no field's value and no byte of a header. */
const HARMLESS =
  'doc.delete delete doc.move link.add claim.take claim.renew member.add member.set-role member.remove token.create token.revoke'.split(
    ' ',
  );

test('every write has been considered', () => {
  const writes = Object.keys(OPERATIONS).filter((name) => OPERATIONS[name].kind === 'write');
  expect(writes.sort()).toEqual([...Object.keys(ATTEMPTS), ...HARMLESS].sort());
});

let cli, owner, server, token;
let count = 0;

beforeAll(async () => {
  cli = await newBundle();
  owner = await openBundle(cli.dir);
  await owner.call('promote', { doc_key: 'kinds/task.md', content: documentOf(TASK) });
  await owner.call('member.add', { name: 'ops', role: 'admin' });
  ({ token } = await owner.call('token.create', { member: 'ops' }));
  server = await startServer(cli);
});
afterAll(() => Promise.all([owner.close(), server.stop()]));

async function subject(op) {
  const id = `t${++count}`;
  await owner.call('import', { files: [`${id}.md`, `${id}.txt`].map((path) => ({ path, content: INVALID })) });
  const { claim } = await owner.call('claim.take', { id });
  const { revision: mending, version } = await owner.call('doc.update', { id, set: { status: 'open' } });
  if (op === 'conflict.resolve')
    await owner.call('save', { folder: 'export-2', files: [{ path: `${id}.md`, content: 'other' }] });
  return { id, claim, mending, version };
}

const line = (value) => `${JSON.stringify(value)}\n`;
const post = (path, body, more = {}) =>
  fetch(server.url + path, {
    method: 'POST',
    body,
    ...more,
    headers: { authorization: `Bearer ${token}`, ...more.headers },
  });

/** Each resolves to the text of the answer. */
const INTERFACES = {
  library: async (op, input) => JSON.stringify(await owner.envelope(op, input)),
  batch: async (op, input) => (await cli.run(['batch', '-'], { input: line({ op, ...input }) })).stdout,
  HTTP: async (op, input) => (await post(`/v1/ops/${op}`, JSON.stringify(input))).text(),
  async MCP(op, input) {
    const params = { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'test', version: '1' } };
    const messages = [
      { id: 1, method: 'initialize', params },
      { method: 'notifications/initialized' },
      { id: 2, method: 'tools/call', params: { name: op.replace('.', '_'), arguments: input } },
    ];
    return (await cli.run(['mcp'], { input: messages.map((message) => line({ jsonrpc: '2.0', ...message })).join('') }))
      .stdout;
  },
  async PUT(_op, { doc_key, content }) {
    return (await post(`/v1/objects/${doc_key}`, content, { method: 'PUT', headers: { 'if-match': '*' } })).text();
  },
};
const OFFERED = { MCP: [...offeredOperations(false).values()], PUT: ['promote'] };

describe.each(Object.keys(INTERFACES))('through %s', (name) => {
  test.each(Object.keys(ATTEMPTS).filter((op) => OFFERED[name]?.includes(op) ?? true))('%s', async (op) => {
    const made = await subject(op);
    const { invalid } = await owner.call('status');
    const answer = await INTERFACES[name](op, ATTEMPTS[op](made));
    const stores = STORES_AND_WARNS.includes(op);
    expect(answer).toMatch(stores ? /INVALID/ : /USAGE.*violations/);
    expect(await owner.call('status')).toMatchObject({ invalid: invalid + Number(stores) });
    expect((await owner.call('doc.read', { id: made.id })).frontmatter.claim).toMatchObject({ id: made.claim });
  });
});
