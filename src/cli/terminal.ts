import { fstatSync, write, writeSync } from 'node:fs';
import type { Readable } from 'node:stream';
import { isatty } from 'node:tty';
import { codeOf, messageOf } from '../base/errors.js';
import { sleep } from '../base/waiting.js';

/** All that the CLI needs from its process. */
export interface Terminal {
  args: readonly string[];
  env: Readonly<Record<string, string | undefined>>;
  cwd(): string;
  stdin(): Readable;
  /** The width of the terminal on stdout. */
  columns(): number;
  /** Resolves at the first SIGTERM, SIGINT or one of the other signals, which then no longer ends the process. */
  stopRequested(others?: readonly string[]): Promise<void>;
  /** Signals what is left of a group of processes that this one started. */
  signalGroup(leader: number, signal: string): void;
}

export const [STDIN, STDOUT, STDERR] = [0, 1, 2];

/** A failure to deliver output, as opposed to a failure of the command. */
export class OutputFailure extends Error {
  constructor(override readonly cause: unknown) {
    super(`the output could not be written: ${messageOf(cause)}`);
  }
}

export function isTerminal(fd: number): boolean {
  return fstatSync(fd).isCharacterDevice() && isatty(fd);
}

function writeInBackground(fd: number, bytes: Uint8Array, offset: number): Promise<number> {
  return new Promise((resolve, reject) =>
    write(fd, bytes, offset, (error, written) => (error ? reject(error) : resolve(written))),
  );
}

/**
 * Resolves once all of it has been handed to the system. Node's own stdout costs milliseconds to set up, and hides
 * errors. A slow reader blocks the whole process unless `background` is set, as it must be while a lock may be held.
 */
export async function print(fd: number, data: string | Uint8Array, background = false): Promise<void> {
  const bytes = typeof data === 'string' ? Buffer.from(data) : data;
  for (let done = 0; done < bytes.length;) {
    try {
      done += background ? await writeInBackground(fd, bytes, done) : writeSync(fd, bytes, done);
    } catch (error) {
      // Another process may have made the pipe non-blocking.
      if (codeOf(error) !== 'EAGAIN') throw new OutputFailure(error);
      await sleep(1);
    }
  }
}
