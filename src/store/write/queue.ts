import { hasCode, toSheafError } from '../../base/errors.js';
import { nextTurn } from '../../base/waiting.js';
import { foldCase } from '../../document/keys.js';
import type { Backend } from '../backend.js';
import type { Indexer } from '../index/indexer.js';
import { readState } from '../snapshot.js';
import { WriteBuffer } from './buffer.js';
import { Transaction } from './transaction.js';

const MAX_REQUESTS_PER_COMMIT = 1000;

interface Job {
  work(transaction: Transaction): Promise<unknown>;
  keep: boolean;
  keys: readonly string[];
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** Runs writes one after another. Those that are waiting together share one commit, and so one wait for the disk. */
export class WriteQueue {
  private readonly jobs: Job[] = [];
  private draining = false;

  constructor(
    private readonly backend: Backend,
    private readonly indexer: Indexer,
  ) {}

  submit<Result>(
    work: (transaction: Transaction) => Promise<Result>,
    keep: boolean,
    keys: readonly string[] = [],
  ): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.jobs.push({ work, keep, keys, resolve, reject });
      if (!this.draining) void this.drain();
    });
  }

  private async drain(): Promise<void> {
    this.draining = true;
    while (this.jobs.length > 0) {
      await nextTurn();
      await this.commit(this.jobs.splice(0, MAX_REQUESTS_PER_COMMIT));
    }
    this.draining = false;
  }

  private async commit(group: Job[]): Promise<void> {
    let working = false;
    try {
      const answers = await this.backend.write(async (sql) => {
        const buffer = new WriteBuffer(this.backend, sql, await readState(sql), this.indexer);
        const answers = [];
        if (group.length > 1) await buffer.preload(group.flatMap(({ keys }) => keys.map(foldCase)));
        working = true;
        for (const job of group) answers.push(await runJob(buffer, job));
        await buffer.finish();
        working = false;
        await buffer.placeUploads();
        return answers;
      });
      // Even a refusal waits for the commit, since it may rest on a write earlier in the group.
      for (const answer of answers) answer();
    } catch (error) {
      // One request may have spoiled the transaction, as by restoring damaged content. The others deserve their own.
      const mayBeOnesFault = working && group.length > 1 && !hasCode(error, 'TRANSIENT');
      for (const job of group) {
        if (mayBeOnesFault) await this.commit([job]);
        else job.reject(error);
      }
    }
  }
}

async function runJob(buffer: WriteBuffer, job: Job): Promise<() => void> {
  const before = { ...buffer.state };
  let answer: () => void;
  let keep = job.keep;
  try {
    const result = await job.work(new Transaction(buffer));
    answer = () => job.resolve(result);
  } catch (error) {
    const failure = toSheafError(error);
    // A failure of the database itself leaves the transaction in doubt for the whole group.
    if (failure.cause !== undefined) throw failure;
    failure.revision = before.revision;
    answer = () => job.reject(failure);
    keep = false;
  }
  if (!keep) Object.assign(buffer.state, before);
  await buffer.endRequest(keep);
  return answer;
}
