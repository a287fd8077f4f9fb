import { closeSync, fdatasync, fsyncSync, openSync, read, renameSync, rmSync, write, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';

export const CHUNK_BYTES = 1024 * 1024;
const BYTES_BETWEEN_FLUSHES = 32 * 1024 * 1024;

const readAsync = promisify(read);
const writeAsync = promisify(write);
const flushAsync = promisify(fdatasync);

/** A name for a temporary file. It only has to differ from others: each is opened exclusively. */
export function uniqueName(): string {
  return Date.now().toString(36) + Math.random().toString(36).slice(2);
}

/** Reads ahead into reused buffers: a chunk is valid only until the next one is asked for. */
export async function* readChunks(fd: number): AsyncGenerator<Uint8Array> {
  let [filling, spare] = [Buffer.allocUnsafeSlow(CHUNK_BYTES), Buffer.allocUnsafeSlow(CHUNK_BYTES)];
  const fill = () => settled(readAsync(fd, filling, 0, CHUNK_BYTES, null));
  let pending = fill();
  try {
    for (let { bytesRead } = await pending; bytesRead > 0; { bytesRead } = await pending) {
      [filling, spare] = [spare, filling];
      pending = fill();
      yield spare.subarray(0, bytesRead);
    }
  } finally {
    await pending.catch(() => undefined);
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

/** Keeps a promise that is awaited later from counting as an unhandled rejection meanwhile. */
export function settled<Result>(promise: Promise<Result>): Promise<Result> {
  promise.catch(() => undefined);
  return promise;
}

async function writeAll(fd: number, bytes: Uint8Array): Promise<void> {
  for (let done = 0; done < bytes.length;) done += (await writeAsync(fd, bytes, done)).bytesWritten;
}

/**
 * Writes a stream to a file while the next chunk is being produced. Where it must be `durable`, flushing starts
 * early, so that the last flush has little left to do.
 */
export async function writeChunks(
  fd: number,
  chunks: Iterable<Uint8Array> | AsyncIterable<Uint8Array>,
  durable: boolean,
): Promise<void> {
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
      if (durable && (unflushed += chunk.length) >= BYTES_BETWEEN_FLUSHES) {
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

/** Creates a file from a stream, or leaves nothing behind. */
export async function createFile(
  path: string,
  chunks: Iterable<Uint8Array> | AsyncIterable<Uint8Array>,
  { durable, mode = 0o600 }: { durable: boolean; mode?: number },
): Promise<void> {
  const fd = openSync(path, 'wx', mode);
  try {
    if (Array.isArray(chunks) && !durable) for (const chunk of chunks as Uint8Array[]) writeFileSync(fd, chunk);
    else await writeChunks(fd, chunks, durable);
  } catch (error) {
    rmSync(path, { force: true });
    throw error;
  } finally {
    closeSync(fd);
  }
}

export function syncFolder(path: string): void {
  const fd = openSync(path, 'r');
  try {
    fsyncSync(fd);
  } finally {
    closeSync(fd);
  }
}

/** Replaces a small file that only its user may read, all at once and durably. */
export async function replacePrivateFile(path: string, text: string): Promise<void> {
  const temporary = `${path}.${uniqueName()}`;
  await createFile(temporary, [Buffer.from(text)], { durable: true });
  renameSync(temporary, path);
  syncFolder(dirname(path));
}
