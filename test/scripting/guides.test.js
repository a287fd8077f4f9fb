import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { root } from '../../scripts/project.js';
import { start, temporaryFolder, writeFiles } from '../support/cli.js';
import { codeBlocks } from '../support/markdown.js';
import { bundleWith } from './support.js';

/** Runs the examples of a page as one script, in a new bundle. */
async function follow(page) {
  const place = await bundleWith();
  const { status, stdout, stderr } = await place.cli.shell(['set -euo pipefail', ...codeBlocks(page, 'sh')].join('\n'));
  expect(status, stdout + stderr).toBe(0);
  return { ...place, stdout, read: (id) => place.bundle.call('doc.read', { id }) };
}

describe.skipIf(spawnSync('jq', ['--version']).error && !process.env.CI)('the examples work', () => {
  test('in the scripting guide', async () => {
    const { read } = await follow('docs/scripting.md');
    const [fern, visits, moss] = await Promise.all(['notes/fern', 'counters/visits', 'archive/moss'].map(read));
    expect(fern.frontmatter).toMatchObject({ title: 'Lady fern', tags: ['plant'], checked: true });
    expect(fern.body.trim()).toBe('Likes deep shade.\nWatered.');
    expect(visits.frontmatter.count).toBe(3);
    expect(moss.frontmatter.status).toBe('done');
  });

  test('in the history guide', async () => {
    const { dir, read, cli } = await follow('docs/history.md');
    expect(readFileSync(join(dir, 'fern.patch'), 'utf8')).toContain('-Likes shade.\n+Likes sun.\n');
    expect((await read('plants/fern')).body).toBe('Likes shade.\n');
    expect((await read('index')).body).toContain('(plants/fern.md#care)');
    expect((await cli.shell('grep -r tamarind .sheaf')).status).toBe(1);
  });

  test('in the page on what Sheaf reads', async () => {
    const { read } = await follow('docs/markdown.md');
    expect((await read('oars')).frontmatter).toEqual({ status: 'open', owner: '@pat' });
  });

  test('in the guide to finding things', async () => {
    const { dir, stdout } = await follow('docs/finding.md');
    expect(stdout).toContain('the recipe is missing');
    // Only the question has no document with all its words.
    expect(stdout.match(/^count: 0\n.*\n.*/gm)).toEqual([expect.stringContaining('related[2]')]);
    expect(readFileSync(join(dir, 'tasks.mmd'), 'utf8')).toContain('["Fire the kiln"]');
  });
});

test("the library's examples print what their comments say", async () => {
  const program = codeBlocks('docs/library.md', 'js').join('\n');
  const cwd = writeFiles(temporaryFolder(), { 'example.mjs': program });
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(root, join(cwd, 'node_modules/sheaf-store'));
  const stdout = [...program.matchAll(/; \/\/ (.*\n)/g)].map(([, line]) => line).join('');
  expect(await start(process.execPath, ['example.mjs'], { cwd }).ended).toMatchObject({
    status: 0,
    stdout,
    stderr: '',
  });
});
