// `fixtures/format-1` holds what the first release wrote. `project/format.test.js` checks that it opens whole on SQLite.
import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { describe, expect, onTestFinished, test } from 'vitest';
import { STORED_TABLES } from '../../src/store/schema.ts';
import { PATIENTLY } from '../server/support.js';
import { fixture, temporaryFolder, versionOf, Workplace } from '../support/cli.js';
import { describeWithPostgres } from '../support/postgres-suite.js';

const readFixture = (name) => readFileSync(fixture(`format-1/${name}`), 'utf8');
const { answers, token } = JSON.parse(readFixture('expected.json'));
const request = JSON.parse(readFixture('request.json'));
const OLD_REVISION = "INSERT INTO revisions VALUES (99, 'ops', NULL, '2031-01-01T00:00:00.000Z', 'promote', 'tr_old')";

function format1() {
  const bundle = new Workplace(temporaryFolder());
  cpSync(fixture('format-1/store'), join(bundle.dir, '.sheaf/store'), { recursive: true });
  const database = new Database(join(bundle.dir, '.sheaf/store/sheaf.db'));
  onTestFinished(() => void database.close());
  database
    .prepare('INSERT INTO requests VALUES (@caller, @id, @fingerprint, @outcome, @now)')
    .run({ ...request.row, now: Date.now() });
  return { bundle, database, format: () => database.pragma('user_version', { simple: true }) };
}

async function expectWhole(bundle) {
  expect((await bundle.ok(['verify'])).problems).toEqual([]);
  for (const { args, receipt } of answers.filter((answer) => answer.args[0] !== 'status'))
    expect(await bundle.ok(args), args.join(' ')).toMatchObject(receipt);
  expect((await bundle.ok(['whoami'], { env: { SHEAF_TOKEN: token } })).member).toBe('nightly');
  expect(await bundle.ok(request.args)).toMatchObject({ replayed: true, revision: 16 });
}

describe('on SQLite', () => {
  test('processes that race to migrate all succeed, and one of the old release can no longer write', async () => {
    const { bundle, database, format } = format1();
    const oldWrite = database.prepare(OLD_REVISION);
    await Promise.all(Array.from({ length: 6 }, () => bundle.ok(['list'])));
    expect(format()).toBe(2);
    expect(() => oldWrite.run()).toThrow(/6 values were supplied/);
    await expectWhole(bundle);
  });

  /** Many more documents, stored as format 1 has them, so that a migration takes a while and much room. */
  function addDocuments(database) {
    const add = database.transaction(() => {
      for (let number = 0; number < 4000; number++) {
        const bytes = Buffer.from(
          `---\ntype: Note\n---\n${Array.from({ length: 200 }, (_, at) => `w${number * at}`).join(' ')}`,
        );
        const row = { key: `many/${number}.md`, version: versionOf(bytes), size: bytes.length, bytes };
        database.prepare('INSERT INTO contents VALUES (@version, @size, @bytes)').run(row);
        database.prepare("INSERT INTO heads VALUES (@key, @key, @version, 1, @size, 'text/markdown')").run(row);
        database
          .prepare("INSERT INTO history VALUES (@key, 1, 'created', @version, 'text/markdown', NULL, NULL)")
          .run(row);
      }
    });
    add();
    database.pragma('wal_checkpoint(TRUNCATE)');
  }

  function isLocked(database) {
    database.pragma('busy_timeout = 0');
    try {
      database.exec('BEGIN IMMEDIATE; ROLLBACK');
      return false;
    } catch {
      return true;
    }
  }

  test.each([
    [
      'is killed',
      async ({ bundle, database }) => {
        const { child, ended } = bundle.start(['list']);
        await expect.poll(() => isLocked(database), { ...PATIENTLY, interval: 2 }).toBe(true);
        child.kill('SIGKILL');
        await ended;
      },
    ],
    [
      'runs out of room',
      async ({ bundle }) =>
        expect((await bundle.shell("trap '' XFSZ; ulimit -f 512; sheaf list")).stdout).toContain('code: RUNTIME'),
    ],
  ])('a migration that %s leaves the old store, and the next one works', async (_name, interrupt) => {
    const store = format1();
    addDocuments(store.database);
    await interrupt(store);
    expect([store.format(), store.database.pragma('integrity_check', { simple: true })]).toEqual([1, 'ok']);
    expect(store.database.prepare('SELECT * FROM state').get()).not.toHaveProperty('format');
    expect((await store.bundle.ok(['list', '--prefix', 'many/'])).count).toBe(4000);
    expect((await store.bundle.ok(['verify'])).problems).toEqual([]);
  });

  test('indexes of an older version are built afresh', async () => {
    const { bundle, database } = format1();
    await bundle.ok(['list']);
    database.exec('UPDATE state SET index_version = 0; DELETE FROM documents; DROP TABLE links');
    await expectWhole(bundle);
  });
});

describeWithPostgres('on PostgreSQL', (postgres) => {
  /** The fixture's rows, in the tables that the first release makes. */
  async function format1InSchema() {
    const [{ database }, schema, client] = [format1(), postgres.newSchema(), await postgres.connect()];
    onTestFinished(() => client.end());
    await client.query(`CREATE SCHEMA ${schema}; SET search_path = ${schema}; ${readFixture('postgres.sql')}`);
    const insert = (table, values) =>
      client.query(`INSERT INTO ${table} VALUES (${values.map((_, at) => `$${at + 1}`)})`, values);
    await insert('sheaf_format', [1, false]);
    for (const table of STORED_TABLES.filter(
      (name) => !['differences', 'folder_conflicts', 'floors', 'audit'].includes(name),
    ))
      for (const values of database.prepare(`SELECT * FROM ${table}`).raw().all()) await insert(table, values);
    for (const name of readdirSync(fixture('format-1/store/content'))) {
      const bytes = readFileSync(fixture(`format-1/store/content/${name}`));
      for (let ordinal = 0; ordinal << 18 < bytes.length; ordinal++)
        await insert('pieces', [`sha256:${name}`, ordinal, bytes.subarray(ordinal << 18, (ordinal + 1) << 18)]);
    }
    const bundle = new Workplace(temporaryFolder());
    mkdirSync(join(bundle.dir, '.sheaf/store'), { recursive: true });
    writeFileSync(join(bundle.dir, '.sheaf/store/database.json'), JSON.stringify({ url: postgres.url, schema }));
    return {
      bundle,
      client,
      format: async () => (await client.query('SELECT format FROM sheaf_format')).rows[0].format,
    };
  }

  test('processes that race to migrate all succeed, and one of the old release can no longer write', async () => {
    const { bundle, client, format } = await format1InSchema();
    await Promise.all(Array.from({ length: 4 }, () => bundle.ok(['list'])));
    expect(await format()).toBe(2);
    await expect(client.query(OLD_REVISION)).rejects.toThrow(/format/);
    await expectWhole(bundle);
  });

  test('a migration that is killed half-way leaves the old store, and the next one works', async () => {
    const { bundle, client, format } = await format1InSchema();
    await client.query('BEGIN; LOCK TABLE links');
    const { child, ended } = bundle.start(['list', '--timeout', 170]);
    await expect.poll(() => postgres.query('SELECT 1 FROM pg_locks WHERE NOT granted'), PATIENTLY).toHaveLength(1);
    child.kill('SIGKILL');
    await ended;
    await client.query('ROLLBACK');
    expect([await format(), (await client.query('SELECT * FROM state')).fields.length]).toEqual([1, 4]);
    await expectWhole(bundle);
  });
});
