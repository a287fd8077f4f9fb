import { SystemFailure, toSheafError } from '../../base/errors.js';
import type { Progress } from '../../base/progress.js';
import type { Backend } from '../backend.js';
import type { Indexer } from '../index/indexer.js';
import { fillIndexes } from '../index/rebuild.js';
import type { Layout } from '../layout.js';
import { DERIVED_TABLES, FORMAT_VERSION, INDEX_VERSION, statementsToCreate } from '../schema.js';
import { Snapshot, type State } from '../snapshot.js';
import { toFormat2 } from './to-format-2.js';

/** The step from each format to the next, starting from format 1. A step leaves the derived tables alone. */
const STEPS = [toFormat2];

/**
 * Brings a store to the current format and indexes in one transaction, so that a kill or a full disk leaves it as it
 * was. A process that loses the race for the write lock finds nothing left to do.
 */
export function migrateStore(backend: Backend, layout: Layout, indexer: Indexer, progress?: Progress): Promise<void> {
  return backend.upgrade(async (sql, format) => {
    progress?.('Migrating');
    for (const step of STEPS.slice(format - 1)) await step(sql, backend, layout);
    await sql.run('UPDATE state SET format = ?', [FORMAT_VERSION]);

    const state = await sql.get<State>('SELECT * FROM state');
    if (state && state.index_version >= INDEX_VERSION) return;
    for (const table of DERIVED_TABLES) {
      await sql.run(`DROP TABLE IF EXISTS ${table}`);
      for (const statement of statementsToCreate(table, backend.dialect)) await sql.run(statement);
    }
    await backend.search.recreate(sql);
    // A schema that `migrate` made and never filled has no state.
    if (!state) return;
    await fillIndexes(new Snapshot(backend, sql, state), indexer, (done, total) =>
      progress?.('Migrating', done, total),
    );
    await sql.run('UPDATE state SET index_version = ?', [INDEX_VERSION]);
  });
}

/** The caller asked for something else, and needs to hear that it was the migration that failed. */
export function explainMigrationFailure(error: unknown): never {
  const failure = toSheafError(error);
  const who = failure.code === 'FORBIDDEN' ? ' by its owner' : '';
  const message = `the store must be migrated to this release${who}, and is as it was: ${failure.message}`;
  throw new SystemFailure(failure.code, message, { details: failure.details, cause: error });
}
