// A branch whose history was changed with Git, on purpose or by accident.
import { describe, expect, test } from 'vitest';
import { temporaryFolder } from '../support/cli.js';
import { Clone, failure, note, pair, published, ROSTER } from './support.js';

const JOIN = { establish: true, join: true };
const everythingIn = (origin) => origin.git('log', '-p', '--format=', 'sheaf');

describe('after a purge and a scrub', () => {
  async function scrubbed() {
    const files = { 'secret.md': note('tamarind\n'), 'plan.md': note('one\ntwo\n') };
    const { origin, a, b } = await pair(files, { ops: 'admin', leaver: 'admin' });
    await a.call('purge', { doc_key: 'secret.md', yes: true });
    await a.call('member.remove', { name: 'leaver' });
    await a.sync();
    origin.squash();
    return { origin, b };
  }

  test('no hint and no join publishes the secret or the admin again', async () => {
    const { origin, b } = await scrubbed();
    const tip = origin.tip();
    const refusal = await b.cli.fails(['sync']);
    expect(refusal).toMatchObject({ code: 'CONFLICT', details: { reason: 'branch_rewritten' } });
    await b.cli.shell(refusal.help);
    const preview = await b.cli.fails(['sync', '--establish', '--join']);
    expect(preview).toMatchObject({ code: 'FORBIDDEN', details: { preview: { missing: { keys: ['secret.md'] } } } });
    await b.cli.shell(preview.help);
    expect([origin.tip(), await b.text('secret.md')]).toEqual([tip, note('tamarind\n')]);
  });

  test('--drop follows the branch, and still publishes what was edited here', async () => {
    const { origin, b } = await scrubbed();
    await b.put('plan.md', note('one\nedited\n'));
    await b.sync({ ...JOIN, drop: true });
    expect([await b.keys(), await b.roles()]).toEqual([['plan.md'], { ops: 'admin' }]);
    expect(origin.text('plan.md')).toBe(note('one\nedited\n'));
    expect(everythingIn(origin)).not.toMatch(/tamarind|leaver/);
  });

  test('--keep publishes the document again, and the removal of the member stands', async () => {
    const { origin, b } = await scrubbed();
    await b.sync({ ...JOIN, keep: true });
    expect(origin.paths()).toEqual([ROSTER, 'plan.md', 'secret.md']);
    expect(await b.roles()).toEqual({ ops: 'admin' });
  });

  test('a clone that only pulls follows it too', async () => {
    const { origin, b } = await scrubbed();
    const tip = origin.tip();
    await b.put('draft', 'x');
    await b.sync({ pull_only: true, join: true, drop: true });
    expect([origin.tip(), await b.keys()]).toEqual([tip, ['draft', 'plan.md']]);
  });
});

test('a line that was scrubbed out of a document is not published again with an edit of another line', async () => {
  const { origin, a } = await published({ 'a.md': note('key: tamarind\n\nold\n') });
  origin.commit({ 'a.md': note('key: REMOVED\n\nold\n') });
  origin.squash();
  await a.put('a.md', note('key: tamarind\n\nnew\n'));
  expect((await failure(a.sync(JOIN))).details.preview.different.keys).toEqual(['a.md']);
  await a.sync({ ...JOIN, drop: true });
  expect(origin.text('a.md')).toBe(note('key: REMOVED\n\nnew\n'));
});

test('a rewind brings nothing back unasked that was deleted or removed since', async () => {
  const { origin, a } = await published({ gone: '1', kept: '2' }, { ops: 'admin', leaver: 'admin' });
  await a.call('purge', { doc_key: 'gone', yes: true });
  await a.call('member.remove', { name: 'leaver' });
  await a.sync();
  await a.call('gc', { keep_days: 0, yes: true });
  origin.git('branch', '-f', 'sheaf', 'sheaf~');
  expect((await failure(a.sync(JOIN))).details.preview.returning.keys).toEqual(['gone']);
  expect([await a.keys(), await a.roles()]).toEqual([['kept'], { ops: 'admin' }]);
  await a.sync({ ...JOIN, keep: true });
  expect([origin.paths(), await (await Clone.of(origin.url)).roles()]).toEqual([[ROSTER, 'kept'], { ops: 'admin' }]);
});

test('a deleted branch is made again only with --keep', async () => {
  const { origin, a } = await published({ secret: '1' });
  origin.git('branch', '-D', 'sheaf');
  for (const input of [{ establish: true }, JOIN, { establish: true, url: `file://${origin.url}/` }])
    expect((await failure(a.sync(input))).code).toBe('FORBIDDEN');
  expect(origin.git('for-each-ref')).toBe('');
});

test('a change that is reverted and then cherry-picked back with Git stays', async () => {
  const { origin, a } = await published({ 'a.md': note('one\n\ntwo\n') });
  await a.put('a.md', note('X\n\ntwo\n'));
  const { commit } = await a.sync();
  origin.inCheckout('revert', '--no-edit', commit);
  await a.sync();
  origin.inCheckout('cherry-pick', commit);
  await a.put('a.md', note('one\n\nedited\n'));
  await a.sync();
  expect(origin.text('a.md')).toBe(note('X\n\nedited\n'));
});

test('a removal that Git reverts before a clone syncs still ends the tokens there', async () => {
  const { origin, a, b } = await pair({}, { ops: 'admin', nightly: 'writer' });
  const { token } = await b.call('token.create', { member: 'nightly' });
  await a.call('member.remove', { name: 'nightly' });
  origin.inCheckout('revert', '--no-edit', (await a.sync()).commit);
  await b.sync();
  expect((await b.roles()).nightly).toBe('writer');
  expect(await failure(b.with({ token }))).toMatchObject({ code: 'AUTH_REQUIRED' });
});

test('a backup previews its drafts for a new branch too', async () => {
  const { origin, a } = await published({ shared: '1' });
  await a.put('draft', '2');
  const out = temporaryFolder();
  await a.call('backup', { out });
  origin.git('branch', '-D', 'sheaf');
  const restored = await Clone.open(out);
  const { details } = await failure(restored.sync({ establish: true, keep: true }));
  expect([details.preview.unpublished.keys, origin.git('for-each-ref')]).toEqual([['draft', 'shared'], '']);
  await restored.delete('draft');
  await restored.sync({ yes: true });
  expect(origin.paths()).toEqual(['shared']);
});
