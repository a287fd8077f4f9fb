import { describe, expect, test } from 'vitest';
import { Clone, failure, note, pair, published } from './support.js';

const [NFC, NFD] = ['NFC', 'NFD'].map((form) => 'crème.txt'.normalize(form));

/** What a sync holds, as `direction key`. */
async function heldBy(clone) {
  const error = await failure(clone.sync());
  expect(error).toMatchObject({ code: 'CONFLICT', details: { conflicts: [] } });
  return error.details.held.map(({ direction, key }) => `${direction} ${key}`);
}

describe('sync.max_bytes', () => {
  test('holds large objects both ways, until it is raised', async () => {
    const { origin, a } = await published();
    await a.cli.ok(['config', 'set', 'sync.max_bytes', 5]);
    await a.put('ours.bin', '123456');
    await a.put('small.bin', '12345');
    origin.commit({ 'theirs.bin': '654321' });
    expect(await heldBy(a)).toEqual(['incoming theirs.bin', 'outgoing ours.bin']);
    expect(origin.paths()).toEqual(['small.bin', 'theirs.bin']);
    expect((await a.call('sync.status')).held).toHaveLength(2);
    await a.configure('sync.max_bytes', '6');
    expect(await a.sync()).toMatchObject({ pulled: 1, pushed: 1 });
  });

  test.each([NFC, NFD])('a held file is not deleted by one who never saw it (%#)', async (path) => {
    const { origin, a } = await published();
    origin.commit({ [path]: 'small' });
    await a.sync();
    await a.configure('sync.max_bytes', '5');
    origin.commit({ [path]: 'grown large' });
    await a.delete(NFC);
    expect(await heldBy(a)).toContain(`incoming ${path}`);
    expect(origin.text(path)).toBe('grown large');
  });
});

describe('paths', () => {
  test('one that cannot be a key is held, and stays on the branch', async () => {
    const { origin, a } = await published();
    const paths = ['.sheaf/other', 'back\\slash', 'git~1/x', 'new\nline', 'x'.repeat(256)];
    origin.commit(Object.fromEntries([...paths, 'fine.txt'].map((path) => [path, 'x'])));
    await a.put('ours.txt', 'x');
    expect(await heldBy(a)).toEqual(paths.map((path) => `incoming ${path}`));
    expect(await a.keys()).toEqual(['fine.txt', 'ours.txt']);
    expect(origin.paths()).toEqual([...paths, 'fine.txt', 'ours.txt'].sort());
    origin.commit(Object.fromEntries(paths.map((path) => [path, null])));
    expect(await a.sync()).toMatchObject({ pulled: 0 });
  });

  test.each([
    ['Plan.txt', 'plan.txt'],
    ['plan', 'plan/first'],
    ['plan/first', 'plan'],
    ['Plan', 'plan/first'],
  ])('our %s and their %s are both held, until ours gives way', async (ours, theirs) => {
    const { origin, a } = await published();
    await a.put(ours, 'ours');
    origin.commit({ [theirs]: 'theirs' });
    expect(await heldBy(a)).toEqual([`incoming ${theirs}`, `outgoing ${ours}`]);
    expect(origin.paths()).toEqual([theirs]);
    await a.delete(ours);
    await a.sync();
    expect(await a.contents()).toEqual({ [theirs]: 'theirs' });
  });

  test.each([
    ['plan.txt', 'PLAN.txt'],
    [NFC, NFD],
  ])('%s still syncs while its twin on the branch is held', async (key, twin) => {
    const { origin, a } = await published({ [key]: 'first' });
    origin.commit({ [twin]: 'twin' });
    await a.put(key, 'second');
    expect(await heldBy(a)).toEqual([`incoming ${twin}`]);
    expect([origin.text(key), origin.text(twin)]).toEqual(['second', 'twin']);
    origin.commit({ [twin]: null });
    await a.sync();
    expect(await a.contents()).toEqual({ [key]: 'second' });
  });

  test('a decomposed name is edited in place, and a change of form is no deletion', async () => {
    const { origin, a } = await published();
    origin.commit({ [NFD]: 'first' });
    await a.sync();
    await a.put(NFC, 'second');
    await a.sync();
    expect(origin.paths()).toEqual([NFD]);
    await a.put(NFC, 'third');
    origin.commit({ [NFD]: null, [NFC]: 'second' });
    await a.sync();
    expect([origin.paths(), origin.text(NFC)]).toEqual([[NFC], 'third']);
  });

  test('a file can become a folder, and a name can change its case, in one sync', async () => {
    const { a, b } = await pair({ plan: 'file', 'box/item': 'item', 'GUIDE.MD': note('x\n') });
    for (const key of ['plan', 'box/item']) await a.delete(key);
    for (const key of ['plan/first', 'box']) await a.put(key, key);
    await a.call('doc.move', { id: 'GUIDE', new_id: 'guide' });
    await a.sync();
    await b.sync();
    expect(await b.keys()).toEqual(['box', 'guide.md', 'plan/first']);
  });
});

describe('what is no plain file', () => {
  const LINK = { mode: '120000', text: '/nowhere' };

  test('links, submodules and modes are left as they are', async () => {
    const { origin, a } = await published();
    origin.commit({
      link: LINK,
      module: { mode: '160000', commit: '1'.repeat(40) },
      run: { mode: '100755', text: 'x' },
    });
    const modes = () => origin.git('ls-tree', '--format=%(objectmode) %(path)', 'sheaf');
    const before = modes();
    expect((await a.sync()).warnings.map(({ code }) => code)).toEqual(['NOT_A_FILE', 'NOT_A_FILE']);
    expect(await a.keys()).toEqual(['run']);
    for (const key of ['run', 'link', 'module/inside']) await a.put(key, 'edited');
    expect(await heldBy(a)).toEqual(['outgoing link', 'outgoing module/inside']);
    expect((await failure(a.sync())).details.completed.warnings).toHaveLength(2);
    expect([modes(), origin.text('run')]).toEqual([before, 'edited']);
  });

  test('a key whose file became a link can be deleted here, and the link stays', async () => {
    const { origin, a } = await published({ latest: 'x' });
    origin.commit({ latest: LINK });
    await a.sync();
    await a.delete('latest');
    expect(await a.sync()).toMatchObject({ pushed: 0 });
    expect(origin.text('latest')).toBe('/nowhere');
  });
});

describe('sync.exclude', () => {
  test('neither sends, takes nor holds, and catches up once it is lifted', async () => {
    const shared = { 'x/ours-gone': '1', 'x/theirs-gone': '1', 'x/both.md': note('a\nb\n') };
    const { origin, a, b } = await pair(shared);
    await b.cli.ok(['config', 'set', 'sync.exclude', 'x/,y/']);
    expect(await b.cli.ok(['config', 'get', 'sync.exclude'])).toMatchObject({ value: ['x/', 'y/'] });
    await a.put('x/theirs', '2', { content_type: 'text/plain' });
    await a.put('x/both.md', note('A\nb\n'));
    await a.delete('x/theirs-gone');
    await a.sync();
    origin.commit({ 'y/back\\slash': 'x' });
    await b.put('x/ours', '3');
    await b.put('x/both.md', note('a\nB\n'));
    await b.delete('x/ours-gone');
    expect(await b.call('sync.status')).toMatchObject({ unpublished: [], incoming: [] });
    expect(await b.sync()).toMatchObject({ pulled: 0, pushed: 0, merged: 0 });
    await b.configure('sync.exclude', 'y/');
    expect(await b.sync()).toMatchObject({ pulled: 2, pushed: 3, merged: 1 });
    expect(await b.contents()).toEqual({ 'x/both.md': note('A\nB\n'), 'x/ours': '3', 'x/theirs': '2' });
    expect((await b.call('pull', { doc_key: 'x/theirs' })).content_type).toBe('text/plain');
    await b.cli.ok(['config', 'set', 'sync.exclude', '']);
    expect(await heldBy(b)).toEqual(['incoming y/back\\slash']);
  });

  test('sets a conflict aside without settling it', async () => {
    const { origin, a } = await published({ 'x/data': 'base' });
    origin.commit({ 'x/data': 'theirs' });
    await a.put('x/data', 'ours');
    await failure(a.sync());
    await a.configure('sync.exclude', 'x/');
    expect(await a.sync()).toMatchObject({ pushed: 0 });
    await a.configure('sync.exclude', '');
    expect((await failure(a.sync())).details.conflicts).toMatchObject([{ key: 'x/data' }]);
    expect(origin.text('x/data')).toBe('theirs');
  });

  test('lifting it does not reopen a conflict that was resolved', async () => {
    const { origin, a } = await published({ data: 'base' });
    await a.configure('sync.exclude', 'x/');
    origin.commit({ data: 'theirs' });
    await a.put('data', 'ours');
    await failure(a.sync());
    await a.call('conflict.resolve', { key: 'data', ours: true });
    await a.configure('sync.exclude', '');
    await a.sync();
    expect(await (await Clone.of(origin.url)).contents()).toEqual({ data: 'ours' });
  });
});
