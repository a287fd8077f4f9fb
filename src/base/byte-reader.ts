import { asBuffer, type Chunks } from './bytes.js';

/** Takes lines and counted runs of bytes off a stream. What it returns is valid only until it is asked again. */
export class ByteReader {
  private readonly source: Iterator<Uint8Array, unknown> | AsyncIterator<Uint8Array, unknown>;
  private buffered: Buffer = Buffer.alloc(0);
  private skipping = false;

  constructor(chunks: Chunks) {
    this.source = Symbol.asyncIterator in chunks ? chunks[Symbol.asyncIterator]() : chunks[Symbol.iterator]();
  }

  /**
   * The next line without its LF, or undefined at the end. A line over the limit is reported as soon as it is known
   * to be, and the next call passes over the rest of it without keeping it.
   */
  async line(limit: number): Promise<Buffer | 'too long' | undefined> {
    const parts: Buffer[] = [];
    let length = 0;
    while (this.buffered.length > 0 || (await this.fill())) {
      const end = this.buffered.indexOf(10);
      const part = end < 0 ? this.buffered : this.buffered.subarray(0, end);
      this.buffered = this.buffered.subarray(end < 0 ? part.length : end + 1);
      const wasSkipping = this.skipping;
      if (!wasSkipping) length += part.length;
      const tooLong = length > limit;
      this.skipping = (wasSkipping || tooLong) && end < 0;
      if (tooLong) return 'too long';
      if (wasSkipping) continue;
      if (end >= 0) return parts.length === 0 ? part : Buffer.concat([...parts, part]);
      parts.push(Buffer.from(part));
    }
    return length > 0 ? Buffer.concat(parts) : undefined;
  }

  /** At most that many bytes, or undefined at the end. */
  async some(most: number): Promise<Buffer | undefined> {
    if (this.buffered.length === 0 && !(await this.fill())) return undefined;
    const taken = this.buffered.subarray(0, most);
    this.buffered = this.buffered.subarray(taken.length);
    return taken;
  }

  private async fill(): Promise<boolean> {
    for (let next = await this.source.next(); !next.done; next = await this.source.next()) {
      this.buffered = asBuffer(next.value);
      if (this.buffered.length > 0) return true;
    }
    return false;
  }
}
