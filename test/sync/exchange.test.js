import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { temporaryFolder, Workplace, writeFiles } from '../support/cli.js';
import { Clone, git, note, Origin, pair, published } from './support.js';

describe('changes go both ways', () => {
  test('an edit reaches a clone, which makes no commit of its own', async () => {
    const { origin, a, b } = await pair({ 'soup.md': note('leek\n') });
    await a.put('soup.md', note('leek and potato\n'));
    const sent = await a.cli.ok(['sync']);
    expect(sent).toEqual({ pulled: 0, pushed: 1, merged: 0, commit: origin.tip(), revision: 2 });
    expect(await b.cli.ok(['sync'])).toEqual({ pulled: 1, pushed: 0, merged: 0, commit: sent.commit, revision: 2 });
    expect(await b.sync()).toEqual({ pulled: 0, pushed: 0, merged: 0, commit: sent.commit, revision: 2 });
    expect(origin.tip()).toBe(sent.commit);
    expect(await b.contents()).toEqual({ 'soup.md': note('leek and potato\n') });
  });

  test('a deletion stays deleted, and a document made offline arrives', async () => {
    const { origin, a, b } = await pair({ 'old.md': note('old\n') });
    await b.put('offline.md', note('offline\n'));
    await a.delete('old.md');
    for (const clone of [a, b, a, b]) await clone.sync();
    for (const keys of [await a.keys(), await b.keys(), origin.paths()]) expect(keys).toEqual(['offline.md']);
  });

  test('edits to neighbouring fields and lines merge, and equal edits agree', async () => {
    const page = (title, description, first, second) =>
      note(`${first}\n${second}\n`, `title: ${title}\ndescription: ${description}\n`);
    const { origin, a, b } = await pair({ 'soup.md': page('T', 'D', 'one', 'two'), 'data.bin': 'old' });
    await a.put('soup.md', page('Title', 'D', 'ONE', 'two'));
    await b.put('soup.md', page('T', 'Text', 'one', 'TWO'));
    for (const clone of [a, b]) await clone.put('data.bin', 'new');
    await a.sync();
    expect(await b.sync()).toMatchObject({ pulled: 0, merged: 1, pushed: 1 });
    await a.sync();
    expect(origin.text('soup.md')).toBe(page('Title', 'Text', 'ONE', 'TWO'));
    expect(await a.contents()).toEqual(await b.contents());
  });

  test('four clones that sync at once all succeed, and converge', async () => {
    const { origin, a } = await published();
    const clones = [a, await Clone.of(origin.url), await Clone.of(origin.url), await Clone.of(origin.url)];
    await Promise.all(clones.map((clone, at) => clone.put(`${at}.txt`, `from ${at}`)));
    await Promise.all(clones.map((clone) => clone.sync()));
    for (const clone of clones) {
      await clone.sync();
      expect(await clone.keys()).toEqual(['0.txt', '1.txt', '2.txt', '3.txt']);
    }
    expect(origin.git('rev-list', '--count', 'sheaf')).toBe('5');
  });

  test('drafts that were overwritten, deleted or renamed never reach the remote', async () => {
    const { origin, a } = await published();
    await a.put('plan.md', note('secret draft\n'));
    await a.put('plan.md', note('final\n'));
    await a.put('secret.txt', 'secret file');
    await a.delete('secret.txt');
    await a.put('secret-name.md', note('renamed\n'));
    await a.call('doc.move', { id: 'secret-name', new_id: 'public' });
    await a.sync();
    const everything = origin.git('cat-file', '--batch-all-objects', '--batch');
    expect(everything).toContain('final');
    expect(everything).not.toContain('secret');
    expect(origin.git('rev-list', '--count', 'sheaf')).toBe('2');
  });

  test('--status and --pull-only publish nothing', async () => {
    const { origin, a, b } = await pair({ 'gone.txt': 'x' });
    await a.put('theirs.txt', 'theirs');
    const { commit } = await a.sync();
    await b.put('ours.txt', 'ours');
    await b.delete('gone.txt');
    expect(await b.cli.ok(['sync', '--status'])).toMatchObject({
      unpublished: [
        { key: 'gone.txt', action: 'deleted' },
        { key: 'ours.txt', action: 'written' },
      ],
      incoming: [{ key: 'theirs.txt', action: 'written' }],
      conflicts: [],
      remote_commit: commit,
    });
    expect(await b.keys()).toEqual(['ours.txt']);
    expect(await b.cli.ok(['sync', '--pull-only'])).toMatchObject({ pulled: 1, pushed: 0 });
    expect(origin.tip()).toBe(commit);
    expect(await b.sync()).toMatchObject({ pulled: 0, pushed: 2 });
  });
});

describe('what survives the trip', () => {
  test('authors, content types and moves', async () => {
    const { origin, a, b } = await pair({ 'old.md': note('x\n') });
    const [ops, nightly] = [await a.with({ actor: 'ops' }), await a.with({ actor: 'nightly' })];
    await ops.put('chart', 'x', { content_type: 'image/svg+xml' });
    await ops.call('doc.move', { id: 'old', new_id: 'new' });
    const many = Object.fromEntries(Array.from({ length: 30 }, (_, at) => [`rows/${at}.csv`, `${at}`]));
    await nightly.bundle.importFolder(writeFiles(temporaryFolder(), many));
    await a.sync();
    origin.commit({ 'hand.json': '{}' });
    await b.sync();
    for (const clone of [b, await Clone.of(origin.url)]) {
      const seen = async (doc_key) => [
        (await clone.call('history', { doc_key })).versions[0].actor,
        (await clone.call('pull', { doc_key })).content_type,
      ];
      expect(await seen('chart')).toEqual(['ops', 'image/svg+xml']);
      expect(await seen('rows/7.csv')).toEqual(['nightly', 'text/csv']);
      expect(await seen('hand.json')).toEqual(['editor', 'application/json']);
    }
    await expect(b.call('doc.read', { id: 'old' })).rejects.toMatchObject({ details: { moved_to: 'new' } });
  });

  test('a change of type alone, which a later plain commit keeps', async () => {
    const { origin, a, b } = await pair({ chart: 'x' });
    await a.put('chart', 'x', { content_type: 'text/plain' });
    expect(await a.sync()).toMatchObject({ pushed: 1 });
    origin.commit({ chart: 'y' });
    await b.sync();
    for (const clone of [b, await Clone.of(origin.url)])
      expect((await clone.call('pull', { doc_key: 'chart' })).content_type).toBe('text/plain');
  });

  test('a malformed document from plain Git is kept and flagged, and the files beside it land', async () => {
    const { origin, a } = await published();
    const files = { 'bad.md': '---\ntitle: a: b\n---\n', 'good.md': note('x\n') };
    origin.commit(files);
    expect((await a.sync()).warnings).toEqual([expect.objectContaining({ message: expect.stringContaining('bad') })]);
    expect(await a.contents()).toEqual(files);
  });

  test("every byte, whatever the user's Git settings", async () => {
    const home = writeFiles(temporaryFolder(), { attributes: '* text=auto eol=crlf ident\n', ignore: '*.log\n' });
    writeFileSync(join(home, 'reference-transaction'), '#!/bin/sh\n[ "${GIT_DIR##*/}" != .git ]\n', { mode: 0o755 });
    const settings = `[core]\nautocrlf=true\nattributesFile=${home}/attributes\nexcludesFile=${home}/ignore\nhooksPath=${home}
      [commit]\ngpgsign=true\n[push]\ngpgSign=true\n[user]\nuseConfigOnly=true\n[color]\nui=always\n[diff]\nrenames=true\n`;
    const env = { HOME: writeFiles(home, { '.gitconfig': settings }), LANG: 'fr_FR.UTF-8' };
    const files = {
      '.gitattributes': '* text=auto\n',
      '.gitignore': '*\n',
      'windows.md': `\ufeff${note('a\n').replaceAll('\n', '\r\n')}`,
      'run.log': 'a\r\nb\n$Id$',
      empty: '',
      '-rf/"quoted" :(glob)* 東京\u2028.txt': 'odd name',
      'large.bin': randomBytes(1_500_000),
    };
    const [origin, a] = [new Origin(), await Clone.init(temporaryFolder(), env)];
    for (const [key, content] of Object.entries(files)) await a.put(key, content);
    await a.sync({ establish: true, url: origin.url });
    const b = await Clone.of(origin.url, { env });
    for (const [key, content] of Object.entries(files)) {
      expect(origin.bytes(key).equals(Buffer.from(content)), key).toBe(true);
      expect((await b.bytes(key)).equals(Buffer.from(content)), key).toBe(true);
    }
    origin.git('fsck', '--strict');
  });
});

describe("the user's own repository is left alone", () => {
  test.each(['work tree', 'linked work tree', 'hook'])('in a %s', async (place) => {
    const [origin, main] = [new Origin(), writeFiles(temporaryFolder(), { staged: '1', unstaged: '1' })];
    for (const args of [['init'], ['add', '.'], ['commit', '-m', 'Start'], ['remote', 'add', 'origin', origin.url]])
      git(main, args);
    const dir = place === 'linked work tree' ? join(temporaryFolder(), 'linked') : main;
    if (dir !== main) git(main, ['worktree', 'add', dir]);
    git(writeFiles(dir, { staged: '2', unstaged: '2' }), ['add', 'staged']);
    const index = git(dir, ['rev-parse', '--path-format=absolute', '--git-path', 'index']);
    const state = () => [
      git(dir, ['--no-optional-locks', 'status', '--porcelain=v2', '--branch']),
      git(dir, ['for-each-ref']),
      git(dir, ['count-objects', '-v']),
      readFileSync(index),
    ];
    const before = state();
    const hook = { GIT_DIR: join(dir, '.git'), GIT_INDEX_FILE: index, GIT_WORK_TREE: dir };
    const cli = new Workplace(dir, place === 'hook' ? hook : {});
    await (await Clone.init(dir)).put('a.md', note('a\n'));
    await cli.ok(['sync', '--establish', '--yes']);
    origin.commit({ 'b.md': note('b\n') });
    expect(await cli.ok(['sync'])).toMatchObject({ pulled: 1 });
    expect(origin.paths()).toEqual(['a.md', 'b.md']);
    expect(state()).toEqual(before);
  });
});
