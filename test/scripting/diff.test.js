import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { environment, temporaryFolder, versionOf, writeFiles } from '../support/cli.js';
import { bundleWith, failsWith } from './support.js';

const numbered = (word, count) => Array.from({ length: count }, (_, at) => `${word} ${at}\n`).join('');
const CHANGES = [
  ['plain.md', 'a\nb\nc\n', 'a\nB\nc\n'],
  ['no final newline.md', 'a\nb', 'a\nc'],
  ['gains/newline.md', 'a', 'a\n'],
  ['crème "brûlée".md', '\ufeffa\r\nb\r\n', '\ufeffa\r\nc\r\n'],
  ['headers.md', '-- a/x\n++ b/x\n@@ -1 +1 @@\n', '\\ No newline\nlone\rreturn\n\n'],
  ['emptied.md', 'a\n', ''],
  ['new note.md', undefined, 'a\n'],
  ['gone note.md', 'a\n', undefined],
  ['all rewritten.md', numbered('old', 1050), `${numbered('new', 1050)}end`],
  ['long insertion.md', numbered('kept', 9), numbered('kept', 4) + numbered('new', 2500) + 'kept 8\n'],
  ['long and new.md', undefined, numbered('new', 2500)],
];

describe.each([
  ['git', ['apply', '--whitespace=nowarn']],
  ['patch', ['-p1', '--binary', '--batch', '--fuzz=0']],
])('%s', (program, args) => {
  test.skipIf(spawnSync(program, ['--version']).error && !process.env.CI)('applies every diff exactly', async () => {
    const text = fc.string({ unit: fc.constantFrom('a\n', 'b\n', 'c\r\n', '\n', ' ', '-', '+'), minLength: 1 });
    const generated = fc.sample(fc.tuple(text, text), { seed: 4, numRuns: 30 });
    const changes = [...CHANGES, ...generated.map((pair, at) => [`random/${at}.md`, ...pair])];
    const files = Object.fromEntries(changes.filter(([, before]) => before !== undefined));
    const { bundle, put } = await bundleWith(files);
    const folder = writeFiles(temporaryFolder(), files);
    for (const [key, , after] of changes) {
      await (after === undefined ? bundle.call('delete', { doc_key: key }) : put(key, after));
      const { diff } = await bundle.call('doc.diff', { id: key });
      execFileSync(program, args, { cwd: folder, input: diff, env: environment() });
      const path = join(folder, key);
      expect(existsSync(path) ? readFileSync(path, 'utf8') : undefined, key).toBe(after);
    }
  });
});

test('--from and --to take versions and revisions, that of a deletion included', async () => {
  const { cli, bundle, put } = await bundleWith({ 'a.md': 'one\n' });
  await put('a.md', 'two\n');
  await bundle.call('doc.delete', { id: 'a' });
  await put('a.md', 'three\n');
  expect(await cli.ok(['doc', 'diff', 'a', '--from', versionOf('one\n')])).toMatchObject({
    from: versionOf('one\n'),
    to: versionOf('three\n'),
    diff: expect.stringContaining('\n-one\n+three\n'),
  });
  const diff = (input) => bundle.call('doc.diff', { id: 'a', ...input });
  expect((await diff({ to: 2 })).diff).toContain('\n-one\n+two\n');
  expect(await diff({ to: 3 })).toMatchObject({ from: versionOf('two\n'), to: null });
  expect((await diff({ from: 2, to: 2 })).diff).toBe('');
  await failsWith(diff({ from: versionOf('other') }), 'NOT_FOUND');
  await failsWith(diff({ to: 9 }), 'NOT_FOUND');
});

test('a long addition to a long document shows the addition alone', async () => {
  const { bundle, put } = await bundleWith({ 'a.md': numbered('kept', 5000) });
  await put('a.md', numbered('kept', 5000) + numbered('new', 2500));
  const lines = (await bundle.call('doc.diff', { id: 'a' })).diff.split('\n');
  expect(lines.filter((line) => /^[-+](?:kept|new)/.test(line))).toHaveLength(2500);
});

test('an update whose earlier state gc has dropped is not shown as a creation', async () => {
  const { bundle, put } = await bundleWith({ 'a.md': 'one\n' });
  await put('a.md', 'two\n');
  await bundle.call('gc', { keep_days: 0, yes: true });
  await failsWith(bundle.call('doc.diff', { id: 'a' }), 'NOT_FOUND');
});
