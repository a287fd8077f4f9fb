import { cpSync, existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { temporaryFolder, Workplace, writeFiles } from '../support/cli.js';
import { Clone, failure, git, note, Origin, pair, published } from './support.js';

describe('sync --establish', () => {
  test("shares nothing before it, and asks before it uses the enclosing repository's origin", async () => {
    const [origin, dir] = [new Origin(), temporaryFolder()];
    git(dir, ['init']);
    const a = await Clone.init(dir);
    await a.put('a.txt', 'a');
    expect(await failure(a.sync({ establish: true }))).toMatchObject({ code: 'NO_UPSTREAM' });
    git(dir, ['remote', 'add', 'origin', origin.url]);
    const error = await a.cli.fails(['sync', '--establish']);
    expect(error).toMatchObject({ code: 'FORBIDDEN', details: { preview: { url: origin.url, objects: 1 } } });
    expect(await failure(a.sync())).toMatchObject({ code: 'NO_UPSTREAM' });
    expect(origin.git('for-each-ref')).toBe('');
    expect([(await a.cli.shell(error.help)).status, origin.git('for-each-ref')]).toEqual([0, '']);
    await a.sync({ establish: true, yes: true });
    expect(origin.paths()).toEqual(['a.txt']);
    expect(await a.sync({ establish: true })).toMatchObject({ pushed: 0, commit: origin.tip() });
  });

  test('refuses the branch of another bundle, and --join merges with it', async () => {
    const { origin } = await published({ theirs: '1', same: '2', differs: '3' });
    const b = await Clone.init();
    for (const [key, text] of Object.entries({ ours: '4', same: '2', differs: '5' })) await b.put(key, text);
    const error = await b.cli.fails(['sync', '--establish', '--url', origin.url]);
    expect(error.code).toBe('ALREADY_EXISTS');
    expect(await b.keys()).toEqual(['differs', 'ours', 'same']);
    expect((await b.cli.shell(error.help)).status).toBe(0);
    expect(origin.paths()).toEqual(['differs', 'same', 'theirs']);
    expect((await b.cli.fails(['sync', '--establish', '--join', '--url', origin.url])).status).toBe(5);
    expect((await b.call('conflict.list')).conflicts).toMatchObject([{ key: 'differs', base: null }]);
    for (const keys of [origin.paths(), await b.keys()]) expect(keys).toEqual(['differs', 'ours', 'same', 'theirs']);
  });

  test('follows a remote that has moved, and keeps its base', async () => {
    const [{ origin, a }, moved] = [await published({ gone: '1', kept: '2' }), new Origin()];
    origin.git('push', moved.url, 'sheaf');
    await a.delete('gone');
    await a.configure('sync.url', moved.url);
    await a.sync();
    expect([origin.paths(), moved.paths()]).toEqual([['gone', 'kept'], ['kept']]);
  });

  test.each([
    { url: '--upload-pack=x' },
    { url: 'ext::true' },
    { url: '.', branch: 'a:b' },
    { url: '.', branch: '-f' },
  ])('refuses %o', async (input) => {
    expect(await failure((await Clone.init()).sync({ establish: true, ...input }))).toMatchObject({ code: 'USAGE' });
  });
});

describe('clone', () => {
  test('of a plain branch only pulls, until --establish --join', async () => {
    const [origin, parent] = [new Origin(), new Workplace(temporaryFolder())];
    origin.commit({ 'README.md': '# Site\n' }, 'main');
    const error = await parent.fails(['clone', origin.url, 'site']);
    expect([error.code, readdirSync(parent.dir)]).toEqual(['NO_UPSTREAM', []]);
    expect((await parent.shell(error.help)).status).toBe(0);
    const a = await Clone.open(join(parent.dir, 'site'));
    await a.put('ours.txt', 'x');
    await a.delete('README.md');
    origin.commit({ 'theirs.txt': 'y' }, 'main');
    expect(await a.sync()).toMatchObject({ pulled: 1, pushed: 0, warnings: [{ code: 'PULL_ONLY' }] });
    expect(await failure(a.put('shared.txt', 'x', { shared: true }))).toMatchObject({ code: 'NO_UPSTREAM' });
    expect(await failure(a.sync({ establish: true }))).toMatchObject({ code: 'ALREADY_EXISTS' });
    expect(origin.paths('main')).toEqual(['README.md', 'theirs.txt']);
    await a.sync({ establish: true, join: true });
    expect(origin.paths('main')).toEqual(['ours.txt', 'theirs.txt']);
  });

  test('leaves the files of its folder alone, also when it fails, and refuses a bundle', async () => {
    const { origin } = await published({ 'a.txt': 'a' });
    const dir = writeFiles(temporaryFolder(), { 'main.c': 'int', '.sheaf/members.yaml': 'members:\n' });
    expect(await failure(Clone.of(origin.url, { dir, branch: 'other' }))).toMatchObject({ code: 'NO_UPSTREAM' });
    expect(existsSync(join(dir, '.sheaf/store'))).toBe(false);
    expect(await (await Clone.of(origin.url, { dir })).keys()).toEqual(['a.txt']);
    expect(await failure(Clone.of(origin.url, { dir }))).toMatchObject({ code: 'ALREADY_EXISTS' });
    for (const path of ['main.c', '.sheaf/members.yaml']) expect(existsSync(join(dir, path))).toBe(true);
  });
});

describe('a branch that was tampered with deletes nothing', () => {
  const CONTENTS = { first: '1', second: '2' };

  test.each([
    ['missing', 'NO_UPSTREAM', (origin) => origin.git('branch', '-D', 'sheaf')],
    ['rewound', 'CONFLICT', (origin) => origin.git('branch', '-f', 'sheaf', 'sheaf~')],
    [
      'unrelated',
      'CONFLICT',
      (origin) => [origin.commit({ first: '1' }, 'other'), origin.git('branch', '-f', 'sheaf', 'other')],
    ],
    [
      'amended',
      'CONFLICT',
      (origin) => {
        const message = origin.git('log', '-1', '--format=%B', 'sheaf');
        origin.git('branch', '-f', 'sheaf', origin.git('commit-tree', 'sheaf~:', '-p', 'sheaf~', '-m', message));
      },
    ],
  ])('%s', async (_name, code, tamper) => {
    const { origin, a } = await published({ first: '1' });
    await a.put('second', '2');
    await a.sync();
    tamper(origin);
    const refs = origin.git('for-each-ref');
    const error = await failure(a.sync());
    expect(error).toMatchObject({ code, details: { completed: { pulled: 0, pushed: 0 } } });
    expect([await a.contents(), origin.git('for-each-ref')]).toEqual([CONTENTS, refs]);
    await a.cli.shell(error.help);
    expect([await a.contents(), origin.git('for-each-ref')]).toEqual([CONTENTS, refs]);
    await a.sync({ establish: true, join: true, keep: true });
    expect([await a.contents(), origin.paths()]).toEqual([CONTENTS, Object.keys(CONTENTS)]);
  });
});

describe('an old copy of a bundle reverts nothing', () => {
  async function backUp(clone) {
    const out = join(temporaryFolder(), 'backup');
    await clone.cli.ok(['backup', '--out', out]);
    return Clone.open(out);
  }

  test('a bundle whose database was removed', async () => {
    const { origin, a } = await published({ first: '1' });
    const tip = origin.tip();
    await a.bundle.close();
    rmSync(join(a.dir, '.sheaf/store/sheaf.db'));
    await a.cli.fails(['sync']);
    const again = await Clone.init(a.dir);
    expect(await failure(again.sync())).toMatchObject({ code: 'NO_UPSTREAM' });
    await again.sync({ establish: true, url: origin.url, join: true });
    expect([origin.tip(), await again.contents()]).toEqual([tip, { first: '1' }]);
  });

  test('a backup, also with changes that were published after it was taken', async () => {
    const { origin, a } = await published({ stale: '1', dropped: '1', edited: '1', undone: '1', revived: '1' });
    for (const key of ['edited', 'undone', 'passing']) await a.put(key, '2');
    await a.delete('revived');
    const restored = await backUp(a);
    await a.sync();
    const latest = { stale: '3', edited: '3', undone: '1', revived: '1', added: '3' };
    for (const [key, text] of Object.entries(latest)) await a.put(key, text);
    for (const key of ['dropped', 'passing']) await a.delete(key);
    const { commit } = await a.sync();
    expect(await restored.sync()).toMatchObject({ pushed: 0, commit });
    expect([origin.tip(), await restored.contents()]).toEqual([commit, latest]);
  });

  test('a backup that is edited before its first sync', async () => {
    const { origin, a } = await published({ 'a.md': note('a\nb\nc\n') });
    await a.put('a.md', note('mistake\nb\nc\n'));
    const restored = await backUp(a);
    await a.sync();
    await a.put('a.md', note('a\nb\nc\n'));
    await a.sync();
    await restored.put('a.md', note('mistake\nb\nnew\n'));
    await restored.sync({ yes: true });
    expect(origin.text('a.md')).toBe(note('a\nb\nnew\n'));
  });

  test('a backup previews the changes that only it has, and publishes them with --yes', async () => {
    const { origin, a } = await published({ first: '1' });
    for (const key of ['draft', 'second']) await a.put(key, '2');
    const restored = await backUp(a);
    const error = await restored.cli.fails(['sync']);
    expect(error).toMatchObject({
      code: 'FORBIDDEN',
      details: { preview: { unpublished: { keys: ['draft', 'second'] } } },
    });
    await restored.cli.shell(error.help);
    await restored.put('direct', '3', { shared: true });
    expect(origin.paths()).toEqual(['direct', 'first']);
    await restored.delete('draft');
    expect(await restored.sync({ yes: true })).toMatchObject({ pushed: 1 });
    await restored.put('later', '4');
    await restored.sync();
    expect(origin.paths()).toEqual(['direct', 'first', 'later', 'second']);
  });
});

describe('a damaged private repository is fetched again', () => {
  const inFolder = (folder, pattern, damage) => {
    for (const name of readdirSync(folder)) if (pattern.test(name)) damage(join(folder, name));
  };
  const overwrite = (text) => (path) => [rmSync(path), writeFileSync(path, text)];

  test.each([
    ['removed', (path) => rmSync(path, { recursive: true })],
    ['packs removed', (path) => inFolder(`${path}/objects/pack`, /./, rmSync)],
    ['packs cut short', (path) => inFolder(`${path}/objects/pack`, /pack$/, overwrite('PACK'))],
    ['refs emptied', (path) => inFolder(`${path}/refs/sheaf`, /./, overwrite(''))],
    ['HEAD garbled', (path) => writeFileSync(`${path}/HEAD`, '\0\0\0\0')],
  ])('%s', async (_name, damage) => {
    const { origin, a, b } = await pair({ first: '1' });
    for (const [clone, key] of [
      [b, 'second'],
      [a, 'third'],
    ]) {
      damage(join(clone.dir, '.sheaf/store/.git'));
      await clone.put(key, 'x');
      expect(await clone.sync()).toMatchObject({ pushed: 1 });
    }
    expect(origin.paths()).toEqual(['first', 'second', 'third']);
  });

  test('a bundle that was copied elsewhere syncs from there', async () => {
    const { origin, a } = await published({ first: '1' });
    await a.bundle.close();
    const dir = temporaryFolder();
    cpSync(a.dir, dir, { recursive: true });
    rmSync(a.dir, { recursive: true });
    origin.commit({ second: '2' });
    expect(await (await Clone.open(dir)).sync()).toMatchObject({ pulled: 1 });
  });
});
