import type { OutgoingMessage } from 'node:http';
import type { Chunks } from '../base/bytes.js';

const SMALLEST_WRITE = 64 * 1024;

/** Resolves once the chunk has left, so that its memory may be used again. False where the peer has gone. */
export function send(message: OutgoingMessage, chunk: Uint8Array): Promise<boolean> {
  return new Promise((resolve) => {
    if (message.destroyed) return resolve(false);
    const gone = () => resolve(false);
    message.once('close', gone).write(chunk, (error) => {
      message.off('close', gone);
      resolve(!error);
    });
  });
}

/** Joins small chunks, so that each is not a packet of its own. */
export async function* gathered(chunks: Chunks): AsyncGenerator<Uint8Array> {
  const buffer = Buffer.allocUnsafeSlow(SMALLEST_WRITE);
  let filled = 0;
  for await (const chunk of chunks) {
    if (filled > 0 && filled + chunk.length > SMALLEST_WRITE) {
      yield buffer.subarray(0, filled);
      filled = 0;
    }
    if (chunk.length >= SMALLEST_WRITE) yield chunk;
    else {
      buffer.set(chunk, filled);
      filled += chunk.length;
    }
  }
  if (filled > 0) yield buffer.subarray(0, filled);
}
