import { closeSync, constants, fstatSync, openSync, readFileSync, readSync, type Stats } from 'node:fs';
import { runningVersion, versionOf } from '../../base/digest.js';
import { usage } from '../../base/errors.js';
import { CHUNK_BYTES, readChunks } from '../../base/files.js';
import { TOKEN_ANYWHERE } from '../../operations/core/caller.js';
import type { Stamp } from '../../store/folder-state.js';
import { statsAt } from './disk.js';
import { stampOf } from './stamps.js';

export const HOLDS_TOKEN = 'it holds a Sheaf token';

/** A token is shorter than this, so one that spans two chunks is within so many bytes of their seam. */
const SEAM_BYTES = 100;

/** What a file held at one moment. */
export interface Contents {
  version: string;
  holdsToken: boolean;
  /** From just before it was read. */
  stats: Stats;
  stamp: Stamp;
  /** Only those of a small file. */
  bytes?: Buffer;
}

/** It follows no link and waits for no pipe, whatever has just taken the file's place. */
export function openPlainFile(path: string): { fd: number; stats: Stats } {
  const fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  const stats = fstatSync(fd);
  if (stats.isFile()) return { fd, stats };
  closeSync(fd);
  throw usage(`${path} is not a regular file`);
}

export function holdsToken(bytes: Buffer): boolean {
  return bytes.includes('sheaf_') && TOKEN_ANYWHERE.test(bytes.toString('latin1'));
}

/** Passes each chunk of a large file to `use`, and says whether the file holds a token. */
export function searchForToken(fd: number, use?: (chunk: Buffer) => void): boolean {
  const buffer = Buffer.alloc(SEAM_BYTES + CHUNK_BYTES);
  let found = false;
  for (let position = 0; ;) {
    const size = readSync(fd, buffer, SEAM_BYTES, CHUNK_BYTES, position);
    if (size === 0) return found;
    use?.(buffer.subarray(SEAM_BYTES, SEAM_BYTES + size));
    found ||= holdsToken(buffer.subarray(0, SEAM_BYTES + size));
    buffer.copyWithin(0, size, size + SEAM_BYTES);
    position += size;
  }
}

export function readContents(path: string): Contents {
  const lookedAt = Date.now();
  const { fd, stats } = openPlainFile(path);
  const stamp = stampOf(stats, lookedAt);
  try {
    if (stats.size <= CHUNK_BYTES) {
      const bytes = readFileSync(fd);
      return { version: versionOf(bytes), holdsToken: holdsToken(bytes), stats, stamp, bytes };
    }
    const running = runningVersion();
    const found = searchForToken(fd, running.add);
    return { version: running.finish(), holdsToken: found, stats, stamp };
  } finally {
    closeSync(fd);
  }
}

/** The bytes that a file had when it was looked at. If they are no longer those, it calls `changed`, which must throw. */
export async function* bytesAgain(path: string, version: string, changed: () => never): AsyncGenerator<Uint8Array> {
  if (!statsAt(path)?.isFile()) changed();
  const { fd } = openPlainFile(path);
  const running = runningVersion();
  try {
    for await (const chunk of readChunks(fd)) {
      running.add(chunk);
      yield chunk;
    }
  } finally {
    closeSync(fd);
  }
  if (running.finish() !== version) changed();
}
