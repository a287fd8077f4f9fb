import { parentPort } from 'node:worker_threads';
import { indexRows, type Source } from './rows.js';

let queue = Promise.resolve();

// Answers in the order of the questions. A failure ends the thread, which its owner hears of.
parentPort?.on('message', (sources: Source[]) => {
  queue = queue.then(async () => parentPort?.postMessage(await indexRows(sources)));
});
