import { expect, test } from 'vitest';
import { newBundle } from '../support/cli.js';

const words = (line) => line.split(' ');

async function bundleWith(roles) {
  const bundle = await newBundle();
  for (const [name, role] of Object.entries(roles)) await bundle.ok(['member', 'add', name, '--role', role]);
  return bundle;
}

test('the first member is an admin, and the last admin stays', async () => {
  const bundle = await newBundle();
  expect(await bundle.ok(words('member list'))).toEqual({ version: null, count: 0, members: [] });
  const { code, help } = await bundle.fails(words('member add ops --role writer'));
  expect(code).toBe('LAST_ADMIN');
  expect((await bundle.shell(help)).status).toBe(0);
  expect((await bundle.ok(words('member list'))).count).toBe(0);
  await bundle.ok(words('member add ops --role admin'));
  for (const line of ['member remove ops', 'member set-role ops reader'])
    expect(await bundle.fails(words(line))).toMatchObject({ code: 'LAST_ADMIN' });
  expect((await bundle.ok(words('member list'))).members).toEqual([{ name: 'ops', role: 'admin' }]);
});

test('edits of the roster are compare-and-swap, and are recorded', async () => {
  const bundle = await bundleWith({ ops: 'admin', editor: 'writer' });
  const { version } = await bundle.ok(words('member list'));
  expect(await bundle.ok(words('member add editor --role writer'))).toMatchObject({ changed: false, version });
  expect(await bundle.ok(words('member remove nobody'))).toMatchObject({ changed: false, version });
  expect(await bundle.fails(words('member add editor --role reader'))).toMatchObject({ code: 'ALREADY_EXISTS' });
  expect(await bundle.fails(words('member set-role nobody reader'))).toMatchObject({ code: 'NOT_FOUND' });
  const demote = words(`member set-role editor reader --actor ops --expected-version ${version}`);
  const demoted = await bundle.ok(demote);
  expect(demoted).toMatchObject({ name: 'editor', role: 'reader', changed: true });
  expect(await bundle.fails(demote)).toMatchObject({ code: 'STALE_HEAD', details: { actual: demoted.version } });
  const { versions } = await bundle.ok(words('member history'));
  expect(versions[0]).toMatchObject({ actor: 'ops', change: 'changed editor from writer to reader' });
});

test('a member who is added again is a new entry', async () => {
  const bundle = await bundleWith({ ops: 'admin', editor: 'writer' });
  const { version } = await bundle.ok(words('member list'));
  await bundle.ok(words('member remove editor'));
  expect((await bundle.ok(words('member add editor --role writer'))).version).not.toBe(version);
});

test('a named actor needs a high enough role', async () => {
  const bundle = await bundleWith({ ops: 'admin', editor: 'writer', guest: 'reader' });
  const allowed = {
    list: ['guest', 'editor', 'ops'],
    'doc write a --force': ['editor', 'ops'],
    'member remove x': ['ops'],
  };
  for (const [line, actors] of Object.entries(allowed)) {
    for (const actor of ['stranger', 'guest', 'editor', 'ops']) {
      const { stdout } = await bundle.run([...words(line), '--envelope'], { env: { SHEAF_ACTOR: actor } });
      expect(JSON.parse(stdout).error?.code, `${actor}: ${line}`).toBe(
        actors.includes(actor) ? undefined : 'FORBIDDEN',
      );
    }
  }
  expect(await bundle.ok(words('whoami --actor guest'), { env: { SHEAF_ACTOR: 'ops' } })).toMatchObject({
    actor: 'guest',
    role: 'reader',
  });
});

test('only the member commands reach the roster', async () => {
  const bundle = await bundleWith({ ops: 'admin' });
  for (const line of ['delete', 'promote /dev/null --force'])
    expect(await bundle.fails(words(`${line} --doc-key .sheaf/members.yaml`))).toMatchObject({ code: 'FORBIDDEN' });
  expect(await bundle.ok(['blobs'])).toMatchObject({ count: 0 });
  expect(await bundle.ok(words('export out'))).toMatchObject({ exported: 0 });
});

test.each([
  ['remove each other', 'remove ops --actor lead', 'remove lead --actor ops'],
  ['demote each other', 'set-role ops reader --actor lead', 'set-role lead reader --actor ops'],
  ['both leave', 'remove ops --actor ops', 'remove lead --actor lead'],
])('two admins who %s at once leave one', async (_name, ...lines) => {
  const bundle = await bundleWith({ ops: 'admin', lead: 'admin' });
  const ends = await Promise.all(lines.map((line) => bundle.run(words(`member ${line}`))));
  expect(ends.filter(({ status }) => status === 0)).toHaveLength(1);
  expect((await bundle.ok(words('member list'))).members.filter(({ role }) => role === 'admin')).toHaveLength(1);
});
