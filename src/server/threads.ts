import { Worker } from 'node:worker_threads';
import { cancelled, type SheafError, toSheafError } from '../base/errors.js';
import { findOperation } from '../operations/core/request.js';
import { OPERATIONS } from '../operations/table.js';
import { serverBusy } from './allowance.js';
import type { Answer } from './answers.js';
import type { Job } from './job.js';
import { HEAVY_BODY_BYTES, POOL_THREADS, SHORT_BODY_BYTES, THREAD_HEAP_MIB } from './limits.js';
import { type Parcel, sizeOfParcel } from './parcel.js';

export interface ThreadSettings {
  root: string;
  timeoutMs: number;
}

/** A message with no job cancels the one of that id. */
export type ToThread = { id: number; job?: Job } | 'close';

export interface FromThread {
  id: number;
  answer: Answer<Parcel>;
}

/** A job on its way to an answer. */
export interface Ticket {
  answer: Promise<Answer<Parcel>>;
  /** Drops the job if it has not started, and ends a batch at its next request. */
  cancel(): void;
}

/** A thread with its own connection to the store. It starts on first use, and again if it has died. */
class Thread {
  private worker: Worker | undefined;
  private readonly open = new Map<number, { resolve(answer: Answer<Parcel>): void; reject(error: unknown): void }>();
  private lastId = 0;

  constructor(private readonly settings: ThreadSettings) {}

  send(job: Job): Ticket {
    this.worker ??= this.start();
    const { worker } = this;
    this.lastId++;
    const id = this.lastId;
    const post = (message: ToThread) => worker.postMessage(message);
    const answer = new Promise<Answer<Parcel>>((resolve, reject) => this.open.set(id, { resolve, reject }));
    post({ id, job });
    return { answer, cancel: () => post({ id }) };
  }

  async close(): Promise<void> {
    const { worker } = this;
    if (!worker) return;
    const ended = new Promise((resolve) => worker.once('exit', resolve));
    worker.postMessage('close' satisfies ToThread);
    await ended;
  }

  private start(): Worker {
    const options = {
      workerData: this.settings,
      execArgv: [],
      // The files of parcels are opened by one thread and closed by another.
      trackUnmanagedFds: false,
      resourceLimits: { maxOldGenerationSizeMb: THREAD_HEAP_MIB },
    };
    let failure: unknown = new Error('a thread of the server ended');
    return new Worker(new URL('server-worker.cjs', import.meta.url), options)
      .on('message', ({ id, answer }: FromThread) => {
        this.open.get(id)?.resolve(answer);
        this.open.delete(id);
      })
      .on('error', (error) => {
        failure = error;
      })
      .on('exit', () => {
        this.worker = undefined;
        for (const waiter of this.open.values()) waiter.reject(toSheafError(failure));
        this.open.clear();
      });
  }
}

interface Turn {
  holder: string | undefined;
  /** Its body is so large that parsing it takes much memory. */
  isHeavy: boolean;
  isSlow: boolean;
  start(thread: Thread): void;
}

/**
 * Where jobs run, so that none holds up the thread that speaks HTTP. Short writes all go to one thread, where they
 * share commits. Any other job has a thread of the pool to itself.
 */
export class Threads {
  private readonly writer: Thread;
  private readonly pool: Thread[];
  private readonly busy = new Map<Thread, Turn>();
  private readonly waiting = new Set<Turn>();

  constructor(private readonly settings: ThreadSettings) {
    this.writer = new Thread(settings);
    this.pool = Array.from({ length: POOL_THREADS }, () => new Thread(settings));
  }

  send(job: Job): Ticket {
    const { kind, slow } = findOperation(OPERATIONS, job.name);
    const size = job.body ? sizeOfParcel(job.body) : 0;
    if (kind === 'write' && !slow && size <= SHORT_BODY_BYTES) return this.writer.send(job);

    let cancel = (): void => undefined;
    const answer = new Promise<Answer<Parcel>>((resolve, reject) => {
      const giveUp = (error: SheafError) => {
        clearTimeout(timer);
        this.waiting.delete(turn);
        reject(error);
      };
      const timer = setTimeout(() => giveUp(serverBusy('threads')), this.settings.timeoutMs);
      const turn: Turn = {
        holder: job.credentials.token,
        isHeavy: size > HEAVY_BODY_BYTES,
        isSlow: slow === true,
        start: (thread) => {
          clearTimeout(timer);
          const ticket = thread.send(job);
          cancel = ticket.cancel;
          void ticket.answer.then(resolve, reject).then(() => this.release(thread));
        },
      };
      cancel = () => giveUp(cancelled());
      this.waiting.add(turn);
    });
    this.startWaiting();
    return { answer, cancel: () => cancel() };
  }

  async close(): Promise<void> {
    // One after another, so that the last one finds itself alone and empties SQLite's log.
    for (const thread of [this.writer, ...this.pool]) await thread.close();
  }

  private release(thread: Thread): void {
    this.busy.delete(thread);
    this.startWaiting();
  }

  private startWaiting(): void {
    for (const turn of this.waiting) {
      const thread = this.pool.find((each) => !this.busy.has(each));
      if (!thread) return;
      if (!this.mayStart(turn)) continue;
      this.waiting.delete(turn);
      this.busy.set(thread, turn);
      turn.start(thread);
    }
  }

  /** One thread is kept for other tokens, and one for quick operations. Heavy jobs take turns. */
  private mayStart({ holder, isHeavy, isSlow }: Turn): boolean {
    const running = [...this.busy.values()];
    const wouldTakeAll = (turns: Turn[]) => turns.length >= POOL_THREADS - 1;
    if (wouldTakeAll(running.filter((turn) => turn.holder === holder))) return false;
    if (isSlow && wouldTakeAll(running.filter((turn) => turn.isSlow))) return false;
    return !isHeavy || !running.some((turn) => turn.isHeavy);
  }
}
