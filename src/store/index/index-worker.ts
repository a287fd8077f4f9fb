import { parentPort } from 'node:worker_threads';
import { type DocumentToIndex, indexRows } from './rows.js';

// A failure ends the thread, which its owner hears of.
parentPort?.on('message', (documents: DocumentToIndex[]) => parentPort?.postMessage(indexRows(documents)));
