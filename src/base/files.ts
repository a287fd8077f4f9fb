import { execFile } from 'node:child_process';
import {
  closeSync,
  fdatasync,
  fstatSync,
  fsyncSync,
  openSync,
  read,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  write,
  writeFileSync,
} from 'node:fs';
import { platform } from 'node:os';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import type { Chunks } from './bytes.js';
import { handTo, type Ownership, setOwnership } from './ownership.js';
import { trackUnfinished } from './unfinished-files.js';
import { settled, succeeds } from './waiting.js';

export const CHUNK_BYTES = 1024 * 1024;
const BYTES_BETWEEN_FLUSHES = 32 * 1024 * 1024;

const readAsync = promisify(read);
const writeAsync = promisify(write);
const flushAsync = promisify(fdatasync);

/** A name for a temporary file. It only has to differ from others: each is opened exclusively. */
export function uniqueName(): string {
  return Date.now().toString(36) + Math.random().toString(36).slice(2);
}

/** Reads from the file's position, or from `start`, while the chunk before is in use. */
export async function* readChunks(fd: number, start?: number): AsyncGenerator<Uint8Array> {
  let filling = Buffer.allocUnsafeSlow(CHUNK_BYTES);
  let spare = Buffer.allocUnsafeSlow(CHUNK_BYTES);
  let position = start ?? null;
  const fill = () => settled(readAsync(fd, filling, 0, CHUNK_BYTES, position));
  let pending = fill();
  try {
    for (;;) {
      const { bytesRead, buffer } = await pending;
      if (bytesRead === 0) return;
      if (position !== null) position += bytesRead;
      [filling, spare] = [spare, filling];
      pending = fill();
      yield buffer.subarray(0, bytesRead);
    }
  } finally {
    // The caller may close the file next.
    await succeeds(pending);
  }
}

export async function* readFileChunks(path: string | Buffer): AsyncGenerator<Uint8Array> {
  const fd = openSync(path, 'r');
  try {
    yield* readChunks(fd);
  } finally {
    closeSync(fd);
  }
}

async function writeAll(fd: number, bytes: Uint8Array): Promise<void> {
  for (let done = 0; done < bytes.length;) done += (await writeAsync(fd, bytes, done)).bytesWritten;
}

/**
 * Writes a stream to a file while the next chunk is being produced. Where it must be `durable`, flushing starts
 * early, so that the last flush has little left to do.
 */
export async function writeChunks(fd: number, chunks: Chunks, durable: boolean): Promise<void> {
  // Bytes that are all in memory have nothing to overlap with.
  if (Array.isArray(chunks)) {
    for (const chunk of chunks as Uint8Array[]) writeFileSync(fd, chunk);
    return durable ? flushAsync(fd) : undefined;
  }
  let copy = Buffer.alloc(0);
  let writing = Promise.resolve();
  let flushing = Promise.resolve();
  let unflushed = 0;
  try {
    for await (const chunk of chunks) {
      await writing;
      if (copy.length < chunk.length) copy = Buffer.allocUnsafeSlow(chunk.length);
      copy.set(chunk);
      writing = settled(writeAll(fd, copy.subarray(0, chunk.length)));
      unflushed += chunk.length;
      if (durable && unflushed >= BYTES_BETWEEN_FLUSHES) {
        unflushed = 0;
        flushing = settled(flushing.then(() => flushAsync(fd)));
      }
    }
  } finally {
    await Promise.allSettled([writing, flushing]);
  }
  await Promise.all([writing, flushing]);
  if (durable) await flushAsync(fd);
}

export interface FileOptions {
  durable: boolean;
  /** What the umask then narrows. */
  mode?: number;
  /** The exact mode, and the owner as far as this user may choose it. */
  like?: Ownership;
  /** Without `like`: who is to own it, where that is somebody else. */
  owner?: Omit<Ownership, 'mode'>;
}

/** Creates a file from a stream, or leaves nothing behind. */
export async function createFile(
  path: string,
  chunks: Chunks,
  { durable, mode = 0o600, like, owner }: FileOptions,
): Promise<Stats> {
  const fd = openSync(path, 'wx', like ? 0o600 : mode);
  try {
    if (like) setOwnership(fd, like);
    else if (owner) handTo(fd, owner);
    await writeChunks(fd, chunks, durable);
    return fstatSync(fd);
  } catch (error) {
    rmSync(path, { force: true });
    throw error;
  } finally {
    closeSync(fd);
  }
}

/** A file with no name, which cannot outlive its process. */
export function openNamelessFile(folder: string): number {
  const path = `${folder}/${uniqueName()}`;
  const fd = openSync(path, 'wx+', 0o600);
  rmSync(path, { force: true });
  return fd;
}

/** Gives a path new bytes all at once. `beforeReplacing` may still refuse, by throwing. */
export async function replaceFile(
  path: string,
  chunks: Chunks,
  options: FileOptions,
  beforeReplacing?: () => void,
): Promise<void> {
  const temporary = `${dirname(path)}/.sheaf-${uniqueName()}`;
  const removeTemporary = trackUnfinished(temporary);
  try {
    await createFile(temporary, chunks, options);
    beforeReplacing?.();
    renameSync(temporary, path);
  } finally {
    removeTemporary();
  }
}

/**
 * Flushes all that has been written to the file system of a folder, which for thousands of files is several times as
 * quick as flushing each. Node has no call for that, so it is false wherever Linux's `sync` cannot be run.
 */
export function flushFileSystem(folder: string): Promise<boolean> {
  return platform() === 'linux'
    ? succeeds(promisify(execFile)('/bin/sync', ['-f', '--', folder]))
    : Promise.resolve(false);
}

export async function flushFile(path: string): Promise<void> {
  const fd = openSync(path, 'r');
  await flushAsync(fd).finally(() => closeSync(fd));
}

export function syncFolder(path: string): void {
  const fd = openSync(path, 'r');
  try {
    fsyncSync(fd);
  } finally {
    closeSync(fd);
  }
}

/** Replaces a small file that only its owner may read, all at once and durably. */
export async function replacePrivateFile(path: string, text: string): Promise<void> {
  const { uid, gid } = statSync(dirname(path));
  await replaceFile(path, [Buffer.from(text)], { durable: true, like: { uid, gid, mode: 0o600 } });
  syncFolder(dirname(path));
}
