/** A stream of bytes. A chunk is valid only until the next one is asked for, since its memory may be used again. */
export type Chunks = Iterable<Uint8Array> | AsyncIterable<Uint8Array>;

export interface SizeLimit {
  bytes: number;
  error: () => Error;
}

export function asChunks(source: Uint8Array | Chunks): Chunks {
  return source instanceof Uint8Array ? [source] : source;
}

/** The same memory, with the methods of a Buffer. */
export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** Passes a stream on, and fails as soon as it is past its limit. */
export class CountedChunks implements AsyncIterable<Uint8Array> {
  size = 0;

  constructor(
    private readonly chunks: Chunks,
    private readonly limit?: SizeLimit,
  ) {}

  async *[Symbol.asyncIterator](): AsyncGenerator<Uint8Array> {
    for await (const chunk of this.chunks) {
      this.size += chunk.length;
      if (this.limit && this.size > this.limit.bytes) throw this.limit.error();
      yield chunk;
    }
  }
}

/** All of a stream in one buffer. */
export async function collect(chunks: Chunks, limit?: SizeLimit): Promise<Buffer> {
  const copies = [];
  for await (const chunk of limit ? new CountedChunks(chunks, limit) : chunks) copies.push(Buffer.from(chunk));
  return copies.length === 1 && copies[0] ? copies[0] : Buffer.concat(copies);
}

/** The same for a stream whose size is known, which saves a copy. Whatever goes beyond that size is left out. */
export async function collectExactly(chunks: Chunks, size: number): Promise<Buffer> {
  const bytes = Buffer.allocUnsafeSlow(size);
  let filled = 0;
  for await (const chunk of chunks) filled += asBuffer(chunk).copy(bytes, filled);
  return bytes.subarray(0, filled);
}

/** A stream whole if it is no longer than `most` bytes, and otherwise as a stream that starts from its beginning. */
export async function wholeIfSmall(source: Chunks, most: number): Promise<Buffer | AsyncGenerator<Uint8Array>> {
  const chunks = Symbol.asyncIterator in source ? source[Symbol.asyncIterator]() : source[Symbol.iterator]();
  const start: Buffer[] = [];
  let size = 0;
  while (size <= most) {
    const next = await chunks.next();
    if (next.done) return Buffer.concat(start);
    start.push(Buffer.from(next.value));
    size += next.value.length;
  }
  return resumed(start, chunks);
}

async function* resumed(start: Buffer[], rest: AsyncIterator<Uint8Array> | Iterator<Uint8Array>) {
  try {
    yield* start.splice(0);
    for (let next = await rest.next(); !next.done; next = await rest.next()) yield next.value;
  } finally {
    await rest.return?.();
  }
}
