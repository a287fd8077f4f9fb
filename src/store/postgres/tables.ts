import { SheafError, usage } from '../../base/errors.js';
import type { Sql } from '../backend.js';
import { DERIVED_TABLES, FORMAT_VERSION, statementsToCreate, TABLE_NAMES } from '../schema.js';
import { CREATE_PIECES_TABLE } from './pieces.js';
import { postgresSearch } from './search.js';
import type { PostgresSql } from './sql.js';

export const POSTGRES_DIALECT = {
  types: { text: 'text COLLATE "C"', integer: 'bigint', bytes: 'bytea' },
  clustered: '',
  mergesRanges: false,
};
export const POSTGRES_TABLES = [...TABLE_NAMES, 'pieces', 'search'];

/** The columns that hold users' text. The planner would keep samples of them in a catalog that `purge` cannot reach. */
const TEXT_COLUMNS = {
  contents: ['bytes'],
  differences: ['literals'],
  pieces: ['bytes'],
  revisions: ['message'],
  history: ['message'],
  requests: ['outcome'],
  sync_pending: ['payload'],
  documents: ['title', 'problem', 'prose_tags', 'frontmatter'],
  fields: ['value', 'rank'],
  links: ['path', 'text'],
  search: ['title', 'body', 'parts', 'lexemes'],
};

/** Whoever makes a table, it belongs to the owner of `heads`, and whoever may use that one may use it. */
const MATCH_PRIVILEGES = `DO $$
DECLARE model pg_class; made pg_class; privilege record;
BEGIN
  SELECT * INTO model FROM pg_class WHERE oid = 'heads'::regclass;
  FOR made IN SELECT * FROM pg_class WHERE relnamespace = model.relnamespace AND relname = ANY ($1) LOOP
    FOR privilege IN SELECT * FROM aclexplode(model.relacl) WHERE grantee <> model.relowner LOOP
      EXECUTE format('GRANT %s ON %I TO %s', privilege.privilege_type, made.relname,
        CASE privilege.grantee WHEN 0 THEN 'PUBLIC' ELSE privilege.grantee::regrole::text END);
    END LOOP;
    EXECUTE format('ALTER TABLE %I OWNER TO %s', made.relname, model.relowner::regrole);
  END LOOP;
END $$`;

/** A table with no key cannot be updated in a database that publishes all its tables, unless it has this. */
const IDENTIFY_FORMAT_ROW = 'ALTER TABLE sheaf_format REPLICA IDENTITY FULL';

function stopSampling(): string {
  const alterations = Object.entries(TEXT_COLUMNS).flatMap(([table, columns]) =>
    columns.map((column) => `ALTER TABLE ${table} ALTER ${column} SET STATISTICS 0`),
  );
  return alterations.join(';');
}

export async function readFormat(sql: Sql): Promise<number> {
  return (await sql.get<{ format: number }>('SELECT format FROM sheaf_format'))?.format ?? 0;
}

/** Makes a schema's tables unless it has them, and returns their format. */
export async function ensureTables(sql: PostgresSql, schema: string): Promise<number> {
  await sql.run('SELECT pg_advisory_xact_lock(hashtextextended(?, 0))', [`sheaf:${schema}:create`]);
  const tables = await sql.all<{ tablename: string }>('SELECT tablename FROM pg_tables WHERE schemaname = ?', [schema]);
  if (tables.some(({ tablename }) => tablename === 'sheaf_format')) return readFormat(sql);
  if (tables.length > 0) {
    throw new SheafError(
      'ALREADY_EXISTS',
      `the schema ${schema} holds another program's tables; choose another with --schema`,
      {
        details: { schema },
      },
    );
  }
  const encoding = (await sql.get<{ server_encoding: string }>('SHOW server_encoding'))?.server_encoding;
  if (encoding !== 'UTF8') throw usage(`the database has the encoding ${encoding}, and Sheaf needs UTF8`);
  // CREATE SCHEMA IF NOT EXISTS would ask for a privilege that the owner of a ready-made schema may lack.
  const hasSchema = await sql.get('SELECT 1 FROM pg_namespace WHERE nspname = ?', [schema]);
  if (!hasSchema) await sql.script(`CREATE SCHEMA "${schema}"`);
  await sql.script(TABLE_NAMES.flatMap((table) => statementsToCreate(table, POSTGRES_DIALECT)).join(';'));
  await sql.script(CREATE_PIECES_TABLE);
  await postgresSearch.recreate(sql);
  await sql.script(`CREATE TABLE sheaf_format AS SELECT ${FORMAT_VERSION} AS format, false AS migrating;
    ${IDENTIFY_FORMAT_ROW}; ${stopSampling()}`);
  return FORMAT_VERSION;
}

/** The last step of a migration, which may have made tables afresh. */
export async function markAsCurrent(sql: PostgresSql): Promise<void> {
  const remade = ['differences', 'folder_conflicts', 'floors', 'audit', ...DERIVED_TABLES, 'search'];
  await sql.script(`${stopSampling()}; ${MATCH_PRIVILEGES.replace('$1', `'{${remade.join()}}'`)}; ANALYZE ${remade.join()};
    ${IDENTIFY_FORMAT_ROW}; UPDATE sheaf_format SET format = ${FORMAT_VERSION}`);
}

/** Whether the schema holds a copy that `migrate` has not switched to, so that the bundle may still be on SQLite. */
export async function isMigrating(sql: Sql): Promise<boolean> {
  return (await sql.get('SELECT 1 FROM sheaf_format WHERE migrating')) !== undefined;
}

export function setMigrating(sql: Sql, migrating: boolean): Promise<void> {
  return sql.run('UPDATE sheaf_format SET migrating = ?', [String(migrating)]);
}
