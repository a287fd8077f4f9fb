import { hasCode, SystemFailure } from '../../base/errors.js';
import { NO_KINDS } from '../queries/kinds.js';
import { blobKeys, documentHeads } from '../queries/objects.js';
import { DERIVED_TABLES } from '../schema.js';
import type { Head, Snapshot } from '../snapshot.js';
import type { Store } from '../store.js';
import { followKinds, headLoader } from './governed.js';
import { type Indexer, loadForIndexing } from './indexer.js';
import type { DocumentToIndex } from './rows.js';
import { addToIndexes, indexBlobs } from './tables.js';

/**
 * Indexes every object of a write transaction whose derived tables are empty, and returns the number of documents.
 * A damaged document is indexed as malformed, so that it keeps no other from being found.
 */
export async function fillIndexes(
  database: Snapshot,
  indexer: Indexer,
  onProgress?: (done: number, total: number) => void,
): Promise<number> {
  await indexBlobs(database, await blobKeys(database));
  const documents = await documentHeads(database);
  const load = (head: Head) =>
    loadForIndexing(database, head).catch((error: unknown): DocumentToIndex => {
      if (!hasCode(error, 'INTEGRITY_MISMATCH') || error instanceof SystemFailure) throw error;
      const fault = { code: error.code, message: error.message, details: {} };
      return { key: head.key, bytes: null, reading: { header: { fields: {}, fault } } };
    });
  let done = 0;
  for await (const rows of indexer.rowsFor(documents, load)) {
    await addToIndexes(database, rows);
    done += rows.documents.length;
    onProgress?.(done, documents.length);
  }
  await followKinds(database, NO_KINDS, headLoader(database));
  return documents.length;
}

/** Builds all derived tables again from the stored bytes. Returns the number of documents. */
export function reindexStore(store: Store): Promise<number> {
  return store.write(async (transaction) => {
    for (const table of DERIVED_TABLES) await transaction.sql.run(`DELETE FROM ${table}`);
    await transaction.backend.search.clear(transaction.sql);
    return fillIndexes(transaction, store.indexer);
  });
}
