import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { SheafError } from '../base/errors.js';
import type { Progress } from '../base/progress.js';
import type { Backend, Sql } from './backend.js';
import { Indexer } from './index/indexer.js';
import { createLayout, isPresent, type Layout, layoutOf, noBundle } from './layout.js';
import { migrateStore } from './migrations/migrate.js';
import { type Address, readAddress, sameDatabase, saveAddress } from './postgres/address.js';
import { PostgresBackend } from './postgres/backend.js';
import { isMigrating } from './postgres/tables.js';
import { FORMAT_VERSION, INDEX_VERSION } from './schema.js';
import { SqliteBackend } from './sqlite/backend.js';
import { Store } from './store.js';

/** The one place that picks a backend. Nothing is read until the first transaction. */
export function openStore(folder: string, timeoutMs: number, progress?: Progress): Store {
  const layout = layoutOf(folder);
  if (!isPresent(layout.home)) throw noBundle(`in ${folder}`, folder);
  const backend = isPresent(layout.connection)
    ? new PostgresBackend(readAddress(layout), timeoutMs)
    : new SqliteBackend(layout, timeoutMs);
  return new Store(backend, layout, progress);
}

function firstRows(sql: Sql): Promise<void> {
  const state = { store_id: randomBytes(8).toString('hex'), revision: 0, floor: 0, shared: 0 };
  return sql.upsert('state', [{ ...state, clock: 0, format: FORMAT_VERSION, index_version: INDEX_VERSION }]);
}

/** Makes a bundle where there is none. `database` puts its state in PostgreSQL, or joins the state already there. */
export async function createStore(
  folder: string,
  timeoutMs: number,
  database?: Address,
): Promise<{ store: Store; created: boolean }> {
  const layout = layoutOf(folder);
  if (database) return createOnPostgres(layout, timeoutMs, database);
  createLayout(layout);
  if (existsSync(layout.connection)) return { store: openStore(folder, timeoutMs), created: false };
  const backend = new SqliteBackend(layout, timeoutMs);
  return { created: await closingOnFailure(backend, backend.create(firstRows)), store: new Store(backend, layout) };
}

/** Makes the tables of a schema, or brings those that it has to the current format. */
export async function prepareSchema(backend: PostgresBackend, layout: Layout): Promise<void> {
  if ((await backend.createTables()) === FORMAT_VERSION) return;
  const indexer = new Indexer();
  await migrateStore(backend, layout, indexer).finally(() => indexer.close());
}

async function createOnPostgres(layout: Layout, timeoutMs: number, address: Address) {
  const backend = new PostgresBackend(address, timeoutMs);
  const setUp = async () => {
    const joined = existsSync(layout.connection);
    if (joined ? !sameDatabase(readAddress(layout), address) : existsSync(layout.database)) {
      throw new SheafError('ALREADY_EXISTS', `${layout.root} is already a bundle, whose state lives elsewhere`, {
        help: [joined ? 'init' : 'migrate', '--help'],
      });
    }
    await prepareSchema(backend, layout);
    const wasEmpty = await backend.write(async (sql) => {
      if (!joined && (await isMigrating(sql))) throw unfinishedMigration(address);
      const isEmpty = !(await sql.get('SELECT 1 FROM state'));
      if (isEmpty) await firstRows(sql);
      return isEmpty;
    });
    createLayout(layout);
    await saveAddress(layout, address);
    return wasEmpty || !joined;
  };
  return { created: await closingOnFailure(backend, setUp()), store: new Store(backend, layout) };
}

function unfinishedMigration({ schema }: Address): SheafError {
  return new SheafError(
    'CONFLICT',
    `a bundle is being moved into the schema ${schema}; wait for migrate to end, or run it again where it began`,
    { details: { reason: 'migrating', schema }, help: ['migrate', '--help'] },
  );
}

async function closingOnFailure<Result>(backend: Backend, work: Promise<Result>): Promise<Result> {
  try {
    return await work;
  } catch (error) {
    await backend.close();
    throw error;
  }
}
