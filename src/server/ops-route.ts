import { ByteReader } from '../client/byte-reader.js';
import { framed, frameLine, FRAMES_TYPE, unframedRequest } from '../client/frames.js';
import { requireRole } from '../operations/access.js';
import { onlyLocal } from '../operations/dispatch.js';
import { fromJson, jsonTooLarge, MAX_JSON_BYTES, parseJson, withContent } from '../operations/json-forms.js';
import { findOperation } from '../operations/request.js';
import { type OperationName, OPERATIONS } from '../operations/table.js';
import type { Outcome } from '../output/envelope.js';
import type { Exchange } from './exchange.js';

async function readJson(exchange: Exchange): Promise<unknown> {
  if (Number(exchange.header('content-length')) > MAX_JSON_BYTES) throw jsonTooLarge();
  const chunks = [];
  let size = 0;
  for await (const chunk of exchange.body()) {
    if ((size += chunk.length) > MAX_JSON_BYTES) throw jsonTooLarge();
    chunks.push(chunk);
  }
  return size === 0 ? {} : fromJson(parseJson(Buffer.concat(chunks)));
}

/** A client that asks for it hears a space now and then during long work, and takes the outcome from the envelope alone. */
function startHeartbeat(exchange: Exchange): NodeJS.Timeout | undefined {
  const period = Number(exchange.header('sheaf-heartbeat'));
  const beat = () => {
    if (!exchange.incoming.complete) return;
    if (!exchange.outgoing.headersSent)
      exchange.start(200, { 'content-type': 'application/json', 'x-accel-buffering': 'no' });
    exchange.outgoing.write(' ');
  };
  return period > 0 ? setInterval(beat, Math.min(Math.max(period, 50), 10_000)) : undefined;
}

async function* framedOutcome(exchange: Exchange, outcome: Outcome): AsyncGenerator<Uint8Array> {
  yield frameLine(exchange.envelope(outcome));
  yield* framed(outcome.content ?? [], 'report');
}

/** `POST /v1/ops/<op>`. */
export async function runOperation(exchange: Exchange, name: string): Promise<void> {
  const operation = findOperation(OPERATIONS, name);
  exchange.command = name;
  const caller = await exchange.identify();
  if (operation.localOnly) throw onlyLocal(name.replace('.', ' '));
  requireRole(caller, operation.role);
  const streamed = exchange.header('content-type') === FRAMES_TYPE;
  const input = streamed
    ? await unframedRequest(new ByteReader(exchange.body()), 'files' in operation.params)
    : await readJson(exchange);
  // A batch request can be sent as it is, with its `op`.
  if ((input as { op?: unknown } | null)?.op === name) delete (input as { op?: unknown }).op;
  const heartbeat = operation.slow && startHeartbeat(exchange);
  const outcome = await exchange.call(name as OperationName, input, streamed).finally(() => clearInterval(heartbeat));
  if (outcome.content && exchange.header('accept')?.includes(FRAMES_TYPE)) {
    exchange.start(200, { 'content-type': FRAMES_TYPE });
    await exchange.sendChunks(framedOutcome(exchange, outcome));
  } else exchange.sendJson(200, exchange.envelope(await withContent(outcome)));
}
