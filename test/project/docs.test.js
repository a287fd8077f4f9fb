import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { readProse } from '../../src/document/markdown/prose.ts';
import { root } from '../../scripts/project.js';
import { shell, start, temporaryFolder } from '../support/cli.js';
import { codeBlocks } from '../support/markdown.js';

const read = (path) => readFileSync(join(root, path), 'utf8');
const script = (name, ...args) => start(process.execPath, [join(root, 'scripts', name), ...args]).ended;
const pages = readdirSync(join(root, 'docs')).map((name) => `docs/${name}`);

test("the README's examples run as they are written", async () => {
  const blocks = codeBlocks('README.md', 'sh');
  expect(blocks.length).toBeGreaterThan(0);
  const { status, stdout, stderr } = await shell(`set -euo pipefail\n${blocks.join('')}`, { cwd: temporaryFolder() });
  expect(status, stdout + stderr).toBe(0);
  expect(stdout).toContain('code: STALE_HEAD');
  expect(stdout).toContain('clone: created');
});

test('the demo goes through the main job', async () => {
  const { status, stdout } = await script('demo.js');
  expect(status, stdout).toBe(0);
  for (const shown of ['added: 4', 'code: STALE_HEAD', 'merged: true', 'code: LAST_ADMIN', '\nidentical\n'])
    expect(stdout).toContain(shown);
});

test('the command reference is what the option table generates; `npm run reference` writes it', async () => {
  expect((await script('reference.js', '--print')).stdout).toBe(read('docs/commands.md'));
});

test('the README names every page, and every link between pages leads somewhere', () => {
  const linksOf = (page) =>
    readProse(read(page))
      .links.map(({ destination }) => destination.split('#')[0])
      .filter((path) => path !== '' && !path.includes('://'))
      .map((path) => join(dirname(page), path));
  expect(linksOf('README.md')).toEqual(expect.arrayContaining(pages));
  expect(['README.md', ...pages].flatMap(linksOf).filter((path) => !existsSync(join(root, path)))).toEqual([]);
});
