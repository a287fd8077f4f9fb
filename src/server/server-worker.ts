import { parentPort, workerData } from 'node:worker_threads';
import { outcomeUnknown, toSheafError } from '../base/errors.js';
import { allowHeapTuning } from '../base/heap.js';
import type { Cancellation } from '../base/waiting.js';
import { findOperation } from '../operations/core/request.js';
import { OPERATIONS } from '../operations/table.js';
import { openStore } from '../store/open.js';
import { type Answer, failureAnswer } from './answers.js';
import { answerJob, type Job } from './job.js';
import { type Parcel, toParcel } from './parcel.js';
import type { FromThread, ThreadSettings, ToThread } from './threads.js';

allowHeapTuning();
const { root, timeoutMs } = workerData as ThreadSettings;
const host = { store: openStore(root, timeoutMs), timeoutMs };
const running = new Map<number, { aborted: boolean }>();

async function answerInFull(job: Job, cancellation: Cancellation): Promise<Answer<Parcel>> {
  const { store } = host;
  const answer = await answerJob(host, job, cancellation);
  try {
    return { ...answer, body: 'fd' in answer.body ? answer.body : await toParcel(store.layout, answer.body) };
  } catch (error) {
    // The answer could not be kept, as on a full disk. A write has landed all the same.
    const failure = toSheafError(error);
    const wrote = findOperation(OPERATIONS, job.name).kind !== 'read';
    return failureAnswer(store, job, wrote ? outcomeUnknown(failure, undefined) : failure);
  }
}

async function handle(message: ToThread): Promise<void> {
  if (message === 'close') {
    await host.store.close();
    parentPort?.close();
    return;
  }
  const { id, job } = message;
  const cancellation = running.get(id) ?? { aborted: false };
  if (!job) {
    cancellation.aborted = true;
    return;
  }
  running.set(id, cancellation);
  const reply: FromThread = { id, answer: await answerInFull(job, cancellation) };
  running.delete(id);
  parentPort?.postMessage(reply);
}

// A failure ends the thread, which its owner hears of.
parentPort?.on('message', (message: ToThread) => void handle(message));
