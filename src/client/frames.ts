import { isFields } from '../document/fields.js';
import { bytesOf, type SourceFile } from '../operations/byte-params.js';
import { jsonTooLarge, MAX_JSON_BYTES, parseJson } from '../operations/json-forms.js';
import { type Envelope, envelopeError, errorFrom } from '../output/envelope.js';
import { SheafError, toSheafError, usage } from '../output/errors.js';
import { jsonLine } from '../output/json.js';
import type { Chunks } from '../store/backend.js';
import { runningVersion } from '../store/digest.js';
import type { ByteReader } from './byte-reader.js';

/**
 * JSON lines with raw bytes between them, for `--remote`. A run of bytes is any number of `<length>` lines, each
 * followed by that many bytes, and then a line with its `version`, or with the `error` that cut it short.
 */
export const FRAMES_TYPE = 'application/vnd.sheaf.frames';

export function frameLine(value: unknown): Buffer {
  return Buffer.from(jsonLine(value));
}

export async function* framed(chunks: Uint8Array | Chunks, onFailure: 'throw' | 'report'): AsyncGenerator<Uint8Array> {
  const running = runningVersion();
  try {
    for await (const chunk of chunks instanceof Uint8Array ? [chunks] : chunks) {
      running.add(chunk);
      yield frameLine(chunk.length);
      yield chunk;
    }
  } catch (error) {
    if (onFailure === 'throw') throw error;
    yield frameLine({ error: envelopeError(toSheafError(error)) });
    return;
  }
  yield frameLine({ version: running.finish() });
}

function cutShort(): SheafError {
  return new SheafError('TRANSIENT', 'the stream ended before its last byte', { details: { reason: 'cut_short' } });
}

export async function readFrameLine(reader: ByteReader, limit = MAX_JSON_BYTES): Promise<unknown> {
  const line = await reader.line(limit);
  if (line === 'too long') throw jsonTooLarge();
  if (line === undefined) throw cutShort();
  return parseJson(line);
}

/** The bytes of one run. The last chunk is held back until the digest is known to be right. */
export async function* unframed(reader: ByteReader): AsyncGenerator<Uint8Array> {
  const running = runningVersion();
  let held: Buffer | undefined;
  for (;;) {
    const line = await readFrameLine(reader, 65_536);
    if (isFields(line) && line.error) throw errorFrom(line.error as NonNullable<Envelope['error']>);
    if (isFields(line)) {
      const [expected, actual] = [line.version, running.finish()];
      if (actual !== expected)
        throw new SheafError('INTEGRITY_MISMATCH', 'the bytes changed on their way', { details: { expected, actual } });
      if (held) yield held;
      return;
    }
    if (!Number.isSafeInteger(line)) throw usage('the stream is not in frames');
    for (let left = line as number; left > 0;) {
      // A socket never reuses its buffers, so a chunk can be held without a copy.
      const chunk = await reader.some(left);
      if (!chunk) throw cutShort();
      if (held) yield held;
      running.add((held = chunk));
      left -= chunk.length;
    }
  }
}

/** A request: its input as a line, then the run of its `content`, or a path line and a run for each of its `files`. */
export async function* framedRequest({
  content,
  files,
  ...input
}: Record<string, unknown>): AsyncGenerator<Uint8Array> {
  yield frameLine(input);
  if (content !== undefined) {
    yield* framed(bytesOf(content, 'content'), 'throw');
    return;
  }
  for await (const file of files as AsyncIterable<SourceFile>) {
    yield frameLine(file.path);
    yield* framed(bytesOf(file.content, 'content'), 'throw');
  }
  yield frameLine(null);
}

export async function unframedRequest(reader: ByteReader, hasFiles: boolean): Promise<unknown> {
  const input = await readFrameLine(reader);
  async function* files() {
    for (let path = await readFrameLine(reader, 65_536); path !== null; path = await readFrameLine(reader, 65_536))
      yield { path, content: unframed(reader) };
  }
  return isFields(input) ? { ...input, ...(hasFiles ? { files: files() } : { content: unframed(reader) }) } : input;
}
