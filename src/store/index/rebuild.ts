import type { Sql } from '../backend.js';
import { TABLE_NAMES, TABLES } from '../schema.js';
import type { Snapshot } from '../snapshot.js';
import { documentHeads } from '../upkeep/verify.js';
import type { Indexer } from './indexer.js';
import { addToIndexes } from './tables.js';

/** Builds all derived tables again from the stored bytes, in a write transaction. Returns the number of documents. */
export async function rebuildIndexes(snapshot: Snapshot, sql: Sql, indexer: Indexer): Promise<number> {
  for (const table of TABLE_NAMES) if (TABLES[table].derived) await sql.run(`DELETE FROM ${table}`);
  await snapshot.backend.search.clear(sql);
  const documents = await documentHeads(sql);
  for await (const rows of indexer.rowsFor(snapshot, documents)) await addToIndexes(snapshot.backend, sql, rows);
  return documents.length;
}
