import { hasCode, SystemFailure, toSheafError } from '../../base/errors.js';
import { nextTurn, succeeds } from '../../base/waiting.js';
import { foldCase } from '../../document/keys.js';
import { keptAsDifferences } from '../queries/differences.js';
import { readState } from '../snapshot.js';
import type { Store } from '../store.js';
import { WriteBuffer } from './buffer.js';
import { Transaction } from './transaction.js';

const MAX_REQUESTS_PER_COMMIT = 1000;
/** What the requests of a commit have staged stays in memory until it is over. */
const MAX_BYTES_PER_COMMIT = 16 * 1024 * 1024;

export interface WriteOptions {
  /** Keys whose heads are looked up together with those of the writes that share the commit. */
  keys?: readonly string[];
  /** The write is taken back once it has run. */
  isRehearsal?: boolean;
}

interface Job extends WriteOptions {
  work(transaction: Transaction): Promise<unknown>;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** Runs writes one after another. Those that are waiting together share one commit, and so one wait for the disk. */
export class WriteQueue {
  private readonly jobs: Job[] = [];
  private draining = false;

  constructor(private readonly store: Pick<Store, 'backend' | 'indexer' | 'staging'>) {}

  submit<Result>(work: (transaction: Transaction) => Promise<Result>, options: WriteOptions): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.jobs.push({ ...options, work, resolve, reject });
      if (!this.draining) void this.drain();
    });
  }

  private async drain(): Promise<void> {
    this.draining = true;
    while (this.jobs.length > 0) {
      await nextTurn();
      const group = this.jobs.splice(0, MAX_REQUESTS_PER_COMMIT);
      const answered = await this.commit(group);
      this.jobs.unshift(...group.slice(answered));
    }
    this.draining = false;
  }

  /** Answers as many jobs from the start of the group as fit one commit, and returns their number. */
  private async commit(group: readonly Job[]): Promise<number> {
    const { backend, indexer } = this.store;
    const staging = this.store.staging();
    const answers: (() => void)[] = [];
    let jobsAreRunning = false;
    try {
      const unneeded = await backend.write(async (sql) => {
        const buffer = new WriteBuffer(backend, sql, await readState(sql, { forWriting: true }), indexer, staging);
        if (group.length > 1) await buffer.preload(group.flatMap(({ keys = [] }) => keys.map(foldCase)));
        jobsAreRunning = true;
        for (const job of group) {
          answers.push(await runJob(buffer, job));
          if (buffer.stagedBytes >= MAX_BYTES_PER_COMMIT) break;
        }
        const versions = await buffer.finish();
        jobsAreRunning = false;
        await buffer.placeUploads();
        return versions;
      });
      if (unneeded.length > 0) await this.removeLargeContent(unneeded);
    } catch (error) {
      await succeeds(staging.dispose());
      // One request may have spoiled the transaction, as by restoring damaged content, so each is tried again alone.
      const retrySeparately = jobsAreRunning && group.length > 1 && !hasCode(error, 'TRANSIENT');
      for (const job of group) {
        if (retrySeparately) await this.commit([job]);
        else job.reject(error);
      }
      return group.length;
    }
    await succeeds(staging.dispose());
    // Even a refusal waits for the commit, since it may rest on a write earlier in the group.
    for (const answer of answers) answer();
    return answers.length;
  }

  /** Deletes full copies, once the differences that replace them are committed. If that fails, `gc` does it later. */
  private async removeLargeContent(versions: readonly string[]): Promise<void> {
    const { backend } = this.store;
    await succeeds(backend.write(async (sql) => backend.large.remove(sql, await keptAsDifferences(sql, versions))));
  }
}

/** Returns the function that tells the job's caller how it ended. */
async function runJob(buffer: WriteBuffer, job: Job): Promise<() => void> {
  const before = { ...buffer.state };
  let answer: () => void;
  let keep = !job.isRehearsal;
  try {
    const result = await job.work(new Transaction(buffer));
    answer = () => job.resolve(result);
  } catch (error) {
    const failure = toSheafError(error);
    if (failure instanceof SystemFailure) throw failure;
    failure.revision = before.revision;
    answer = () => job.reject(failure);
    keep = false;
  }
  if (!keep) Object.assign(buffer.state, before);
  await buffer.endRequest(keep);
  return answer;
}
