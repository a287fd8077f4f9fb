import { ByteReader } from '../base/byte-reader.js';
import { type Chunks, collect } from '../base/bytes.js';
import { hasCode, SheafError, toSheafError } from '../base/errors.js';
import { isFields } from '../document/header/fields.js';
import { parseJson } from '../operations/core/json-forms.js';
import type { Envelope } from '../protocol/envelope.js';
import { DIGEST_HEADER, FRAMES_TYPE, isReportedError, readFirstLine, readRun, unchanged } from '../wire/frames.js';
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
    const value = parseJson(unchanged(await readFirstLine(reader, MAX_ENVELOPE_BYTES), headers[DIGEST_HEADER]));
    const fits = isFields(value) && value.v === 1 && (value.ok ? isFields(value.result) : isReportedError(value.error));
    return fits ? (value as unknown as Envelope) : undefined;
  } catch (error) {
    if (hasCode(error, 'USAGE')) return undefined;
    throw error;
  }
}

/** The seconds that a reply asks the caller to wait, as a detail of its error. The header may also give a date. */
export function retryAfterOf({ headers }: Reply): { retry_after?: number } {
  const asked = headers['retry-after'] ?? '';
  const seconds = /^\d+$/.test(asked) ? Number(asked) : Math.ceil((Date.parse(asked) - Date.now()) / 1000);
  return seconds > 0 ? { retry_after: seconds } : {};
}

/** A proxy that lost its server, or its answer, cannot tell what became of the request. */
function notSheaf(reply: Reply, origin: string): NoAnswer {
  const {
    status,
    headers: { location },
  } = reply;
  const lasting = status === 401 || status === 407 ? 'AUTH_REQUIRED' : 'RUNTIME';
  const code = status >= 500 || status === 429 ? 'TRANSIENT' : lasting;
  const message = `${origin} answered with HTTP ${status}, and not as a Sheaf server${location ? '; redirects are not followed' : ''}`;
  const failure = new SheafError(code, message, {
    details: { reason: 'not_sheaf', status, location, ...retryAfterOf(reply) },
  });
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
