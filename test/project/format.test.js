// fixtures/format-1 was written by the first release, and is never written again: every later build must open it whole.
import { spawnSync } from 'node:child_process';
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fixture, temporaryFolder, versionOf, Workplace } from '../support/cli.js';
import { codeBlocks } from '../support/markdown.js';

const expected = JSON.parse(readFileSync(fixture('format-1/expected.json'), 'utf8'));

function openFixture() {
  const bundle = new Workplace(temporaryFolder());
  cpSync(fixture('format-1/store'), join(bundle.dir, '.sheaf', 'store'), { recursive: true });
  return bundle;
}

test('it passes verify, and answers as it did when it was written', async () => {
  const bundle = openFixture();
  expect((await bundle.ok(['verify'])).problems).toEqual([]);
  for (const { args, receipt } of expected.answers)
    expect(await bundle.ok(args), args.join(' ')).toMatchObject(receipt);
});

test('every version in its history, and each side of its conflict, has its bytes', async () => {
  const bundle = openFixture();
  const { changes } = await bundle.ok(['changes', '--since', 0]);
  const [{ key, base, ours, theirs }] = (await bundle.ok(['conflict', 'list'])).conflicts;
  const states = [
    ...changes.filter((row) => row.version && !row.key.startsWith('.sheaf')),
    ...[base, ours, theirs].map((version) => ({ key, version })),
  ];
  expect(states.length).toBeGreaterThan(10);
  for (const state of states)
    expect(versionOf(await bundle.bytes(state.key, '--at', state.version))).toBe(state.version);
});

test('its token is honoured, and its branch can still be cloned and synced with', async () => {
  const [bundle, remote] = [openFixture(), join(temporaryFolder(), 'remote.git')];
  expect(await bundle.ok(['whoami'], { env: { SHEAF_TOKEN: expected.token } })).toMatchObject({
    member: 'nightly',
    role: 'reader',
  });
  expect((await bundle.shell(`git clone -q --bare '${fixture('format-1/branch.bundle')}' '${remote}'`)).status).toBe(0);
  await bundle.ok(['config', 'set', 'sync.url', remote]);
  await bundle.ok(['conflict', 'resolve', 'recipes/soup.md', '--ours']);
  expect(await bundle.ok(['sync'])).toMatchObject({ pulled: 0, pushed: 1 });
  const clone = new Workplace(temporaryFolder());
  await clone.ok(['clone', remote, '.']);
  for (const listing of ['list', 'blobs']) expect(await clone.ok([listing])).toEqual(await bundle.ok([listing]));
});

test.skipIf(!process.env.CI && spawnSync('sqlite3', ['--version']).status !== 0)(
  'the documented recovery needs only sqlite3',
  async () => {
    const bundle = openFixture();
    const { status, stdout, stderr } = await bundle.shell(`set -e\n${codeBlocks('docs/format.md', 'sh').join('')}`);
    expect({ status, stdout, stderr }).toEqual({ status: 0, stdout: '', stderr: '' });
    const { docs } = await bundle.ok(['list']);
    const { blobs } = await bundle.ok(['blobs']);
    for (const { id, key = `${id}.md`, version } of [...docs, ...blobs]) {
      expect(versionOf(readFileSync(join(bundle.dir, 'recovered', key)))).toBe(version);
    }
  },
);
