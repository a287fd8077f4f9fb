import type { Worker } from 'node:worker_threads';
import { slicesBySize } from '../../base/collections.js';
import { settled } from '../../base/files.js';
import { MAX_DOCUMENT_BYTES } from '../../document/text.js';
import type { Readable, Snapshot } from '../snapshot.js';
import type { IndexRows, Source } from './rows.js';

const DOCUMENTS_PER_GROUP = 100;
const BYTES_PER_GROUP = 2 * 1024 * 1024;
const GROUPS_AHEAD = 6;
/** Below this many documents, starting a thread costs more than it saves. */
const DOCUMENTS_WORTH_A_THREAD = 1200;

const WORKER_OPTIONS = { execArgv: [], resourceLimits: { maxYoungGenerationSizeMb: 36 } };

export type Indexable = Readable & { key: string; size: number; sameBody?: boolean };

/** Derives index rows from documents. With many, a second thread parses while this one writes. */
export class Indexer {
  private worker: Worker | undefined;
  private readonly waiting: { resolve(rows: IndexRows): void; reject(error: unknown): void }[] = [];

  async *rowsFor(snapshot: Pick<Snapshot, 'bytes'>, documents: readonly Indexable[]): AsyncGenerator<IndexRows> {
    const threaded = documents.length >= DOCUMENTS_WORTH_A_THREAD;
    const ahead: Promise<IndexRows>[] = [];
    for (const group of groupsOf(documents)) {
      const sources: Source[] = [];
      for (const document of group) sources.push(await sourceOf(snapshot, document));
      if (threaded) ahead.push(settled(this.inWorker(await this.start(), sources)));
      else yield await (await import('./rows.js')).indexRows(sources);
      for (const rows of ahead.splice(0, ahead.length - GROUPS_AHEAD)) yield await rows;
    }
    for (const rows of ahead) yield await rows;
  }

  /** Starts the thread while the caller is still deciding what to write. */
  async expect(documents: number): Promise<void> {
    if (documents >= DOCUMENTS_WORTH_A_THREAD && !this.worker) (await this.start()).unref();
  }

  async close(): Promise<void> {
    await this.worker?.terminate();
  }

  private async start(): Promise<Worker> {
    const threads = await import('node:worker_threads');
    return (this.worker ??= new threads.Worker(new URL('index-worker.cjs', import.meta.url), WORKER_OPTIONS)
      .on('message', (rows: IndexRows) => {
        this.waiting.shift()?.resolve(rows);
        if (this.waiting.length === 0) this.worker?.unref();
      })
      .on('error', (error) => {
        this.worker = undefined;
        for (const waiter of this.waiting.splice(0)) waiter.reject(error);
      }));
  }

  private inWorker(worker: Worker, sources: Source[]): Promise<IndexRows> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ resolve, reject });
      worker.ref();
      worker.postMessage(sources);
    });
  }
}

export async function sourceOf(snapshot: Pick<Snapshot, 'bytes'>, document: Indexable): Promise<Source> {
  const { key, size, sameBody } = document;
  return { key, sameBody, bytes: size > MAX_DOCUMENT_BYTES ? null : await snapshot.bytes(document) };
}

export function groupsOf<Item extends { size: number }>(items: Iterable<Item>): Generator<Item[]> {
  return slicesBySize(items, ({ size }) => size, BYTES_PER_GROUP, DOCUMENTS_PER_GROUP);
}
