import { cpSync, existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { temporaryFolder, Workplace, writeFiles } from '../support/cli.js';
import { beforeGit, Clone, note, Origin, pair, published } from './support.js';

// Git commands may overlap, so each claims its number by making a folder.
const KILLER = `n=1; until mkdir "$CALLS/$n" 2>&-; do n=$((n + 1)); done
if [ $n = $CALL ]; then [ $1 != push ] || [ $WHEN = before ] || "$GIT" "$@" >/dev/null 2>&1; kill -9 $PPID; exit 1; fi
if [ $n = $((CALL - 1)) ] && [ $1 = push ]; then touch "$CALLS/pushed"; fi`;

/**
 * Runs a command again and again from the same state, and kills it at each Git command in turn: before it, which is
 * also after the one before, and between a push and its record.
 */
async function killAtEachStep(origin, dir, args, check) {
  const killer = beforeGit(KILLER);
  const saved = [origin.url, dir].map((path) => [path, temporaryFolder()]);
  for (const [path, copy] of saved) cpSync(path, copy, { recursive: true });
  const attempt = async (CALL, WHEN) => {
    for (const [path, copy] of saved) {
      rmSync(path, { recursive: true });
      cpSync(copy, path, { recursive: true });
    }
    const CALLS = temporaryFolder();
    const { signal, status, stdout } = await new Workplace(dir).run(args, { env: { ...killer, CALLS, CALL, WHEN } });
    if (signal === null) expect(status, stdout).toBe(0);
    await check();
    return { killed: signal !== null, pushed: existsSync(join(CALLS, 'pushed')) };
  };
  let call = 0;
  for (let killed = true, pushed; killed;) {
    ({ killed, pushed } = await attempt(String(++call), 'before'));
    if (pushed) await attempt(String(call - 1), 'after');
  }
  expect(call).toBeGreaterThan(4);
}

async function inBundle(dir, work) {
  const clone = await Clone.open(dir);
  await work(clone);
  await clone.bundle.close();
}

test('the next sync finishes a killed one, with no false conflict', async () => {
  const { origin, b } = await pair({ 'a.md': note('a\nb\n'), ours: '1', dropped: '1', removed: '1' });
  origin.commit({ 'a.md': note('A\nb\n'), theirs: '1', removed: null });
  await b.put('a.md', note('a\nB\n'));
  await b.put('ours', '2');
  await b.put('passing', '1');
  await b.delete('dropped');
  await b.bundle.close();
  await killAtEachStep(origin, b.dir, ['sync'], () =>
    inBundle(b.dir, async (clone) => {
      await clone.put('ours', '3');
      await clone.delete('passing');
      await clone.sync();
      expect(await clone.contents()).toEqual({ 'a.md': note('A\nB\n'), ours: '3', theirs: '1' });
      expect([origin.paths(), origin.text('ours')]).toEqual([['a.md', 'ours', 'theirs'], '3']);
    }),
  );
});

test('a killed --shared write that is repeated lands once', async () => {
  const { origin, a } = await published({ 'log.md': note('') });
  await a.bundle.close();
  const args = ['doc', 'update', 'log', '--append', 'line\n', '--shared', '--request-id', 'once'];
  await killAtEachStep(origin, a.dir, args, () =>
    inBundle(a.dir, async (clone) => {
      await clone.call('doc.update', { id: 'log', append: 'line\n', shared: true, request_id: 'once' });
      for (const text of [origin.text('log.md'), await clone.text('log.md')]) expect(text).toBe(note('line\n'));
    }),
  );
});

test('a killed --establish can be repeated, and knows its own branch', async () => {
  const [origin, a] = [new Origin(), await Clone.init()];
  await a.put('data', '1');
  await a.bundle.close();
  await killAtEachStep(origin, a.dir, ['sync', '--establish', '--url', origin.url], () =>
    inBundle(a.dir, async (clone) => {
      await clone.put('data', '2');
      await clone.sync({ establish: true, url: origin.url });
      expect(origin.text('data')).toBe('2');
    }),
  );
});

test('a killed clone can be repeated', async () => {
  const [{ origin }, dir] = [await published({ data: '1' }), temporaryFolder()];
  await killAtEachStep(origin, dir, ['clone', origin.url, '.'], async () => {
    const finished = await Clone.open(dir).then(async (clone) => [await clone.keys(), await clone.bundle.close()]);
    if (finished[0].length === 0) await (await Clone.of(origin.url, { dir })).bundle.close();
    await inBundle(dir, async (clone) => expect(await clone.contents()).toEqual({ data: '1' }));
  });
});

test('the locks that a killed Git left in the private repository are cleared', async () => {
  const { origin, b } = await pair();
  const locks = ['refs/sheaf/tip.lock', 'refs/sheaf/work.lock', 'packed-refs.lock', 'objects/pack/tmp_pack_1'];
  const repository = writeFiles(join(b.dir, '.sheaf/store/.git'), Object.fromEntries(locks.map((path) => [path, ''])));
  origin.commit({ theirs: '1' });
  await b.put('ours', '1');
  expect(await b.sync()).toMatchObject({ pulled: 1, pushed: 1 });
  expect(locks.filter((path) => existsSync(join(repository, path)))).toEqual([]);
});
