import { existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { describe, expect, test } from 'vitest';
import { openBundle } from '../../dist/index.js';
import { temporaryFolder, versionOf, writeFiles } from '../support/cli.js';
import { bundleWith, failsWith, note } from './support.js';

const large = (fill) => Buffer.alloc(1_100_000, fill);
const FILES = { 'a.md': note('quince [b](b.md) jam', 'tags: [red]\n'), 'b.md': note(''), 'large.bin': large('one') };
const fileOf = (dir, content) => join(dir, '.sheaf/store/content', versionOf(content).slice('sha256:'.length));

function alter(dir, statement) {
  new Database(join(dir, '.sheaf/store/sheaf.db')).exec(statement).close();
}

describe('verify', () => {
  test.each([
    ['a.md', (dir) => alter(dir, `UPDATE contents SET bytes = x'00' WHERE version = '${versionOf(FILES['a.md'])}'`)],
    ['a.md', (dir) => alter(dir, `DELETE FROM contents WHERE version = '${versionOf(FILES['a.md'])}'`)],
    ['large.bin', (dir) => writeFileSync(fileOf(dir, FILES['large.bin']), large('two'))],
    ['large.bin', (dir) => rmSync(fileOf(dir, FILES['large.bin']))],
  ])('names damaged or missing content (%s), and the right bytes repair it', async (key, damage) => {
    const { dir, bundle, put, text } = await bundleWith(FILES);
    damage(dir);
    await failsWith(bundle.call('verify'), 'INTEGRITY_MISMATCH', { problems: [{ kind: 'content', key }] });
    await failsWith(text(key), 'INTEGRITY_MISMATCH');
    expect((await bundle.call('search', { words: 'quince' })).count).toBe(1);
    const out = join(temporaryFolder(), 'copy');
    await failsWith(bundle.call('backup', { out }), 'INTEGRITY_MISMATCH');
    expect(existsSync(out)).toBe(false);
    await put(key, FILES[key]);
    expect(await bundle.call('verify')).toMatchObject({ objects: 3, problems: [] });
  });

  test.each([
    "UPDATE documents SET title = 'Wrong'",
    "DELETE FROM fields WHERE name = 'tags'",
    "UPDATE links SET target = 'c.md'",
    "INSERT INTO links VALUES ('ghost', 0, 'a', 'document', NULL, '', NULL)",
    'DELETE FROM blobs',
    'DELETE FROM search WHERE rowid = 1',
  ])('finds an index that was spoilt by %s, and reindex repairs it', async (statement) => {
    const { dir, bundle } = await bundleWith(FILES);
    alter(dir, statement);
    await expect(bundle.call('verify')).rejects.toMatchObject({ code: 'INTEGRITY_MISMATCH', help: 'sheaf reindex' });
    expect(await bundle.envelope('reindex')).toMatchObject({ revision: 1, result: { reindexed: 2 } });
    expect((await bundle.call('verify')).problems).toEqual([]);
    expect((await bundle.call('search', { words: 'quince', tag: 'red' })).count).toBe(1);
  });
});

describe('backup', () => {
  test('is a bundle of its own, with the history', async () => {
    const { cli, put } = await bundleWith(FILES);
    await put('a.md', note('newer'));
    const out = writeFiles(temporaryFolder(), { 'readme.txt': 'kept' });
    expect(await cli.ok(['backup', '--out', out])).toMatchObject({ revision: 2 });
    await put('a.md', note('newest'));
    expect(readdirSync(out)).toEqual(['.sheaf', 'readme.txt']);
    expect(await cli.text('a.md', '--dir', out)).toBe(note('newer'));
    expect(await cli.text('a.md', '--dir', out, '--at', 1)).toBe(FILES['a.md']);
  });

  test.each([
    [false, 4],
    [true, 0],
  ])('with keep_tokens %s, a token that was revoked afterwards ends with status %i', async (keep_tokens, status) => {
    const { cli, bundle } = await bundleWith();
    await bundle.call('member.add', { name: 'ops', role: 'admin' });
    const { id, token } = await bundle.call('token.create', { member: 'ops' });
    const out = temporaryFolder();
    await bundle.call('backup', { out, keep_tokens });
    const use = async (dir) => (await cli.run(['list', '--dir', dir], { env: { SHEAF_TOKEN: token } })).status;
    expect(await use(cli.dir)).toBe(0);
    await bundle.call('token.revoke', { id });
    expect(await use(out)).toBe(status);
  });

  test('refuses a bundle, a file, a stream and the store itself as its place', async () => {
    const { dir, bundle } = await bundleWith();
    writeFiles(dir, { file: '' });
    await failsWith(bundle.call('backup', { out: dir }), 'ALREADY_EXISTS');
    for (const out of [join(dir, 'file'), '-', '', join(dir, '.sheaf/store/tmp/copy')])
      await failsWith(bundle.call('backup', { out }), 'USAGE');
  });
});

describe('gc', () => {
  test('with no flag, removes leftovers and keeps all history', async () => {
    const { dir, bundle, put, text } = await bundleWith(FILES);
    await put('large.bin', large('two'));
    const leftovers = [fileOf(dir, 'never committed'), join(dir, '.sheaf/store/tmp/of-a-crash')];
    for (const path of leftovers) writeFileSync(path, 'x');
    await bundle.call('gc');
    expect(leftovers.filter(existsSync)).toEqual([]);
    expect(versionOf(await text('large.bin', 1))).toBe(versionOf(large('one')));
  });

  test('--keep-days needs --yes, and keeps every state that was current within those days', async () => {
    const { dir, cli, bundle, put, text } = await bundleWith(FILES);
    await put('large.bin', large('two'));
    await put('a.md', note('recent'));
    await put('a.md', note('stamped by a wrong clock'));
    alter(dir, "UPDATE revisions SET timestamp = '2001-01-01T00:00:00.000Z' WHERE revision <> 3");
    const refusal = await cli.fails(['gc', '--keep-days', 30]);
    expect(refusal).toMatchObject({ code: 'FORBIDDEN', details: { preview: { history_entries: 1 } } });
    expect((await cli.shell(refusal.help)).status).toBe(0);
    expect(existsSync(fileOf(dir, large('one')))).toBe(true);
    await cli.ok(['gc', '--keep-days', 30, '--yes']);
    expect(existsSync(fileOf(dir, large('one')))).toBe(false);
    await failsWith(text('large.bin', 1), 'NOT_FOUND');
    await failsWith(bundle.call('revert', { revision: 2 }), 'NOT_FOUND');
    expect([await text('a.md', 2), await text('a.md', 3)]).toEqual([FILES['a.md'], note('recent')]);
    expect((await bundle.call('verify')).problems).toEqual([]);
  });
});

test('content that gc reclaims under a reader is not reported as damage', async () => {
  const { bundle, put } = await bundleWith(FILES);
  const pulled = await bundle.call('pull', { doc_key: 'large.bin' });
  await put('large.bin', 'small');
  await bundle.call('gc', { keep_days: 0, yes: true });
  await failsWith(pulled.bytes(), 'TRANSIENT');
});

test('gc and backup run beside a writer and a reader without losing or tearing an object', async () => {
  const { cli, bundle, put, text } = await bundleWith({
    'count.md': '0',
    'large.bin': large('0'),
    'still.bin': large('s'),
  });
  let upkeepRuns = true;
  const repeat = async (work) => {
    for (let round = 1; upkeepRuns; round++) await work(round);
  };
  // The same three contents come and go, so gc keeps deleting what the writer is about to store again.
  const writer = repeat(async (round) => {
    const contents = { 'count.md': `${round % 3}`, 'large.bin': large(`${round % 3}`) };
    const requests = Object.entries(contents).map(([doc_key, content]) => ({
      op: 'promote',
      doc_key,
      content,
      force: true,
    }));
    await bundle.call('batch', { requests });
    expect(versionOf(await text('large.bin'))).toBe(versionOf(contents['large.bin']));
  });
  const reader = repeat(async () => expect(versionOf(await text('still.bin'))).toBe(versionOf(large('s'))));
  const copies = [temporaryFolder(), temporaryFolder(), temporaryFolder()];
  const upkeep = async () => {
    for (const out of copies)
      await Promise.all([cli.ok(['gc', '--keep-days', 0, '--yes']), cli.ok(['backup', '--out', out])]);
  };
  await Promise.all([writer, reader, upkeep().finally(() => (upkeepRuns = false))]);
  await put('count.md', 'done');
  expect((await bundle.call('verify')).problems).toEqual([]);
  for (const out of copies) {
    const copy = await openBundle(out);
    const { body } = await copy.call('doc.read', { id: 'count' });
    expect((await copy.call('pull', { doc_key: 'large.bin' })).version).toBe(versionOf(large(body)));
    expect((await copy.call('verify')).problems).toEqual([]);
    await copy.close();
  }
});
