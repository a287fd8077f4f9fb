import { hasCode, SheafError, toSheafError } from '../base/errors.js';
import { Alarm, settled, sleep } from '../base/waiting.js';
import type { Executor } from '../client/executor.js';
import { onlyLocal } from '../operations/core/request.js';
import { FileEvents } from './disk/file-events.js';
import { FolderExecutor } from './executor.js';
import { surroundingsOf } from './inward/holds.js';
import { hasNews } from './news.js';
import { isExpired, mayBeEdited } from './outward/finishing.js';
import type { FolderCall } from './record/local-state.js';
import { WorkingFolder } from './record/working-folder.js';
import { bringInStep, type Scope } from './rounds.js';
import { findTarget, type Target } from './save.js';
import { startSaving } from './saving.js';
import { troublesOf, warningsOf, warningsOfSurvey } from './troubles.js';

const POLL_MS = 150;
const PAUSE_AFTER_FAILURE_MS = 1000;
/** Between looks at the whole folder, which find what events have missed. They take at most a small share of the time. */
const LOOK_AGAIN = { leastMs: 15_000, timesItsCost: 500, withNoEventsMs: 2000, whileUnsteadyMs: 1000 };

export interface WatchOptions {
  /** Also sync, with this many milliseconds between syncs. */
  syncMs?: number;
  signal: AbortSignal;
  /** Gets the receipt of the first save, and of each later one that has something to tell. */
  onSave(receipt: object): void;
  /** Gets a failure that may pass. One that repeats the last is left out. */
  onFailure(step: 'save' | 'sync' | 'watch', failure: SheafError): void;
}

/** Passes on a failure unless it is the same as the last. Call it with none after a success. */
function reporterFor(step: 'save' | 'sync' | 'watch', { onFailure }: WatchOptions) {
  let last: string | undefined;
  return (failure?: SheafError) => {
    if (failure && failure.message !== last) onFailure(step, failure);
    last = failure?.message;
  };
}

/** A remote that is down, or a conflict, must not end the watch. What it brings reaches the files like any other head. */
async function keepSyncing(executor: Executor, everyMs: number, options: WatchOptions): Promise<void> {
  const report = reporterFor('sync', options);
  const alarm = new Alarm();
  options.signal.addEventListener('abort', alarm.ring);
  while (!options.signal.aborted) {
    await executor.call('sync', {}).then(
      () => report(),
      (error: unknown) => report(toSheafError(error)),
    );
    await alarm.wait(Math.min(everyMs, 2 ** 31 - 1));
  }
}

async function syncingExecutor({ executor }: FolderCall): Promise<Executor> {
  if (!(executor instanceof FolderExecutor)) throw onlyLocal('watch --sync');
  const { result } = await executor.call('config.get', { name: 'sync.url' });
  if (result.value) return executor.plain;
  throw new SheafError('NO_UPSTREAM', 'this bundle is not shared, so there is nothing to sync with', {
    help: ['sync', '--help'],
  });
}

class Watch {
  private readonly alarm = new Alarm();
  private readonly events: FileEvents;
  private unsteady: string[] = [];
  private nextWholeLook = 0;
  private lastTroubles: string | undefined;

  constructor(
    private readonly call: FolderCall,
    private readonly target: Target,
    private readonly options: WatchOptions,
  ) {
    this.events = new FileEvents(target.record, this.alarm.ring);
  }

  /** `onFirstSave` is called once the folder is in step. */
  async run(onFirstSave: () => void): Promise<void> {
    const { signal } = this.options;
    const [reportSave, reportEvents] = [reporterFor('save', this.options), reporterFor('watch', this.options)];
    signal.addEventListener('abort', this.alarm.ring);
    try {
      for (let isFirst = true; !signal.aborted; isFirst = false) {
        await this.events.listen();
        const { failure } = this.events;
        reportEvents(
          failure === undefined
            ? undefined
            : new SheafError('RUNTIME', `files are polled, since they cannot be watched: ${failure}`),
        );
        try {
          await this.step();
          reportSave();
        } catch (error) {
          const problem = toSheafError(error);
          if (!hasCode(problem, 'TRANSIENT', 'RUNTIME') || !this.isAttached()) throw problem;
          this.nextWholeLook = 0;
          reportSave(problem);
          await sleep(PAUSE_AFTER_FAILURE_MS);
        }
        if (isFirst) onFirstSave();
        await this.alarm.wait(POLL_MS);
      }
    } finally {
      await this.events.close();
    }
    // What was saved just before the end is not left behind.
    await this.save('all', { isWatching: false, forced: false });
  }

  private isAttached(): boolean {
    const { record } = this.target;
    return !(record instanceof WorkingFolder) || record.isCurrent;
  }

  private async step(): Promise<void> {
    const { executor, record } = this.target;
    if (!this.isAttached())
      throw new SheafError('NOT_FOUND', 'the working folder was detached', { details: { reason: 'no_folder' } });
    const changed = this.events.take();
    const isWhole = changed === 'all' || Date.now() >= this.nextWholeLook;
    const paths = isWhole ? [] : [...new Set([...changed, ...this.unsteady])];
    const forced = await hasNews(executor, record);
    if (
      !isWhole &&
      paths.length === 0 &&
      !forced &&
      !record.notes().replaced?.some((old) => mayBeEdited(record, old) || isExpired(old))
    )
      return;
    await this.save(isWhole ? 'all' : paths, { isWatching: true, forced: forced || (!isWhole && paths.length === 0) });
  }

  private pauseAfter(costMs: number): number {
    const { leastMs, timesItsCost, withNoEventsMs } = LOOK_AGAIN;
    return this.events.failure === undefined
      ? Math.min(300_000, Math.max(leastMs, costMs * timesItsCost))
      : withNoEventsMs;
  }

  private async save(scope: Scope, { isWatching, forced }: { isWatching: boolean; forced: boolean }): Promise<void> {
    const { executor, record } = this.target;
    const saving = startSaving({
      executor,
      record,
      settings: { ...this.call.settings, progress: undefined },
      isWatching,
    });
    const startedAt = Date.now();
    const whole = await bringInStep(saving, scope, { forced });
    const rulesMayChange =
      whole && surroundingsOf(record, whole).ignoreFiles !== record.notes().surroundings?.ignoreFiles;
    // A new file that waits for the ignore files needs another look at those.
    this.unsteady = [...saving.unsteady].filter((path) => !rulesMayChange || record.entry(path));
    if (rulesMayChange) this.nextWholeLook = Date.now() + LOOK_AGAIN.whileUnsteadyMs;
    else if (scope === 'all') this.nextWholeLook = Date.now() + this.pauseAfter(Date.now() - startedAt);
    const troubles = troublesOf(record);
    const { conflicts, held } = troubles;
    const state = JSON.stringify(troubles);
    if (state === this.lastTroubles && Object.values(saving.tally).every((count) => count === 0)) return;
    this.lastTroubles = state;
    const warnings = [
      ...saving.warnings.filter(({ code }) => code !== 'UNTYPED'),
      ...warningsOfSurvey(whole),
      ...warningsOf(troubles),
    ];
    const receipt = {
      ...saving.tally,
      revision: record.notes().revision,
      conflicts: conflicts.length,
      held: held.length,
    };
    this.options.onSave({ ...receipt, warnings: warnings.length > 0 ? warnings : undefined });
  }
}

/** Saves a folder whenever a file or a head changes, until the signal aborts. */
export async function watchFolder(call: FolderCall, folder: string | undefined, given: WatchOptions): Promise<void> {
  const target = await findTarget(call, folder);
  const syncer = given.syncMs === undefined ? undefined : await syncingExecutor(call);
  const ended = new AbortController();
  const options = { ...given, signal: AbortSignal.any([given.signal, ended.signal]) };
  let syncing: Promise<void> | undefined;
  const startSyncing = () => {
    if (syncer && given.syncMs !== undefined) syncing = settled(keepSyncing(syncer, given.syncMs, options));
  };
  try {
    await new Watch(call, target, options).run(startSyncing);
  } finally {
    ended.abort();
    await syncing;
  }
}
