import { mkdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parseKey } from '../../src/document/keys.ts';
import { newBundle, temporaryFolder, Workplace } from '../support/cli.js';

describe('keys', () => {
  const malformed = [
    '',
    '.',
    '../a',
    'a/./b',
    'a//b',
    'a/',
    '/a',
    'a\\b',
    'a\tb',
    'a\u0085',
    '.GIT/a',
    'a/.git.',
    'git~1',
  ];
  test.each([...malformed, '.g\u200cit', 'é'.repeat(128), 'a/'.repeat(512) + 'a'])('%j is not a key', (key) => {
    expect(() => parseKey(key)).toThrow(expect.objectContaining({ code: 'USAGE' }));
  });

  test('the id that a listing prints names that document and no other', async () => {
    const bundle = await newBundle();
    const keys = ['Plan.md', 'Plan.md.md', 'Plan.mdx', 'Plan.mdx.md', 'Plan.markdown', 'dir/.md'];
    for (const key of keys) await bundle.put(key, key);
    const deleted = [];
    for (const { id } of (await bundle.ok(['list'])).docs) {
      deleted.push((await bundle.run(['doc', 'read', id, '--out', '-'])).stdout);
      await bundle.ok(['doc', 'delete', id]);
    }
    expect([deleted.sort(), (await bundle.ok(['list'])).count]).toEqual([keys.sort(), 0]);
  });

  test.each(['.sheaf/members.yaml', 'a/.SHEAF-x'])('%s is reserved', (key) => {
    expect(() => parseKey(key)).toThrow(expect.objectContaining({ code: 'FORBIDDEN' }));
  });

  test('names that look alike never replace each other', async () => {
    const bundle = await newBundle();
    const ids = ['crème', 'salt pan', 'salt-pan', 'salt_pan'];
    for (const id of ids) await bundle.ok(['doc', 'write', `./${id}`, '--body', id]);
    expect(await bundle.fails(['doc', 'write', 'Salt-pan', '--force'])).toMatchObject({
      code: 'CONFLICT',
      details: { other_key: 'salt-pan.md' },
    });
    expect(await bundle.fails(['doc', 'write', 'crème'.normalize('NFD')])).toMatchObject({ code: 'ALREADY_EXISTS' });
    expect(await bundle.ok(['doc', 'delete', 'Salt-pan'])).toMatchObject({ deleted: false });
    expect((await bundle.ok(['list'])).docs.map(({ id }) => id)).toEqual(ids);
  });

  test('one path cannot be both a file and a folder', async () => {
    const bundle = await newBundle();
    await bundle.put('a/b', 'x');
    for (const key of ['A', 'a/b/c']) {
      const error = await bundle.fails(['promote', '/dev/null', '--doc-key', key]);
      expect(error).toMatchObject({ code: 'CONFLICT', details: { other_key: 'a/b' } });
    }
  });

  test('.md in any letter case makes a document', async () => {
    const bundle = await newBundle();
    await bundle.put('MANUAL.MD', 'Read me.');
    await bundle.ok(['doc', 'update', 'MANUAL', '--append', 'Twice.']);
    expect(await bundle.ok(['pull', '--doc-key', 'MANUAL.md', '--out', 'copy'])).toMatchObject({ key: 'MANUAL.MD' });
    expect(await bundle.ok(['doc', 'read', 'MANUAL'])).toMatchObject({ body: 'Read me.\nTwice.' });
  });
});

describe('the bundle', () => {
  test('is chosen by flag, then by environment, then by looking upwards', async () => {
    const [near, named, flagged] = await Promise.all([newBundle(), newBundle(), newBundle()]);
    mkdirSync(join(near.dir, 'a/b'), { recursive: true });
    const below = new Workplace(join(near.dir, 'a/b'));
    const env = { SHEAF_DIR: named.dir };
    await below.ok(['doc', 'write', 'near']);
    await below.ok(['doc', 'write', 'named'], { env });
    await below.ok(['--dir', flagged.dir, 'doc', 'write', 'flagged'], { env });
    for (const [id, bundle] of Object.entries({ near, named, flagged }))
      expect((await bundle.ok(['list'])).docs).toMatchObject([{ id }]);
    expect(await below.fails(['list', '--dir', '.'])).toMatchObject({ code: 'NOT_FOUND' });
    expect(await below.fails(['list', '--dir', '.', '--remote', 'http://127.0.0.1:1'])).toMatchObject({
      code: 'USAGE',
    });
  });

  test('is private, is made once, and can be moved', async () => {
    const bundle = await newBundle();
    await bundle.put('a', 'x');
    expect(await bundle.ok(['init'])).toMatchObject({ root: bundle.dir, changed: false });
    expect(statSync(join(bundle.dir, '.sheaf')).mode & 0o077).toBe(0);
    await bundle.shell('mkdir moved && mv .sheaf moved');
    expect(await bundle.text('a', '--dir', 'moved')).toBe('x');
  });

  test.each([
    ['a repository', 'cd code'],
    ['a folder of a repository', 'mkdir code/notes; cd code/notes'],
    ['a linked work tree', 'git -C code worktree add -q ../linked; cd linked'],
  ])('survives git clean and stays out of git add, in %s', async (_name, enter) => {
    const { stdout, stderr } = await new Workplace(temporaryFolder()).shell(`set -e
      git init -q code; git -C code -c user.name=ops -c user.email=ops@example.com commit -q --allow-empty -m start
      ${enter}
      { sheaf init; sheaf doc write a --body kept; } >&2
      git add -A; git clean -qfdx; git add -A; git status --porcelain
      sheaf doc read a --body-out -`);
    expect(stdout, stderr).toBe('kept');
  });
});
