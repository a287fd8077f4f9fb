import { existsSync, rmSync } from 'node:fs';
import { SheafError } from '../../base/errors.js';
import type { Sql, Upload } from '../backend.js';
import { prepareSchema } from '../open.js';
import { type Address, readAddress, sameDatabase, saveAddress } from '../postgres/address.js';
import { PostgresBackend } from '../postgres/backend.js';
import { isMigrating, setMigrating } from '../postgres/tables.js';
import { countOf } from '../queries/fragments.js';
import { type Row, STORED_TABLES, TABLE_NAMES } from '../schema.js';
import { readState, Snapshot, type State } from '../snapshot.js';
import type { Store } from '../store.js';
import { copyStore } from './copy.js';
import { findProblems } from './verify.js';

interface Moved {
  revision: number;
  versions: number;
}

/**
 * Moves a SQLite bundle to PostgreSQL. Writers are kept out throughout, so that none is acknowledged and left behind.
 * Saving the address is the switch: until then the SQLite store is the bundle, and is untouched. Nobody can join the
 * copy before the switch, and a run that was killed after it is finished by the next.
 */
export async function moveToPostgres(store: Store, address: Address, timeoutMs: number): Promise<Moved> {
  const { backend, layout } = store;
  const target = new PostgresBackend(address, timeoutMs);
  try {
    if (!existsSync(layout.connection)) {
      await prepareSchema(target, layout);
      const move = (from: Sql) => copyAndSwitch(store, from, target, address);
      await backend.exclusive('sync', () => backend.exclusive('upkeep', () => backend.write(move)));
    } else if (!sameDatabase(readAddress(layout), address)) {
      throw new SheafError(
        'ALREADY_EXISTS',
        'this bundle is on PostgreSQL already; to move it elsewhere, migrate a backup of it',
        { help: ['backup', '--help'] },
      );
    }
    return await target.write(async (sql) => {
      if (await isMigrating(sql)) removeSqliteStore(store);
      await setMigrating(sql, false);
      return { revision: (await readState(sql)).revision, versions: await countOf(sql, 'contents') };
    });
  } finally {
    await target.close();
  }
}

async function copyAndSwitch(store: Store, from: Sql, target: PostgresBackend, address: Address): Promise<void> {
  const source = new Snapshot(store.backend, from, await readState(from));
  const uploads: Upload[] = [];
  try {
    await target.write(async (sql) => {
      await clearEarlierAttempt(source, sql, address);
      await setMigrating(sql, true);
      await target.search.clear(sql);
      await copyStore(source, target, sql, store.indexer, uploads);
      await target.large.sweep(sql);
    });
  } finally {
    for (const upload of uploads) await upload.discard();
  }
  // This also gives the planner the statistics that the check's queries need.
  await target.compact(false);
  await target.read(async (sql) => verifyCopy(source, new Snapshot(target, sql, await readState(sql)), store));
  await saveAddress(store.layout, address);
}

function removeSqliteStore({ layout }: Store): void {
  for (const path of [layout.database, `${layout.database}-wal`, `${layout.database}-shm`, layout.content])
    rmSync(path, { recursive: true, force: true });
}

/** The schema must be empty, or hold an unfinished copy of this very store in which nothing has been written since. */
async function clearEarlierAttempt(source: Snapshot, sql: Sql, { schema }: Address): Promise<void> {
  const state = await sql.get<State>('SELECT * FROM state');
  if (!state) return;
  const lastTrace = async (side: Sql) =>
    (await side.get<Row<'revisions'>>('SELECT * FROM revisions WHERE revision = ?', [state.revision]))?.trace_id;
  const isOurs = state.store_id === source.state.store_id && (await lastTrace(sql)) === (await lastTrace(source.sql));
  if (!isOurs || !(await isMigrating(sql))) {
    throw new SheafError(
      'ALREADY_EXISTS',
      `the schema ${schema} already holds a bundle; choose another with --schema`,
      { details: { schema } },
    );
  }
  for (const table of TABLE_NAMES) await sql.run(`DELETE FROM ${table}`);
}

async function verifyCopy(source: Snapshot, copy: Snapshot, { indexer }: Store): Promise<void> {
  const { problems } = await findProblems(copy, indexer, () => undefined);
  for (const table of STORED_TABLES) {
    if ((await countOf(source.sql, table)) !== (await countOf(copy.sql, table))) {
      problems.push({
        kind: 'database',
        key: null,
        version: null,
        message: `the copy of ${table} has another number of rows`,
      });
    }
  }
  if (problems.length === 0) return;
  throw new SheafError('INTEGRITY_MISMATCH', 'the copy did not pass its check, so the bundle stays on SQLite', {
    details: { problems },
    help: ['verify'],
  });
}
