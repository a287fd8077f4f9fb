import { expect, test } from 'vitest';
import { Clone, failure, pair, published, ROSTER } from './support.js';

const ADMINS = { ops: 'admin', lead: 'admin' };

test('member by member, a removal wins and then the lower role', async () => {
  const { a, b } = await pair({}, { ops: 'admin', nightly: 'writer', editor: 'writer' });
  await a.call('member.remove', { name: 'nightly' });
  await a.call('member.set-role', { name: 'editor', role: 'reader' });
  await a.call('member.add', { name: 'audit', role: 'reader' });
  for (const name of ['nightly', 'editor']) await b.call('member.set-role', { name, role: 'admin' });
  await b.call('member.add', { name: 'deploy', role: 'writer' });
  await a.sync();
  expect((await b.sync()).warnings.map(({ code }) => code)).toEqual(['ROSTER_MERGED', 'ROSTER_MERGED']);
  await a.sync();
  expect(await a.roles()).toEqual({ ops: 'admin', editor: 'reader', audit: 'reader', deploy: 'writer' });
  expect(await b.call('member.list')).toEqual(await a.call('member.list'));
});

test.each([
  ['demote', (name) => ['member.set-role', { name, role: 'writer' }]],
  ['remove', (name) => ['member.remove', { name }]],
])('two admins who %s each other in two clones leave an admin, and the help clears it', async (_name, edit) => {
  const { origin, a, b } = await pair({}, ADMINS);
  await (await a.with({ actor: 'ops' })).call(...edit('lead'));
  await (await b.with({ actor: 'lead' })).call(...edit('ops'));
  await a.sync();
  await b.put('other.txt', 'x');
  const error = await b.cli.fails(['sync']);
  expect(error).toMatchObject({ code: 'LAST_ADMIN', status: 5, details: { completed: { pushed: 1 } } });
  expect([(await a.roles()).ops, (await b.roles()).lead]).toEqual(['admin', 'admin']);
  expect(origin.paths()).toContain('other.txt');
  expect((await b.cli.shell(error.help, { env: { SHEAF_ACTOR: 'lead' } })).status).toBe(0);
  await b.sync();
  await a.sync();
  for (const clone of [a, b]) expect((await clone.roles()).ops).toBe('admin');
  expect(await b.call('member.list')).toEqual(await a.call('member.list'));
});

test.each([
  ['removed', null],
  ['left with no admin', 'members:\n  - { name: admin, role: reader }\n'],
])('a roster that plain Git has %s is not applied, and the help clears it', async (_name, roster) => {
  const { origin, a } = await published({}, ADMINS);
  origin.commit({ [ROSTER]: roster });
  const error = await failure(a.sync());
  expect([error.code, await a.roles()]).toEqual(['LAST_ADMIN', ADMINS]);
  expect((await a.cli.shell(error.help)).status).toBe(0);
  await a.sync();
  expect(Object.values(await (await Clone.of(origin.url)).roles())).toContain('admin');
});

test('an unreadable roster is held, and other keys still sync', async () => {
  const { origin, a } = await published({}, ADMINS);
  const readable = origin.text(ROSTER);
  for (const roster of ['members: [', 'members:\n  - { name: ops, role: owner }\n', 'members: &a [*a]\n']) {
    origin.commit({ [ROSTER]: roster, 'other.txt': roster });
    expect(await failure(a.sync())).toMatchObject({ code: 'CONFLICT', details: { held: [{ key: ROSTER }] } });
    expect([await a.roles(), await a.text('other.txt'), origin.text(ROSTER)]).toEqual([ADMINS, roster, roster]);
  }
  origin.commit({ [ROSTER]: `${readable}  - { name: "007", role: reader } # by hand\n` });
  expect(await a.sync()).toMatchObject({ pulled: 1, pushed: 0 });
  expect(await a.roles()).toEqual({ ...ADMINS, '007': 'reader' });
});

test("a removal in another clone revokes a member's tokens, though the member comes back", async () => {
  const { origin, a, b } = await pair({}, { ...ADMINS, nightly: 'writer' });
  const { token } = await b.call('token.create', { member: 'nightly' });
  await b.with({ token });
  await a.call('member.remove', { name: 'nightly' });
  await a.call('member.add', { name: 'nightly', role: 'writer' });
  await a.sync();
  await b.sync();
  expect(await failure(b.with({ token }))).toMatchObject({ code: 'AUTH_REQUIRED' });
  expect(origin.paths()).toEqual([ROSTER]);
});

test('a reader may not sync, and a writer may not establish', async () => {
  const { a } = await published({}, { ops: 'admin', nightly: 'writer', audit: 'reader' });
  const [reader, writer] = [await a.with({ actor: 'audit' }), await a.with({ actor: 'nightly' })];
  for (const call of [() => reader.sync(), () => writer.sync({ establish: true })])
    expect(await failure(call())).toMatchObject({ code: 'FORBIDDEN' });
  expect(await writer.sync()).toMatchObject({ pushed: 0 });
});
