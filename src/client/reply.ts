import { ByteReader } from '../base/byte-reader.js';
import { collect } from '../base/digest.js';
import { hasCode, SheafError, toSheafError } from '../base/errors.js';
import { isFields } from '../document/header/fields.js';
import type { Envelope } from '../protocol/envelope.js';
import type { Chunks } from '../store/backend.js';
import { DIGEST_HEADER, FRAMES_TYPE, isReportedError, parseChecked, readFirstLine, readRun } from '../wire/frames.js';
import { NoAnswer, type Reply } from './http.js';
import { WHOLE_BYTES } from './request-body.js';

/** About the longest text that V8 can hold. */
const MAX_ENVELOPE_BYTES = 500 * 1024 * 1024;

/** What a server answered. With `wholeObject`, the content must have the version that the receipt names. */
export async function decodeReply(
  reply: Reply,
  origin: string,
  wholeObject: boolean,
): Promise<{ envelope: Envelope; content?: Chunks }> {
  const reader = new ByteReader(reply.body);
  const envelope = await readEnvelope(reply, reader).catch((error: unknown) => {
    reply.discard();
    throw new NoAnswer(toSheafError(error), true);
  });
  if (!envelope) {
    reply.discard();
    throw notSheaf(reply, origin);
  }
  if (reply.headers['content-type'] !== FRAMES_TYPE) {
    await finish(reader);
    return { envelope };
  }
  const { version, size_bytes: size } = envelope.result as { version: string; size_bytes: number };
  const content = readContent(reply, reader, wholeObject ? version : undefined);
  return { envelope, content: size <= WHOLE_BYTES ? [await collect(content)] : content };
}

/** Undefined where the reply is something else, such as a proxy's page. */
async function readEnvelope({ headers }: Reply, reader: ByteReader): Promise<Envelope | undefined> {
  const type = headers['content-type']?.split(';')[0];
  if (type !== 'application/json' && type !== FRAMES_TYPE) return undefined;
  try {
    const value = parseChecked(await readFirstLine(reader, MAX_ENVELOPE_BYTES), headers[DIGEST_HEADER]);
    const fits = isFields(value) && value.v === 1 && (value.ok ? isFields(value.result) : isReportedError(value.error));
    return fits ? (value as unknown as Envelope) : undefined;
  } catch (error) {
    if (hasCode(error, 'USAGE')) return undefined;
    throw error;
  }
}

/** A proxy that lost its server, or its answer, cannot tell what became of the request. */
function notSheaf({ status, headers: { location } }: Reply, origin: string): NoAnswer {
  const code = status >= 500 || status === 429 ? 'TRANSIENT' : status === 401 ? 'AUTH_REQUIRED' : 'RUNTIME';
  const message = `${origin} answered with HTTP ${status}, and not as a Sheaf server${location ? '; redirects are not followed' : ''}`;
  const failure = new SheafError(code, message, { details: { reason: 'not_sheaf', status, location } });
  return new NoAnswer(failure, status < 300 || status >= 500);
}

async function* readContent(reply: Reply, reader: ByteReader, version?: string): AsyncGenerator<Uint8Array> {
  let whole = false;
  try {
    yield* readRun(reader, version);
    whole = true;
  } finally {
    if (whole) await finish(reader);
    else reply.discard();
  }
}

/** Frees the connection for the next call. All of the answer is in, so a failure here is of no account. */
async function finish(reader: ByteReader): Promise<void> {
  await reader.some(1).catch(() => undefined);
}
