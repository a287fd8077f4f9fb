import { temporaryFolder, writeFiles } from '../test/support/cli.js';
import { documentOf } from './corpus.js';
import { timeShell } from './measure.js';

const CALLS = 300;

function repository() {
  const folder = temporaryFolder();
  for (let number = 0; number < CALLS; number++) writeFiles(folder, { [number]: documentOf(number, CALLS) });
  timeShell(folder, 'git init -q && git config core.fsync all && git config core.fsyncMethod fsync');
  return folder;
}

/** Durable conditional writes a second, from a shell loop: the cheapest way to do them with Git. */
export function gitWriteRate() {
  const loop = `old=''; for ((n = 0; n < ${CALLS}; n++)); do
    new=$(git hash-object -w $n); git update-ref refs/objects/a "$new" "$old"; old=$new; done`;
  return (CALLS / timeShell(repository(), loop)) * 1000;
}

export function gitReadRate() {
  const folder = repository();
  timeShell(folder, 'git hash-object -w [0-9]* > ids');
  return (CALLS / timeShell(folder, 'for id in $(< ids); do git cat-file blob $id; done')) * 1000;
}

/** Milliseconds for Git to add and commit a folder, and to run `after`, in a new repository. */
export function timeGitCommit(files, after = '') {
  const env = { GIT_DIR: temporaryFolder(), GIT_WORK_TREE: files };
  timeShell(files, 'git init -q && git config gc.auto 0', { env });
  const ms = timeShell(files, `git add -A && git commit -qm all ${after}`, { env });
  timeShell(files, 'sync');
  return ms;
}

export function bareRemote() {
  const folder = temporaryFolder();
  timeShell(folder, 'git init -q --bare');
  return folder;
}
