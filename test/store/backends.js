// Runs one group of tests on each backend.
import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe } from 'vitest';
import { createStore, openStore } from '../../src/store/open.ts';
import { findProblems } from '../../src/store/upkeep/verify.ts';
import { temporaryFolder } from '../support/cli.js';
import { describeWithPostgres } from '../support/postgres-suite.js';

const TIMEOUT_MS = 60_000;
export const AUTHOR = { actor: 'ops', label: null, command: 'test', trace_id: 'tr_test' };

const contentFile = (store, version) => join(store.layout.content, version.slice('sha256:'.length));

/** What a test does behind the store's back. */
const onDisk = {
  setFormat: (store, format) => store.backend.write((sql) => sql.run(`PRAGMA user_version = ${format}`)),
  damageLarge: (store, version) => writeFileSync(contentFile(store, version), 'other bytes'),
  loseLarge: (store, version) => rmSync(contentFile(store, version)),
  countLarge: ({ layout }) => readdirSync(layout.content).length + readdirSync(layout.temporary).length,
};

const inRows = {
  setFormat: (store, format) => store.backend.write((sql) => sql.run('UPDATE sheaf_format SET format = ?', [format])),
  damageLarge: (store, version) =>
    store.backend.write((sql) => sql.run("UPDATE pieces SET bytes = 'other bytes' WHERE owner = ?", [version])),
  loseLarge: (store, version) => store.backend.write((sql) => sql.run('DELETE FROM pieces WHERE owner = ?', [version])),
  countLarge: (store) => store.read(async ({ sql }) => (await sql.all('SELECT DISTINCT owner FROM pieces')).length),
};

export function onBothBackends(name, define) {
  const defineWith = (tools, database) => {
    const stores = [];
    const track = (store) => (stores.push(store), store);
    afterEach(() => Promise.all(stores.splice(0).map((store) => store.close())));
    define({
      ...tools,
      create: async () => track((await createStore(temporaryFolder(), TIMEOUT_MS, database?.())).store),
      /** The same bundle, as another process would have it. */
      reopen: async (store, timeoutMs = TIMEOUT_MS) => track(await openStore(store.layout.root, timeoutMs)),
    });
  };
  describe(`${name}, on SQLite`, () => defineWith(onDisk));
  describeWithPostgres(`${name}, on PostgreSQL`, (postgres) =>
    defineWith(inRows, () => ({ url: postgres.url, schema: postgres.newSchema() })),
  );
}

/** Stages each text or buffer for as long as `work` runs. */
export async function withStaged(store, sources, work) {
  const staging = store.staging();
  try {
    const contents = [];
    for (const source of sources) contents.push(await staging.add(Buffer.from(source)));
    return await work(...contents);
  } finally {
    await staging.dispose();
  }
}

/** Stores content as a revision of its own. */
export async function putAndSeal(transaction, key, content) {
  await transaction.put(key, content, 'text/plain');
  await transaction.seal(AUTHOR);
  return transaction.state.revision;
}

export const put = (store, key, source) =>
  withStaged(store, [source], (content) => store.write((transaction) => putAndSeal(transaction, key, content)));

export const textOf = (store, key) =>
  store.read(async (snapshot) => {
    const head = await snapshot.head(key);
    return head && (await snapshot.bytes(head)).toString();
  });

export const revisionOf = (store) => store.read(async ({ state }) => state.revision);

export const problemsOf = (store) =>
  store.read(async (snapshot) => (await findProblems(snapshot, store.indexer, () => undefined)).problems);
