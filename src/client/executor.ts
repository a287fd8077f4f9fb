import type { Credentials } from '../operations/core/caller.js';
import type { InputOf, OperationName, ReceiptOf } from '../operations/table.js';
import { type Origin, type Outcome, startTrace, type Trace } from '../protocol/envelope.js';

/** A call that has taken its place in the order of calls. */
export interface Submitted {
  outcome: Promise<Outcome>;
}

/** Runs operations by name, on a local bundle or on a server. Calls fail with a `SheafError`. */
export abstract class Executor {
  abstract readonly origin: Origin;
  protected abstract readonly credentials: Credentials;

  /** Every write that it runs is under a claim. */
  get holdsClaim(): boolean {
    return this.credentials.held !== undefined;
  }

  /** For a name and an input that come from outside. The operation checks both. */
  abstract run(name: string, input: unknown, trace: Trace): Promise<Outcome>;

  /**
   * Like `run`, but takes effect after every call whose submission has resolved, without always waiting for them.
   * Once `signal` aborts, a call that has not started never does.
   */
  abstract submit(name: string, input: unknown, trace: Trace, signal?: AbortSignal): Promise<Submitted>;

  abstract close(): Promise<void>;

  call<Name extends OperationName>(
    name: Name,
    input: InputOf<Name>,
    trace = startTrace(),
  ): Promise<Outcome<ReceiptOf<Name>>> {
    return this.run(name, input, trace) as Promise<Outcome<ReceiptOf<Name>>>;
  }
}
