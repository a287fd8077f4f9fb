import { expect, test } from 'vitest';
import { versionOf } from '../support/cli.js';
import { failure, note, pair } from './support.js';

const [BASE, OURS, THEIRS] = ['salt\n', 'pepper\n', 'cumin\n'].map((line) => note(line));
const SIDES = { key: 'soup.md', base: versionOf(BASE), ours: versionOf(OURS), theirs: versionOf(THEIRS) };

/** B has synced into a conflict on `soup.md`. A null side is a deletion. */
async function conflicted(ours = OURS, theirs = THEIRS) {
  const team = await pair({ 'soup.md': BASE });
  for (const [clone, text] of [
    [team.a, theirs],
    [team.b, ours],
  ])
    await (text === null ? clone.delete('soup.md') : clone.put('soup.md', text));
  await team.a.sync();
  expect(await failure(team.b.sync())).toMatchObject({ code: 'CONFLICT' });
  return team;
}

test('a conflict holds back its own key only, until it is resolved', async () => {
  const { origin, a, b } = await conflicted();
  await a.put('bread.md', note('rye\n'));
  await a.sync();
  await b.put('jam.md', note('plum\n'));
  const error = await b.cli.fails(['sync']);
  expect(error).toMatchObject({ code: 'CONFLICT', status: 5, retryable: false });
  expect(error.details).toMatchObject({ conflicts: [SIDES], completed: { pulled: 1, pushed: 1, merged: 0 } });
  expect([origin.text('soup.md'), await b.text('soup.md')]).toEqual([THEIRS, OURS]);
  expect(await b.cli.ok(['conflict', 'list'])).toEqual({ count: 1, conflicts: [{ ...SIDES, source: 'sync' }] });
  expect((await b.call('sync.status')).conflicts).toEqual([SIDES]);
  expect(JSON.parse((await b.cli.shell(`${error.help} --json`)).stdout)).toEqual({
    ...SIDES,
    source: 'sync',
    base_text: BASE,
    ours_text: OURS,
    theirs_text: THEIRS,
  });
  expect(await b.cli.text('soup.md', '--at', SIDES.theirs)).toBe(THEIRS);
  await b.cli.ok(['conflict', 'resolve', 'soup', '--ours']);
  await b.sync();
  await a.sync();
  for (const clone of [a, b])
    expect(await clone.contents()).toEqual({ 'soup.md': OURS, 'bread.md': note('rye\n'), 'jam.md': note('plum\n') });
  expect(await failure(b.call('conflict.show', { key: 'soup' }))).toMatchObject({ code: 'NOT_FOUND' });
});

test.each([
  ['two edits', OURS, THEIRS, 'theirs', THEIRS],
  ['our edit and their deletion', OURS, null, 'ours', OURS],
  ['our edit and their deletion', OURS, null, 'theirs', undefined],
  ['our deletion and their edit', null, THEIRS, 'ours', undefined],
  ['our deletion and their edit', null, THEIRS, 'theirs', THEIRS],
])('%s, resolution %#', async (_name, ours, theirs, side, result) => {
  const { a, b } = await conflicted(ours, theirs);
  expect((await b.contents())['soup.md']).toBe(ours ?? undefined);
  const receipt = await b.call('conflict.resolve', { key: 'soup.md', [side]: true });
  expect(receipt.version).toBe(result ? versionOf(result) : null);
  await b.sync();
  await a.sync();
  for (const clone of [a, b]) expect((await clone.contents())['soup.md']).toBe(result);
  for (const text of [BASE, ours, theirs].filter(Boolean)) expect(await b.text('soup.md', versionOf(text))).toBe(text);
});

test('--file takes a document in place of both sides, and refuses a broken or empty one', async () => {
  const { origin, b } = await conflicted();
  const resolve = ['conflict', 'resolve', 'soup.md', '--file', '-'];
  for (const input of ['', '---\na: b: c\n---\n']) expect((await b.cli.fails(resolve, { input })).code).toBe('USAGE');
  await b.cli.ok([...resolve, '--expected-version', SIDES.ours], { input: note('both\n') });
  await b.sync();
  expect(origin.text('soup.md')).toBe(note('both\n'));
});

test('a second conflict on a key loses no side, and must be seen before it is overruled', async () => {
  const { origin, a, b } = await conflicted();
  const later = note('fennel\n');
  await a.put('soup.md', later);
  await a.sync();
  expect((await failure(b.sync())).details.conflicts).toEqual([{ ...SIDES, theirs: versionOf(later) }]);
  await b.call('gc', { keep_days: 0, yes: true });
  for (const text of [BASE, OURS, THEIRS, later]) expect(await b.text('soup.md', versionOf(text))).toBe(text);
  const resolve = (more) => b.call('conflict.resolve', { key: 'soup.md', ours: true, ...more });
  const seen = { expected_theirs: versionOf(later) };
  for (const stale of [{}, { expected_theirs: SIDES.theirs }, { ...seen, expected_version: SIDES.base }])
    expect(await failure(resolve(stale))).toMatchObject({ code: 'STALE_HEAD' });
  await resolve(seen);
  await b.sync();
  expect(origin.text('soup.md')).toBe(OURS);
});

test('a resolution does not overrule an edit that arrives after it', async () => {
  const { origin, a, b } = await conflicted();
  await b.call('conflict.resolve', { key: 'soup.md', ours: true });
  await a.put('soup.md', note('fennel\n'));
  await a.sync();
  expect((await failure(b.sync())).details.conflicts).toMatchObject([{ base: SIDES.theirs }]);
  expect(origin.text('soup.md')).toBe(note('fennel\n'));
});

test('a conflict ends by itself once the sides agree', async () => {
  const { a, b } = await conflicted();
  await a.put('soup.md', OURS);
  await a.sync();
  expect(await b.sync()).toMatchObject({ pushed: 0 });
  expect((await b.call('conflict.list')).count).toBe(0);
});

test('blobs do not merge, nor do two new documents under one key', async () => {
  const { a, b } = await pair({ 'list.txt': 'a\nb\nc\n' });
  await a.put('list.txt', 'A\nb\nc\n');
  await b.put('list.txt', 'a\nb\nC\n');
  await a.put('new.md', THEIRS);
  await b.put('new.md', OURS);
  await a.sync();
  const { conflicts } = (await failure(b.sync())).details;
  expect(conflicts).toMatchObject([{ key: 'list.txt' }, { key: 'new.md', base: null }]);
  expect(await b.text('list.txt', conflicts[0].theirs)).toBe('A\nb\nc\n');
});

test('a conflict whose base gc has dropped can be shown and resolved', async () => {
  const { a, b } = await pair({ 'soup.md': BASE });
  await b.delete('soup.md');
  await b.call('gc', { keep_days: 0, yes: true });
  await a.put('soup.md', THEIRS);
  await a.sync();
  await failure(b.sync());
  expect(await b.call('conflict.show', { key: 'soup.md' })).toMatchObject({ base_text: null, theirs_text: THEIRS });
  expect((await b.call('verify')).problems).toEqual([]);
  await b.call('conflict.resolve', { key: 'soup.md', theirs: true });
  expect(await b.text('soup.md')).toBe(THEIRS);
});

test('a change of letter case waits for the conflict on the old name', async () => {
  const { origin, a, b } = await pair({ 'soup.md': BASE });
  await a.put('soup.md', THEIRS);
  await a.sync();
  await b.call('doc.move', { id: 'soup', new_id: 'Soup' });
  await failure(b.sync());
  expect(origin.paths()).toEqual(['soup.md']);
  await b.call('conflict.resolve', { key: 'soup.md', ours: true });
  await b.sync();
  await a.sync();
  expect(await a.keys()).toEqual(['Soup.md']);
});
