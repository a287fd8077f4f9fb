import { closeSync, readSync, writeFileSync } from 'node:fs';
import {
  asChunks,
  type Chunks,
  collectExactly,
  CountedChunks,
  type SizeLimit,
  wholeIfSmall,
} from '../../base/bytes.js';
import { runningVersion, versionOf } from '../../base/digest.js';
import { DocumentText, type Reading } from '../../document/reading.js';
import { MAX_DOCUMENT_BYTES } from '../../document/text.js';
import type { LargeContent, Upload } from '../backend.js';
import { type Layout, openScratchFile } from '../layout.js';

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
  /** What has been parsed of these bytes as a document. It only saves work. */
  reading?: Reading;
}

/** Holds one call's incoming bytes, so that all waiting for them is over before the write lock is taken. */
export class Staging {
  private readonly uploads: Upload[] = [];
  private inMemory = 0;
  private readAheadBytes = 0;
  private spool: { fd: number; size: number } | undefined;

  constructor(
    private readonly large: LargeContent,
    private readonly layout: Layout,
  ) {}

  async add(source: Uint8Array | Chunks, limit?: SizeLimit): Promise<Content> {
    const most = limit?.bytes ?? Infinity;
    if (source instanceof Uint8Array && source.length <= Math.min(INLINE_BYTES, most)) {
      // A copy, since the caller may change its bytes between their hashing and their writing.
      return this.keep(Buffer.from(source));
    }
    const running = runningVersion();
    const counted = new CountedChunks(asChunks(source), limit);
    async function* hashed() {
      for await (const chunk of counted) {
        running.add(chunk);
        yield chunk;
      }
    }
    const stream = hashed();
    try {
      const bytes = await wholeIfSmall(stream, INLINE_BYTES);
      if (Buffer.isBuffer(bytes)) return this.keep(bytes);
      const upload = await this.large.upload(bytes);
      this.uploads.push(upload);
      return { version: running.finish(), size: counted.size, upload };
    } finally {
      await stream.return();
    }
  }

  /**
   * Parses a staged document, before any lock is taken. A call that brings many has only their headers read, since all
   * that is read stays in memory until the commit.
   */
  async readAhead(content: Content, { withBody } = { withBody: true }): Promise<void> {
    const { inline, upload, size } = content;
    if (size > MAX_DOCUMENT_BYTES) return;
    const text = new DocumentText(inline?.() ?? (await collectExactly(upload?.read() ?? [], size)));
    const header = text.readHeader();
    const readsBody = withBody && !header.fault && this.readAheadBytes <= MEMORY_BYTES;
    this.readAheadBytes += size;
    content.reading = readsBody ? { header, body: text.readBody() } : { header };
  }

  async dispose(): Promise<void> {
    if (this.spool) closeSync(this.spool.fd);
    this.spool = undefined;
    for (const upload of this.uploads.splice(0)) await upload.discard();
  }

  private keep(bytes: Buffer): Content {
    const version = versionOf(bytes);
    const size = bytes.length;
    this.inMemory += size;
    if (this.inMemory <= MEMORY_BYTES) return { version, size, inline: () => bytes };
    this.spool ??= { fd: openScratchFile(this.layout), size: 0 };
    const { fd, size: position } = this.spool;
    writeFileSync(fd, bytes);
    this.spool.size += size;
    return { version, size, inline: spooled(fd, position, size) };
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
