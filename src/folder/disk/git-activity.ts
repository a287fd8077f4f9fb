import { readFileSync, type Stats, statSync } from 'node:fs';
import { relative } from 'node:path';
import { poll, sleep } from '../../base/waiting.js';
import type { Settings } from '../../client/connect.js';
import { GitRunner } from '../../git/runner.js';
import { findEnclosingRepository, gitFoldersOf } from '../../store/layout.js';
import { statsAt } from './disk.js';

/** Git holds its index's lock while it changes files, and writes its log just after. */
const LONGEST_WAIT_FOR_GIT_MS = 2000;

/** Git's log has whole seconds, and is written after the files. */
const LOG_SLACK_MS = 3000;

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

interface LogEntry {
  from: string;
  to: string;
  time: number;
  /** Such as `checkout`, `reset` or `commit`. */
  command: string;
}

/** What the log of `HEAD` has gained since it had a size. */
export function logSince(root: string, since: number | undefined): LogEntry[] {
  const repository = findEnclosingRepository(root);
  const size = reflogSize(root);
  if (repository === undefined || since === undefined || !size || since === size) return [];
  const whole = readFileSync(reflogOf(repository), 'latin1');
  // Where `git gc` has shortened the log, only its last line is sure to be recent.
  const log = whole.slice(since < size ? since : whole.lastIndexOf('\n', whole.length - 2) + 1);
  return Array.from(
    log.matchAll(/^([0-9a-f]+) ([0-9a-f]+) [^\t\n]* (\d+) \S+\t([a-z-]+)/gm),
    ([, from = '', to = '', seconds, command = '']) => ({
      from,
      to,
      time: Number(seconds) * 1000,
      command,
    }),
  );
}

/** Asks Git about the work tree that a folder is in. It changes nothing there, not even the index. */
export class WorkTree {
  constructor(
    private readonly root: string,
    private readonly settings: Pick<Settings, 'git' | 'timeoutMs'>,
  ) {}

  /** The paths that differ between the commits of some entries of the log. A jump that was at once taken back does not count. */
  async changedBy(entries: readonly LogEntry[]): Promise<Set<string>> {
    const jumps: LogEntry[] = [];
    for (const entry of entries) {
      if (jumps.at(-1)?.from === entry.to && jumps.at(-1)?.to === entry.from) jumps.pop();
      else if (entry.from !== entry.to && !/^0+$/.test(entry.from)) jumps.push(entry);
    }
    const paths = [];
    for (const { from, to } of jumps)
      paths.push(await this.paths('diff-tree', '-r', '--name-only', '--no-renames', '--relative', from, to));
    return new Set(paths.flat());
  }

  /** The paths that Git tracks, and whose files are just as `HEAD` has them. */
  async asCommitted(): Promise<Set<string>> {
    const prefix = `${relative(findEnclosingRepository(this.root) ?? this.root, this.root)}/`
      .normalize('NFC')
      .replace(/^\/$/, '');
    const lines = await this.paths('status', '--porcelain', '--no-renames', '--untracked-files=no', '.');
    // Each is two letters, a space, and a path from the top of the work tree.
    const edited = new Set(lines.map((line) => line.slice(3 + prefix.length)));
    return new Set((await this.paths('ls-files')).filter((path) => !edited.has(path)));
  }

  async unmerged(): Promise<Set<string>> {
    return new Set((await this.paths('ls-files', '--unmerged')).map((line) => line.slice(line.indexOf('\t') + 1)));
  }

  /** When Git last wrote its index, as it does whenever it changes files. */
  indexTime(): number {
    const repository = findEnclosingRepository(this.root);
    return (repository === undefined ? undefined : statsAt(`${gitFoldersOf(repository).own}/index`)?.mtimeMs) ?? 0;
  }

  private async paths(command: string, ...args: string[]): Promise<string[]> {
    const { git, timeoutMs } = this.settings;
    const runner = new GitRunner(this.root, git, timeoutMs, { GIT_OPTIONAL_LOCKS: '0' });
    const { stdout } = await runner.run([command, '-z', ...args]);
    return stdout.toString().normalize('NFC').split('\0').filter(Boolean);
  }
}

/** Whether a file was written at about the time of an entry of the log, or after it. */
export function isAsLateAs({ time }: LogEntry, { ctimeMs }: Stats): boolean {
  return ctimeMs >= time - LOG_SLACK_MS;
}
