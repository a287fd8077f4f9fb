import { join } from 'node:path';
import { expect, test } from 'vitest';
import { start, temporaryFolder, writeFiles } from '../support/cli.js';
import { codeBlocks } from '../support/markdown.js';
import { beforeGit, published } from './support.js';

test("the guide's scheduled job handles each exit status", async () => {
  const [script] = codeBlocks('docs/sharing.md', 'sh');
  const path = join(writeFiles(temporaryFolder(), { job: script }), 'job');
  const { origin, a } = await published();
  const job = async ({ dir = a.dir, env } = {}) => {
    const { status, stdout, stderr } = await start('sh', [path, dir], { env }).ended;
    const [advice, report] = (stdout + stderr).split('\n');
    return [status, advice, report && JSON.parse(report).error.code];
  };
  const gitSays = (message) => ({ env: beforeGit(`echo 'fatal: ${message}' >&2; exit 128`) });
  const SILENT = [0, '', undefined];

  await a.put('data', '1');
  expect(await job()).toEqual(SILENT);
  expect(origin.text('data')).toBe('1');
  expect(await job(gitSays('Connection refused'))).toEqual(SILENT);
  expect(await job(gitSays('Authentication failed'))).toEqual([
    4,
    expect.stringMatching(/credentials/),
    'AUTH_REQUIRED',
  ]);
  expect(await job({ dir: temporaryFolder() })).toEqual([6, expect.stringMatching(/no bundle/), 'NOT_FOUND']);

  await a.put('data', '2');
  origin.hook('pre-receive', 'exit 1');
  expect(await job()).toEqual([2, expect.stringMatching(/declined/), 'FORBIDDEN']);
  origin.commit({ data: '3' });
  expect(await job()).toEqual([5, expect.stringMatching(/decision/), 'CONFLICT']);
  origin.git('branch', '-D', 'sheaf');
  expect(await job()).toEqual([1, expect.stringMatching(/missing/), 'NO_UPSTREAM']);
});
