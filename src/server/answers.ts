import type { Chunks } from '../base/bytes.js';
import { versionOf } from '../base/digest.js';
import { SheafError } from '../base/errors.js';
import { localOrigin } from '../operations/core/host.js';
import { staleHead } from '../operations/core/preconditions.js';
import type { ReceiptOf } from '../operations/table.js';
import { type Envelope, envelopeOf, type Outcome } from '../protocol/envelope.js';
import { envelopeLine } from '../protocol/json.js';
import type { Store } from '../store/store.js';
import { DIGEST_HEADER, framedReply, frameLine, FRAMES_TYPE } from '../wire/frames.js';
import type { Job } from './job.js';
import type { Subject } from './log.js';
import type { Parcel } from './parcel.js';
import { statusOf } from './status.js';

export interface Answer<Bytes extends Parcel | Chunks = Parcel | Chunks> {
  status: number;
  headers: Record<string, string>;
  body: Bytes;
  /** About how many bytes the body has. */
  size: number;
  /** For the log. */
  about?: Subject;
}

export function jsonAnswer(status: number, value: object, { isSigned = false } = {}): Answer<Uint8Array> {
  const body = Buffer.from(envelopeLine(value));
  const headers = {
    'content-type': 'application/json',
    'content-length': String(body.length),
    ...(isSigned && { [DIGEST_HEADER]: versionOf(body) }),
  };
  return { status, headers, body, size: body.length };
}

type JobLabel = Pick<Job, 'name' | 'trace' | 'digest'>;

function envelopeFor(store: Store, { name, trace }: JobLabel, ending: Outcome | SheafError): Envelope {
  const isStranger = ending instanceof SheafError && statusOf(ending) === 401;
  return envelopeOf({ ...(!isStranger && localOrigin(store)), executor: 'remote' }, name, trace, ending);
}

export function failureAnswer(store: Store, job: JobLabel, failure: SheafError): Answer<Uint8Array> {
  const answer = jsonAnswer(statusOf(failure), envelopeFor(store, job, failure), {
    isSigned: job.digest !== undefined,
  });
  const { allow, retry_after: seconds } = failure.details;
  if (answer.status === 401) answer.headers['www-authenticate'] = 'Bearer';
  if (typeof allow === 'string') answer.headers.allow = allow;
  if (typeof seconds === 'number') answer.headers['retry-after'] = String(seconds);
  return answer;
}

export function framedAnswer(store: Store, job: JobLabel, outcome: Outcome, content: Chunks): Answer {
  const envelope = frameLine(envelopeFor(store, job, outcome));
  // The store checks the digest of a whole object as it is read, so it need not be hashed again.
  const version = job.name === 'pull' && 'version' in outcome.result ? String(outcome.result.version) : undefined;
  const headers = { 'content-type': FRAMES_TYPE, [DIGEST_HEADER]: versionOf(envelope) };
  return {
    status: 200,
    headers,
    body: framedReply(envelope, content, version),
    size: 'size_bytes' in outcome.result ? Number(outcome.result.size_bytes) : 0,
  };
}

export function objectAnswer(
  { conditions = {} }: Pick<Job, 'conditions'>,
  { result, content = [] }: Outcome<ReceiptOf<'pull'>>,
): Answer {
  const { required, excluded } = conditions;
  if (required && !matches(required, result.version)) throw staleHead(result.key, required.join(', '), result.version);
  const etag = `"${result.version}"`;
  if (excluded && matches(excluded, result.version))
    return { status: 304, headers: { etag }, body: new Uint8Array(), size: 0 };
  const headers = {
    etag,
    'sheaf-revision': String(result.revision),
    'content-type': result.route === 'doc' ? `${result.content_type}; charset=utf-8` : result.content_type,
    'content-length': String(result.size_bytes),
    // Stored HTML or SVG is downloaded, and can run nothing where a browser shows it all the same.
    'content-disposition': 'attachment',
    'content-security-policy': "sandbox; default-src 'none'",
  };
  const inMemory: unknown = Array.isArray(content) ? content[0] : undefined;
  return { status: 200, headers, body: inMemory instanceof Uint8Array ? inMemory : content, size: result.size_bytes };
}
export function matches(tags: readonly string[], version: string | null): boolean {
  return version !== null && (tags.includes('*') || tags.includes(version));
}

/** A receipt in its envelope. The object routes also say whether the key is new, and give its version as a tag. */
export function receiptAnswer(store: Store, job: JobLabel & Pick<Job, 'reply'>, outcome: Outcome): Answer {
  const isCreated = job.reply === 'object' && (outcome.diff?.added.length ?? 0) > 0;
  const answer = jsonAnswer(isCreated ? 201 : 200, envelopeFor(store, job, outcome), {
    isSigned: job.digest !== undefined,
  });
  if (job.reply === 'object' && 'version' in outcome.result)
    answer.headers.etag = `"${String(outcome.result.version)}"`;
  return answer;
}
