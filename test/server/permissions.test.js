// Every operation in the table, tried by every kind of caller, on a server and on the bundle itself.
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { openBundle } from '../../dist/index.js';
import { OPERATIONS } from '../../src/operations/table.ts';
import { temporaryFolder } from '../support/cli.js';
import { newServedTeam, newTeam, PATIENTLY } from './support.js';

const ROLES = ['reader', 'writer', 'admin'];
const MEMBERS = { reader: 'viewer', writer: 'editor', admin: 'ops' };

/** What a token for `pub/` gets: a refusal of keys outside it, a refusal in any case, or only its own part. */
const [KEYED, STORE, FILTERED] = ['keyed', 'store', 'filtered'];
const [id, doc_key] = ['hidden/a', 'hidden/a.md'];

/** The lowest role, the reach and a valid input of each operation. They are stated here apart from the source. */
const SAMPLES = {
  'doc.write': ['writer', KEYED, { id, body: 'x' }],
  'doc.update': ['writer', KEYED, { id, title: 'x' }],
  'doc.read': ['reader', KEYED, { id }],
  'doc.delete': ['writer', KEYED, { id }],
  'doc.move': ['writer', KEYED, { id: 'pub/a', new_id: id }],
  'doc.history': ['reader', KEYED, { id }],
  'doc.diff': ['reader', KEYED, { id }],
  promote: ['writer', KEYED, { doc_key, content: 'x' }],
  pull: ['reader', KEYED, { doc_key }],
  delete: ['writer', KEYED, { doc_key }],
  move: ['writer', KEYED, { from: 'pub/', to: 'hidden/' }],
  new: ['writer', KEYED, { type: 'Note', title: 'x', id }],
  'kind.list': ['reader', FILTERED, {}],
  'kind.show': ['reader', FILTERED, { type: 'Note' }],
  'kind.add': ['admin', STORE, { recipe: 'notes' }],
  'claim.take': ['writer', KEYED, { id }],
  'claim.renew': ['writer', FILTERED, { claim: 'absent' }],
  'claim.release': ['writer', FILTERED, { claim: 'absent' }],
  'claim.list': ['reader', FILTERED, {}],
  tags: ['reader', FILTERED, {}],
  list: ['reader', FILTERED, {}],
  blobs: ['reader', FILTERED, {}],
  search: ['reader', FILTERED, { words: 'x' }],
  status: ['reader', FILTERED, {}],
  'link.add': ['writer', KEYED, { from: 'pub/a', to: id }],
  'link.show': ['reader', KEYED, { id }],
  'link.list': ['reader', FILTERED, {}],
  import: ['writer', KEYED, { files: [{ path: 'hidden/b', content: 'x' }] }],
  export: ['reader', FILTERED, {}],
  save: ['writer', FILTERED, { folder: 'export-1', files: [{ path: 'hidden/c', content: 'x' }] }],
  'save.heads': ['reader', FILTERED, {}],
  history: ['reader', KEYED, { doc_key }],
  changes: ['reader', FILTERED, { since: 0 }],
  log: ['reader', FILTERED, { patch: true }],
  diff: ['reader', FILTERED, { since: 0 }],
  audit: ['admin', STORE, {}],
  restore: ['writer', KEYED, { doc_key, to: 2 }],
  revert: ['writer', KEYED, { revision: 2 }],
  batch: ['reader', KEYED, { requests: [{ op: 'doc.read', id }] }],
  'member.list': ['reader', STORE, {}],
  'member.add': ['admin', STORE, { name: 'nightly', role: 'reader' }],
  'member.set-role': ['admin', STORE, { name: 'nightly', role: 'writer' }],
  'member.remove': ['admin', STORE, { name: 'nightly' }],
  'member.history': ['reader', STORE, {}],
  whoami: ['reader', FILTERED, {}],
  'token.create': ['admin', STORE, { member: 'viewer' }],
  'token.list': ['admin', STORE, {}],
  'token.revoke': ['admin', STORE, { id: 'absent' }],
  sync: ['writer', STORE, {}],
  'sync.status': ['reader', STORE, {}],
  'conflict.list': ['reader', FILTERED, {}],
  'conflict.show': ['reader', KEYED, { key: doc_key }],
  'conflict.resolve': ['writer', KEYED, { key: doc_key, ours: true }],
  'config.get': ['reader', STORE, {}],
  'config.set': ['admin', STORE, { name: 'sync.max_bytes', value: '1000' }],
  verify: ['reader', STORE, {}],
  reindex: ['admin', STORE, {}],
  backup: ['admin', STORE, { out: join(temporaryFolder(), 'copy') }],
  gc: ['admin', STORE, {}],
  purge: ['admin', STORE, { doc_key: 'hidden/b', yes: true }],
};

/** They run Git, or use the host's paths or settings. */
const NOT_SERVED = ['sync', 'sync.status', 'config.get', 'config.set', 'backup'];

let team;
const [tokens, local] = [{}, {}];

beforeAll(async () => {
  team = await newServedTeam();
  await team.owner.call('doc.write', { id, body: 'x' });
  const issued = {
    prefix: await team.issue('ops', { prefix: 'pub' }),
    narrowed: await team.issue('ops', { role: 'reader' }),
    revoked: await team.issue('ops'),
  };
  for (const role of ROLES) issued[role] = await team.issue(MEMBERS[role]);
  for (const [name, { token }] of Object.entries(issued)) {
    tokens[name] = token;
    local[name] = await openBundle({ dir: team.place.dir, token });
  }
  await team.owner.call('token.revoke', { id: issued.revoked.id });
  const other = await newTeam();
  await other.owner.close();
  tokens.foreign = other.token;
  tokens.forged = tokens.admin.replace(/.$/, (last) => (last === '0' ? '1' : '0'));
  tokens.expired = (await team.issue('ops', { expires_in: '1s' })).token;
  await vi.waitUntil(async () => !(await team.op('whoami', {}, tokens.expired)).ok, PATIENTLY);
});

afterAll(async () => {
  for (const bundle of Object.values(local)) await bundle.close();
  await team.close();
});

test('every operation has a sample, and declares the role that the sample states', () => {
  const declared = Object.entries(OPERATIONS).map(([name, { role }]) => [name, role]);
  const stated = Object.entries(SAMPLES).map(([name, [role]]) => [name, role]);
  expect(Object.fromEntries(declared)).toStrictEqual(Object.fromEntries(stated));
});

describe.each(Object.keys(OPERATIONS))('%s', (name) => {
  const [needed, reach, input] = SAMPLES[name] ?? [];
  const served = !NOT_SERVED.includes(name);

  /** Expects a caller to be refused, or to be let through to whatever the operation makes of its input. */
  async function expectAccess(caller, allowed) {
    const envelopes = [await local[caller].envelope(name, input)];
    const remote = await team.op(name, input, tokens[caller]);
    if (served) envelopes.push(remote);
    else expect(remote.error.code).toBe('NOT_IMPLEMENTED');
    for (const { error } of envelopes) {
      if (allowed) expect(error?.code ?? 'none', caller).not.toMatch(/FORBIDDEN|AUTH|USAGE|RUNTIME|NOT_IMPLEMENTED/);
      else expect(error?.code, caller).toBe('FORBIDDEN');
    }
  }

  test('tells a stranger nothing but that they are one', async () => {
    const reasons = { none: 'missing', expired: 'expired', revoked: 'revoked', forged: 'unknown', foreign: undefined };
    for (const [caller, reason] of Object.entries(reasons)) {
      const { error, bundle, revision } = await team.op(name, input, tokens[caller] ?? null);
      const code = caller === 'foreign' ? 'AUDIENCE_MISMATCH' : 'AUTH_REQUIRED';
      expect({ code: error.code, reason: error.details.reason, bundle, revision }).toEqual({ code, reason });
    }
    expect((await local.revoked.envelope(name, input)).error.code).toBe('AUTH_REQUIRED');
  });

  test('needs its role', async () => {
    for (const role of ROLES) await expectAccess(role, ROLES.indexOf(role) >= ROLES.indexOf(needed));
    await expectAccess('narrowed', needed === 'reader');
  });

  test('keeps a token with a prefix inside it', () => expectAccess('prefix', reach === FILTERED));

  test('gives no more inside an atomic batch', async () => {
    const batch = { requests: [{ op: name, ...input }] };
    const refused = [...(needed === 'reader' ? [] : ['reader']), ...(reach === FILTERED ? [] : ['prefix'])];
    for (const caller of refused)
      expect((await team.op('batch', batch, tokens[caller])).error.code, caller).toMatch(/^(FORBIDDEN|USAGE)$/);
    expect((await team.op('batch', batch, null)).error.code).toBe('AUTH_REQUIRED');
  });
});

test('the object routes have the same rules', async () => {
  const statuses = async (token) => {
    const options = { token, headers: { 'if-none-match': '*' } };
    const replies = [];
    for (const method of ['PUT', 'GET', 'HEAD']) replies.push(await team.http(method, '/v1/objects/raw', options));
    replies.push(await team.http('DELETE', '/v1/objects/raw', { token }));
    return replies.map(({ status }) => status);
  };
  for (const caller of ['none', 'expired', 'revoked', 'forged', 'foreign'])
    expect(await statuses(tokens[caller]), caller).toEqual([401, 401, 401, 401]);
  expect(await statuses(tokens.prefix)).toEqual([403, 403, 403, 403]);
  expect(await statuses(tokens.reader)).toEqual([403, 404, 404, 403]);
  expect(await statuses(tokens.writer)).toEqual([201, 304, 304, 200]);
});
