import { ByteReader } from '../base/byte-reader.js';
import { versionOf } from '../base/digest.js';
import { isFields } from '../document/header/fields.js';
import { requireRole } from '../operations/core/caller.js';
import { onlyLocal } from '../operations/core/dispatch.js';
import { fromJson, jsonTooLarge, MAX_JSON_BYTES, withContent } from '../operations/core/json-forms.js';
import type { Operation } from '../operations/core/operation.js';
import { findOperation } from '../operations/core/request.js';
import { type OperationName, OPERATIONS } from '../operations/table.js';
import type { Outcome } from '../protocol/envelope.js';
import type { Chunks } from '../store/backend.js';
import {
  DIGEST_HEADER,
  framedReply,
  frameLine,
  FRAMES_TYPE,
  parseChecked,
  readFiles,
  readFirstLine,
  readRun,
} from '../wire/frames.js';
import type { Exchange } from './exchange.js';

const SHORT_BODY_BYTES = 4096;

const [FASTEST_HEARTBEAT_MS, SLOWEST_HEARTBEAT_MS] = [50, 10_000];

function chunksOf(exchange: Exchange): Chunks {
  const body = exchange.body();
  return Buffer.isBuffer(body) ? [body] : body;
}

async function readJson(exchange: Exchange): Promise<unknown> {
  if (Number(exchange.header('content-length')) > MAX_JSON_BYTES) throw jsonTooLarge();
  const chunks = [];
  let size = 0;
  for await (const chunk of chunksOf(exchange)) {
    if ((size += chunk.length) > MAX_JSON_BYTES) throw jsonTooLarge();
    chunks.push(chunk);
  }
  const digest = exchange.header(DIGEST_HEADER);
  return size === 0 && digest === undefined ? {} : fromJson(parseChecked(Buffer.concat(chunks), digest));
}

/** The bytes are left in the stream, for the operation to take in. */
async function readFrames(exchange: Exchange, { params }: Operation): Promise<unknown> {
  const reader = new ByteReader(chunksOf(exchange));
  const input = parseChecked(await readFirstLine(reader), exchange.header(DIGEST_HEADER));
  if (!isFields(input)) return input;
  return 'files' in params ? { ...input, files: readFiles(reader) } : { ...input, content: readRun(reader) };
}

/** A client that asks for it hears a space now and then during long work, and takes the outcome from the envelope alone. */
function startHeartbeat(exchange: Exchange): NodeJS.Timeout | undefined {
  const period = Number(exchange.header('sheaf-heartbeat'));
  if (!(period > 0)) return undefined;
  const beat = () => {
    if (!exchange.incoming.complete) return;
    if (!exchange.outgoing.headersSent)
      exchange.start(200, { 'content-type': 'application/json', 'x-accel-buffering': 'no' });
    exchange.outgoing.write(' ');
  };
  return setInterval(beat, Math.min(Math.max(period, FASTEST_HEARTBEAT_MS), SLOWEST_HEARTBEAT_MS));
}

function sendFrames(exchange: Exchange, outcome: Outcome, content: Chunks, version?: string): Promise<void> {
  const envelope = frameLine(exchange.envelope(outcome));
  exchange.start(200, { 'content-type': FRAMES_TYPE, [DIGEST_HEADER]: versionOf(envelope) });
  return exchange.sendChunks(framedReply(envelope, content, version));
}

/** `POST /v1/ops/<op>`. */
export async function runOperation(exchange: Exchange, name: string): Promise<void> {
  const operation = findOperation(OPERATIONS, name);
  exchange.command = name;
  // A short read takes no lock and little memory, so the check in its own snapshot is soon enough.
  const isShortRead = operation.kind === 'read' && Number(exchange.header('content-length')) <= SHORT_BODY_BYTES;
  const caller =
    isShortRead && operation.role === 'reader' && !operation.localOnly ? undefined : await exchange.identify();
  if (operation.localOnly) throw onlyLocal(name.replace('.', ' '));
  if (caller) requireRole(caller, operation.role);
  const framed = exchange.header('content-type') === FRAMES_TYPE;
  const input = await (framed ? readFrames(exchange, operation) : readJson(exchange));
  // A batch request can be sent as it is, with its `op`.
  if (isFields(input) && input.op === name) delete input.op;
  const heartbeat = operation.slow && startHeartbeat(exchange);
  const outcome = await exchange.call(name as OperationName, input, framed).finally(() => clearInterval(heartbeat));
  if (!outcome.content || !exchange.header('accept')?.includes(FRAMES_TYPE))
    return exchange.sendJson(200, exchange.envelope(await withContent(outcome)));
  const checkedVersion = name === 'pull' ? (outcome.result as { version: string }).version : undefined;
  return sendFrames(exchange, outcome, outcome.content, checkedVersion);
}
