import { toSheafError } from '../base/errors.js';
import { settled, succeeds } from '../base/waiting.js';
import type { Credentials } from '../operations/core/caller.js';
import { Call } from '../operations/core/dispatch.js';
import { type Host, localOrigin } from '../operations/core/host.js';
import {
  concernsClaim,
  findOperation,
  hasArrivingInputs,
  type OperationRequest,
  parseRequest,
  underClaim,
} from '../operations/core/request.js';
import { OPERATIONS } from '../operations/table.js';
import type { Origin, Outcome, Trace } from '../protocol/envelope.js';
import { Executor, type Submitted } from './executor.js';

/** Reads in one snapshot are all in memory at once. */
const MAX_READS_TOGETHER = 64;

/** Starts a call that is ready. */
export type Run = () => Promise<Outcome>;

export class LocalExecutor extends Executor {
  private running: { kind: string; outcomes: Promise<unknown>[] } = { kind: 'alone', outcomes: [] };
  private lastPrepared: Promise<unknown> = Promise.resolve();

  constructor(
    protected readonly host: Host,
    protected readonly credentials: Credentials,
  ) {
    super();
  }

  get origin(): Origin {
    return localOrigin(this.host.store);
  }

  async run(name: string, input: unknown, trace: Trace): Promise<Outcome> {
    const request = this.parse(name, input);
    const call = new Call(this.host, this.credentials, request, trace);
    const mayBeRefused = this.credentials.token !== undefined || this.credentials.actor !== undefined;
    // Calls keep the order in which they were made, but none waits for another's bytes to arrive.
    await (hasArrivingInputs(request) ? call.prepare(mayBeRefused) : this.prepareInTurn(call));
    return (await this.ready(call))();
  }

  /** Lets a subclass do some work before a call, and give the function that runs it. */
  protected accompany?(call: Call): Promise<Run> | undefined;

  private async ready(call: Call): Promise<Run> {
    try {
      return (await this.accompany?.(call)) ?? (() => call.run());
    } catch (error) {
      await call.abandon();
      throw toSheafError(error);
    }
  }

  private parse(name: string, input: unknown): OperationRequest {
    return parseRequest(OPERATIONS, name, underClaim(findOperation(OPERATIONS, name), input, this.credentials.held));
  }

  private prepareInTurn(call: Call): Promise<void> {
    const prepared = this.lastPrepared.then(() => call.prepare(false));
    this.lastPrepared = succeeds(prepared);
    return prepared;
  }

  /** Writes that follow one another share a commit, and reads a snapshot. Anything else waits for what came before. */
  async submit(name: string, input: unknown, trace: Trace, signal?: AbortSignal): Promise<Submitted> {
    const request = this.parse(name, input);
    const call = new Call(this.host, this.credentials, request, trace, signal);
    await call.prepare(false);
    const run = await this.ready(call);
    const kind =
      request.operation.kind === 'task' ||
      request.input.shared ||
      (concernsClaim(call.request) && (await call.mayBeShared()))
        ? 'alone'
        : request.operation.kind;
    const { running } = this;
    if (
      kind === 'alone' ||
      kind !== running.kind ||
      (kind === 'read' && running.outcomes.length >= MAX_READS_TOGETHER)
    ) {
      await Promise.allSettled(running.outcomes);
      this.running = { kind, outcomes: [] };
    }
    const outcome = settled(run());
    // Writes take effect in the order in which they began, so the last one stands for them all.
    if (kind === 'read') this.running.outcomes.push(outcome);
    else this.running.outcomes = [outcome];
    return { outcome };
  }

  close(): Promise<void> {
    return this.host.store.close();
  }
}
