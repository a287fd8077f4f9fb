import { once } from 'node:events';
import { readFileSync, statSync } from 'node:fs';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { cloneBundle, openBundle } from '../../dist/index.js';
import { environment, start, temporaryFolder, Workplace } from '../support/cli.js';
import { filesUnder, newServedTeam, newTeam, startStandIn } from './support.js';

let team;
beforeAll(async () => (team = await newServedTeam()));
afterAll(() => team.close());

const codeOf = async (op, input, token) => (await team.op(op, input, token)).error?.code;

async function newMember(name, role) {
  await team.owner.call('member.add', { name, role });
  return team.issue(name);
}

test('a revocation applies to the very next request', async () => {
  const { id, token } = await team.issue('editor');
  const client = await openBundle({ remote: team.url, token });
  onTestFinished(() => client.close());
  await team.owner.call('token.revoke', { id });
  await expect(client.call('list')).rejects.toMatchObject({ code: 'AUTH_REQUIRED', details: { reason: 'revoked' } });
});

test('a revocation applies to a write that shares its commit', async () => {
  const { id, token } = await team.issue('ops');
  const requests = [
    { op: 'doc.write', id: 'before', body: '' },
    { op: 'token.revoke', id },
    { op: 'doc.write', id: 'after', body: '' },
  ];
  const input = requests.map((request) => JSON.stringify(request)).join('\n');
  const { stdout } = await team.place.run(['batch'], { input, env: { SHEAF_TOKEN: token } });
  const answers = stdout.trim().split('\n').map(JSON.parse);
  expect(answers.map(({ error }) => error?.code)).toEqual([undefined, undefined, 'AUTH_REQUIRED']);
});

test.for(['cli', 'place'])('a revocation ends an open watch (%s)', async (where) => {
  const { id, token } = await team.issue('viewer');
  const { child, ended } = team[where].start(['changes', '--since', 0, '--watch'], { env: { SHEAF_TOKEN: token } });
  await once(child.stdout, 'data');
  await team.owner.call('token.revoke', { id });
  await team.owner.call('doc.write', { id: `unseen-${where}`, body: '' });
  const { status, stdout } = await ended;
  expect(status).toBe(4);
  expect(stdout).not.toContain(`unseen-${where}`);
});

test("a token has the lower of its own role and its member's", async () => {
  const { token } = await newMember('changing', 'writer');
  const roleAfter = async (role) => {
    await team.owner.call('member.set-role', { name: 'changing', role });
    return (await team.op('whoami', {}, token)).result.role;
  };
  expect(await roleAfter('reader')).toBe('reader');
  expect(await codeOf('doc.write', { id: 'refused', body: '' }, token)).toBe('FORBIDDEN');
  expect(await roleAfter('admin')).toBe('writer');
});

test('removing a member revokes their tokens for good', async () => {
  const { id, token } = await newMember('leaver', 'writer');
  await team.owner.call('member.remove', { name: 'leaver' });
  await team.owner.call('member.add', { name: 'leaver', role: 'writer' });
  expect(await codeOf('whoami', {}, token)).toBe('AUTH_REQUIRED');
  expect((await team.owner.call('token.list')).tokens.find((row) => row.id === id).state).toBe('revoked');
});

test('a removal reaches a clone, and a reverted roster brings no token back', async () => {
  const [url, options] = [temporaryFolder(), { gitEnvironment: environment() }];
  await start('git', ['init', '--bare', url]).ended;
  const home = await newTeam();
  await home.owner.close();
  await home.place.ok(['sync', '--establish', '--url', url]);
  const copy = new Workplace(temporaryFolder());
  const clone = await cloneBundle(url, copy.dir, options);
  onTestFinished(() => clone.close());
  expect(await clone.call('token.list')).toMatchObject({ count: 0 });
  expect((await copy.fails(['whoami'], { env: { SHEAF_TOKEN: home.token } })).code).toBe('AUDIENCE_MISMATCH');
  const holder = await openBundle({
    dir: copy.dir,
    token: (await clone.call('token.create', { member: 'editor' })).token,
  });
  onTestFinished(() => holder.close());
  await home.place.ok(['member', 'remove', 'editor']);
  await home.place.ok(['sync']);
  await clone.call('sync');
  await expect(holder.call('whoami')).rejects.toMatchObject({ code: 'AUTH_REQUIRED' });
  const revert = `git clone -q -b sheaf '${url}' . && git -c user.name=ops -c user.email=ops@example.com revert --no-edit HEAD && git push -q`;
  expect((await new Workplace(temporaryFolder()).shell(revert)).status).toBe(0);
  await clone.call('sync');
  expect((await clone.call('member.list')).members).toContainEqual({ name: 'editor', role: 'writer' });
  await expect(holder.call('whoami')).rejects.toMatchObject({ code: 'AUTH_REQUIRED' });
});

test('a token never makes a wider or longer-lived one', async () => {
  const { token, expires_at } = await team.issue('ops', { expires_in: '1h' });
  for (const expires_in of ['2h', 'never'])
    expect(await codeOf('token.create', { member: 'ops', expires_in }, token)).toBe('FORBIDDEN');
  expect((await team.op('token.create', { member: 'ops' }, token)).result).toMatchObject({ expires_at });
  expect(await codeOf('token.create', { member: 'ops', expires_in: '5m' }, token)).toBeUndefined();
  for (const narrow of [{ role: 'writer' }, { prefix: 'pub' }])
    expect(await codeOf('token.create', { member: 'ops' }, (await team.issue('ops', narrow)).token)).toBe('FORBIDDEN');
});

test.for([
  { prefix: '' },
  { prefix: '/' },
  { prefix: '.' },
  { expires_in: '' },
  { expires_in: '0d' },
  { expires_in: '30' },
])('no token is made with %j', async (input) =>
  expect(await codeOf('token.create', { member: 'ops', ...input })).toBe('USAGE'),
);

test('history records the member, and --actor only as a label', async () => {
  const env = { SHEAF_TOKEN: (await team.issue('editor')).token };
  await team.cli.ok(['doc', 'write', 'signed', '--body', '', '--actor', 'ops'], { env });
  expect((await team.owner.call('doc.history', { id: 'signed' })).versions).toMatchObject([
    { actor: 'editor', label: 'ops' },
  ]);
  expect((await team.cli.fails(['token', 'list', '--actor', 'ops'], { env })).code).toBe('FORBIDDEN');
});

test('a secret is in no file, log, listing, error or replay', async () => {
  const own = await newServedTeam();
  const request = { member: 'editor', request_id: 'r1' };
  const { token } = (await own.op('token.create', request)).result;
  const replay = await own.op('token.create', request);
  expect(replay.result).toMatchObject({ replayed: true, token: null });
  const answers = [replay, await own.op('token.list'), await own.op('token.revoke', { id: token })];
  await own.http('GET', `/v1/objects/${token}?token=${token}`, { token });
  const files = filesUnder(own.place.dir).map((path) => readFileSync(path, 'latin1'));
  const { stdout, stderr } = await own.close();
  for (const text of [JSON.stringify(answers), stdout, stderr, ...files])
    for (const secret of [token, own.token]) expect(text.includes(secret.slice(-48))).toBe(false);
});

test('login saves a checked token for one origin, privately, and logout forgets it', async () => {
  const home = temporaryFolder();
  const user = new Workplace(temporaryFolder(), { XDG_CONFIG_HOME: home });
  const remote = ['--remote', team.url];
  const { id, token } = await team.issue('viewer');
  const wrong = token.replace(/.{8}$/, '00000000');
  expect(await user.fails(['login', ...remote], { input: wrong })).toMatchObject({ code: 'AUTH_REQUIRED', status: 4 });
  expect(filesUnder(home)).toEqual([]);
  expect(await user.ok(['login', ...remote], { input: `${token}\n` })).toMatchObject({ member: 'viewer' });
  expect(filesUnder(home).map((path) => statSync(path).mode & 0o777)).toEqual([0o600]);
  expect(await user.ok(['whoami', '--remote', `${team.url}/`])).toMatchObject({ token_id: id });
  expect(await user.ok(['whoami', ...remote], { env: { SHEAF_TOKEN: team.token } })).toMatchObject({ member: 'ops' });
  const other = await startStandIn((_incoming, outgoing) => outgoing.writeHead(401).end());
  onTestFinished(() => other.close());
  await user.fails(['whoami', '--remote', other.url]);
  expect(other.requests.map(({ headers }) => headers.authorization)).toEqual([undefined]);
  expect(await user.ok(['logout', ...remote])).toMatchObject({ changed: true });
  expect(await user.fails(['whoami', ...remote])).toMatchObject({
    code: 'AUTH_REQUIRED',
    details: { reason: 'missing' },
  });
  expect(filesUnder(home)).toEqual([]);
});
