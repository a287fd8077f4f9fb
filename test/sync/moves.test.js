import { expect, test } from 'vitest';
import { failure, note, pair } from './support.js';

const FILES = { 'plan.md': note('one\n') };
const move = (clone, new_id) => clone.call('doc.move', { id: 'plan', new_id });

test.each([
  ['Sheaf', async ({ a }) => [await move(a, 'theirs'), await a.sync()]],
  ['Git', ({ origin }) => origin.commit({ 'plan.md': null, 'theirs.md': FILES['plan.md'] })],
])('a document that is moved here, and elsewhere with %s, conflicts until it is resolved', async (_name, moveThere) => {
  const { origin, a, b } = await pair(FILES);
  await moveThere({ origin, a });
  await move(b, 'ours');
  const { code, details } = await failure(b.sync());
  expect(code).toBe('CONFLICT');
  expect(details.completed.warnings).toEqual([
    { code: 'MOVE_CONTESTED', message: expect.stringMatching(/ours\.md.*theirs\.md/) },
  ]);
  expect([(await failure(b.sync())).code, origin.paths()]).toEqual(['CONFLICT', ['theirs.md']]);
  await b.call('conflict.resolve', { key: 'ours.md', theirs: true });
  await b.sync();
  expect([await b.keys(), origin.paths()]).toEqual([['theirs.md'], ['theirs.md']]);
});

test('a move does not bring back a document that the other side deleted', async () => {
  const { origin, a, b } = await pair(FILES);
  await a.delete('plan.md');
  await a.sync();
  await move(b, 'ours');
  expect([(await failure(b.sync())).code, origin.paths()]).toEqual(['CONFLICT', []]);
});

test('the same move on both sides agrees', async () => {
  const { origin, a, b } = await pair(FILES);
  for (const clone of [a, b]) await move(clone, 'done');
  for (const clone of [a, b]) await clone.sync();
  expect(origin.paths()).toEqual(['done.md']);
});

test.each([false, true])(
  'a move does not publish a passage that the other side took out (scrubbed: %s)',
  async (scrubbed) => {
    const { origin, b } = await pair({ 'plan.md': note('one\ntamarind\n') });
    await move(b, 'ours');
    origin.commit(FILES);
    if (scrubbed) origin.squash();
    const error = await failure(b.sync(scrubbed ? { establish: true, join: true } : {}));
    expect([error.code, origin.paths()]).toEqual(['CONFLICT', ['plan.md']]);
    expect(error.message).toContain('ours.md is a move of plan.md');
    expect(await b.call('conflict.show', { key: 'ours.md' })).toMatchObject({ moved_from: 'plan.md' });
  },
);
