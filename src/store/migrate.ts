import { existsSync, rmSync } from 'node:fs';
import { SheafError } from '../output/errors.js';
import type { Sql, Upload } from './backend.js';
import { copyStore } from './copy.js';
import { countOf } from './fragments.js';
import { type Address, saveAddress } from './postgres/address.js';
import { PostgresBackend } from './postgres/backend.js';
import { type Row, TABLE_NAMES, TABLES } from './schema.js';
import { readState, Snapshot, type State } from './snapshot.js';
import type { Store } from './store.js';
import { findProblems } from './verify.js';

/**
 * Moves a SQLite bundle to PostgreSQL. Writers are kept out throughout, so that none is acknowledged and left behind.
 * Saving the address is the switch: until then the SQLite store is the bundle, and is untouched.
 */
export async function migrate(
  store: Store,
  address: Address,
  timeoutMs: number,
): Promise<{ revision: number; versions: number }> {
  const { backend, layout, indexer } = store;
  if (existsSync(layout.connection)) {
    throw new SheafError('ALREADY_EXISTS', 'this bundle is on PostgreSQL already; a backup of it is a SQLite bundle', {
      help: ['backup', '--help'],
    });
  }
  const target = new PostgresBackend(address, timeoutMs);
  const uploads: Upload[] = [];
  const move = async (from: Sql) => {
    const source = new Snapshot(backend, from, await readState(from));
    await target.write(async (sql) => {
      await clearEarlierAttempt(source, sql, address);
      await copyStore(source, target, sql, indexer, uploads);
    });
    const versions = await target.read(async (sql) =>
      verifyCopy(source, new Snapshot(target, sql, await readState(sql)), store),
    );
    await target.compact(false);
    await saveAddress(layout, address);
    return { revision: source.state.revision, versions };
  };
  try {
    await target.createTables();
    return await backend.exclusive('sync', () => backend.exclusive('upkeep', () => backend.write(move)));
  } finally {
    for (const upload of uploads) await upload.discard();
    await target.close();
  }
}

/** Removes the SQLite store of a bundle that has moved. */
export function removeSqliteStore({ layout }: Store): void {
  for (const path of [layout.database, `${layout.database}-wal`, `${layout.database}-shm`, layout.content])
    rmSync(path, { recursive: true, force: true });
}

/** The schema must be empty, or hold a copy of this very store in which nothing has been written since. */
async function clearEarlierAttempt(source: Snapshot, sql: Sql, { schema }: Address): Promise<void> {
  const state = await sql.get<State>('SELECT * FROM state');
  if (!state) return;
  const lastTrace = async (side: Sql) =>
    (await side.get<Row<'revisions'>>('SELECT * FROM revisions WHERE revision = ?', [state.revision]))?.trace_id;
  if (state.store_id !== source.state.store_id || (await lastTrace(sql)) !== (await lastTrace(source.sql))) {
    throw new SheafError(
      'ALREADY_EXISTS',
      `the schema ${schema} already holds a bundle; choose another with --schema`,
      { details: { schema } },
    );
  }
  for (const table of TABLE_NAMES) await sql.run(`DELETE FROM ${table}`);
}

async function verifyCopy(source: Snapshot, copy: Snapshot, { indexer }: Store): Promise<number> {
  const { versions, problems } = await findProblems(copy, indexer, () => undefined);
  for (const table of TABLE_NAMES.filter((name) => !TABLES[name].derived)) {
    if ((await countOf(source.sql, table)) !== (await countOf(copy.sql, table))) {
      problems.push({
        kind: 'database',
        key: null,
        version: null,
        message: `the copy of ${table} has another number of rows`,
      });
    }
  }
  if (problems.length === 0) return versions;
  throw new SheafError('INTEGRITY_MISMATCH', 'the copy did not pass its check, so the bundle stays on SQLite', {
    details: { problems },
    help: ['verify'],
  });
}
