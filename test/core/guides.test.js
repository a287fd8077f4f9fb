import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { root } from '../../scripts/project.js';
import { EXIT_STATUS } from '../../src/base/errors.ts';
import { shell, temporaryFolder } from '../support/cli.js';
import { codeBlocks } from '../support/markdown.js';

test.each([
  'docs/documents.md',
  'docs/output.md',
  'docs/folder.md',
  'docs/kinds.md',
  'docs/board.md',
  'docs/review.md',
])('the examples of %s run', async (page) => {
  // `command || test $? = 5` shows a failure, so the command has to fail.
  const script = codeBlocks(page, 'sh').join('').replaceAll(' || test $?', ' && exit 1 || test $?');
  expect(script).toContain('sheaf init');
  const { status, stdout, stderr } = await shell(`set -e\n${script}`, { cwd: temporaryFolder() });
  expect(status, stdout + stderr).toBe(0);
});

test('the table of errors has every code, with its exit status', () => {
  const rows = readFileSync(join(root, 'docs/output.md'), 'utf8').matchAll(/^\| (\d) +\| `(\w+)`/gm);
  expect(Object.fromEntries([...rows].map(([, status, code]) => [code, Number(status)]))).toEqual(EXIT_STATUS);
});
