// The commands that are more than one call: they must work the same whatever the CLI is connected to.
import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect } from 'vitest';
import { temporaryFolder, versionOf, writeFiles } from '../support/cli.js';

const toLines = (requests) => requests.map((request) => `${JSON.stringify(request)}\n`).join('');
const fromLines = (text) => text.trimEnd().split('\n').map(JSON.parse);

async function importAndExport({ cli, library }) {
  const files = { 'a.md': '\ufeff---\r\ntype: Note\r\n---\r\n', 'sub/large': randomBytes(3_000_000), empty: '' };
  const source = writeFiles(temporaryFolder(), { ...files, '.hidden': 'x' });
  expect(await cli.ok(['import', source])).toMatchObject({ added: 3, skipped: [{ path: '.hidden' }], revision: 2 });
  const copy = temporaryFolder();
  expect(await cli.ok(['export', copy])).toMatchObject({ exported: 3, revision: 2 });
  for (const [path, content] of Object.entries(files))
    expect(versionOf(readFileSync(join(copy, path)))).toBe(versionOf(content));
  rmSync(join(writeFiles(copy, { 'a.md': 'edited' }), 'empty'));
  expect(await cli.ok(['import', copy, '--delete'])).toMatchObject({ updated: 1, deleted: 1, unchanged: 1 });
  await library.call('promote', { doc_key: 'a.md', content: 'newer', force: true });
  writeFiles(copy, { 'a.md': 'edited again' });
  expect(await cli.fails(['import', copy])).toMatchObject({ code: 'STALE_HEAD', status: 5 });
}

async function byteStreams({ cli }) {
  const bytes = randomBytes(5_000_000);
  expect(await cli.put('large', bytes)).toMatchObject({ version: versionOf(bytes), size_bytes: bytes.length });
  expect(versionOf(await cli.bytes('large'))).toBe(versionOf(bytes));
  const early = await cli.shell('sheaf pull --doc-key large --out - | head -c 1; exit ${PIPESTATUS[0]}');
  expect([early.status, early.bytes.length, early.stderr]).toEqual([0, 1, '']);
  expect(await cli.fails(['promote', '-', '--doc-key', 'large', '--force'], { input: '' })).toMatchObject({
    code: 'USAGE',
  });
  expect(await cli.fails(['pull', '--doc-key', 'absent', '--out', 'file'])).toMatchObject({
    code: 'NOT_FOUND',
    status: 6,
  });
  expect(existsSync(join(cli.dir, 'file'))).toBe(false);
}

async function batch({ cli }, { executor }) {
  const requests = [
    { op: 'promote', doc_key: 'a', content_base64: 'AP8=' },
    { op: 'promote', doc_key: 'a', content_base64: 'AA==' },
    { op: 'pull', doc_key: 'a' },
  ];
  const atomic = await cli.run(['batch', '--atomic'], { input: toLines(requests) });
  expect([atomic.status, ...fromLines(atomic.stdout).map(({ ok }) => ok)]).toEqual([5, false, false, false]);
  const { status, stdout } = await cli.run(['batch'], { input: toLines([...requests, { op: 'nothing' }]) });
  expect(status).toBe(5);
  expect(fromLines(stdout)).toMatchObject([
    { ok: true, executor, revision: 2, prev_revision: 1, diff: { added: ['a'] } },
    { error: { code: 'ALREADY_EXISTS', details: { line: 2 } } },
    { result: { content_base64: 'AP8=' } },
    { error: { code: 'USAGE' } },
  ]);
  const both = toLines(['b', 'c'].map((doc_key) => ({ op: 'promote', doc_key, content_base64: 'AP8=' })));
  const landed = await cli.run(['batch', '--atomic'], { input: both });
  expect(fromLines(landed.stdout)).toMatchObject([{ revision: 3 }, { revision: 3, diff: { added: ['c'] } }]);
}

async function apply({ cli, library }) {
  await library.call('doc.write', { id: 'log', body: '' });
  const words = ['one', 'two', 'three'];
  await Promise.all(words.map((word) => cli.ok(['doc', 'apply', 'log', '--', 'bash', '-c', `cat; echo ${word}`])));
  expect((await cli.run(['doc', 'apply', 'log', '--', 'false'])).status).not.toBe(0);
  const { body, revision } = await library.call('doc.read', { id: 'log' });
  expect([body.trim().split('\n').sort(), revision]).toEqual([words.sort(), 5]);
}

async function watch({ cli, library }) {
  await library.call('doc.write', { id: 'in/first', body: '' });
  const { child, ended } = cli.start(['changes', '--since', 0, '--prefix', 'in/', '--watch']);
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const next = async () => JSON.parse((await lines.next()).value);
  try {
    expect(await next()).toMatchObject({ revision: 2, changes: [{ key: 'in/first.md', actor: 'ops' }] });
    await library.call('doc.write', { id: 'out', body: '' });
    await library.call('doc.move', { id: 'in/first', new_id: 'in/second' });
    expect(await next()).toMatchObject({ revision: 4, changes: [{ key: 'in/first.md' }, { key: 'in/second.md' }] });
  } finally {
    child.kill();
    await ended;
  }
}

export const COMMANDS = {
  'import and export': importAndExport,
  'byte streams': byteStreams,
  batch,
  'doc apply': apply,
  'changes --watch': watch,
};
