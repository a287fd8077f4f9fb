import {
  cancelled,
  hasCode,
  outcomeUnknown,
  SheafError,
  SystemFailure,
  toSheafError,
  type Warning,
} from '../../base/errors.js';
import type { Cancellation } from '../../base/waiting.js';
import { sharedWrite } from '../../git/shared-write.js';
import type { Diff, Outcome, Trace } from '../../protocol/envelope.js';
import { readSettings } from '../../store/queries/settings.js';
import type { Snapshot } from '../../store/snapshot.js';
import type { Authorship } from '../../store/write/changes.js';
import type { Staging } from '../../store/write/staging.js';
import type { Transaction } from '../../store/write/transaction.js';
import { Admission } from './admission.js';
import { actorName, authenticate, type Caller, type Credentials, hideOtherKeys } from './caller.js';
import { type Host, taskContextOf } from './host.js';
import type { ReadContext, ReadOperation, TaskContext, TaskOperation, WriteOperation } from './operation.js';
import { firstOutcome, recordOf, remember, replayed } from './replay.js';
import {
  authorise,
  checkServable,
  concernsClaim,
  hasArrivingInputs,
  keysOf,
  membersOf,
  type OperationRequest,
  requestIdOf,
  runWrite,
  stageRequest,
} from './request.js';

/** One call of one operation: authorise, take in the bytes, run, record. Every interface ends up here. */
export class Call {
  /** Who made the call, once that has been found out. */
  caller: Caller | undefined;
  private staged: Staging | undefined;
  private readonly warnings: Warning[] = [];

  constructor(
    private readonly host: Host,
    private readonly credentials: Credentials,
    public request: OperationRequest,
    private readonly trace: Trace,
    private readonly cancellation?: Cancellation,
  ) {}

  /**
   * Does all the waiting for input. After it, calls take effect in the order in which `run` is called. With
   * `checkFirst`, a caller who would be refused is told so before a long upload, and not after it.
   */
  async prepare(checkFirst: boolean): Promise<void> {
    try {
      if (!this.host.git) checkServable(this.request);
      const isArriving = hasArrivingInputs(this.request);
      if (isArriving && checkFirst) await this.identify();
      if (isArriving || this.request.operation.kind === 'write')
        this.request = await stageRequest(this.request, this.staging);
    } catch (error) {
      await this.abandon();
      throw await this.explained(error);
    }
  }

  /** Lets go of what was staged, for a call that will not be run. */
  async abandon(): Promise<void> {
    await this.staged?.dispose();
  }

  async run(): Promise<Outcome> {
    const { operation, input } = this.request;
    try {
      if (operation.kind === 'read') return await this.read(operation);
      if (operation.kind === 'task') return await this.task(operation);
      if (input.dry_run) return await this.dryRun(operation);
      const isShared = input.shared === true || (concernsClaim(this.request) && (await this.mayBeShared()));
      return await (isShared ? this.sharedWrite(operation) : this.write(operation));
    } catch (error) {
      throw await this.explained(error);
    } finally {
      if (this.staged) await this.staged.dispose();
      if (this.caller?.token) await this.host.store.tokenUse.note(this.caller.token);
    }
  }

  /** Whether a write that concerns a claim is for all the clones of this bundle. */
  async mayBeShared(): Promise<boolean> {
    const { operation, input } = this.request;
    if (!this.host.git || input.local || !('shared' in operation.params)) return false;
    return this.host.store.read(
      async (snapshot) => snapshot.state.shared !== 0 && (await readSettings(snapshot)).mode === 'shared',
    );
  }

  private get staging(): Staging {
    this.staged ??= this.host.store.staging();
    return this.staged;
  }

  private readonly warn = (warning: Warning): void => {
    if (!this.warnings.some(({ message }) => message === warning.message)) this.warnings.push(warning);
  };

  /** The start of every snapshot and transaction of a call. One that was cancelled while it waited goes no further. */
  private async authorisedCaller(snapshot: Snapshot): Promise<Caller> {
    if (this.cancellation?.aborted) throw cancelled();
    const caller = await authenticate(snapshot, this.credentials);
    const { workingFolder } = this.host;
    this.caller = workingFolder === undefined ? caller : { ...caller, workingFolder };
    authorise(caller, this.request);
    return this.caller;
  }

  private identify(): Promise<Caller> {
    return this.host.store.read((snapshot) => this.authorisedCaller(snapshot));
  }

  private read(operation: ReadOperation): Promise<Outcome> {
    return this.host.store.read(async (snapshot) => {
      const outcome: Outcome = { result: {}, revision: snapshot.state.revision, warnings: this.warnings };
      const attach: ReadContext['attach'] = (extras) => Object.assign(outcome, extras);
      try {
        const caller = await this.authorisedCaller(snapshot);
        outcome.result = this.receipt(
          await operation.run(this.request.input, {
            snapshot,
            caller,
            warn: this.warn,
            attach,
            cancellation: this.cancellation,
          }),
        );
      } catch (error) {
        if (error instanceof SheafError) error.revision = outcome.revision;
        throw error;
      }
      return outcome;
    });
  }

  /** `check` may still refuse the write, once it has run. */
  private async write(operation: WriteOperation, check?: (transaction: Transaction) => void): Promise<Outcome> {
    const { store } = this.host;
    const givenId = requestIdOf(this.request);
    // Where a commit's reply can be lost, every write needs an id under which it can be repeated.
    const requestId = givenId ?? (store.losesReplies ? this.trace.id : undefined);
    const work = async (transaction: Transaction) => {
      const caller = await this.authorisedCaller(transaction);
      const record = requestId === undefined ? undefined : recordOf(caller, requestId, this.request);
      const first = record && givenId !== undefined ? await firstOutcome(transaction, record) : undefined;
      if (first) return replayed(first);
      const outcome = await this.apply(operation, transaction, caller);
      check?.(transaction);
      if (record) remember(transaction, record, outcome, operation.secret);
      return outcome;
    };
    try {
      return await store.write(work, { keys: keysOf(this.request) });
    } catch (error) {
      // Requests that share a commit share its failure, and each must be told its own id.
      const isInDoubt = error instanceof SheafError && error.details.committed === 'unknown';
      throw isInDoubt ? outcomeUnknown(error, requestId) : error;
    }
  }

  private async dryRun(operation: WriteOperation): Promise<Outcome> {
    const rehearsed = await this.host.store.rehearse(async (transaction) =>
      this.apply(operation, transaction, await this.authorisedCaller(transaction)),
    );
    const revision = rehearsed.prev_revision;
    return { ...rehearsed, revision, result: { ...rehearsed.result, revision } };
  }

  private async sharedWrite(operation: WriteOperation): Promise<Outcome> {
    const requestId = requestIdOf(this.request) ?? this.trace.id;
    // Warnings about the documents that arrive with the fetch are not this write's news.
    const news: Warning[] = [];
    const warn = (warning: Warning) => {
      if (!['MALFORMED', 'UNTYPED', 'INVALID', 'MORE_WARNINGS'].includes(warning.code)) news.push(warning);
    };
    const runner = await this.identify();
    // What the fetch brings is not this write's work.
    const asSync = { ...this.authorship(runner), command: 'sync', message: undefined };
    const { outcome, isRepeat } = await sharedWrite(this.taskContext(runner, asSync, warn), {
      requestId,
      namedKeys: [this.request, ...membersOf(this.request)].flatMap(keysOf),
      runLocally: concernsClaim(this.request) ? (check) => this.write(operation, check) : undefined,
      run: async (transaction) => {
        const caller = await this.authorisedCaller(transaction);
        const request = recordOf(caller, requestId, this.request);
        const first = await firstOutcome(transaction, request);
        if (first) return { first };
        // Only the keys that the write itself looks at must be as they are on the branch.
        transaction.consulted.length = 0;
        return {
          kind: 'write',
          request,
          authorship: this.authorship(caller),
          outcome: await this.apply(operation, transaction, caller, 'shared'),
        };
      },
    });
    const answer = isRepeat ? replayed(outcome) : outcome;
    const warnings = [...answer.warnings, ...news];
    return news.length === 0 ? answer : { ...answer, warnings, result: { ...answer.result, warnings } };
  }

  /** The write itself: its handler, the admission step, and its revision. */
  private async apply(
    operation: WriteOperation,
    transaction: Transaction,
    caller: Caller,
    scope: 'local' | 'shared' = 'local',
  ) {
    const prev_revision = transaction.state.revision;
    // This may be a second try, after a shared commit failed, so the warnings of the first are dropped.
    this.warnings.length = 0;
    const { staging, warn, cancellation } = this;
    const admission = new Admission({ transaction, staging }, caller);
    const context = { transaction, caller, staging, admission, warn, cancellation };
    const own = await runWrite(operation, this.request, context).catch((error: unknown) => {
      throw hideOtherKeys(caller, error);
    });
    const result = { ...own, ...(await admission.finish(warn)), ...(concernsClaim(this.request) && { scope }) };
    const diff = await transaction.seal(this.authorship(caller));
    return {
      result: this.receipt(result),
      revision: transaction.state.revision,
      prev_revision,
      diff,
      warnings: this.warnings,
    };
  }

  private async task(operation: TaskOperation): Promise<Outcome> {
    const { store } = this.host;
    const caller = await this.identify();
    const prev_revision = await store.revision();
    const diffs: Diff[] = [];
    const result = this.receipt(
      await operation.run(this.request.input, this.taskContext(caller, this.authorship(caller), this.warn, diffs)),
    );
    const revision =
      'revision' in result && typeof result.revision === 'number' ? result.revision : await store.revision();
    const all = (part: keyof Diff) => [...new Set(diffs.flatMap((diff) => diff[part]))];
    const diff = { added: all('added'), changed: all('changed'), deleted: all('deleted') };
    return { result, revision, prev_revision, diff, warnings: this.warnings };
  }

  private taskContext(caller: Caller, authorship: Authorship, warn: TaskContext['warn'], diffs: Diff[] = []) {
    return taskContextOf(this.host, { caller, staging: this.staging, warn }, authorship, diffs);
  }

  private authorship(caller: Caller): Authorship {
    const { name, input } = this.request;
    return {
      actor: actorName(caller),
      label: caller.label,
      command: this.credentials.command ?? name.replace('.', ' '),
      trace_id: this.trace.id,
      message: typeof input.message === 'string' && input.message !== '' ? input.message : undefined,
    };
  }

  private receipt(result: object): object {
    return this.warnings.length === 0 ? result : { ...result, warnings: this.warnings };
  }

  /** A failure carries the bundle's revision, except to a caller who is not let in, or where the store itself failed. */
  private async explained(error: unknown): Promise<SheafError> {
    const failure = toSheafError(error);
    const isStranger =
      hasCode(failure, 'AUTH_REQUIRED', 'AUDIENCE_MISMATCH') && failure.details.completed === undefined;
    if (isStranger) failure.revision = undefined;
    else if (!(failure instanceof SystemFailure))
      failure.revision ??= await this.host.store.revision().catch(() => undefined);
    return failure;
  }
}
