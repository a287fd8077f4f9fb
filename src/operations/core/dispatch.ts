import { hasCode, outcomeUnknown, SheafError, toSheafError, type Warning } from '../../base/errors.js';
import { allows } from '../../document/roster.js';
import type { GitHost } from '../../git/runner.js';
import type { Diff, Outcome, Trace } from '../../protocol/envelope.js';
import type { Store } from '../../store/store.js';
import type { Staging } from '../../store/write/staging.js';
import type { Authorship, Transaction } from '../../store/write/transaction.js';
import { actorName, authenticate, type Caller, type Credentials, hideOtherKeys } from './caller.js';
import type { Operation, ReadContext, TaskContext } from './operation.js';
import { firstOutcome, recordOf, remember, replayed } from './replay.js';
import { arrivingInputs, authorise, keysOf, type Request, stageRequest } from './request.js';

/** Where operations run. A server has no `git`, and so runs no command for a request. */
export interface Host {
  store: Store;
  timeoutMs: number;
  git?: GitHost;
  progress?: (step: string, done?: number, total?: number) => void;
}

type Of<Kind> = Extract<Operation, { kind: Kind }>;

export function onlyLocal(what: string): SheafError {
  return new SheafError('NOT_IMPLEMENTED', `${what} works on a local bundle only; run it where the bundle is`, {
    details: { capability: what },
  });
}

/** Refuses what a server must not do for its callers. */
export function checkServable({ name, operation, input }: Request): void {
  if (operation.localOnly) throw onlyLocal(name.replace('.', ' '));
  if (input.shared) throw onlyLocal('--shared');
}

/** One call of one operation: authorise, take in the bytes, run, record. Every interface ends up here. */
export class Call {
  private staged: Staging | undefined;
  private readonly warnings: Warning[] = [];

  constructor(
    private readonly host: Host,
    private readonly credentials: Credentials,
    private request: Request,
    private readonly trace: Trace,
  ) {}

  /** Does all the waiting for input. After it, calls take effect in the order in which `run` is called. */
  async prepare(checkFirst: boolean): Promise<void> {
    try {
      if (!this.host.git) checkServable(this.request);
      if (arrivingInputs(this.request).length === 0) return;
      if (checkFirst) await this.identify();
      this.request = await stageRequest(this.request, this.staging);
    } catch (error) {
      await this.staged?.dispose();
      throw await this.explained(error);
    }
  }

  async run(): Promise<Outcome> {
    const { operation, input } = this.request;
    try {
      if (operation.kind === 'read') return await this.read(operation);
      if (operation.kind === 'task') return await this.task(operation);
      return await (input.shared && !input.dry_run ? this.sharedWrite(operation) : this.write(operation));
    } catch (error) {
      throw await this.explained(error);
    } finally {
      if (this.staged) await this.staged.dispose();
    }
  }

  private get staging(): Staging {
    return (this.staged ??= this.host.store.staging());
  }

  private readonly warn = (warning: Warning): void => {
    if (!this.warnings.some(({ message }) => message === warning.message)) this.warnings.push(warning);
  };

  private identify(): Promise<Caller> {
    return this.host.store.read(async (snapshot) => {
      const caller = await authenticate(snapshot, this.credentials);
      authorise(caller, this.request);
      return caller;
    });
  }

  private read(operation: Of<'read'>): Promise<Outcome> {
    return this.host.store.read(async (snapshot) => {
      const caller = await authenticate(snapshot, this.credentials);
      const outcome: Outcome = { result: {}, revision: snapshot.state.revision, warnings: this.warnings };
      const context: ReadContext = {
        snapshot,
        caller,
        warn: this.warn,
        attach: (extras) => Object.assign(outcome, extras),
      };
      try {
        authorise(caller, this.request);
        outcome.result = this.receipt(await operation.run(this.request.input, context));
      } catch (error) {
        if (error instanceof SheafError) error.revision = outcome.revision;
        throw error;
      }
      return outcome;
    });
  }

  private async write(operation: Of<'write'>): Promise<Outcome> {
    const { store } = this.host;
    const { input } = this.request;
    const given = input.request_id as string | undefined;
    const requestId = given ?? (store.backend.losesReplies ? this.trace.id : undefined);
    const work = async (transaction: Transaction) => {
      const caller = await this.admit(transaction);
      // A reader's batch changes nothing, and keeping its results would let a reader fill the disk.
      const record =
        requestId === undefined || !allows(caller.role, 'writer')
          ? undefined
          : recordOf(caller, requestId, this.request);
      const first =
        record && given !== undefined && !input.dry_run ? await firstOutcome(transaction, record) : undefined;
      if (first) return { ...replayed(first), revision: transaction.state.revision };
      const outcome = await this.apply(operation, transaction, caller);
      if (record && !input.dry_run) remember(transaction, record, outcome, operation.secret);
      return outcome;
    };
    try {
      if (!input.dry_run) return await store.write(work, keysOf(this.request));
      const rehearsed = await store.rehearse(work);
      const revision = rehearsed.prev_revision;
      return { ...rehearsed, revision, result: { ...rehearsed.result, revision } };
    } catch (error) {
      // Requests that share a commit share its failure, and each must be told its own id.
      throw error instanceof SheafError && error.details.committed === 'unknown'
        ? outcomeUnknown(error, requestId)
        : error;
    }
  }

  private async sharedWrite(operation: Of<'write'>): Promise<Outcome> {
    const { sharedWrite } = await import('../../git/shared-write.js');
    const requestId = (this.request.input.request_id as string | undefined) ?? this.trace.id;
    // Warnings about the documents that arrive with the fetch are not this write's news.
    const news: Warning[] = [];
    const warn = (warning: Warning) => void (warning.code === 'ROSTER_MERGED' && news.push(warning));
    const host = { ...(await this.taskContext(await this.identify(), [])), warn };
    const outcome = await sharedWrite(host, {
      requestId,
      run: async (transaction) => {
        const caller = await this.admit(transaction);
        const request = recordOf(caller, requestId, this.request);
        const replay = await firstOutcome(transaction, request);
        if (replay) return { replay };
        transaction.consulted.length = 0;
        return {
          kind: 'write',
          request,
          authorship: await this.authorship(caller),
          outcome: await this.apply(operation, transaction, caller),
        };
      },
    });
    const warnings = [...outcome.warnings, ...news];
    return news.length === 0 ? outcome : { ...outcome, warnings, result: { ...outcome.result, warnings } };
  }

  private async admit(transaction: Transaction): Promise<Caller> {
    const caller = await authenticate(transaction, this.credentials);
    authorise(caller, this.request);
    return caller;
  }

  private async apply(operation: Of<'write'>, transaction: Transaction, caller: Caller) {
    const prev_revision = transaction.state.revision;
    this.warnings.length = 0;
    const result = await operation
      .run(this.request.input, { transaction, caller, staging: this.staging, warn: this.warn })
      .catch((error: unknown) => {
        throw hideOtherKeys(caller, error);
      });
    const diff = await transaction.seal(await this.authorship(caller));
    return {
      result: this.receipt(result),
      revision: transaction.state.revision,
      prev_revision,
      diff,
      warnings: this.warnings,
    };
  }

  private async task(operation: Of<'task'>): Promise<Outcome> {
    const caller = await this.identify();
    const prev_revision = await this.revision();
    const diffs: Diff[] = [];
    const result = this.receipt(await operation.run(this.request.input, await this.taskContext(caller, diffs)));
    const { revision = await this.revision() } = result as { revision?: number };
    const all = (part: keyof Diff) => [...new Set(diffs.flatMap((diff) => diff[part]))];
    const diff = { added: all('added'), changed: all('changed'), deleted: all('deleted') };
    return { result, revision, prev_revision, diff, warnings: this.warnings };
  }

  private async taskContext(caller: Caller, diffs: Diff[]): Promise<TaskContext> {
    const { store, timeoutMs, git, progress = () => undefined } = this.host;
    const own = await this.authorship(caller);
    const seal = async (transaction: Transaction, authorship = own) =>
      void diffs.push(await transaction.seal(authorship));
    const refuse = (): never => {
      throw onlyLocal('running Git');
    };
    const noGit = { environment: refuse, interactive: refuse, workingFolder: '' };
    return {
      store,
      timeoutMs,
      git: git ?? noGit,
      progress,
      staging: this.staging,
      caller,
      actor: own.actor,
      seal,
      warn: this.warn,
    };
  }

  private async authorship(caller: Caller): Promise<Authorship> {
    return {
      actor: await actorName(caller),
      label: caller.label,
      command: this.request.name.replace('.', ' '),
      trace_id: this.trace.id,
    };
  }

  private receipt(result: object): object {
    return this.warnings.length === 0 ? result : { ...result, warnings: this.warnings };
  }

  private revision(): Promise<number> {
    return this.host.store.read(({ state }) => Promise.resolve(state.revision));
  }

  /** A failure carries the bundle's revision, except to a caller who is not let in, or where the store itself failed. */
  private async explained(error: unknown): Promise<SheafError> {
    const failure = toSheafError(error);
    if (hasCode(failure, 'AUTH_REQUIRED', 'AUDIENCE_MISMATCH') && failure.details.completed === undefined)
      failure.revision = undefined;
    else if (failure.cause === undefined) failure.revision ??= await this.revision().catch(() => undefined);
    return failure;
  }
}
