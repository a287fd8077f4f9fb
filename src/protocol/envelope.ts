import type { Chunks } from '../base/bytes.js';
import { type Details, type ErrorCode, hasCode, SheafError, type Warning } from '../base/errors.js';
import { randomText } from '../base/random.js';

export interface Diff {
  added: string[];
  changed: string[];
  deleted: string[];
}

/** What a call that succeeded gives back, whichever interface made it. */
export interface Outcome<Receipt = object> {
  result: Receipt;
  revision?: number;
  prev_revision?: number;
  diff?: Diff;
  retargeted?: { from: string; to: string; revision: number };
  warnings: Warning[];
  /** The bytes that a read returned. A chunk is valid only until the next one is asked for. */
  content?: Chunks;
}

/** Who ran a call. */
export interface Origin {
  bundle?: string;
  executor: 'local' | 'remote' | 'none';
  executor_detail?: { adapter: string; adapter_version?: string };
}

export interface Envelope extends Origin, Omit<Outcome, 'result' | 'content'> {
  v: 1;
  ok: boolean;
  command: string;
  result?: object;
  error?: { code: ErrorCode; message: string; retryable: boolean; details: Details };
  timing: { total_ms: number };
  trace_id: string;
}

/** One call, from its start. */
export interface Trace {
  id: string;
  startedAt: number;
}

export function startTrace(): Trace {
  return { id: `tr_${randomText(18)}`, startedAt: Date.now() };
}

export function toEnvelope(operation: string, origin: Origin, trace: Trace, ending: Outcome | SheafError): Envelope {
  const outcome = ending instanceof SheafError ? undefined : ending;
  return {
    v: 1,
    ok: outcome !== undefined,
    command: operation.replace('.', ' '),
    bundle: origin.bundle,
    revision: ending.revision,
    prev_revision: outcome?.prev_revision,
    executor: origin.executor,
    executor_detail: origin.executor_detail,
    result: outcome?.result,
    diff: outcome?.diff,
    retargeted: outcome?.retargeted,
    error: ending instanceof SheafError ? envelopeError(ending) : undefined,
    timing: { total_ms: Math.max(0, Date.now() - trace.startedAt) },
    trace_id: trace.id,
    warnings: outcome?.warnings ?? [],
  };
}

export function envelopeError({ code, message, retryable, details, help }: SheafError): NonNullable<Envelope['error']> {
  return { code, message, retryable, details: { ...details, hint: help } };
}

export function errorFrom({
  code,
  message,
  details: { hint, ...details },
}: NonNullable<Envelope['error']>): SheafError {
  return new SheafError(code, message, { details, help: typeof hint === 'string' ? hint : undefined });
}

/** The inverse of `toEnvelope`: returns the outcome, or throws the error. */
export function fromEnvelope({
  error,
  result = {},
  revision,
  prev_revision,
  diff,
  retargeted,
  warnings,
}: Envelope): Outcome {
  if (error) throw Object.assign(errorFrom(error), { revision });
  return { result, revision, prev_revision, diff, retargeted, warnings };
}

/** A refusal that came before any bundle was reached has no executor. */
export function originOf(ran: Origin | undefined, ending: Outcome | SheafError): Origin {
  const isEarly =
    hasCode(ending, 'USAGE', 'FORBIDDEN', 'NOT_FOUND', 'UNSUPPORTED_MEDIA_TYPE') && ending.revision === undefined;
  return ran && !isEarly ? ran : { executor: 'none' };
}

export function envelopeOf(
  ran: Origin | undefined,
  operation: string,
  trace: Trace,
  ending: Outcome | SheafError,
): Envelope {
  return toEnvelope(operation, originOf(ran, ending), trace, ending);
}
