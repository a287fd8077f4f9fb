import { existsSync, readFileSync, statSync } from 'node:fs';
import { poll, sleep } from '../base/waiting.js';
import type { Settings } from '../client/connect.js';
import { GitRunner } from '../git/runner.js';
import { findEnclosingRepository, gitFoldersOf } from '../store/layout.js';
import { statsAt } from './disk.js';

/** Git holds its index's lock while it changes files, and writes its log just after. */
const LONGEST_WAIT_FOR_GIT_MS = 2000;

/** What Git has done to the work tree that a folder is in, since the folder was last saved. */
export interface GitActivity {
  /** How far the log of `HEAD` has now been read. */
  reflog: number;
  /** There was a `git reset` or a `git stash`. */
  wasReset: boolean;
  /** The paths of the folder that differ between the commits that `HEAD` was switched or reset from and to. */
  switched: Set<string>;
}

function reflogOf(repository: string): string {
  return `${gitFoldersOf(repository).own}/logs/HEAD`;
}

/** Undefined for a folder that is in no repository. */
export function reflogSize(root: string): number | undefined {
  const repository = findEnclosingRepository(root);
  if (repository === undefined) return undefined;
  return statSync(reflogOf(repository), { throwIfNoEntry: false })?.size ?? 0;
}

/** True if Git was at work. */
export async function waitForGit(root: string): Promise<boolean> {
  const repository = findEnclosingRepository(root);
  if (repository === undefined) return false;
  const lock = `${gitFoldersOf(repository).own}/index.lock`;
  // One that stays is that of a commit whose message is being typed, or of a Git that has died.
  const isAtWork = () => Date.now() - (statsAt(lock)?.mtimeMs ?? 0) < LONGEST_WAIT_FOR_GIT_MS;
  if (!isAtWork()) return false;
  await poll(LONGEST_WAIT_FOR_GIT_MS, () => !isAtWork());
  await sleep(50);
  return true;
}

/** The switches and resets in a part of the log, without those that were at once taken back. */
function jumpsIn(log: string): { from: string; to: string }[] {
  const jumps: { from: string; to: string }[] = [];
  for (const [, from = '', to = ''] of log.matchAll(/^([0-9a-f]+) ([0-9a-f]+) [^\t\n]*\t(?:checkout|reset):/gm)) {
    if (jumps.at(-1)?.from === to && jumps.at(-1)?.to === from) jumps.pop();
    else if (from !== to && !/^0+$/.test(from)) jumps.push({ from, to });
  }
  return jumps;
}

/** It runs Git only where the log shows a jump. Undefined for a folder that is in no repository. */
export async function gitActivityIn(
  root: string,
  since: number | undefined,
  { git, timeoutMs }: Pick<Settings, 'git' | 'timeoutMs'>,
): Promise<GitActivity | undefined> {
  const repository = findEnclosingRepository(root);
  if (repository === undefined) return undefined;
  const reflog = reflogSize(root) ?? 0;
  const switched = new Set<string>();
  if (since === undefined || since === reflog || reflog === 0) return { reflog, wasReset: false, switched };
  const whole = readFileSync(reflogOf(repository), 'latin1');
  // Where `git gc` has shortened the log, only its last line is sure to be recent.
  const log = whole.slice(since < reflog ? since : whole.lastIndexOf('\n', whole.length - 2) + 1);
  for (const { from, to } of existsSync(root) ? jumpsIn(log) : []) {
    const diff = ['diff-tree', '-r', '-z', '--name-only', '--no-renames', '--relative', from, to];
    const names = await new GitRunner(root, git, timeoutMs).run(diff);
    for (const path of names.stdout.toString().split('\0')) switched.add(path.normalize('NFC'));
  }
  return { reflog: whole.length, wasReset: /\treset:/.test(log), switched };
}
