import { Readable } from 'node:stream';
import type { Chunks } from '../base/bytes.js';
import { toSheafError, usage } from '../base/errors.js';

/** Content whose digest is checked as it is read. Use one of the two, once. */
export interface Bytes {
  bytes(): Promise<Uint8Array>;
  stream(): AsyncIterable<Uint8Array>;
}

/** Adds the methods of `Bytes`. They are not enumerable, so the receipt prints and compares as it does elsewhere. */
export function withBytes<Receipt extends object>(receipt: Receipt, content: Chunks): Receipt & Bytes {
  let taken = false;
  async function* copies(): AsyncGenerator<Buffer> {
    // A stream that was read to its end would otherwise pass for empty content.
    if (taken) throw usage('the content has been read already; call again to read it again');
    taken = true;
    try {
      for await (const chunk of content) yield Buffer.from(chunk);
    } catch (error) {
      throw toSheafError(error);
    }
  }
  const bytes = async () => {
    const all = [];
    for await (const chunk of copies()) all.push(chunk);
    return all.length === 1 ? all[0] : Buffer.concat(all);
  };
  const stream = () => Readable.from(copies(), { objectMode: false });
  return Object.defineProperties(receipt, { bytes: { value: bytes }, stream: { value: stream } }) as Receipt & Bytes;
}
