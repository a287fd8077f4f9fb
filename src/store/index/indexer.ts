import { Worker } from 'node:worker_threads';
import { slicesBySize } from '../../base/collections.js';
import { allDone, settled } from '../../base/waiting.js';
import { MAX_DOCUMENT_BYTES } from '../../document/text.js';
import type { Snapshot } from '../snapshot.js';
import type { Content } from '../write/staging.js';
import { type DocumentToIndex, type IndexRows, indexRows } from './rows.js';

const DOCUMENTS_PER_GROUP = 100;
const BYTES_PER_GROUP = 2 * 1024 * 1024;
const GROUPS_AHEAD = 6;
/** Below this many documents, starting a thread costs more than it saves. */
const DOCUMENTS_WORTH_A_THREAD = 1200;

const WORKER_OPTIONS = { execArgv: [], resourceLimits: { maxYoungGenerationSizeMb: 36 } };

/** Derives index rows from documents. With many, a second thread parses while this one writes. */
export class Indexer {
  private worker: Worker | undefined;
  private readonly waiting: { resolve(rows: IndexRows): void; reject(error: unknown): void }[] = [];

  /** `load` is called for a group at a time, so that few documents are in memory at once. */
  async *rowsFor<Item extends { size: number }>(
    items: readonly Item[],
    load: (item: Item) => Promise<DocumentToIndex>,
  ): AsyncGenerator<IndexRows> {
    const threaded = items.length >= DOCUMENTS_WORTH_A_THREAD;
    const ahead: Promise<IndexRows>[] = [];
    for (const group of groupsOf(items)) {
      const loading = group.map(load);
      await allDone(loading);
      const documents = await Promise.all(loading);
      const isHuge = group.some(({ size }) => size > BYTES_PER_GROUP);
      // The rows of a huge document would be in memory three times on their way back from the thread.
      if (threaded && !isHuge) ahead.push(settled(this.inWorker(documents)));
      else yield indexRows(documents);
      for (const rows of ahead.splice(0, ahead.length - GROUPS_AHEAD)) yield await rows;
    }
    for (const rows of ahead) yield await rows;
  }

  /** Starts the thread while the caller is still deciding what to write. */
  expect(documents: number): void {
    if (documents >= DOCUMENTS_WORTH_A_THREAD && !this.worker) this.start().unref();
  }

  async close(): Promise<void> {
    await this.worker?.terminate();
  }

  private start(): Worker {
    this.worker ??= new Worker(new URL('index-worker.cjs', import.meta.url), WORKER_OPTIONS)
      .on('message', (rows: IndexRows) => {
        this.waiting.shift()?.resolve(rows);
        if (this.waiting.length === 0) this.worker?.unref();
      })
      .on('error', (error) => {
        this.worker = undefined;
        for (const waiter of this.waiting.splice(0)) waiter.reject(error);
      });
    return this.worker;
  }

  private inWorker(documents: DocumentToIndex[]): Promise<IndexRows> {
    const worker = this.start();
    return new Promise((resolve, reject) => {
      this.waiting.push({ resolve, reject });
      worker.ref();
      worker.postMessage(documents);
    });
  }
}

/** Fetches the bytes, unless all that the indexes need of them has been read already. */
export async function loadForIndexing(
  snapshot: Snapshot,
  document: Content & { key: string },
): Promise<DocumentToIndex> {
  const { key, size, reading } = document;
  const needsBytes = size <= MAX_DOCUMENT_BYTES && !(reading?.header && reading.body);
  return { key, reading, bytes: needsBytes ? await snapshot.bytes(document) : null };
}

export function groupsOf<Item extends { size: number }>(items: Iterable<Item>): Generator<Item[]> {
  return slicesBySize(items, ({ size }) => size, BYTES_PER_GROUP, DOCUMENTS_PER_GROUP);
}
