import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { describe, expect, test } from 'vitest';
import { connectLocal } from '../../src/client/connect.ts';
import { exportFolder } from '../../src/folder/export.ts';
import { newBundle, temporaryFolder, writeFiles } from '../support/cli.js';

const RECORD = '.sheaf-export.json';
const [NFC, NFD] = ['NFC', 'NFD'].map((form) => 'café'.normalize(form));

function filesIn(folder) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = files.map(({ parentPath, name }) => relative(folder, join(parentPath, name)));
  return Object.fromEntries(
    paths.filter((path) => path !== RECORD).map((path) => [path, readFileSync(join(folder, path), 'utf8')]),
  );
}

/** A bundle with these files, and a folder that they have been exported to. */
async function exported(files, ...flags) {
  const [bundle, folder] = [await newBundle(), temporaryFolder()];
  await bundle.ok(['import', writeFiles(temporaryFolder(), files), '--hidden']);
  await bundle.ok(['export', folder, ...flags]);
  return {
    bundle,
    folder,
    edit: async (script) => expect((await bundle.shell(`set -e; cd '${folder}'; ${script}`)).status).toBe(0),
    stored: async () => {
      const copy = temporaryFolder();
      await bundle.ok(['export', copy]);
      return filesIn(copy);
    },
  };
}

describe('import', () => {
  test('is one write, of all files or none', async () => {
    const bundle = await newBundle();
    const folder = writeFiles(temporaryFolder(), { a: '1', 'deep/b': '2' });
    const args = ['import', folder, '--prefix', 'in'];
    expect(await bundle.ok([...args, '--dry-run'])).toMatchObject({ added: 2, revision: 0 });
    expect(await bundle.ok(args)).toMatchObject({ added: 2, revision: 1 });
    expect(await bundle.ok(args)).toMatchObject({ added: 0, unchanged: 2, revision: 1 });
    writeFiles(folder, { a: 'changed', c: '3' });
    expect(await bundle.fails(args)).toMatchObject({ code: 'CONFLICT', details: { keys: ['in/a'] } });
    expect(await bundle.ok([...args, '--force'])).toMatchObject({ added: 1, updated: 1, unchanged: 1, revision: 2 });
  });

  test('reports what it skips', async () => {
    const bundle = await newBundle();
    writeFiles(bundle.dir, { a: '', '.env': '', '.git/config': '', 'back\\slash': '' });
    await bundle.shell('ln -s a link; ln -s . loop; mkfifo pipe');
    const skipped = async (...flags) =>
      (await bundle.ok(['import', '.', ...flags])).skipped.map(({ path }) => path).sort();
    expect(await skipped()).toEqual(['.env', '.git', '.sheaf', 'back\\slash', 'link', 'loop', 'pipe']);
    expect(await skipped('--hidden')).toEqual(['.git', '.sheaf', 'back\\slash', 'link', 'loop', 'pipe']);
  });

  test.skipIf(process.platform !== 'linux').each([
    [NFC, NFD],
    ['a.md', 'a.MD'],
    ['a', 'A'],
  ])('refuses %s beside %s', async (one, other) => {
    const bundle = await newBundle();
    const folder = writeFiles(temporaryFolder(), { [one]: '1', [other]: '2' });
    expect(await bundle.fails(['import', folder, '--force'])).toMatchObject({ code: 'CONFLICT' });
  });
});

describe('export, edit, import', () => {
  test('works round after round, under a prefix, and with hidden files', async () => {
    const { bundle, folder, edit, stored } = await exported(
      { 'in/a': '0', 'in/.b/c': '0', inner: '0' },
      '--prefix',
      'in',
    );
    for (const round of [1, 2]) {
      await edit(`printf ${round} | tee a .b/c new`);
      await bundle.ok(['import', folder]);
    }
    expect(await stored()).toEqual({ 'in/a': '2', 'in/.b/c': '2', 'in/new': '2', inner: '0' });
  });

  test('an edit of a head that has moved is stale, even with --force, until the edit is stored', async () => {
    const { bundle, folder, edit, stored } = await exported({ a: '0', b: '0' });
    const { version } = await bundle.put('a', 'theirs');
    await edit('printf ours | tee a b');
    expect(await bundle.fails(['import', folder, '--force'])).toMatchObject({
      code: 'STALE_HEAD',
      details: { key: 'a', actual: version },
    });
    expect(await stored()).toEqual({ a: 'theirs', b: '0' });
    await bundle.ok(['promote', join(folder, 'a'), '--doc-key', 'a', '--expected-version', version]);
    expect(await bundle.ok(['import', folder])).toMatchObject({ updated: 1 });
  });

  test('a file that was not edited reverts nothing, and the next export follows the store', async () => {
    const { bundle, folder, stored } = await exported({ a: '0', 'old/b': '0' });
    await bundle.put('a', 'newer');
    await bundle.ok(['delete', '--doc-key', 'old/b']);
    for (const flag of ['--delete', '--force']) await bundle.ok(['import', folder, flag]);
    expect(await stored()).toEqual({ a: 'newer' });
    expect(await bundle.ok(['export', folder])).toMatchObject({ exported: 1, written: 1, removed: 1 });
    expect(readdirSync(folder).sort()).toEqual([RECORD, 'a']);
  });

  test('--delete removes only keys whose exported files are gone, and only as they were', async () => {
    const { bundle, folder, edit, stored } = await exported({ a: '0', b: '0', 'linked/c': '0', d: '0' });
    await bundle.put('later', '1');
    await edit('rm -r a linked; ln -s /absent linked');
    expect(await bundle.ok(['import', folder])).toMatchObject({ deleted: 0 });
    expect(await bundle.ok(['import', folder, '--delete', '--dry-run'])).toMatchObject({ deleted: 1 });
    expect(await bundle.ok(['import', folder, '--delete'])).toMatchObject({ deleted: 1 });
    await bundle.put('b', 'newer');
    await edit('rm b d');
    expect(await bundle.fails(['import', folder, '--delete'])).toMatchObject({ code: 'STALE_HEAD' });
    expect(await stored()).toEqual({ b: 'newer', 'linked/c': '0', d: '0', later: '1' });
  });

  test.each([
    ['mv a.md a.MD', { 'a.MD': '0', 'b/c': '0' }],
    ['mv a.md A.md', { 'A.md': '0', 'b/c': '0' }],
    ['mv a.md x; mkdir a.md; mv x a.md; mv b/c c; rmdir b; mv c b', { 'a.md/x': '0', b: '0' }],
  ])('%s reaches the store, and from there another export', async (script, expected) => {
    const { bundle, folder, edit, stored } = await exported({ 'a.md': '0', 'b/c': '0' });
    const other = temporaryFolder();
    await bundle.ok(['export', other]);
    await edit(script);
    await bundle.ok(['import', folder, '--delete']);
    expect(await stored()).toEqual(expected);
    await bundle.ok(['export', other]);
    expect(filesIn(other)).toEqual(expected);
  });

  test.skipIf(process.platform !== 'linux')('names in NFD are the same files', async () => {
    const { bundle, folder, edit } = await exported({ [`${NFC}/${NFC}`]: '0' });
    await edit(`mv ${NFC} ${NFD}; printf 1 > ${NFD}/${NFC}`);
    expect(await bundle.ok(['import', folder, '--delete'])).toMatchObject({ added: 0, updated: 1, deleted: 0 });
    await bundle.put(`${NFC}/${NFC}`, '2');
    await bundle.put(`${NFC}/new`, '3');
    await bundle.ok(['export', folder]);
    expect(filesIn(folder)).toEqual({ [`${NFD}/${NFC}`]: '2', [`${NFD}/new`]: '3' });
  });

  test('another store ignores the record, and leaves it alone', async () => {
    const { folder } = await exported({ 'in/a': '0' }, '--prefix', 'in');
    const record = readFileSync(join(folder, RECORD));
    const other = await newBundle();
    await other.ok(['import', folder, '--delete']);
    expect(await other.text('a')).toBe('0');
    expect(readFileSync(join(folder, RECORD))).toEqual(record);
  });

  test.each([
    `: > ${RECORD}`,
    `rm ${RECORD}; mkfifo ${RECORD}`,
    `r=$(cat ${RECORD}); echo "\${r/only/../only}" > ${RECORD}`,
  ])('a damaged record is refused: %s', async (script) => {
    const { bundle, folder, edit } = await exported({ only: '0' });
    await edit(script);
    for (const command of ['import', 'export'])
      expect(await bundle.fails([command, folder])).toMatchObject({
        code: 'USAGE',
        message: expect.stringMatching(/damaged/),
      });
  });
});

describe('export', () => {
  test('replaces or removes a file that is not its own only with --force', async () => {
    const { bundle, folder, edit } = await exported({ edited: '0', gone: '0', plain: '0' });
    await bundle.ok(['delete', '--doc-key', 'gone']);
    for (const key of ['foreign', 'plain', 'blocked/a']) await bundle.put(key, '1');
    await edit('printf mine | tee edited gone foreign blocked unrelated');
    const before = filesIn(folder);
    expect(await bundle.fails(['export', folder])).toMatchObject({ code: 'CONFLICT', details: { count: 4 } });
    expect(filesIn(folder)).toEqual(before);
    await bundle.ok(['export', folder, '--force']);
    expect(filesIn(folder)).toEqual({ edited: '0', foreign: '1', plain: '1', 'blocked/a': '1', unrelated: 'mine' });
  });

  test('never writes or removes through a link', async () => {
    const { bundle, folder, edit } = await exported({ a: '0', 'in/b': '0', 'old/c': '0' });
    const outside = writeFiles(temporaryFolder(), { a: 'theirs', c: '0' });
    await bundle.ok(['delete', '--doc-key', 'old/c']);
    await edit(`rm -r a in old; ln -s ${outside}/a a; ln -s ${outside} in; ln -s ${outside} old`);
    expect(await bundle.fails(['export', folder])).toMatchObject({ code: 'CONFLICT' });
    await bundle.ok(['export', folder, '--force']);
    expect(filesIn(outside)).toEqual({ a: 'theirs', c: '0' });
    expect(filesIn(folder)).toMatchObject({ a: '0', 'in/b': '0' });
  });

  test('leaves a file that is saved while it runs', async () => {
    const names = Array.from({ length: 40 }, (_, at) => `f${at + 10}`);
    const all = (content) => Object.fromEntries(names.map((name) => [name, content]));
    const { bundle, folder } = await exported(all('0'));
    await bundle.ok(['import', writeFiles(temporaryFolder(), all('1')), '--force']);
    const executor = await connectLocal(bundle.dir, { credentials: {}, timeoutMs: 30_000 });
    const exporting = exportFolder(executor, folder, {}, undefined, () => writeFiles(folder, { f49: 'mine' }));
    await expect(exporting.finally(() => executor.close())).rejects.toMatchObject({
      code: 'CONFLICT',
      details: { completed: { written: 39 } },
    });
    expect(filesIn(folder)).toEqual({ ...all('1'), f49: 'mine' });
  });

  test('never removes a folder that holds other files', async () => {
    const { bundle, folder, edit } = await exported({ a: '0' });
    await edit('rm a; mkdir a; printf mine > a/b');
    expect(await bundle.fails(['export', folder, '--force'])).toMatchObject({ code: 'CONFLICT' });
    expect(filesIn(folder)).toEqual({ 'a/b': 'mine' });
  });
});
