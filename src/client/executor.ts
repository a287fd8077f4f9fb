import { hasCode, type SheafError } from '../base/errors.js';
import type { OperationName, ReceiptOf } from '../operations/table.js';
import { type Envelope, type Origin, type Outcome, toEnvelope, type Trace } from '../protocol/envelope.js';

/** A call that has taken its place in the order of calls. */
export interface Submitted {
  outcome: Promise<Outcome>;
}

/** Runs operations by name, on a local bundle or on a server. Calls fail with a `SheafError`. */
export interface Executor {
  readonly origin: Origin;
  call<Name extends OperationName>(name: Name, input: unknown, trace?: Trace): Promise<Outcome<ReceiptOf<Name>>>;
  /** Like `call`, but takes effect after every call whose submission has resolved, without always waiting for them. */
  submit(name: string, input: unknown, trace: Trace): Promise<Submitted>;
  close(): Promise<void>;
}

/** A refusal that came before any bundle was reached has no executor. */
export function originOf(executor: Pick<Executor, 'origin'> | undefined, ending: Outcome | SheafError): Origin {
  const early =
    hasCode(ending, 'USAGE', 'FORBIDDEN', 'NOT_FOUND', 'UNSUPPORTED_MEDIA_TYPE') && ending.revision === undefined;
  return executor && !early ? executor.origin : { executor: 'none' };
}

export function envelopeOf(
  executor: Pick<Executor, 'origin'> | undefined,
  name: string,
  trace: Trace,
  ending: Outcome | SheafError,
): Envelope {
  return toEnvelope(name, originOf(executor, ending), trace, ending);
}
