import { ByteReader } from '../base/byte-reader.js';
import { asChunks } from '../base/bytes.js';
import { nextTurn } from '../base/waiting.js';
import { parseId } from '../document/keys.js';
import { type Caller, requireRole } from '../operations/core/caller.js';
import { JSON_LIMIT } from '../operations/core/json-forms.js';
import type { Operation } from '../operations/core/operation.js';
import { findOperation, onlyLocal } from '../operations/core/request.js';
import { OPERATIONS } from '../operations/table.js';
import { DIGEST_HEADER, FRAMES_TYPE, readFirstLine, readRun } from '../wire/frames.js';
import type { Answer } from './answers.js';
import type { Exchange } from './exchange.js';
import { inputFromJson, type Job } from './job.js';
import { SHORT_BODY_BYTES, SMALL_DOCUMENT_BYTES } from './limits.js';
import { toParcel } from './parcel.js';
import { readObject, storeUpload } from './transfers.js';

const FASTEST_HEARTBEAT_MS = 50;
const SLOWEST_HEARTBEAT_MS = 10_000;

/** A client that asks for it hears a space now and then during long work, and takes the outcome from the envelope alone. */
function startHeartbeat(exchange: Exchange): NodeJS.Timeout | undefined {
  const period = Number(exchange.header('sheaf-heartbeat'));
  if (!(period > 0)) return undefined;
  return setInterval(
    () => exchange.heartbeat(),
    Math.min(Math.max(period, FASTEST_HEARTBEAT_MS), SLOWEST_HEARTBEAT_MS),
  );
}

/** A short read that has arrived whole takes no lock and little memory, so the check in its own snapshot is soon enough. */
async function canBeCheckedLater(exchange: Exchange, { kind, role, localOnly }: Operation): Promise<boolean> {
  if (kind !== 'read' || role !== 'reader' || localOnly || exchange.statedSize > SHORT_BODY_BYTES) return false;
  if (!exchange.incoming.complete) await nextTurn();
  return exchange.incoming.complete;
}

async function storeFrames(exchange: Exchange, caller: Caller): Promise<Answer> {
  const reader = new ByteReader(asChunks(exchange.body()));
  const fields = inputFromJson(
    'promote',
    await readFirstLine(reader, SHORT_BODY_BYTES),
    exchange.header(DIGEST_HEADER),
  );
  return storeUpload(exchange, caller, fields, () => readRun(reader), 'json');
}

/** The input of a read of one object, if that is what a body asks for. */
function asObjectRead({ name, body, digest, isFramed }: Job): Record<string, unknown> | undefined {
  const isShort = body instanceof Uint8Array && body.length <= SHORT_BODY_BYTES && !isFramed;
  return isShort && (name === 'pull' || name === 'doc.read') ? inputFromJson(name, body, digest) : undefined;
}

/** Whether a read only passes an object's bytes on, or parses a small head. */
async function isLight(
  { services }: Exchange,
  { name, reply }: Job,
  fields: Record<string, unknown>,
): Promise<boolean> {
  if (reply === 'frames' && (name === 'pull' || fields.part === 'whole')) return true;
  const { id, part, at, follow } = fields;
  if (typeof id !== 'string' || part || follow || at !== undefined) return false;
  const head = await services.host.store.read((snapshot) => snapshot.head(parseId(id)));
  return (head?.size ?? Infinity) <= SMALL_DOCUMENT_BYTES;
}

/** `POST /v1/ops/<op>`. */
export async function runOperation(exchange: Exchange, name: string): Promise<Answer> {
  const operation = findOperation(OPERATIONS, name);
  exchange.name = name;
  const caller = (await canBeCheckedLater(exchange, operation)) ? undefined : await exchange.identify();
  if (operation.localOnly) throw onlyLocal(name.replace('.', ' '));
  if (caller) requireRole(caller, operation.role);

  const isFramed = exchange.header('content-type') === FRAMES_TYPE;
  if (isFramed && caller && name === 'promote') return storeFrames(exchange, caller);
  // Only files and blobs have no limit.
  const limit = isFramed && ('files' in operation.params || 'content' in operation.params) ? undefined : JSON_LIMIT;
  if (limit && Number(exchange.header('content-length')) > limit.bytes) throw limit.error();
  const body = await toParcel(exchange.services.host.store.layout, exchange.body(), limit);
  const job = exchange.job({
    body,
    isFramed,
    reply: exchange.header('accept')?.includes(FRAMES_TYPE) ? 'frames' : 'json',
  });

  const fields = asObjectRead(job);
  if (fields && (await isLight(exchange, job, fields)))
    return readObject(exchange, { ...job, fields, body: undefined });
  const heartbeat = operation.slow && startHeartbeat(exchange);
  return exchange.runOnThread(job).finally(() => clearInterval(heartbeat));
}
