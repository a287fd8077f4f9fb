import { settled } from '../base/files.js';
import type { Credentials } from '../operations/core/caller.js';
import { Call, type Host } from '../operations/core/dispatch.js';
import { parseRequest } from '../operations/core/request.js';
import { type OperationName, OPERATIONS, type ReceiptOf } from '../operations/table.js';
import { type Origin, type Outcome, startTrace, type Trace } from '../protocol/envelope.js';
import type { Store } from '../store/store.js';
import type { Executor, Submitted } from './executor.js';

/** Reads in one snapshot are all in memory at once. */
const MAX_READS_TOGETHER = 64;

export function localOrigin({ layout, backend }: Store): Origin {
  return {
    bundle: layout.name,
    executor: 'local',
    executor_detail: { adapter: backend.adapter, adapter_version: backend.adapterVersion },
  };
}

export class LocalExecutor implements Executor {
  private running: { kind: string; outcomes: Promise<unknown>[] } = { kind: 'alone', outcomes: [] };

  constructor(
    private readonly host: Host,
    private readonly credentials: Credentials,
  ) {}

  get origin(): Origin {
    return localOrigin(this.host.store);
  }

  async call<Name extends OperationName>(
    name: Name,
    input: unknown,
    trace = startTrace(),
  ): Promise<Outcome<ReceiptOf<Name>>> {
    const call = new Call(this.host, this.credentials, parseRequest(OPERATIONS, name, input), trace);
    // Whoever may be refused is told so before a long upload, not after it.
    await call.prepare(this.credentials.token !== undefined || this.credentials.actor !== undefined);
    return call.run() as Promise<Outcome<ReceiptOf<Name>>>;
  }

  /** Writes that follow one another share a commit, and reads a snapshot. Anything else waits for what came before. */
  async submit(name: string, input: unknown, trace: Trace): Promise<Submitted> {
    const request = parseRequest(OPERATIONS, name, input);
    const call = new Call(this.host, this.credentials, request, trace);
    await call.prepare(false);
    const kind = request.operation.kind === 'task' || request.input.shared ? 'alone' : request.operation.kind;
    const { running } = this;
    if (
      kind === 'alone' ||
      kind !== running.kind ||
      (kind === 'read' && running.outcomes.length >= MAX_READS_TOGETHER)
    ) {
      await Promise.allSettled(running.outcomes);
      this.running = { kind, outcomes: [] };
    }
    const outcome = settled(call.run());
    // Writes end in the order in which they began, so the last one stands for them all.
    if (kind === 'read') this.running.outcomes.push(outcome);
    else this.running.outcomes = [outcome];
    return { outcome };
  }

  close(): Promise<void> {
    return this.host.store.close();
  }
}
