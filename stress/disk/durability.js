// A trace of system calls shows that content, folder and log are synced before the receipt is written.
import { ok } from 'node:assert';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { BIN, start, temporaryFolder, writeFiles } from '../../test/support/cli.js';
import { jsonLines } from '../trial.js';

// With -z a call is logged once it has succeeded, and in one piece.
const STRACE = ['-f', '-y', '-z', '-qq', '-e', 'trace=/^(p?write|f(data)?sync|rename|unlink)'];
const isLog = (path) => path.endsWith('/sheaf.db-wal');
const isDatabase = (path) => path.endsWith('/sheaf.db');
/** Files for Git's eyes, which hold no data. */
const isMarker = (path) => /\/\.git(?:ignore|\/HEAD)$/.test(path);

function* eventsOf(trace) {
  for (const line of trace.split('\n')) {
    const [, call = '', fd, path] = /^\d+ +(\w+)\((?:(\d+)<([^>]*)>)?/.exec(line) ?? [];
    const [from, to] = [...line.matchAll(/"([^"]*)"/g)].map(([, name]) => name);
    if (call.includes('write')) yield fd === '1' ? { kind: 'receipt' } : { kind: 'write', path };
    else if (call.includes('sync')) yield { kind: 'sync', path };
    else if (call.startsWith('rename')) yield { kind: 'rename', path: from, to };
    else if (call.startsWith('unlink')) yield { kind: 'unlink', path: from };
  }
}

/** Follows what is not yet on the disk. Returns what was done before the last receipt. */
function checkOrder(name, events, root) {
  const [unsyncedFiles, unsyncedFolders] = [new Set(), new Set()];
  const seen = { logWrites: 0, renames: 0 };
  let beforeReceipt;
  const demand = (paths, moment) =>
    ok(paths.length === 0, `${name}: ${paths[0]?.replace(root, '.')} was not synced before ${moment}`);
  for (const { kind, path, to } of events) {
    if (kind === 'receipt') {
      demand(
        [...unsyncedFiles].filter((file) => isLog(file) || isDatabase(file)),
        'the receipt',
      );
      demand([...unsyncedFolders], 'the receipt');
      beforeReceipt = { ...seen };
    } else if (!path.startsWith(root) || isMarker(path)) continue;
    else if (kind === 'write') {
      if (isLog(path)) demand([...unsyncedFolders], 'the log was written');
      if (isLog(path)) seen.logWrites++;
      unsyncedFiles.add(path);
    } else if (kind === 'rename') {
      demand(
        [...unsyncedFiles].filter((file) => `${file}/`.startsWith(`${path}/`)),
        'it took its name',
      );
      unsyncedFolders.add(dirname(to));
      seen.renames++;
    } else for (const unsynced of [unsyncedFiles, unsyncedFolders]) unsynced.delete(path);
  }
  ok(beforeReceipt?.logWrites > 0, `${name}: the trace shows no receipt after a write to the log`);
  return beforeReceipt;
}

export async function run(trial) {
  if (spawnSync('strace', ['-o', '/dev/null', 'true']).status !== 0)
    return trial.skip('the order of system calls, since strace is missing or may not trace');
  const { random } = trial;
  const [root, trace] = [temporaryFolder(), join(temporaryFolder(), 'trace')];
  const large = () => random.bytes(3_000_000);
  const folder = writeFiles(temporaryFolder(), { 'a.md': random.document(), one: large(), two: large() });
  const lines = (prefix) => jsonLines([1, 2, 3].map((at) => ({ op: 'doc.write', id: `${prefix}${at}`, body: 'text' })));
  const commands = [
    { name: 'init', args: ['init'] },
    { name: 'a document', args: ['doc', 'write', 'note', '--body', 'text'] },
    { name: 'a large blob', args: ['promote', '-', '--doc-key', 'large'], input: large(), files: 1 },
    { name: 'a batch', args: ['batch', '-'], input: lines('single') },
    { name: 'an atomic batch', args: ['batch', '-', '--atomic'], input: lines('atomic') },
    { name: 'an import', args: ['import', folder], files: 2 },
    { name: 'a delete', args: ['delete', '--doc-key', 'large'] },
    { name: 'a backup', args: ['backup', '--out', join(root, 'backup')], files: 3 },
  ];
  for (const { name, args, input, files = 0 } of commands) {
    const traced = [...STRACE, '-o', trace, process.execPath, BIN, ...args];
    const { status, stdout, stderr } = await start('strace', traced, { cwd: root, input }).ended;
    ok(status === 0, `${name} failed: ${stdout}${stderr}`);
    const { renames } = checkOrder(name, eventsOf(readFileSync(trace, 'utf8')), root);
    ok(renames >= files, `${name}: the trace shows ${renames} of its ${files} content files`);
  }
  trial.report(`content, folder and log are synced, in that order, before the receipt of:`);
  trial.report(`  ${commands.map(({ name }) => name).join(', ')}`);
}
