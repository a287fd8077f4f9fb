import { SheafError, usage } from '../../base/errors.js';
import type { Sql } from '../backend.js';
import { createTables, FORMAT_VERSION } from '../schema.js';
import { CREATE_PIECES_TABLE } from './pieces.js';
import { CREATE_SEARCH_TABLES } from './search.js';
import type { PostgresSql } from './sql.js';

const DIALECT = { types: { text: 'text COLLATE "C"', integer: 'bigint', bytes: 'bytea' }, clustered: '' };

/** Makes a schema's tables unless it has them. */
export async function ensureTables(sql: PostgresSql, schema: string): Promise<void> {
  await sql.run('BEGIN ISOLATION LEVEL READ COMMITTED');
  await sql.run('SELECT pg_advisory_xact_lock(hashtextextended(?, 0))', [`sheaf:${schema}:create`]);
  const tables = await sql.all<{ tablename: string }>('SELECT tablename FROM pg_tables WHERE schemaname = ?', [schema]);
  if (tables.length === 0) {
    const encoding = (await sql.get<{ server_encoding: string }>('SHOW server_encoding'))?.server_encoding;
    if (encoding !== 'UTF8') throw usage(`the database has the encoding ${encoding}, and Sheaf needs UTF8`);
    // CREATE SCHEMA IF NOT EXISTS would ask for a privilege that the owner of a ready-made schema may lack.
    const hasSchema = await sql.get('SELECT 1 FROM pg_namespace WHERE nspname = ?', [schema]);
    await sql.script(`${hasSchema ? '' : `CREATE SCHEMA "${schema}";`}
      ${createTables(DIALECT)}${CREATE_PIECES_TABLE}${CREATE_SEARCH_TABLES}
      CREATE TABLE sheaf_format AS SELECT ${FORMAT_VERSION} AS format, false AS migrating`);
  } else if (!tables.some(({ tablename }) => tablename === 'sheaf_format')) {
    throw new SheafError(
      'ALREADY_EXISTS',
      `the schema ${schema} holds another program's tables; choose another with --schema`,
      { details: { schema } },
    );
  }
  await sql.run('COMMIT');
}

/** Whether the schema holds a copy that `migrate` has not switched to, so that the bundle may still be on SQLite. */
export async function isMigrating(sql: Sql): Promise<boolean> {
  return (await sql.get('SELECT 1 FROM sheaf_format WHERE migrating')) !== undefined;
}

export function setMigrating(sql: Sql, migrating: boolean): Promise<void> {
  return sql.run('UPDATE sheaf_format SET migrating = ?', [String(migrating)]);
}
