import { ByteReader } from '../base/byte-reader.js';
import { type Chunks, collect } from '../base/bytes.js';
import { type SheafError, SystemFailure, toSheafError, usage } from '../base/errors.js';
import type { Cancellation } from '../base/waiting.js';
import { isFields } from '../document/header/fields.js';
import { authenticate, type Credentials } from '../operations/core/caller.js';
import { Call } from '../operations/core/dispatch.js';
import type { Host } from '../operations/core/host.js';
import { fromJson, parseJsonRequest, withContent } from '../operations/core/json-forms.js';
import { findOperation, keysOf, parseRequest } from '../operations/core/request.js';
import { OPERATIONS, type ReceiptOf } from '../operations/table.js';
import type { Outcome, Trace } from '../protocol/envelope.js';
import type { Store } from '../store/store.js';
import { readFiles, readFirstLine, readRun, unchanged } from '../wire/frames.js';
import { type Answer, failureAnswer, framedAnswer, objectAnswer, receiptAnswer } from './answers.js';
import type { Subject } from './log.js';
import { chunksOfParcel, type Parcel } from './parcel.js';
import { statusOf } from './status.js';

/** The entity tags of a request's `If-Match` and `If-None-Match`. */
export interface Conditions {
  required?: string[];
  excluded?: string[];
}

/** One call that a request asks for, as data that any thread can answer. */
export interface Job<Bytes extends Parcel | Chunks = Parcel> {
  name: string;
  credentials: Credentials;
  trace: Trace;
  /** The input, where the route has put it together. `body` is then its content, if it has any. */
  fields?: Record<string, unknown>;
  /** With no `fields`, the input as JSON or as frames. */
  body?: Bytes;
  isFramed?: boolean;
  /** The request's `Sheaf-Digest`, which also asks for one on the reply. */
  digest?: string;
  /** `json`: an envelope. `frames`: the same, with any bytes as frames. `object`: as the object routes answer. */
  reply: 'json' | 'frames' | 'object';
  conditions?: Conditions;
}

/** A caller who is not let in learns nothing else, not even that the request was malformed. */
export async function refusalFor(store: Store, token: string | undefined, error: unknown): Promise<SheafError> {
  const failure = toSheafError(error);
  const isJudged = failure.revision !== undefined || failure instanceof SystemFailure || statusOf(failure) === 401;
  if (isJudged) return failure;
  return store
    .read((snapshot) => authenticate(snapshot, { token, needsToken: true }))
    .then(() => failure, toSheafError);
}

/** The input that a body of JSON stands for. A batch request can be sent as it is, with its `op`. */
export function inputFromJson(name: string, json: Uint8Array, digest: string | undefined): Record<string, unknown> {
  const given = json.length === 0 && digest === undefined ? {} : parseJsonRequest(unchanged(json, digest));
  if (!isFields(given)) throw usage('the request must be an object');
  return fromJson(given.op === name ? { ...given, op: undefined } : given);
}

async function inputOf({
  name,
  fields,
  body = new Uint8Array(),
  isFramed,
  digest,
}: Job<Parcel | Chunks>): Promise<Record<string, unknown>> {
  const { params } = findOperation(OPERATIONS, name);
  if (fields)
    return 'content' in params
      ? { ...fields, content: body instanceof Uint8Array ? body : chunksOfParcel(body) }
      : fields;
  if (!isFramed)
    return inputFromJson(name, body instanceof Uint8Array ? body : await collect(chunksOfParcel(body)), digest);
  // The bytes are left in the stream, for the operation to take in.
  const reader = new ByteReader(chunksOfParcel(body));
  const input = inputFromJson(name, await readFirstLine(reader), digest);
  return 'files' in params ? { ...input, files: readFiles(reader) } : { ...input, content: readRun(reader) };
}

/** `about` is filled in as far as the call gets. */
export async function runJobCall(
  host: Host,
  job: Job<Parcel | Chunks>,
  cancellation?: Cancellation,
  about: Subject = {},
): Promise<Outcome> {
  const call = new Call(
    host,
    job.credentials,
    parseRequest(OPERATIONS, job.name, await inputOf(job)),
    job.trace,
    cancellation,
  );
  const { from, prefix } = call.request.input;
  about.key = [...keysOf(call.request), from, prefix].find((name) => typeof name === 'string');
  await call.prepare(false);
  try {
    return await call.run();
  } finally {
    about.member = call.caller?.member ?? undefined;
  }
}

/** Runs a job to its answer. A failure is an answer too. */
export async function answerJob(host: Host, job: Job<Parcel | Chunks>, cancellation?: Cancellation): Promise<Answer> {
  const about: Subject = {};
  return Object.assign(await answerOf(host, job, runJobCall(host, job, cancellation, about)), { about });
}

async function answerOf(host: Host, job: Job<Parcel | Chunks>, running: Promise<Outcome>): Promise<Answer> {
  try {
    const outcome = await running;
    if (outcome.content && job.reply === 'object') return objectAnswer(job, outcome as Outcome<ReceiptOf<'pull'>>);
    if (outcome.content && job.reply === 'frames') return framedAnswer(host.store, job, outcome, outcome.content);
    return receiptAnswer(host.store, job, await withContent(outcome));
  } catch (error) {
    return failureAnswer(host.store, job, await refusalFor(host.store, job.credentials.token, error));
  }
}
