import { closeSync } from 'node:fs';
import { asChunks, type Chunks, CountedChunks, type SizeLimit, wholeIfSmall } from '../base/bytes.js';
import { CHUNK_BYTES, readChunks, writeChunks } from '../base/files.js';
import { type Layout, openScratchFile } from '../store/layout.js';
import { MOST_BYTES_IN_MEMORY } from './limits.js';

/** Bytes that can pass between threads: in memory, or in a nameless file that whoever has it last must close. */
export type Parcel = Uint8Array | { fd: number; size: number };

export function sizeOfParcel(parcel: Parcel): number {
  return parcel instanceof Uint8Array ? parcel.length : parcel.size;
}

export function isParcel(bytes: Parcel | Chunks): bytes is Parcel {
  return bytes instanceof Uint8Array || 'fd' in bytes;
}

export function chunksOfParcel(bytes: Parcel | Chunks): Chunks {
  if (!isParcel(bytes)) return bytes;
  return bytes instanceof Uint8Array ? [bytes] : readChunks(bytes.fd, 0);
}

export function discardParcel(bytes: Parcel | Chunks | undefined): void {
  if (bytes && 'fd' in bytes) closeSync(bytes.fd);
}

/** Takes in a stream to its end, so that a slow peer holds neither a thread nor memory. */
export async function toParcel(layout: Layout, source: Uint8Array | Chunks, limit?: SizeLimit): Promise<Parcel> {
  const isSmall = source instanceof Uint8Array && source.length <= MOST_BYTES_IN_MEMORY;
  const bytes = isSmall ? source : await wholeIfSmall(piecesOf(source), MOST_BYTES_IN_MEMORY);
  // A view would take all the memory behind it to the other thread.
  if (bytes instanceof Uint8Array) return new Uint8Array(bytes);
  const fd = openScratchFile(layout);
  try {
    const counted = new CountedChunks(bytes, limit);
    await writeChunks(fd, counted, false);
    return { fd, size: counted.size };
  } catch (error) {
    closeSync(fd);
    throw error;
  }
}

async function* piecesOf(source: Uint8Array | Chunks): AsyncGenerator<Uint8Array> {
  for await (const chunk of asChunks(source))
    for (let start = 0; start < chunk.length; start += CHUNK_BYTES) yield chunk.subarray(start, start + CHUNK_BYTES);
}
