import { closeSync, mkdirSync, openSync, readSync, rmSync, writeFileSync } from 'node:fs';
import { runningVersion, versionOf } from '../../base/digest.js';
import { uniqueName } from '../../base/files.js';
import type { Chunks, LargeContent, Upload } from '../backend.js';

/** Content up to this size lives in the database. */
export const INLINE_BYTES = 1024 * 1024;
const MEMORY_BYTES = 4 * 1024 * 1024;

/** Bytes that a write can use. With neither `inline` nor `upload`, the store has them already. */
export interface Content {
  version: string;
  size: number;
  inline?: () => Buffer;
  upload?: Upload;
  /** A version of the same document that has the same body, where the writer knows one. It only saves work. */
  sameBodyAs?: string;
}

export interface SizeLimit {
  bytes: number;
  error: () => Error;
}

/** Holds one call's incoming bytes, so that all waiting for them is over before the write lock is taken. */
export class Staging {
  private readonly uploads: Upload[] = [];
  private inMemory = 0;
  private spool: { fd: number; size: number } | undefined;

  constructor(
    private readonly large: LargeContent,
    private readonly temporaryFolder: string,
  ) {}

  async add(source: Uint8Array | Chunks, limit?: SizeLimit): Promise<Content> {
    const most = limit?.bytes ?? Infinity;
    if (source instanceof Uint8Array && source.length <= Math.min(INLINE_BYTES, most)) {
      // A copy, since the caller may change its bytes between their hashing and their writing.
      return this.keep(Buffer.from(source));
    }
    const running = runningVersion();
    let size = 0;
    const counted = (async function* () {
      for await (const chunk of source instanceof Uint8Array ? [source] : source) {
        if ((size += chunk.length) > most && limit) throw limit.error();
        running.add(chunk);
        yield chunk;
      }
    })();
    const start: Buffer[] = [];
    while (size <= INLINE_BYTES) {
      const next = await counted.next();
      if (next.done) return this.keep(Buffer.concat(start));
      start.push(Buffer.from(next.value));
    }
    try {
      const upload = await this.large.upload(resumed(start, counted));
      this.uploads.push(upload);
      return { version: running.finish(), size, upload };
    } finally {
      await counted.return();
    }
  }

  async dispose(): Promise<void> {
    if (this.spool) closeSync(this.spool.fd);
    this.spool = undefined;
    for (const upload of this.uploads.splice(0)) await upload.discard();
  }

  private keep(bytes: Buffer): Content {
    const [version, size] = [versionOf(bytes), bytes.length];
    if ((this.inMemory += size) <= MEMORY_BYTES) return { version, size, inline: () => bytes };
    const spool = (this.spool ??= { fd: this.openSpool(), size: 0 });
    writeFileSync(spool.fd, bytes);
    spool.size += size;
    return { version, size, inline: spooled(spool.fd, spool.size - size, size) };
  }

  /** A file with no name, which cannot outlive its process. */
  private openSpool(): number {
    mkdirSync(this.temporaryFolder, { recursive: true, mode: 0o700 });
    const path = `${this.temporaryFolder}/${uniqueName()}`;
    const fd = openSync(path, 'wx+', 0o600);
    rmSync(path, { force: true });
    return fd;
  }
}

/** Made out here so that the closure does not keep the bytes in memory. */
function spooled(fd: number, position: number, size: number): () => Buffer {
  return () => {
    const bytes = Buffer.allocUnsafeSlow(size);
    if (readSync(fd, bytes, 0, size, position) !== size) throw new Error('a temporary file was cut short');
    return bytes;
  };
}

async function* resumed(start: Buffer[], rest: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  yield* start.splice(0);
  yield* rest;
}
