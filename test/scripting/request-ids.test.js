import { join } from 'node:path';
import Database from 'better-sqlite3';
import { expect, test } from 'vitest';
import { bundleWith, failsWith, jsonLines, note, parseLines } from './support.js';

test('racing calls with one request id write once, and all get that receipt', async () => {
  const { cli, text } = await bundleWith({ 'log.md': '' });
  const append = ['doc', 'update', 'log', '--append', 'entry', '--request-id', 'nightly-1'];
  const receipts = await Promise.all(Array.from({ length: 6 }, () => cli.ok(append)));
  expect(receipts.filter(({ replayed }) => !replayed)).toHaveLength(1);
  expect(new Set(receipts.map(({ version, revision }) => `${version} ${revision}`)).size).toBe(1);
  expect((await text('log.md')).trim()).toBe('entry');
});

test.each([
  ['doc.write', { id: 'b', body: 'x' }],
  ['promote', { doc_key: 'large.bin', content: Buffer.alloc(2_000_000, 1) }],
  ['doc.delete', { id: 'a' }],
  ['doc.move', { id: 'a', new_id: 'b' }],
  ['link.add', { from: 'a', to: 'b' }],
  ['restore', { doc_key: 'a.md', to: 1 }],
  ['revert', { revision: 2 }],
  ['import', { files: [{ path: 'b.md', content: 'x' }] }],
  ['batch', { requests: [{ op: 'doc.update', id: 'a', append: 'x' }] }],
  ['purge', { doc_key: 'a.md', yes: true }],
  ['gc', { keep_days: 0, yes: true }],
])('a late repeat of %s returns the first receipt and touches nothing', async (op, input) => {
  const { bundle, put } = await bundleWith({ 'a.md': note('one') });
  await put('a.md', note('two'));
  const call = () => bundle.call(op, { ...input, request_id: 'once' });
  const [first, racing] = await Promise.all([call(), call()]);
  expect([first.replayed, racing.replayed].sort()).toEqual([true, undefined]);
  await put('a.md', note('later'));
  const state = () => Promise.all([bundle.call('list'), bundle.call('doc.history', { id: 'a' })]);
  const before = await state();
  expect(await call()).toEqual({ ...first, replayed: true });
  expect(await state()).toEqual(before);
});

test('an id is one request through any interface, and belongs to its caller', async () => {
  const { cli, bundle } = await bundleWith();
  const request = { id: 'a', body: 'x', tag: ['red'], set: { size: 3 }, request_id: 'one' };
  await cli.ok(['doc', 'write', 'a.md', '--tag', 'red', '--set', 'size=3', '--body', 'x', '--request-id', 'one']);
  expect(await bundle.call('doc.write', request)).toMatchObject({ replayed: true });
  await failsWith(bundle.call('doc.write', { ...request, body: 'y' }), 'CONFLICT', { request_id: 'one' });
  const input = jsonLines([{ op: 'doc.write', ...request, id: 'b' }]);
  const { stdout } = await cli.run(['batch', '-', '--actor', 'nightly'], { input });
  expect(parseLines(stdout)).toMatchObject([{ ok: true, revision: 2 }]);
});

test('a call that failed has not used up its id, and gc keeps recent ids', async () => {
  const { bundle, put } = await bundleWith();
  const append = () => bundle.call('doc.update', { id: 'a', append: 'x', request_id: 'one' });
  await failsWith(append(), 'NOT_FOUND');
  await put('a.md', note(''));
  expect(await append()).not.toHaveProperty('replayed');
  await bundle.call('gc', { keep_days: 0, yes: true });
  expect(await append()).toMatchObject({ replayed: true });
});

test('expired ids go with later writes, without gc', async () => {
  const { dir, bundle } = await bundleWith();
  const write = (id) => bundle.call('doc.write', { id, request_id: id });
  for (const id of ['old', 'recent']) await write(id);
  const database = new Database(join(dir, '.sheaf/store/sheaf.db'));
  database.exec("UPDATE requests SET created_at = created_at - 8 * 86400000 WHERE id = 'old'");
  await write('new');
  expect(database.prepare('SELECT id FROM requests ORDER BY id').pluck().all()).toEqual(['new', 'recent']);
  database.close();
});
