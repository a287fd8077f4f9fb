import { isUtf8 } from 'node:buffer';
import { existsSync, readFileSync } from 'node:fs';
import { codeOf, usage } from '../base/errors.js';
import { allowHeapTuning } from '../base/heap.js';
import { beforeFirstUnfinished, removeUnfinished } from '../base/unfinished-files.js';
import { run } from '../cli/run.js';
import { COMMAND_GROUPS } from './index.js';
import { summary } from './summary.js';

/** Node turns bytes of an argument that are not UTF-8 into U+FFFD, which must not be stored in their place. */
function hasMangledArgument(args: readonly string[]): boolean {
  const raw = '/proc/self/cmdline';
  return args.some((arg) => arg.includes('\ufffd')) && existsSync(raw) && !isUtf8(readFileSync(raw));
}

/** The signal then ends the process as it would have, unless a command such as `serve` is waiting for it. */
function removeUnfinishedOnSignals(): void {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.prependOnceListener(signal, () => {
      if (process.listenerCount(signal) > 0) return;
      removeUnfinished();
      process.kill(process.pid, signal);
    });
  }
}

function signalGroup(leader: number, signal: string): void {
  try {
    process.kill(-leader, signal);
  } catch (error) {
    if (codeOf(error) !== 'ESRCH') throw error;
  }
}

/** Resolves to the exit status, once all output has been handed to the system. */
export function main(): Promise<number> {
  allowHeapTuning();
  const args = process.argv.slice(2);
  // A library's warning on stderr would get into a receipt.
  process.removeAllListeners('warning');
  const stopRequested = (others: readonly string[] = []) =>
    new Promise<void>((resolve) => {
      for (const signal of ['SIGTERM', 'SIGINT', ...others]) process.once(signal, () => resolve());
    });
  beforeFirstUnfinished(removeUnfinishedOnSignals);
  const refusal = hasMangledArgument(args)
    ? usage('an argument is not UTF-8; convert it (iconv -t UTF-8), or store the bytes as a blob')
    : undefined;
  return run(
    { groups: COMMAND_GROUPS, summary },
    {
      args,
      env: process.env,
      cwd: () => process.cwd(),
      stdin: () => process.stdin,
      columns: () => process.stdout.columns,
      stopRequested,
      signalGroup,
    },
    refusal,
  );
}
