import { expect, test } from 'vitest';
import { versionOf } from '../support/cli.js';
import { bundleWith, failsWith, note } from './support.js';

const [ONE, TWO, THREE] = ['one\n', 'two\n', 'three\n'].map((body) => note(body));

test('history lists every change, newest first, with deletions and actors, a page at a time', async () => {
  const { cli, bundle } = await bundleWith({ 'a.md': ONE });
  await cli.put('a.md', TWO, '--actor', 'editor');
  await cli.ok(['doc', 'delete', 'a', '--actor', 'ops']);
  const first = await cli.ok(['doc', 'history', 'a', '--limit', 2]);
  expect(first).toMatchObject({
    count: 3,
    versions: [
      { revision: 3, action: 'deleted', version: null, actor: 'ops' },
      { revision: 2, action: 'updated', version: versionOf(TWO), actor: 'editor' },
    ],
  });
  expect(new Date(first.versions[0].timestamp).toISOString()).toBe(first.versions[0].timestamp);
  const rest = await bundle.call('history', { doc_key: 'a.md', cursor: first.next_cursor });
  expect(rest.versions).toMatchObject([{ revision: 1, action: 'created', version: versionOf(ONE) }]);
  await failsWith(bundle.call('doc.history', { id: 'never' }), 'NOT_FOUND');
});

test('--at reads a state that this key has had, and no other', async () => {
  const { cli, bundle, put, text } = await bundleWith({ 'a.md': ONE });
  await put('b.md', THREE);
  await put('a.md', TWO);
  await bundle.call('doc.delete', { id: 'a' });
  expect(await cli.ok(['doc', 'read', 'a', '--at', 2])).toMatchObject({ body: 'one\n', revision: 1 });
  expect(await cli.text('a.md', '--at', versionOf(TWO))).toBe(TWO);
  for (const at of [0, 4, 5, versionOf(THREE)]) await failsWith(text('a.md', at), 'NOT_FOUND');
  for (const at of ['HEAD', -1, 1.5, 'sha256:abc']) await failsWith(text('a.md', at), 'USAGE');
});

test('restore brings back bytes and content type as a new write, and undeletes', async () => {
  const { cli, bundle, put, text } = await bundleWith();
  const old = await bundle.call('promote', { doc_key: 'data', content: 'a,b', content_type: 'text/csv' });
  await bundle.call('promote', { doc_key: 'data', content: '{}', content_type: 'application/json', force: true });
  await bundle.call('delete', { doc_key: 'data' });
  const restored = await cli.ok(['restore', '--doc-key', 'data', '--to', old.version]);
  expect(restored).toMatchObject({ version: old.version, revision: 4, content_type: 'text/csv', changed: true });
  expect(await bundle.call('restore', { doc_key: 'data', to: 1 })).toMatchObject({ revision: 4, changed: false });
  await put('data', 'newer');
  await failsWith(bundle.call('restore', { doc_key: 'data', to: 1, expected_version: old.version }), 'STALE_HEAD');
  expect(await text('data')).toBe('newer');
});

test('restore does not put a key beside one that differs only by case', async () => {
  const { bundle } = await bundleWith({ 'Guide.md': ONE });
  await bundle.call('doc.move', { id: 'Guide', new_id: 'guide' });
  await failsWith(bundle.call('restore', { doc_key: 'Guide.md', to: 1 }), 'CONFLICT', { other_key: 'guide.md' });
});

const MIXED = [
  { op: 'promote', doc_key: 'a.md', content: TWO, force: true },
  { op: 'doc.delete', id: 'b' },
  { op: 'promote', doc_key: 'c.bin', content: 'new' },
];

test('revert undoes all of one write, and can itself be reverted', async () => {
  const { cli, bundle, text } = await bundleWith({ 'a.md': ONE, 'b.md': THREE });
  await bundle.call('batch', { requests: MIXED });
  const undone = JSON.parse((await cli.run(['revert', 2, '--envelope'])).stdout);
  expect(undone).toMatchObject({ revision: 3, diff: { added: ['b.md'], changed: ['a.md'], deleted: ['c.bin'] } });
  expect([await text('a.md'), await text('b.md')]).toEqual([ONE, THREE]);
  await bundle.call('revert', { revision: 3 });
  expect([await text('a.md'), await text('c.bin')]).toEqual([TWO, 'new']);
  for (const revision of [0, 5]) await failsWith(bundle.call('revert', { revision }), 'NOT_FOUND');
});

const LATER = [
  { op: 'promote', doc_key: 'a.md', content: THREE, force: true },
  { op: 'promote', doc_key: 'b.md', content: ONE },
  { op: 'promote', doc_key: 'c.bin', content: 'later', force: true },
];

test.each(LATER)('revert changes nothing once $doc_key has changed, also in its own batch', async (later) => {
  const { bundle } = await bundleWith({ 'a.md': ONE, 'b.md': THREE });
  await bundle.call('batch', { requests: MIXED });
  const requests = [later, { op: 'revert', revision: 2 }];
  await failsWith(bundle.call('batch', { requests }), 'STALE_HEAD', { key: later.doc_key });
  await bundle.call('batch', { requests: [later] });
  await failsWith(bundle.call('revert', { revision: 2 }), 'STALE_HEAD', { key: later.doc_key, actual_revision: 3 });
  expect((await bundle.call('changes', { since: 3 })).changes).toEqual([]);
});

test('revert undoes a move with its rewritten links, also one that changed only letter case', async () => {
  const files = { 'GUIDE.MD': ONE, 'home.md': note('[guide](GUIDE.MD)') };
  const { bundle, text } = await bundleWith(files);
  await bundle.call('doc.move', { id: 'GUIDE', new_id: 'guide' });
  await bundle.call('revert', { revision: 2 });
  for (const [key, content] of Object.entries(files)) expect(await text(key)).toBe(content);
  await failsWith(text('guide.md'), 'NOT_FOUND', { moved_to: 'GUIDE' });
  expect((await bundle.call('verify')).problems).toEqual([]);
});

test('revert leaves the roster alone', async () => {
  const { bundle } = await bundleWith();
  await bundle.call('member.add', { name: 'ops', role: 'admin' });
  await failsWith(bundle.call('revert', { revision: 1 }), 'FORBIDDEN');
});
