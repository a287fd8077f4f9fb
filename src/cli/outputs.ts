import { closeSync, fstatSync, lstatSync, openSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import type { Chunks } from '../base/bytes.js';
import { codeOf, SheafError, usage } from '../base/errors.js';
import { replaceFile } from '../base/files.js';
import { inertLines } from '../output/inert.js';
import { shownDiff } from '../output/review.js';
import type { Flag } from './command.js';
import { isTerminal, OutputFailure, print, STDERR, STDOUT, type Terminal } from './terminal.js';

export function isStdout(path: string): boolean {
  if (path === '-' || path === '/dev/stdout' || path === '/dev/fd/1') return true;
  try {
    const [given, own] = [statSync(path), fstatSync(STDOUT)];
    return given.dev === own.dev && given.ino === own.ino && path !== '/dev/null';
  } catch {
    // Whatever is wrong with the path is reported when it is written to.
    return false;
  }
}

async function stream(fd: number, chunks: Chunks): Promise<void> {
  for await (const chunk of chunks) await print(fd, chunk);
}

/** Where a path's bytes really are, so that replacing a file does not replace a link to it. */
function finalPath(path: string): string {
  if (!lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) return path;
  return finalPath(resolve(realpathSync(dirname(path)), readlinkSync(path)));
}

/** A file is replaced whole or not at all. Devices and pipes are written as they are. */
export async function writeOutput(path: string, chunks: Chunks): Promise<void> {
  if (isStdout(path)) return stream(STDOUT, chunks);
  if (path === '') throw usage('the output path is empty');
  // Replacing the file behind `3>>log` would lose what it held.
  const inherited = path === '/dev/stderr' ? STDERR : /^\/(?:dev|proc\/self)\/fd\/(\d+)$/.exec(path)?.[1];
  if (inherited !== undefined) return stream(Number(inherited), chunks);
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats?.isDirectory() || path.endsWith('/')) throw usage(`${path} is a folder; name a file`);
    if (stats && !stats.isFile()) {
      const fd = openSync(path, 'w');
      return await stream(fd, chunks).finally(() => closeSync(fd));
    }
    await replaceFile(finalPath(path), chunks, { durable: true, mode: 0o666, like: stats });
  } catch (error) {
    if (error instanceof SheafError || error instanceof OutputFailure) throw error;
    throw new OutputFailure(codeOf(error) === 'ENOENT' ? new Error(`the folder of ${path} does not exist`) : error);
  }
}

export const TEXT_OUT_FLAG: Flag = {
  form: 'text',
  about: 'Write the plain text to a file, and leave it out of the receipt; - is stdout',
};

export function usesColour({ env }: Terminal): boolean {
  return isTerminal(STDOUT) && !env.NO_COLOR && env.TERM !== 'dumb';
}

/** A diff, piece by piece. It keeps every byte, unless it goes to a terminal. */
export function writeDiff(
  terminal: Terminal,
  path: string,
  pieces: AsyncIterable<string> | Iterable<string>,
): Promise<void> {
  const isShown = isStdout(path) && isTerminal(STDOUT);
  async function* bytes() {
    for await (const piece of pieces) yield Buffer.from(isShown ? shownDiff(piece, usesColour(terminal)) : piece);
  }
  return writeOutput(path, bytes());
}

/** Text for people. It keeps every byte, unless it goes to a terminal. */
export function writeText(path: string, text: string): Promise<void> {
  return writeOutput(path, [Buffer.from(isStdout(path) && isTerminal(STDOUT) ? inertLines(text) : text)]);
}
