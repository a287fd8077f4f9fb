import { renameSync, rmSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { temporaryFolder, writeFiles } from '../support/cli.js';
import { Origin } from '../sync/support.js';
import { filesIn, lines, Working } from './support.js';

const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 20 });

/** Starts `watch`, and waits for its first save. `total` adds up a count over all its lines. */
async function watch(place, ...args) {
  const { child, ended } = place.start(['watch', ...args]);
  onTestFinished(() => child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  for (const name in output) child[name].on('data', (chunk) => (output[name] += chunk));
  const saves = () => output.stdout.split('\n').slice(0, -1).map(JSON.parse);
  await eventually(() => expect(saves()).not.toEqual([]));
  const total = (count) => saves().reduce((sum, save) => sum + save[count], 0);
  const stop = (signal = 'SIGTERM') => child.kill(signal) && ended;
  return {
    output,
    saves,
    total,
    stop,
    ended,
    reaches: (count, value) => eventually(() => expect(total(count)).toBe(value)),
  };
}

test('saves each change of a file or a head, and what is left when it is stopped', async () => {
  const working = await Working.of({ 'a.md': lines('a', 'b', 'c'), 'd/b': 'b', 'd/c': 'c' });
  const watching = await watch(working);
  await working.sh("vim -u NONE -i NONE -es -c '1s/a/A/' -c wq a.md");
  await watching.reaches('updated', 1);
  await working.sh('mkdir -p x/y; echo new > x/y/z');
  await watching.reaches('added', 1);
  await working.sh('mv d e');
  await watching.reaches('moved', 2);
  await working.sh('printf edited > e/b');
  await watching.reaches('updated', 2);
  await working.sh('rm e/c');
  await watching.reaches('deleted', 1);
  writeFiles(working.dir, { last: '' });
  expect(await watching.stop('SIGINT')).toMatchObject({ status: 0, stderr: '' });
  expect(watching.total('added')).toBe(2);
});

test('takes no notice of a file that is absent or empty for a moment', async () => {
  const working = await Working.of({ a: '0', b: '0', c: '0' });
  const watching = await watch(working);
  const pause = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 250);
  rmSync(join(working.dir, 'a'));
  truncateSync(join(working.dir, 'b'));
  pause();
  writeFiles(working.dir, { a: '1', b: '1' });
  await watching.reaches('updated', 2);
  await watching.stop();
  for (const key of ['a', 'b']) expect(await working.ok(['history', key])).toMatchObject({ count: 2 });
});

test('lets no ignored file in while an ignore file is being written', async () => {
  const working = await Working.of({ '.sheafignore': 'private\n', private: '', a: '0' });
  const watching = await watch(working);
  await working.sh('(sleep 0.4; echo private) > .sheafignore; touch new');
  await watching.reaches('added', 1);
  await watching.stop();
  expect(await working.keys()).toEqual(['a', 'new']);
});

test('holds a mass deletion, and goes on in a folder that has been replaced', async () => {
  const [working, folder] = [
    new Working(temporaryFolder()),
    join(writeFiles(temporaryFolder(), { 'f/a': '0', 'f/b': '0' }), 'f'),
  ];
  await working.sh(`sheaf init; sheaf checkout ${folder}`);
  const watching = await watch(working);
  rmSync(folder, { recursive: true });
  await eventually(() => expect(watching.saves().at(-1)).toMatchObject({ held: 2, deleted: 0 }));
  writeFiles(folder, { a: '0', b: '0' });
  await eventually(() => expect(watching.saves().at(-1)).toMatchObject({ held: 0 }));
  writeFiles(folder, { a: '1' });
  await watching.reaches('updated', 1);
  await working.ok(['checkout', '--detach']);
  expect(await watching.ended).toMatchObject({ status: 6 });
});

test('works on an exported folder', async () => {
  const [working, folder] = [await Working.of({ a: '0', b: '0' }), temporaryFolder()];
  await working.ok(['export', folder]);
  const watching = await watch(working, folder);
  writeFiles(folder, { a: '1' });
  await working.put('b', '1');
  await eventually(() => expect([filesIn(folder), working.files]).toEqual(Array(2).fill({ a: '1', b: '1' })));
  expect(await watching.stop()).toMatchObject({ status: 0 });
});

test('with --sync, carries edits between clones, and outlasts a remote that is down', async () => {
  const { url } = new Origin();
  const [first, second] = [await Working.of({ 'a.md': lines('a', 'b', 'c') }), new Working(temporaryFolder())];
  expect(await first.fails(['watch', '--sync', '1s'])).toMatchObject({ code: 'NO_UPSTREAM' });
  expect(await first.fails(['watch', '--sync', 'often'])).toMatchObject({ code: 'USAGE' });
  await first.ok(['sync', '--establish', '--url', url]);
  await second.sh(`sheaf clone ${url} .; sheaf checkout`);
  renameSync(url, `${url}.down`);
  const watches = [await watch(first, '--sync', '1s'), await watch(second, '--sync', '1s')];
  writeFiles(first.dir, { 'a.md': lines('A', 'b', 'c') });
  writeFiles(second.dir, { 'a.md': lines('a', 'b', 'C') });
  await eventually(() => expect(watches[0].output.stderr).toContain('"step":"sync"'));
  renameSync(`${url}.down`, url);
  await eventually(() => expect([first.files, second.files]).toEqual(Array(2).fill({ 'a.md': lines('A', 'b', 'C') })));
  for (const { stop } of watches) expect(await stop()).toMatchObject({ status: 0 });
});
