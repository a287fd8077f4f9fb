import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { SheafError } from '../base/errors.js';
import type { Backend, Sql } from './backend.js';
import { createLayout, type Layout, layoutOf } from './layout.js';
import type { Address } from './postgres/address.js';
import { SqliteBackend } from './sqlite/backend.js';
import { Store } from './store.js';

/** The one place that picks a backend. Nothing is read until the first transaction. */
export async function openStore(folder: string, timeoutMs: number): Promise<Store> {
  const layout = layoutOf(folder);
  if (!existsSync(layout.connection)) return new Store(new SqliteBackend(layout, timeoutMs), layout);
  const { PostgresBackend, readAddress } = await import('./postgres/backend.js');
  return new Store(new PostgresBackend(readAddress(layout), timeoutMs), layout);
}

function firstRows(sql: Sql): Promise<void> {
  return sql.upsert('state', [{ store_id: randomBytes(8).toString('hex'), revision: 0, floor: 0, shared: 0 }]);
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
  if (existsSync(layout.connection)) return { store: await openStore(folder, timeoutMs), created: false };
  const backend = new SqliteBackend(layout, timeoutMs);
  return { created: await closingOnFailure(backend, backend.create(firstRows)), store: new Store(backend, layout) };
}

async function createOnPostgres(layout: Layout, timeoutMs: number, address: Address) {
  const { isMigrating, PostgresBackend, readAddress, sameDatabase, saveAddress } =
    await import('./postgres/backend.js');
  const backend = new PostgresBackend(address, timeoutMs);
  const setUp = async () => {
    const joined = existsSync(layout.connection);
    if (joined ? !sameDatabase(readAddress(layout), address) : existsSync(layout.database)) {
      throw new SheafError('ALREADY_EXISTS', `${layout.root} is already a bundle, whose state lives elsewhere`, {
        help: [joined ? 'init' : 'migrate', '--help'],
      });
    }
    await backend.createTables();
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
