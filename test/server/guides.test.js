import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { root } from '../../scripts/project.js';
import { offeredOperations } from '../../src/mcp/tools.ts';
import { shell, temporaryFolder } from '../support/cli.js';
import { codeBlocks } from '../support/markdown.js';
import { filesUnder, lacks } from './support.js';

/** Runs a page's examples as one script, in an empty folder, and stops any server that they start. */
async function outputOf(page) {
  const script = ['set -euo pipefail', `trap 'jobs -p | xargs -r kill; wait' EXIT`, ...codeBlocks(page, 'sh')];
  const cwd = temporaryFolder();
  const { status, stdout, stderr } = await shell(script.join('\n'), {
    cwd,
    env: { XDG_CONFIG_HOME: temporaryFolder() },
  });
  expect(status, stdout + stderr).toBe(0);
  // A later `import .` would store a token that was left in the bundle's folder.
  expect(filesUnder(cwd).filter((path) => /sheaf_\w+_\w+_\w/.test(readFileSync(path, 'latin1')))).toEqual([]);
  return stdout.split('\n');
}

describe.skipIf(lacks('curl', 'jq'))('the examples work', () => {
  test('in the guide to the server', async () => {
    expect(await outputOf('docs/server.md')).toEqual(expect.arrayContaining(['{"ok":true}', 'notes/fern', 'second']));
  });

  test('in the guide to members and tokens', async () => {
    const refusals = (await outputOf('docs/access.md')).filter((line) => line.startsWith('refused'));
    expect(refusals).toEqual(['refused with 2', 'refused with 4']);
  });

  test('in the guide to MCP', async () => {
    expect(JSON.parse((await outputOf('docs/mcp.md')).at(-2))).toMatchObject({ body: 'Likes shade.' });
  });
});

test('the guide to MCP names every tool', () => {
  const page = readFileSync(join(root, 'docs/mcp.md'), 'utf8');
  expect([...offeredOperations(false).keys()].filter((name) => !page.includes(`\`${name}\``))).toEqual([]);
});
