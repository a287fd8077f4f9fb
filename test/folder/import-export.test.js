import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { FolderExecutor } from '../../src/folder/executor.ts';
import { exportFolder } from '../../src/folder/export.ts';
import { newBundle, temporaryFolder, writeFiles } from '../support/cli.js';
import { filesIn, lines, underStrace } from './support.js';

const RECORD = '.sheaf-export.json';
const [NFC, NFD] = ['NFC', 'NFD'].map((form) => 'café'.normalize(form));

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
    const copy = writeFiles(temporaryFolder(), filesIn(folder));
    args[1] = copy;
    expect(await bundle.fails(args)).toMatchObject({ code: 'CONFLICT', details: { keys: ['in/a'] } });
    expect(await bundle.ok([...args, '--force'])).toMatchObject({ added: 1, updated: 1, unchanged: 1, revision: 2 });
  });

  test.each([[[]], [['--force']]])('again, with %j, sends only what was edited in the folder', async (flags) => {
    const bundle = await newBundle();
    const folder = writeFiles(temporaryFolder(), { 'a.md': lines('a', 'b', 'c'), b: '0', gone: '0' });
    await bundle.ok(['import', folder]);
    await bundle.put('a.md', lines('a', 'b', 'C'));
    await bundle.put('b', 'newer');
    await bundle.ok(['delete', 'gone']);
    writeFiles(folder, { 'a.md': lines('A', 'b', 'c') });
    expect(await bundle.ok(['import', folder, ...flags])).toMatchObject({ merged: 1, added: 0, updated: 0 });
    expect([await bundle.text('a.md'), await bundle.text('b')]).toEqual([lines('A', 'b', 'C'), 'newer']);
    expect(readdirSync(folder).sort()).toEqual(['a.md', 'b', 'gone']);
  });

  test('remembers a folder by what it is, and not by its path', async () => {
    const bundle = await newBundle();
    await bundle.ok(['import', join(writeFiles(bundle.dir, { 'v/a': '0' }), 'v')]);
    await bundle.shell('mv v w; printf 1 > w/a; mkdir v; printf other > v/a');
    expect(await bundle.fails(['import', 'v'])).toMatchObject({ code: 'CONFLICT' });
    expect(await bundle.ok(['import', 'w'])).toMatchObject({ updated: 1 });
    expect(await bundle.ok(['import', 'w', '--prefix', 'p'])).toMatchObject({ added: 1 });
    await bundle.shell('rm w/a');
    expect(await bundle.ok(['import', 'w', '--delete'])).toMatchObject({
      deleted: 0,
      warnings: [{ code: 'NO_EXPORT' }],
    });
  });

  test('refuses a new key whose folder differs only by letter case from a stored one', async () => {
    const bundle = await newBundle();
    await bundle.put('Notes/a', '');
    expect(await bundle.fails(['promote', '-', 'notes/b'], { input: 'x' })).toMatchObject({ code: 'CONFLICT' });
    expect(await bundle.fails(['import', writeFiles(temporaryFolder(), { 'NOTES/c': '' })])).toMatchObject({
      code: 'CONFLICT',
    });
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

  test('edits merge with a head that has moved on other lines, and an export then brings the result', async () => {
    const { bundle, folder, edit } = await exported({ 'a.md': lines('a', 'b', 'c'), 'b.md': '0' });
    await bundle.put('a.md', lines('a', 'b', 'C'));
    await edit('sed -i s/a/A/ a.md; printf 1 > b.md');
    expect(await bundle.fails(['export', folder])).toMatchObject({
      code: 'CONFLICT',
      help: expect.stringMatching(/^sheaf save/),
    });
    expect(await bundle.ok(['import', folder])).toMatchObject({ merged: 1, updated: 1 });
    await bundle.ok(['export', folder]);
    expect(filesIn(folder)).toEqual({ 'a.md': lines('A', 'b', 'C'), 'b.md': '1' });
  });

  test('save goes both ways, also from a record of 0.1.0, and keeps a conflict until it is resolved', async () => {
    const { bundle, folder, edit, stored } = await exported({ a: '0', b: '0', c: '0', d: 'moves', e: '0' });
    const { store, prefix, versions } = JSON.parse(readFileSync(join(folder, RECORD)));
    writeFiles(folder, { [RECORD]: JSON.stringify({ store, prefix, versions }) });
    for (const key of ['b', 'c']) await bundle.put(key, 'theirs');
    await edit('printf ours | tee a c; mv d moved; rm e');
    expect(await bundle.fails(['save', folder])).toMatchObject({
      code: 'CONFLICT',
      details: { conflicts: [{ key: 'c' }], completed: { updated: 1, moved: 1, deleted: 1, written: 1 } },
    });
    await bundle.ok(['conflict', 'resolve', 'c', '--theirs']);
    expect(await bundle.ok(['save', '--dir', bundle.dir], { cwd: folder })).toMatchObject({ written: 1 });
    expect(filesIn(folder)).toEqual({ a: 'ours', b: 'theirs', c: 'theirs', moved: 'moves' });
    expect(await stored()).toEqual(filesIn(folder));
    expect(await (await newBundle()).fails(['save', folder])).toMatchObject({ code: 'CONFLICT' });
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
    const { kept } = await bundle.ok(['export', folder, '--force']);
    expect(kept.map(({ path, copy }) => `${path} ${readFileSync(copy)}`).sort()).toEqual(
      ['blocked', 'edited', 'foreign', 'gone'].map((path) => `${path} mine`),
    );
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
    const settings = { credentials: {}, timeoutMs: 30_000, progress: () => writeFiles(folder, { f49: 'mine' }) };
    const executor = new FolderExecutor(bundle.dir, settings);
    const exporting = exportFolder({ executor, settings }, folder, {});
    await expect(exporting.finally(() => executor.close())).rejects.toMatchObject({
      code: 'CONFLICT',
      details: { completed: { written: 39 } },
    });
    expect(filesIn(folder)).toEqual({ ...all('1'), f49: 'mine' });
  });

  test('of another prefix into the same folder is refused, even with --force', async () => {
    const { bundle, folder } = await exported({ 'private/salary': '0', 'public/a': '0' }, '--prefix', 'private');
    for (const flags of [[], ['--force']])
      expect(await bundle.fails(['export', folder, '--prefix', 'public', ...flags])).toMatchObject({
        code: 'CONFLICT',
      });
    expect(filesIn(folder)).toEqual({ salary: '0' });
  });

  test.each(['rename', 'link', 'unlink', 'fsync'])(
    'that is killed at any %s leaves a folder whose import changes nothing',
    async (call) => {
      for (let at = 1, wasKilled = true; wasKilled; at++) {
        const { bundle, folder, stored } = await exported({ a: '0', b: '0' });
        const { revision } = await bundle.ok(['import', writeFiles(temporaryFolder(), { a: '1', b: '1' }), '--force']);
        wasKilled = await underStrace(bundle, call, at, ['export', folder]);
        await bundle.ok(['revert', revision]);
        expect(await bundle.ok(['import', folder, '--delete'])).toMatchObject({ updated: 0, merged: 0, deleted: 0 });
        expect(await stored()).toEqual({ a: '0', b: '0' });
      }
    },
  );

  test('never removes a folder that holds other files', async () => {
    const { bundle, folder, edit } = await exported({ a: '0' });
    await edit('rm a; mkdir a; printf mine > a/b');
    expect(await bundle.fails(['export', folder, '--force'])).toMatchObject({ code: 'CONFLICT' });
    expect(filesIn(folder)).toEqual({ 'a/b': 'mine' });
  });
});
