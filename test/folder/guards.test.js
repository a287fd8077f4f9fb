import { chownSync, existsSync, mkdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { newBundle, temporaryFolder, Workplace, writeFiles } from '../support/cli.js';
import { Origin } from '../sync/support.js';
import { filesIn, lines, Working } from './support.js';

const numbered = (count) => Object.fromEntries(Array.from({ length: count }, (_, at) => [`f${at}`, `${at}`]));
const TOKEN = `sheaf_${'1'.repeat(16)}_${'2'.repeat(12)}_${'3'.repeat(48)}`;

async function expectHeld(working, count) {
  expect(await working.fails(['save'])).toMatchObject({ code: 'FORBIDDEN', details: { preview: { count } } });
  expect((await working.ok(['list'])).warnings).toMatchObject([{ code: 'FOLDER_HELD' }]);
}

describe('deletions', () => {
  test.each([
    [100, 20, false],
    [100, 21, true],
    [300, 30, false],
    [3, 3, true],
  ])('among %i files, of %i at once: held is %s', async (files, gone, isHeld) => {
    const working = await Working.of(numbered(files));
    await working.sh(`rm ${Object.keys(numbered(gone)).join(' ')}; printf new > new`);
    if (isHeld) await expectHeld(working, gone);
    expect(await working.text('new')).toBe('new');
    expect(await working.ok(['blobs'])).toMatchObject({ count: 1 + files - (isHeld ? 0 : gone) });
    expect(await working.ok(['save', '--yes'])).toMatchObject({ deleted: isHeld ? gone : 0 });
  });

  test('a folder that is gone is held and not made again, and is in step once it is back', async () => {
    const [bundle, parent] = [await newBundle(), writeFiles(temporaryFolder(), { 'disk/a': '0', 'disk/b': '0' })];
    await bundle.ok(['checkout', join(parent, 'disk')]);
    await bundle.shell(`mv ${parent}/disk ${parent}/away`);
    expect(await bundle.fails(['save'])).toMatchObject({ code: 'FORBIDDEN' });
    for (const key of ['a', 'c']) await bundle.put(key, '1');
    expect(existsSync(join(parent, 'disk'))).toBe(false);
    await bundle.shell(`mv ${parent}/away ${parent}/disk`);
    expect(await bundle.ok(['save'])).toMatchObject({ written: 2, deleted: 0 });
    expect(filesIn(join(parent, 'disk'))).toEqual({ a: '1', b: '0', c: '1' });
  });

  test("an old copy that takes the folder's place undoes nothing", async () => {
    const working = new Working(writeFiles(temporaryFolder(), { 'f/a': '0', 'f/b': '0', 'f/c': '0' }));
    await working.sh('sheaf init; sheaf checkout f; cp -a f old');
    for (const key of ['a', 'new']) await working.put(key, '1');
    await working.sh('mv f newer; mv old f; printf edited > f/b');
    await expectHeld(working, 2);
    expect([await working.text('a'), await working.text('b')]).toEqual(['1', 'edited']);
  });

  test("a purged key's file that turns up is held, and not stored", async () => {
    const working = await Working.of({ a: 'secret', b: '' });
    await working.ok(['purge', 'a', '--yes']);
    writeFiles(working.dir, { a: 'secret' });
    await expectHeld(working, 1);
    await working.fails(['checkout']);
    expect(await working.sh('grep -rla secret .')).toBe('./a\n');
    expect(await working.ok(['save', '--yes'])).toMatchObject({ added: 1 });
  });
});

describe('in a Git repository', () => {
  async function repository() {
    const working = new Working(writeFiles(temporaryFolder(), { a: '0', b: '0', c: '0' }));
    await working.sh('git init -qb main; git add .; git commit -qm first; sheaf init; sheaf checkout');
    return working;
  }

  test('git clean -fdx is held, and checkout brings the files back', async () => {
    const working = await repository();
    for (const key of ['x', 'deep/y']) await working.put(key, 'new');
    await working.sh('git clean -fdxq');
    expect(await working.text('x')).toBe('new');
    await expectHeld(working, 2);
    expect(await working.ok(['checkout'])).toMatchObject({ written: 2 });
    expect(working.files).toMatchObject({ x: 'new', 'deep/y': 'new' });
  });

  test.each([
    ['git stash -q', ['a']],
    ['git reset -q --hard', ['a', 'b']],
    ['git restore .', ['a', 'b']],
  ])('%s is held for %j, until the files are as they were', async (script, keys) => {
    const working = await repository();
    for (const key of keys) await working.put(key, '1');
    await working.sh(`${script}; printf edited > c`);
    expect([await working.text('a'), await working.text('c')]).toEqual(['1', 'edited']);
    await expectHeld(working, keys.length);
    writeFiles(working.dir, Object.fromEntries(keys.map((key) => [key, '1'])));
    expect(await working.ok(['save'])).toMatchObject({ updated: 0 });
  });

  test('a switch of branch is held, and checkout stores what it replaces', async () => {
    const working = await repository();
    await working.sh(`git worktree add -q .other -b other; cd .other; printf branch | tee a new; git add .; git commit -qm other
      cd ..; git worktree remove .other; git switch -q other`);
    expect(await working.text('a')).toBe('0');
    await expectHeld(working, 2);
    await working.sh(
      'git switch -q main; sheaf save; printf 1 > a; sheaf save; git restore a; sheaf save; git switch -q other',
    );
    await expectHeld(working, 2);
    await working.ok(['checkout']);
    expect(working.files).toEqual({ a: '0', b: '0', c: '0' });
    expect([await working.remembers('a', 'branch'), await working.remembers('new', 'branch')]).toEqual([true, true]);
  });

  test.each(['git reset -q --hard', 'git stash -q', 'git restore .'])(
    '%s is held where Sheaf never had the committed versions',
    async (script) => {
      const working = new Working(writeFiles(temporaryFolder(), { 'in/a': '0', 'in/b': '0', 'in/c': '0' }));
      await working.sh(
        `git init -q; git add .; git commit -qm first; printf 1 | tee in/a in/b; sheaf init; sheaf checkout in; ${script}`,
      );
      await expectHeld(working, 2);
      expect(await working.ok(['checkout'])).toMatchObject({ set_aside: [{ key: 'a' }, { key: 'b' }] });
    },
  );

  test('a file that Git uncovers by changing an ignore file is held, and one that a person uncovers is not', async () => {
    const working = await repository();
    await working.sh(`echo '*.log' > .gitignore; git add .; git commit -qm rules; printf 'private/\nmine\n' >> .gitignore
      mkdir private; touch private/diary mine; sheaf save; sed -i /mine/d .gitignore; sheaf save; git stash -q`);
    await expectHeld(working, 1);
    expect(await working.keys()).toEqual(['a', 'b', 'c', 'mine']);
  });

  test("a file with Git's conflict markers is left until that is settled", async () => {
    const working = await repository();
    await working.sh(`git switch -qc other; echo theirs > a; git commit -qam theirs; git switch -q main; echo ours > a; git commit -qam ours
      sheaf save --yes; git merge other || true`);
    expect(await working.ok(['save'])).toMatchObject({ updated: 0, warnings: [{ code: 'FILE_LEFT' }] });
    await working.sh('git merge --abort');
    expect(await working.ok(['save'])).not.toHaveProperty('warnings');
  });

  test('a linked work tree and what a nested repository excludes are left out', async () => {
    const working = await repository();
    await working.sh(
      'git worktree add -q tree -b other; git init -q inner; touch inner/x inner/y; echo y >> inner/.git/info/exclude',
    );
    expect(await working.keys()).toEqual(['a', 'b', 'c', 'inner/x']);
  });

  test('an edit whose commit is taken back with --soft is not held', async () => {
    const working = await repository();
    await working.sh('printf 1 > a; git commit -qam edit; git reset -q --soft HEAD~');
    expect(await working.ok(['save'])).toMatchObject({ updated: 1 });
  });

  test('edits, commits, a new branch and one deletion are not held', async () => {
    const working = await repository();
    await working.sh('printf 1 | tee a b; git switch -qc other; rm c; git commit -qam edits');
    expect(await working.ok(['save'])).toMatchObject({ updated: 2, deleted: 1 });
  });
});

describe('what is never taken in', () => {
  test('is left alone, and named where that is news', async () => {
    const working = await Working.of({ 'a.md': '' });
    const scratch = ['.env', 'a.md~', '#a.md#', 'a.md.bak', 'a.md.tmp.12.34', '4913', 'sedX4k2Lp', '~$a.docx'];
    const large = `${' '.repeat(1024 * 1024 - 40)}${TOKEN}`;
    writeFiles(working.dir, {
      ...Object.fromEntries(scratch.map((name) => [name, ''])),
      'back\\slash': '',
      token: TOKEN,
      large,
      sediments: '',
    });
    await working.sh('ln -s a.md link; mkfifo pipe; sheaf export out; mkdir nested; cd nested; sheaf init; touch x');
    const { skipped } = await working.ok(['save']);
    expect(skipped.map(({ path }) => path).sort()).toEqual([
      'back\\slash',
      'large',
      'link',
      'nested',
      'out',
      'pipe',
      'token',
    ]);
    expect(await working.keys()).toEqual(['a.md', 'sediments']);
    writeFiles(working.dir, { 'a.md': `Use ${TOKEN}.` });
    expect(await working.ok(['doc', 'read', 'a'])).toMatchObject({ body: '', warnings: [{ code: 'FILE_LEFT' }] });
    const other = await newBundle();
    expect(await other.ok(['import', working.dir])).toMatchObject({
      skipped: expect.arrayContaining([{ path: 'large', reason: 'it holds a Sheaf token' }]),
    });
  });

  test('nothing is read, written or removed through a link', async () => {
    const working = await Working.of({ 'in/a': '0', 'in/b': '0', c: '0', d: '0' });
    const outside = writeFiles(temporaryFolder(), { a: 'outside', b: '0', c: 'outside' });
    await working.sh(`rm -r in c; ln -s ${outside} in; ln -s ${outside}/c c`);
    expect(await working.ok(['save'])).toMatchObject({ deleted: 0, updated: 0 });
    for (const key of ['in/a', 'in/new', 'c']) await working.put(key, '1');
    await working.ok(['delete', 'in/b']);
    expect(filesIn(outside)).toEqual({ a: 'outside', b: '0', c: 'outside' });
    expect(await working.ok(['status'])).toMatchObject({ folder: { left: 4 } });
    await working.sh('rm c; printf 0 > c');
    expect(await working.ok(['save'])).toMatchObject({ written: 1 });
  });

  test('an ignored file is not stored because its key is', async () => {
    const working = await Working.of({ '.sheafignore': 'private/', 'private/a': 'mine' });
    await working.put('private/a', 'theirs');
    await expectHeld(working, 1);
    expect([working.files['private/a'], await working.remembers('private/a', 'mine')]).toEqual(['mine', false]);
    expect(await working.fails(['export', 'private'])).toMatchObject({ code: 'USAGE' });
  });

  test('a file whose key cannot stand beside another holds back no other', async () => {
    const working = await Working.of({ 'Notes/a': '' });
    writeFiles(working.dir, { 'notes/b': '', 'Notes/A': '', fine: '' });
    expect(await working.ok(['save'])).toMatchObject({
      added: 1,
      warnings: [{ code: 'FILE_LEFT' }, { code: 'FILE_LEFT' }],
    });
  });

  test('a file that cannot be written holds back no other, and follows later', async () => {
    const working = await Working.of({ small: '0' });
    await working.setHead('large', 'x'.repeat(3_000_000));
    await working.setHead('small', '1');
    expect(await working.sh("trap '' XFSZ; ulimit -f 2000; sheaf save")).toMatch(
      /written: 1\n[^]*large is not in step/,
    );
    expect(working.files).toEqual({ small: '1' });
    expect(await working.ok(['save'])).toMatchObject({ written: 1 });
  });

  test('a file that the store has no room for holds back no other, and follows later', async () => {
    const working = await Working.of({ small: '0' });
    writeFiles(working.dir, { large: 'x'.repeat(3_000_000), small: '1' });
    expect(await working.sh("trap '' XFSZ; ulimit -f 2000; sheaf save")).toMatch(
      /updated: 1\n[^]*large is not in step/,
    );
    expect(await working.keys()).toEqual(['large', 'small']);
  });

  test.skipIf(process.getuid() !== 0)(
    "a file or folder that cannot be read is no deletion, and root's files go to the owner",
    async () => {
      const working = await Working.of({ 'locked/a': '0', b: '0', c: '0' });
      const asOwner = 'setpriv --bounding-set -dac_override,-dac_read_search sheaf';
      const receipt = await working.sh(`printf 1 | tee b c > /dev/null; chmod 0 locked b; ${asOwner} save`);
      expect(receipt).toMatch(/updated: 1\ndeleted: 0[^]*locked\/[^]*b is not in step.*permission denied/);
      expect(await working.sh(`chmod 700 locked b; ${asOwner} save`)).toMatch(/updated: 1\ndeleted: 0/);
      chownSync(working.dir, 65534, 65534);
      await working.put('new/file', '');
      expect(['new', 'new/file'].map((path) => statSync(join(working.dir, path)).uid)).toEqual([65534, 65534]);
    },
  );
});

describe.each(['import', 'checkout'])('ignore files, for %s,', (command) => {
  async function taken(files, folder = '.', ...flags) {
    const working = new Working(writeFiles(temporaryFolder(), files));
    await working.sh('git init -q; echo excluded >> .git/info/exclude; sheaf init');
    const receipt = await working.ok([command, folder, ...flags]);
    return { working, receipt, keys: await working.keys() };
  }

  test('exclude what Git excludes', async () => {
    const paths =
      'a a.token A.TOKEN keep.token private/x sub/private sub/top top sub/build/x build/x sub/b.token sub/c.log d/e/f.gen excluded é'.split(
        ' ',
      );
    const { working, keys, receipt } = await taken({
      ...Object.fromEntries(paths.map((path) => [path, ''])),
      '.gitignore':
        '\ufeff*.token\r\n# note\r\n!keep.token\r\nprivate/\r\n!private/x\r\n/top\r\nbuild/\r\nd/**/*.gen\r\né',
      'sub/.gitignore': '!build/\n!b.token\n*.log\n',
    });
    const byGit = await working.sh('git ls-files -oz --exclude-standard');
    expect(keys).toEqual(
      byGit
        .split('\0')
        .filter((path) => path && !path.endsWith('.gitignore'))
        .sort(),
    );
    expect(receipt.ignored).toBe(paths.length - keys.length);
  });

  test('include .sheafignore, which has the last word, and give way to --no-ignore', async () => {
    const files = { a: '', b: '', c: '', '.gitignore': 'a\nb\n', '.sheafignore': '!b\nc\n' };
    expect((await taken(files)).keys).toEqual(['b']);
    expect((await taken(files, '.', '--no-ignore')).keys).toEqual(['a', 'b', 'c']);
  });

  test('reach a folder from above, unless it is itself ignored', async () => {
    const files = {
      '.gitignore': 'site/\n*.html\n',
      'site/a.html': '',
      'site/b': '',
      'site/.gitignore': 'b',
      'docs/a.html': '',
      'docs/b': '',
    };
    expect((await taken(files, 'site')).keys).toEqual(['a.html']);
    expect((await taken(files, 'docs')).keys).toEqual(['b']);
  });

  test('leave a stored key tracked', async () => {
    const { working } = await taken({ 'private/a': '0' });
    writeFiles(working.dir, { '.gitignore': 'private/', 'private/a': '1', 'private/b': '1' });
    await working.ok(command === 'import' ? ['import', '.'] : ['save']);
    expect([await working.keys(), await working.text('private/a')]).toEqual([['private/a'], '1']);
    expect(await working.fails(['pull', 'private/b', '--out', '-'])).toMatchObject({ code: 'NOT_FOUND' });
  });

  test('that cannot be read let no new file in', async () => {
    const bundle = await newBundle();
    writeFiles(bundle.dir, { '.gitignore': Buffer.from('\ufeffsecret\r\n', 'utf16le'), secret: '' });
    expect((await bundle.run([command, '.'])).stdout).toContain('UTF-16');
    expect(await bundle.ok(['blobs'])).toMatchObject({ count: 0 });
  });
});

test('sharing a working folder, and checking files out into a shared bundle, are previewed', async () => {
  const { url } = new Origin();
  const first = await Working.of({ 'a.md': lines('a', 'b', 'c'), 'scan.pdf': '' });
  const establish = ['sync', '--establish', '--url', url];
  expect(await first.fails(establish)).toMatchObject({
    code: 'FORBIDDEN',
    message: expect.stringContaining('scan.pdf'),
  });
  await first.ok([...establish, '--yes']);
  const second = new Workplace(join(temporaryFolder(), 'clone'));
  mkdirSync(second.dir);
  await second.ok(['clone', url, '.']);
  writeFiles(second.dir, { 'diary.md': '' });
  expect(await second.fails(['checkout'])).toMatchObject({
    code: 'FORBIDDEN',
    message: expect.stringContaining('diary.md'),
  });
  expect([filesIn(second.dir), (await second.ok(['list'])).count]).toEqual([{ 'diary.md': '' }, 1]);
  await second.ok(['checkout', '--yes']);

  writeFiles(first.dir, { 'a.md': lines('A', 'b', 'c') });
  writeFiles(second.dir, { 'a.md': lines('a', 'b', 'C') });
  expect(await first.ok(['sync', '--status'])).toMatchObject({ unpublished: [{ key: 'a.md' }], folder: { files: 2 } });
  for (const clone of [first, second, first]) await clone.ok(['sync']);
  expect([first.files, filesIn(second.dir)]).toEqual(
    Array(2).fill({ 'a.md': lines('A', 'b', 'C'), 'diary.md': '', 'scan.pdf': '' }),
  );
});
