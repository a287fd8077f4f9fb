import type { ByteReader } from '../base/byte-reader.js';
import { asChunks, type Chunks, collect } from '../base/bytes.js';
import { runningVersion, versionOf } from '../base/digest.js';
import { EXIT_STATUS, SheafError, SystemFailure, toSheafError } from '../base/errors.js';
import { isFields } from '../document/header/fields.js';
import { bytesOf } from '../operations/core/byte-params.js';
import { jsonTooLarge, MAX_JSON_BYTES, parseJson } from '../operations/core/json-forms.js';
import { checkLine, invalid } from '../operations/core/params.js';
import { type Envelope, envelopeError, errorFrom } from '../protocol/envelope.js';
import { jsonLine } from '../protocol/json.js';

/**
 * A line of JSON, and then runs of raw bytes, for `--remote`. A run is any number of `<length>` lines, each followed
 * by that many bytes, and then a line with its `version`, or with the `error` that cut it short.
 */
export const FRAMES_TYPE = 'application/vnd.sheaf.frames';

/** The digest of a message's JSON: its whole body, or the first line of its frames, with the LF in both cases. */
export const DIGEST_HEADER = 'sheaf-digest';

const MAX_FRAME_LINE_BYTES = 64 * 1024;

export function changedOnTheWay(expected?: unknown, actual?: string): SheafError {
  return new SheafError('INTEGRITY_MISMATCH', 'the bytes changed on their way', {
    details: { reason: 'changed_in_transit', expected, actual },
  });
}

export function cutShort(cause?: unknown): SheafError {
  const details = { reason: 'cut_short' };
  return new SystemFailure('TRANSIENT', 'the stream ended before its last byte', { details, cause });
}

/** A message's JSON, once it is known to be what was sent. */
export function unchanged(json: Uint8Array, digest: unknown): Uint8Array {
  if (digest !== undefined && digest !== versionOf(json)) throw changedOnTheWay(digest, versionOf(json));
  return json;
}

export function frameLine(value: unknown): Buffer {
  return Buffer.from(jsonLine(value));
}

/** With `version`, the bytes are known to have it, and are not hashed again. */
async function* run(source: Uint8Array | Chunks, version?: string): AsyncGenerator<Uint8Array> {
  const running = runningVersion();
  for await (const chunk of asChunks(source)) {
    if (version === undefined) running.add(chunk);
    yield frameLine(chunk.length);
    yield chunk;
  }
  yield frameLine({ version: version ?? running.finish() });
}

/** A reply: the envelope, then the run of its content. */
export async function* framedReply(envelope: Buffer, content: Chunks, version?: string): AsyncGenerator<Uint8Array> {
  yield envelope;
  try {
    yield* run(content, version);
  } catch (error) {
    yield frameLine({ error: envelopeError(toSheafError(error)) });
  }
}

/** A request: its input, then the run of its content. */
export async function* framedContent(input: Buffer, content: unknown): AsyncGenerator<Uint8Array> {
  yield input;
  yield* run(bytesOf(content, 'content'));
}

/** A request: its input, then two runs for each file, of its path in JSON and of its content, then a run of `null`. */
export async function* framedFiles(
  input: Buffer,
  files: Iterable<unknown> | AsyncIterable<unknown>,
): AsyncGenerator<Uint8Array> {
  yield input;
  for await (const file of files) {
    if (!isFields(file)) throw invalid('files', 'a list of objects with a path and content');
    yield* run(frameLine(checkLine(file.path, 'path')));
    yield* run(bytesOf(file.content, 'content'));
  }
  yield* run(frameLine(null));
}

/** The first line of a message, with its LF. */
export async function readFirstLine(reader: ByteReader, limit = MAX_JSON_BYTES): Promise<Buffer> {
  const line = await reader.line(limit);
  if (line === 'too long') throw jsonTooLarge();
  if (line === undefined) throw cutShort();
  return Buffer.concat([line, Buffer.from('\n')]);
}

/** The length of the next frame, or the line that ends the run. */
async function readFrameStart(reader: ByteReader): Promise<number | { version?: unknown; error?: unknown }> {
  const line = await reader.line(MAX_FRAME_LINE_BYTES);
  if (line === undefined) throw cutShort();
  let value: unknown;
  try {
    value = line === 'too long' ? undefined : parseJson(line);
  } catch {
    throw changedOnTheWay();
  }
  if (isFields(value) || (typeof value === 'number' && Number.isSafeInteger(value))) return value;
  throw changedOnTheWay();
}

/** The bytes of one run, which must have `version` if that is given. The last chunk waits for the digest to be right. */
export async function* readRun(reader: ByteReader, version?: string): AsyncGenerator<Uint8Array> {
  const running = runningVersion();
  let held: Buffer | undefined;
  let start = await readFrameStart(reader);
  for (; typeof start === 'number'; start = await readFrameStart(reader)) {
    for (let left = start; left > 0;) {
      const chunk = await reader.some(left);
      if (!chunk) throw cutShort();
      if (held) yield held;
      running.add(chunk);
      left -= chunk.length;
      // Only the end of a frame can be the end of the run. It is copied, since the reader may reuse its memory.
      held = left === 0 ? Buffer.from(chunk) : undefined;
      if (!held) yield chunk;
    }
  }
  if (isReportedError(start.error)) throw errorFrom(start.error);
  const [expected, actual] = [version ?? start.version, running.finish()];
  if (actual !== expected) throw changedOnTheWay(expected, actual);
  if (held) yield held;
}

export function isReportedError(value: unknown): value is NonNullable<Envelope['error']> {
  return (
    isFields(value) &&
    typeof value.code === 'string' &&
    Object.hasOwn(EXIT_STATUS, value.code) &&
    isFields(value.details)
  );
}

async function readPath(reader: ByteReader): Promise<unknown> {
  return parseJson(
    await collect(readRun(reader), { bytes: MAX_FRAME_LINE_BYTES, error: () => invalid('path', 'a key') }),
  );
}

export async function* readFiles(reader: ByteReader): AsyncGenerator<{ path: unknown; content: Chunks }> {
  for (let path = await readPath(reader); path !== null; path = await readPath(reader))
    yield { path, content: readRun(reader) };
}
