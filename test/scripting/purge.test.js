import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { expect, test } from 'vitest';
import { environment, temporaryFolder } from '../support/cli.js';
import { bundleWith, converse, failsWith, note } from './support.js';

// The full-text index stores a word after the start that it shares with the one before, so only the ends are sought.
const WORDS = ['title', 'field', 'name', 'body', 'link', 'target', 'draft', 'broken'].map((part) => `zq${part}xvkj`);
const SECRET = note('zqbodyxvkj [zqlinkxvkj](zqtargetxvkj.md)\n', 'title: zqtitlexvkj\nzqnamexvkj: zqfieldxvkj\n');

// In another process: closing a file here would drop this process's SQLite locks on it.
async function traces(cli) {
  const { status, stdout } = await cli.shell('grep -r -a -l xvkj .sheaf');
  expect(status).toBeLessThan(2);
  return stdout.split('\n').filter(Boolean);
}

const purge = (bundle, key) => bundle.call('purge', { doc_key: key, yes: true });
const moves = (...pairs) => ({ requests: pairs.map(([id, new_id]) => ({ op: 'doc.move', id, new_id })) });

test('after purge no word of any version is in any file, while another process has the bundle open', async () => {
  const others = Object.fromEntries(Array.from({ length: 200 }, (_, at) => [`n/${at}.md`, note(`common word${at}`)]));
  const { cli, bundle, put } = await bundleWith({ ...others, 'secret.md': '---\na: *zqbrokenxvkj\n---\n' });
  const other = converse(cli, ['batch', '-']);
  await put('secret.md', note(`${'.'.repeat(1_100_000)} zqdraftxvkj`));
  await put('secret.md', SECRET);
  await other.ask({ op: 'doc.move', id: 'secret', new_id: 'deep/secret' });
  expect((await other.ask({ op: 'search', words: 'zqbodyxvkj' })).result.count).toBe(1);
  expect(await traces(cli)).not.toEqual([]);
  const refusal = await cli.fails(['purge', '--doc-key', 'deep/secret.md']);
  expect(refusal).toMatchObject({
    code: 'FORBIDDEN',
    details: { preview: { versions: 4, former_keys: ['secret.md'] } },
  });
  expect((await cli.shell(refusal.help)).status).toBe(0);
  expect(await traces(cli)).not.toEqual([]);
  await cli.ok(['purge', '--doc-key', 'deep/secret.md', '--yes']);
  expect(await traces(cli)).toEqual([]);
  for (const words of WORDS) expect((await other.ask({ op: 'search', words })).result.count).toBe(0);
  for (const id of ['secret', 'deep/secret']) await failsWith(bundle.call('doc.history', { id }), 'NOT_FOUND');
  expect((await bundle.call('changes', { since: 4 })).changes).toMatchObject([
    { key: 'deep/secret.md', action: 'deleted' },
  ]);
  expect(await bundle.call('verify')).toMatchObject({ objects: 200, problems: [] });
});

test.each([
  ['that is the only one', () => undefined, 'a.md'],
  ['that was deleted', (bundle) => bundle.call('doc.delete', { id: 'a' }), 'a.md'],
  ['whose words gc has merged into one index segment', (bundle) => bundle.call('gc'), 'a.md'],
  ['that one batch moved three times', (bundle) => bundle.call('batch', moves('ab', 'bc', 'cd')), 'd.md'],
  [
    'that one batch swapped with another',
    (bundle) => bundle.call('doc.write', { id: 'b' }).then(() => bundle.call('batch', moves('at', 'ba', 'tb'))),
    'b.md',
  ],
  [
    'that was deleted, restored and moved',
    async (bundle) => {
      await bundle.call('doc.delete', { id: 'a' });
      await bundle.call('restore', { doc_key: 'a.md', to: 2 });
      await bundle.call('doc.move', { id: 'a', new_id: 'b' });
    },
    'b.md',
  ],
])('purge erases every version of a document %s', async (_, prepare, key) => {
  const { cli, bundle, put } = await bundleWith({ 'a.md': note('zqdraftxvkj') });
  await put('a.md', SECRET);
  await prepare(bundle);
  expect(await purge(bundle, key)).toMatchObject({ git_history: null });
  expect(await traces(cli)).toEqual([]);
  expect((await bundle.call('verify')).problems).toEqual([]);
});

test('receipts that are kept for request ids lose the text, and still stop a repeat', async () => {
  const { cli, bundle, text } = await bundleWith();
  const files = [{ path: 'a.md', content: '---\na: *zqbrokenxvkj\n---\n' }];
  await bundle.call('import', { files, request_id: 'import' });
  const requests = [
    { op: 'status' },
    { op: 'promote', doc_key: 'a.md', content: SECRET, force: true },
    { op: 'doc.read', id: 'a' },
    { op: 'link.show', id: 'a' },
    { op: 'search', words: 'zqbodyxvkj' },
  ];
  await bundle.call('batch', { requests, request_id: 'batch' });
  await purge(bundle, 'a.md');
  expect(await traces(cli)).toEqual([]);
  expect(await bundle.call('batch', { requests, request_id: 'batch' })).toMatchObject({ replayed: true });
  await failsWith(text('a.md'), 'NOT_FOUND');
});

test('other documents that held a former key keep their history', async () => {
  const { bundle, put, text } = await bundleWith({ 'a.md': 'earlier' });
  await bundle.call('doc.delete', { id: 'a' });
  await put('a.md', SECRET);
  await bundle.call('doc.move', { id: 'a', new_id: 'b' });
  await put('a.md', 'later');
  await purge(bundle, 'b.md');
  expect([await text('a.md', 1), await text('a.md')]).toEqual(['earlier', 'later']);
  await failsWith(text('a.md', 3), 'NOT_FOUND');
});

test('a key that one batch moved away and wrote anew is purged without the history of the key it moved to', async () => {
  const { bundle, text } = await bundleWith({ 'a.md': 'moving', 'b.md': 'replaced' });
  const requests = [{ op: 'doc.delete', id: 'b' }, ...moves('ab').requests, { op: 'doc.write', id: 'a' }];
  await bundle.call('batch', { requests });
  expect(await purge(bundle, 'a.md')).toMatchObject({ former_keys: [], other_keys: ['b.md'] });
  expect(await text('b.md', 1)).toBe('replaced');
});

test('purge names other keys with the same bytes, and the key that the document has moved to', async () => {
  const { bundle, text } = await bundleWith({ 'a.md': SECRET, 'copy.txt': SECRET });
  await bundle.call('doc.move', { id: 'a', new_id: 'deep/a' });
  const receipt = await purge(bundle, 'a.md');
  expect(receipt).toMatchObject({ other_keys: ['copy.txt', 'deep/a.md'], warnings: [{ code: 'BYTES_REMAIN' }] });
  expect(await text('copy.txt')).toBe(SECRET);
  await failsWith(purge(bundle, 'never.md'), 'NOT_FOUND');
});

test('a purge that a reader keeps from clearing the log says so, and a repeat finishes it', async () => {
  const { cli, dir } = await bundleWith({ 'a.md': SECRET });
  const reader = new Database(join(dir, '.sheaf/store/sheaf.db')).exec('BEGIN; SELECT * FROM state');
  const args = ['purge', '--doc-key', 'a.md', '--yes', '--timeout', 0];
  expect(await cli.fails(args)).toMatchObject({ code: 'TRANSIENT', details: { completed: { deleted: true } } });
  reader.close();
  await cli.ok(args);
  expect(await traces(cli)).toEqual([]);
});

test('a shared key is named as being in Git history, and is deleted at the next sync', async () => {
  const { bundle, put } = await bundleWith({ 'a.md': SECRET, 'kept.md': note('') });
  const url = temporaryFolder();
  const git = (...args) => execFileSync('git', ['-C', url, ...args], { env: environment(), encoding: 'utf8' });
  git('init', '--quiet', '--bare');
  await bundle.call('sync', { establish: true, url });
  await put('draft.md', note('unpublished'));
  expect(await purge(bundle, 'draft.md')).toMatchObject({ git_history: null });
  expect(await purge(bundle, 'a.md')).toMatchObject({ git_history: { branch: 'sheaf' } });
  await bundle.call('sync');
  expect(git('ls-tree', '--name-only', 'sheaf').match(/.*\.md/g)).toEqual(['kept.md']);
});
