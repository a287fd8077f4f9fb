import { closeSync, openSync, readFileSync, statSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { openBundle } from '../../dist/index.js';
import { newBundle, startServer, temporaryFolder, versionOf, Workplace, writeFiles } from '../support/cli.js';
import { describeWithPostgres } from '../support/postgres-suite.js';
import { filesIn, interruptedBy, lines, Working } from './support.js';

const ABC = lines('a', 'b', 'c');
const codes = ({ warnings = [] }) => warnings.map(({ code }) => code);

describe('checkout', () => {
  test('takes in the files that are there, writes the rest, and can be repeated and ended', async () => {
    const bundle = await newBundle();
    for (const key of ['stored.md', 'deep/blob', '.hidden/x']) await bundle.put(key, 'stored');
    writeFiles(bundle.dir, { 'mine.md': 'mine' });
    expect(await bundle.ok(['checkout'])).toMatchObject({ checkout: 'created', added: 1, written: 2, revision: 4 });
    expect(filesIn(bundle.dir)).toEqual({ 'mine.md': 'mine', 'stored.md': 'stored', 'deep/blob': 'stored' });
    expect(statSync(join(bundle.dir, 'deep/blob')).mode & 0o111).toBe(0);
    expect(await bundle.ok(['checkout'])).toMatchObject({ checkout: 'exists', added: 0, written: 0 });
    expect(await bundle.fails(['checkout', 'other'])).toMatchObject({ code: 'ALREADY_EXISTS' });
    expect(await bundle.ok(['checkout', '--detach'])).toMatchObject({ checkout: 'detached', changed: true });
    writeFiles(bundle.dir, { 'mine.md': 'edited' });
    expect(await bundle.text('mine.md')).toBe('mine');
    expect(await bundle.fails(['save'])).toMatchObject({ code: 'NOT_FOUND' });
  });

  test('of a prefix leaves other keys alone', async () => {
    const [bundle, folder] = [await newBundle(), writeFiles(temporaryFolder(), { new: '1' })];
    for (const key of ['in/a', 'inner', 'out/b']) await bundle.put(key, '0');
    await bundle.ok(['checkout', folder, '--prefix', 'in']);
    await bundle.ok(['move', 'out/b', 'in/b']);
    expect(filesIn(folder)).toEqual({ a: '0', b: '0', new: '1' });
    expect(await bundle.text('in/new')).toBe('1');
  });

  test('of an old copy undoes nothing, and makes a conflict of any other difference', async () => {
    const bundle = await newBundle();
    for (const key of ['old', 'deleted', 'differs']) await bundle.put(key, 'first');
    await bundle.put('old', 'second');
    await bundle.ok(['delete', 'deleted']);
    writeFiles(bundle.dir, { old: 'first', deleted: 'first', differs: 'mine' });
    expect(await bundle.fails(['checkout'])).toMatchObject({
      code: 'CONFLICT',
      details: { conflicts: [{ key: 'differs' }] },
    });
    expect(filesIn(bundle.dir)).toEqual({ old: 'second', differs: 'mine' });
    writeFiles(bundle.dir, { deleted: 'first' });
    expect(await bundle.text('deleted')).toBe('first');
  });

  test.each(['import', 'export'])('merges the edits that were made since an %s', async (command) => {
    const [bundle, folder] = [await newBundle(), temporaryFolder()];
    await (command === 'import' ? writeFiles(folder, { 'a.md': ABC }) : bundle.put('a.md', ABC));
    await bundle.ok([command, folder]);
    await bundle.put('a.md', lines('a', 'b', 'C'));
    writeFiles(folder, { 'a.md': lines('A', 'b', 'c') });
    expect(await bundle.ok(['checkout', folder])).toMatchObject({ merged: 1, written: 1 });
    expect(await bundle.fails(['export', folder])).toMatchObject({ code: 'USAGE' });
  });

  test('a copy of the bundle takes its own folder along, and never writes to one outside it', async () => {
    const inside = await Working.of({ a: '0' });
    const [outside, folder] = [await newBundle(), writeFiles(temporaryFolder(), { a: '0' })];
    await outside.ok(['checkout', folder]);
    const copies = temporaryFolder();
    await inside.sh(
      `cp -a . ${copies}/inside; cp -a ${outside.dir} ${copies}/outside; sheaf backup --out ${copies}/backup`,
    );
    for (const name of ['inside', 'outside', 'backup']) await new Workplace(join(copies, name)).put('a', 'copy');
    expect([inside.files, filesIn(folder)]).toEqual([{ a: '0' }, { a: '0' }]);
    expect(filesIn(join(copies, 'inside'))).toEqual({ a: 'copy' });
    expect(filesIn(join(copies, 'backup'))).toEqual({});
    await inside.sh(`mv ${outside.dir} ${copies}/moved`);
    await new Workplace(join(copies, 'moved')).put('a', 'moved');
    expect(filesIn(folder)).toEqual({ a: 'moved' });
  });

  test('a store that is put back to an earlier state replaces no file whose bytes it lacks', async () => {
    const working = await Working.of({ a: '0' });
    await working.sh(
      'cp .sheaf/store/sheaf.db .sheaf/old; printf 1 > a; sheaf save; cp .sheaf/old .sheaf/store/sheaf.db',
    );
    expect(await working.fails(['save'])).toMatchObject({ code: 'CONFLICT' });
    expect(working.files).toEqual({ a: '1' });
  });

  test('a damaged state is named, and detaching mends it', async () => {
    const working = await Working.of({ a: '0' });
    writeFiles(working.dir, { '.sheaf/store/folder.db': 'x'.repeat(5000) });
    expect(await working.fails(['list'])).toMatchObject({
      code: 'INTEGRITY_MISMATCH',
      message: expect.stringContaining('--detach'),
    });
    await working.ok(['checkout', '--detach']);
    expect(await working.ok(['checkout'])).toMatchObject({ checkout: 'created', added: 0 });
  });
});

describe('each command', () => {
  test("first takes in the edits that could change its answer, as the owner's", async () => {
    const bundle = await newBundle();
    writeFiles(bundle.dir, { 'a.md': ABC, 'b.md': ABC });
    await bundle.ok(['checkout', '--actor', 'writer']);
    writeFiles(bundle.dir, { 'a.md': 'edited\n', 'b.md': 'quince\n', 'new.md': 'quince\n' });
    const update = ['doc', 'update', 'a', '--title', 'T', '--actor', 'agent'];
    expect(await bundle.fails([...update, '--expected-version', versionOf(ABC)])).toMatchObject({
      code: 'STALE_HEAD',
      details: { actual: versionOf('edited\n') },
    });
    await bundle.ok(update);
    expect(filesIn(bundle.dir)['a.md']).toBe('---\ntitle: T\n---\nedited\n');
    expect((await bundle.ok(['doc', 'history', 'a'])).versions.map(({ actor }) => actor)).toEqual([
      'agent',
      'writer',
      'writer',
    ]);
    expect(await bundle.ok(['search', 'quince'])).toMatchObject({ count: 2 });
  });

  test('sees an edit that keeps the size and the time of its file', async () => {
    const working = await Working.of({ a: '0' });
    for (const text of ['1', '2', '3']) {
      await working.sh(`sleep 0.05; sheaf save; cp -p a .sheaf/times; printf ${text} > a; touch -r .sheaf/times a`);
      expect(await working.text('a')).toBe(text);
    }
  });

  test('of batch and of the library does too, also for a folder that is checked out later', async () => {
    const bundle = await newBundle();
    const library = await openBundle(bundle.dir);
    await bundle.ok(['checkout']);
    writeFiles(bundle.dir, { 'a.md': 'edited' });
    expect(await library.call('doc.read', { id: 'a' })).toMatchObject({ body: 'edited' });
    await Promise.all(['1', '2', '3'].map((append) => library.call('doc.update', { id: 'a', append })));
    expect(filesIn(bundle.dir)['a.md']).toMatch(/^edited\s+1\s+2\s+3/);
    writeFiles(bundle.dir, { 'a.md': 'again' });
    const requests = [
      { op: 'promote', doc_key: 'b', content: '1' },
      { op: 'doc.read', id: 'a' },
    ];
    for (const flags of [['--atomic'], []]) {
      const input = requests.map((request) => `${JSON.stringify(request)}\n`).join('');
      expect((await bundle.run(['batch', ...flags], { input })).stdout).toContain('"body":"again"');
    }
    expect(filesIn(bundle.dir).b).toBe('1');
    expect(await library.detach()).toMatchObject({ changed: true });
    await library.call('delete', { doc_key: 'b' });
    expect(await library.checkout()).toMatchObject({ removed: 1 });
    expect(await library.save()).toMatchObject({ written: 0 });
    await library.close();
  });

  test('but serve leaves the folder alone, and save works through it on an exported one', async () => {
    const working = await Working.of({ a: '0', b: '0' });
    await working.ok(['member', 'add', 'ops', '--role', 'admin']);
    const { token } = await working.ok(['token', 'create', 'ops']);
    const server = await startServer(working);
    const remote = new Workplace(temporaryFolder(), { SHEAF_REMOTE: server.url, SHEAF_TOKEN: token });
    writeFiles(working.dir, { b: 'on disk' });
    await remote.ok(['export', '.']);
    expect(filesIn(remote.dir)).toEqual({ a: '0', b: '0' });
    writeFiles(remote.dir, { a: 'remote' });
    expect(await remote.ok(['save'])).toMatchObject({ updated: 1 });
    expect(await remote.fails(['checkout'])).toMatchObject({ code: 'NOT_IMPLEMENTED' });
    await server.stop();
    expect(working.files).toEqual({ a: '0', b: 'on disk' });
    expect(await working.ok(['save'])).toMatchObject({ updated: 1, written: 1 });
  });

  test('under a prefix token hears nothing of other keys, and cannot save', async () => {
    const working = await Working.of({ 'pub/a.md': ABC, 'secret.md': ABC });
    await working.ok(['member', 'add', 'ops', '--role', 'admin']);
    const { token } = await working.ok(['token', 'create', 'ops', '--prefix', 'pub']);
    await working.setHead('secret.md', 'theirs');
    writeFiles(working.dir, { 'secret.md': 'ours', 'secret2.md': '---\na: b: c\n---\n', 'secret\\3': '' });
    const env = { SHEAF_TOKEN: token };
    for (const command of ['status', 'list', 'conflict list', 'save', 'checkout'])
      expect((await working.run(command.split(' '), { env })).stdout).not.toContain('secret');
    expect(await working.fails(['save'], { env })).toMatchObject({ code: 'FORBIDDEN' });
  });
});

function mergesAndConflicts(bundleOf) {
  test('edits merge, and an overlap holds back that file alone until it is resolved', async () => {
    const names = ['merges', 'ours', 'theirs', 'file', 'gone', 'idle'].map((name) => `${name}.md`);
    const working = await Working.of(Object.fromEntries(names.map((name) => [name, ABC])), await bundleOf());
    for (const name of names) await working.setHead(name, lines('a', 'b', 'C'));
    await working.sh('sed -i s/a/A/ merges.md; sed -i s/c/mine/ ours.md theirs.md file.md; rm gone.md');
    const mine = lines('a', 'b', 'mine');
    const counts = { merged: 1, written: 2 };
    const before = working.files;
    expect(await working.fails(['save', '--dry-run'])).toMatchObject({
      code: 'CONFLICT',
      details: { count: 4, completed: counts },
    });
    expect(working.files).toEqual(before);
    expect(await working.fails(['save'])).toMatchObject({ code: 'CONFLICT', details: { count: 4, completed: counts } });
    expect(working.files).toMatchObject({
      'merges.md': lines('A', 'b', 'C'),
      'ours.md': mine,
      'idle.md': lines('a', 'b', 'C'),
    });
    expect(await working.remembers('merges.md', lines('A', 'b', 'c'))).toBe(true);
    expect(codes(await working.ok(['list']))).toEqual(['FOLDER_CONFLICT']);
    expect(await working.ok(['status'])).toMatchObject({ conflicts: 4, folder: { conflicts: 4 } });
    expect(await working.ok(['conflict', 'show', 'ours'])).toMatchObject({
      source: 'folder',
      base_text: ABC,
      ours_text: mine,
    });
    await working.ok(['gc', '--keep-days', 0, '--yes']);

    await working.ok(['conflict', 'resolve', 'ours', '--ours']);
    await working.ok(['conflict', 'resolve', 'theirs', '--theirs']);
    await working.ok(['conflict', 'resolve', 'gone', '--theirs']);
    await working.ok(['conflict', 'resolve', 'file', '--file', '-'], { input: 'both' });
    const settled = {
      'ours.md': mine,
      'theirs.md': lines('a', 'b', 'C'),
      'gone.md': lines('a', 'b', 'C'),
      'file.md': 'both',
    };
    expect(working.files).toMatchObject(settled);
    expect(await working.remembers('theirs.md', mine)).toBe(true);
    expect(await working.ok(['save'])).toMatchObject({ updated: 0, written: 0 });
  });
}

describe('save', () => {
  mergesAndConflicts(newBundle);

  test('a conflict follows its file, and ends when the file no longer overlaps', async () => {
    const working = await Working.of({ 'a.md': ABC });
    await working.setHead('a.md', lines('a', 'b', 'C'));
    for (const last of ['1', '2']) {
      writeFiles(working.dir, { 'a.md': lines('a', 'b', last) });
      expect((await working.ok(['conflict', 'list'])).conflicts).toMatchObject([
        { ours: versionOf(lines('a', 'b', last)) },
      ]);
    }
    writeFiles(working.dir, { 'a.md': ABC });
    expect(await working.ok(['conflict', 'list'])).toMatchObject({ count: 0 });
    expect(working.files).toEqual({ 'a.md': lines('a', 'b', 'C') });
  });

  test("gc leaves the version that a file's edits are merged against", async () => {
    const working = await Working.of({ 'a.md': ABC });
    await working.setHead('a.md', lines('a', 'b', 'C'));
    await working.ok(['member', 'add', 'ops', '--role', 'admin']);
    const { token } = await working.ok(['token', 'create', 'ops']);
    const server = await startServer(working);
    await working.ok(['gc', '--keep-days', 0, '--yes', '--remote', server.url], { env: { SHEAF_TOKEN: token } });
    await server.stop();
    writeFiles(working.dir, { 'a.md': lines('A', 'b', 'c') });
    expect(await working.ok(['save'])).toMatchObject({ merged: 1 });
  });

  test.each([
    ['mv a.md b.md; echo more >> b.md', { moved: 1, added: 0 }],
    ['cp a.md b.md; rm a.md', { moved: 1, added: 0 }],
    ['mv a.md A.md', { moved: 1, added: 0 }],
    ['mv a.md x; mkdir a.md; mv x a.md/b.md', { moved: 1, added: 0 }],
    ['mv d e', { moved: 2, added: 0 }],
    ['cp a.md b.md; cp a.md c.md; rm a.md', { moved: 0, added: 2, deleted: 1 }],
    ['cp d/twin1 b; rm d/twin1', { moved: 0, added: 1, deleted: 1 }],
    ['sleep 0.02; rm a.md; echo other > b.md', { moved: 0, added: 1, deleted: 1 }],
  ])('%s gives %j', async (script, counts) => {
    const working = await Working.of({ 'a.md': ABC, 'd/twin1': '=', 'd/twin2': '=' });
    await working.sh(script);
    expect(await working.ok(['save'])).toMatchObject(counts);
    expect(await working.keys()).toEqual(Object.keys(working.files).sort());
  });

  test('a rename keeps its history and the edits of both sides, rewrites no link, and warns of those that break', async () => {
    const working = await Working.of({ 'a.md': ABC, 'index.md': '[a](a.md)\n' });
    await working.setHead('a.md', lines('a', 'b', 'C'));
    await working.sh('mv a.md b.md');
    expect(codes(await working.ok(['doc', 'read', 'b']))).toEqual(['LINK_BROKEN']);
    expect(await working.fails(['doc', 'read', 'a'])).toMatchObject({ details: { moved_to: 'b' } });
    expect(working.files).toEqual({ 'b.md': lines('a', 'b', 'C'), 'index.md': '[a](a.md)\n' });
  });

  test.each(['yes', 'no', 'auto'])(
    "takes vim's saves with backupcopy=%s, and none of its own files",
    async (backupcopy) => {
      const working = await Working.of({ 'a.md': ABC });
      const vim = `vim -u NONE -i NONE -es -c 'set nocompatible backup backupskip= swapfile updatecount=1 backupcopy=${backupcopy}'`;
      await working.sh(`${vim} -c '1s/a/A/' -c w -c '!sheaf save' -c '$s/c/C/' -c wq a.md`);
      expect(Object.keys(working.files)).toContain('a.md~');
      expect(await working.keys()).toEqual(['a.md']);
      const { versions } = await working.ok(['doc', 'history', 'a']);
      expect(versions.map(({ version }) => version)).toEqual(
        [lines('A', 'b', 'C'), lines('A', 'b', 'c'), ABC].map(versionOf),
      );
    },
  );

  test('purge removes the file and the sides of its conflict, and stores neither', async () => {
    const working = await Working.of({ 'a.md': 'secret 1', other: '' });
    await working.put('a.md', 'secret 2');
    await working.setHead('a.md', 'secret 3');
    writeFiles(working.dir, { 'a.md': 'secret 4' });
    await working.fails(['save']);
    writeFiles(working.dir, { 'a.md': 'secret 5' });
    expect((await working.fails(['purge', 'a.md'])).message).toMatch(/removes the file .*a\.md, which has an edit/);
    await working.ok(['purge', 'a.md', '--yes']);
    expect(await working.sh('grep -rla secret . || true')).toBe('');
    expect(await working.ok(['conflict', 'list'])).toMatchObject({ count: 0 });
  });
});

describeWithPostgres('a working folder on PostgreSQL', (postgres) => {
  mergesAndConflicts(() => postgres.newBundle());

  test("is its own machine's", async () => {
    const first = await postgres.newBundle();
    const second = await postgres.newBundle(postgres.url, first.schema);
    const working = await Working.of({ a: '0' }, first);
    await second.put('a', 'theirs');
    writeFiles(working.dir, { a: 'ours' });
    expect(await working.ok(['conflict', 'list'])).toMatchObject({ count: 1 });
    expect(await second.ok(['conflict', 'list'])).toMatchObject({ count: 0 });
    expect(filesIn(second.dir)).toEqual({});
  });
});

describe('a save at the moment of a replacement', () => {
  const MOMENTS = {
    'before the old file is moved aside': { before: 'renameSync', on: /\.old$/ },
    'before the new file is put in its place': { before: 'linkSync', on: /\.new$/ },
    'just after that': { before: 'unlinkSync', on: /\.new$/ },
  };
  const update = (working, env) =>
    working.ok(['promote', '-', 'a.md', '--force'], { input: lines('a', 'b', 'C'), env });

  describe.each(Object.entries(MOMENTS))('%s', (_name, moment) => {
    test.each([
      ['in place', 'cat .sheaf/edit > a.md'],
      ['by rename', 'cp .sheaf/edit .t; mv .t a.md'],
    ])('%s is not lost', async (_how, script) => {
      const working = await Working.of({ 'a.md': ABC, '.sheaf/edit': lines('A', 'b', 'c') });
      await update(working, interruptedBy(script, moment));
      // Once the new file is in place, an editor that writes its old buffer overwrites that, and Sheaf cannot tell.
      const expected = lines('A', 'b', moment.before === 'unlinkSync' ? 'c' : 'C');
      expect([working.files, await working.text('a.md')]).toEqual([{ 'a.md': expected }, expected]);
      expect(await working.remembers('a.md', lines('a', 'b', 'C'))).toBe(true);
    });

    test.each([
      [0, 'merges', { 'a.md': lines('X', 'b', 'C') }, 0],
      [6, 'is a conflict, and its file is put back', { 'a.md': lines('a', 'b', 'X') }, 1],
    ])('through a descriptor that was opened before, at byte %i, %s', async (at, _result, files, conflicts) => {
      const working = await Working.of({ 'a.md': ABC });
      const fd = openSync(join(working.dir, 'a.md'), 'r+');
      const script = `printf X | dd of=/proc/${process.pid}/fd/${fd} bs=1 seek=${at} conv=notrunc status=none`;
      await update(working, interruptedBy(script, moment)).finally(() => closeSync(fd));
      expect(working.files).toEqual(files);
      expect(await working.ok(['conflict', 'list'])).toMatchObject({ count: conflicts });
    });
  });

  test('through a descriptor, just after the command has ended, is merged by the next', async () => {
    const working = await Working.of({ 'a.md': ABC });
    const fd = openSync(join(working.dir, 'a.md'), 'r+');
    await update(working);
    writeSync(fd, 'X', 0);
    closeSync(fd);
    expect(await working.text('a.md')).toBe(lines('X', 'b', 'C'));
    expect(readFileSync(join(working.dir, 'a.md'), 'utf8')).toBe(lines('X', 'b', 'C'));
  });
});
