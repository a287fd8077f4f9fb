import { createHash, hash } from 'node:crypto';
import { sha256 } from '@noble/hashes/sha2.js';
import type { Chunks } from './bytes.js';
import { SheafError } from './errors.js';

export const VERSION_PATTERN = /^sha256:[0-9a-f]{64}$/;

// Loading `node:crypto` takes as long as hashing this much in JavaScript, and most commands hash less.
const MOST_BYTES_IN_JAVASCRIPT = 6 * 1024;
let bytesBeforeNativePays = MOST_BYTES_IN_JAVASCRIPT;
/** By their bytes. A command often meets the same ones again, as in a document and in its file. */
const hashedInJavaScript = new Map<string, string>();

/** Lets a caller who is about to hash many small things spare them the slow start in JavaScript. */
export function expectToHash(bytes: number): void {
  if (bytes > bytesBeforeNativePays) bytesBeforeNativePays = -1;
}

export function versionOf(bytes: Uint8Array | string): string {
  const text =
    bytes.length <= MOST_BYTES_IN_JAVASCRIPT && bytesBeforeNativePays >= 0
      ? Buffer.from(bytes).toString('latin1')
      : undefined;
  const known = text === undefined ? undefined : hashedInJavaScript.get(text);
  if (known !== undefined) return known;
  bytesBeforeNativePays -= bytes.length;
  // `join` gives one flat string. A template would keep its parts too, which adds up in a large import.
  if (text === undefined || bytesBeforeNativePays < 0) return ['sha256', hash('sha256', bytes)].join(':');
  const version = `sha256:${Buffer.from(sha256(Buffer.from(bytes))).toString('hex')}`;
  hashedInJavaScript.set(text, version);
  return version;
}

export function runningVersion(): { add(chunk: Uint8Array): void; finish(): string } {
  const running = createHash('sha256');
  return { add: (chunk) => void running.update(chunk), finish: () => `sha256:${running.digest('hex')}` };
}

export function damaged(expected: string, actual: string | null, key?: string): SheafError {
  const state = actual === null ? 'is missing' : 'does not match its digest';
  return new SheafError('INTEGRITY_MISMATCH', `the stored content of ${key ?? expected} ${state}`, {
    details: { key, expected, actual },
    help: ['verify'],
  });
}

/** Passes chunks on, but the last only once the digest of them all is right: damaged content never arrives whole. */
export async function* checked(
  chunks: Chunks,
  { version, size, key }: { version: string; size: number; key?: string },
): AsyncGenerator<Uint8Array> {
  const running = runningVersion();
  let seen = 0;
  let last: Uint8Array | undefined;
  for await (const chunk of chunks) {
    running.add(chunk);
    seen += chunk.length;
    if (seen < size) yield chunk;
    else last ??= Buffer.from(chunk);
  }
  const actual = running.finish();
  if (actual !== version) throw damaged(version, seen === 0 ? null : actual, key);
  if (last) yield last;
}
