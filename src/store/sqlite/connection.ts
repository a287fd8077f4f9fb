import Database from 'better-sqlite3';
import { codeOf, messageOf, SheafError, SystemFailure, timedOut, toSheafError } from '../../base/errors.js';
import type { Parameter, Sql } from '../backend.js';
import { onConflict, type Row, type TableName, TABLES } from '../schema.js';

const MAX_CACHED_STATEMENTS = 500;

/**
 * An addon that was compiled against the headers of Node 24.19 or a later 24 can abort the process when one of its
 * objects is collected (nodejs/node issue 65446). So there they are all kept; closed, each takes a few hundred bytes.
 */
// eslint-disable-next-line no-restricted-globals -- It is the runtime's version, and no state of the process.
const neverCollected: object[] | undefined = /^24\.(?:19|[2-9]\d)\./.test(process.versions.node) ? [] : undefined;

export function isBusy(error: unknown): boolean {
  return codeOf(error)?.startsWith('SQLITE_BUSY') === true;
}

/** Gives SQLite's failures their codes. Other errors pass through. */
export function translate(error: unknown): unknown {
  const code = codeOf(error) ?? '';
  if (!code.startsWith('SQLITE_')) return error;
  if (isBusy(error)) return timedOut('a lock on the database');
  const cause = `${messageOf(error)}, ${code}`;
  if (/CORRUPT|NOTADB/.test(code)) {
    return new SystemFailure(
      'INTEGRITY_MISMATCH',
      `the database is damaged (${cause}); restore a backup or clone again`,
      {
        details: { reason: 'database_damaged' },
        help: ['verify'],
        cause: error,
      },
    );
  }
  const runtime = (message: string, reason: string) =>
    new SystemFailure('RUNTIME', `${message} (${cause})`, { details: { reason }, cause: error });
  if (/FULL|SHMSIZE/.test(code)) return runtime('there is no space left on the disk', 'disk_full');
  if (/READONLY|CANTOPEN|PERM/.test(code))
    return runtime("the bundle's folder is read-only, or another user's", 'read_only');
  return runtime(code.includes('IOERR') ? 'the disk failed or is full' : 'the database failed', 'database');
}

function bindable(parameters: readonly Parameter[]): unknown[] {
  return parameters.map((parameter) => (Array.isArray(parameter) ? JSON.stringify(parameter) : parameter));
}

const insertions = new Map<TableName, { columns: string[]; insert: string; replace: string }>();

function insertionInto(table: TableName) {
  const known = insertions.get(table);
  if (known) return known;
  const columns = Object.keys(TABLES[table].columns);
  const into = `INTO ${table} VALUES (${columns.map(() => '?').join(', ')})`;
  const insertion = { columns, insert: `INSERT OR IGNORE ${into}`, replace: `INSERT ${into} ${onConflict(table)}` };
  insertions.set(table, insertion);
  return insertion;
}

export class Connection {
  private readonly database: Database.Database;
  private readonly statements = new Map<string, Database.Statement>();

  /** `timeout` is how long a statement may block on another process's lock. */
  constructor(path: string, options: { fileMustExist: boolean; timeout: number }) {
    this.database = new Database(path, options);
    neverCollected?.push(this.database);
  }

  get inTransaction(): boolean {
    return this.database.inTransaction;
  }

  /** Statements are freed only with their connection, so one that has prepared very many should not be used again. */
  get isWornOut(): boolean {
    return this.statements.size > MAX_CACHED_STATEMENTS;
  }

  exec(script: string): void {
    this.database.exec(script);
  }

  /** The first column of a statement's first row. */
  value(text: string): unknown {
    return Object.values(this.prepare(text).get() ?? {})[0];
  }

  close(): void {
    this.database.close();
  }

  prepare(text: string): Database.Statement {
    let statement = this.statements.get(text);
    if (!statement) {
      statement = this.database.prepare(text.replaceAll('IN ?', 'IN (SELECT value FROM json_each(?))'));
      this.statements.set(text, statement);
      neverCollected?.push(statement);
    }
    return statement;
  }

  /** False where another connection's lock is in the way. */
  attempt(text: string): boolean {
    try {
      this.database.exec(text);
      return true;
    } catch (error) {
      if (isBusy(error)) return false;
      throw translate(error);
    }
  }

  rollBack(): void {
    if (this.database.inTransaction) this.prepare('ROLLBACK').run();
  }
}

/** One transaction on a connection. SQLite answers at once; the promises are for the interface. */
export class SqliteSql implements Sql {
  constructor(readonly connection: Connection) {}

  all<Result>(text: string, parameters: readonly Parameter[] = []): Promise<Result[]> {
    return this.execute(text, (statement) => statement.all(bindable(parameters)) as Result[]);
  }

  get<Result>(text: string, parameters: readonly Parameter[] = []): Promise<Result | undefined> {
    return this.execute(text, (statement) => statement.get(bindable(parameters)) as Result | undefined);
  }

  run(text: string, parameters: readonly Parameter[] = []): Promise<void> {
    return this.execute(text, (statement) => void statement.run(bindable(parameters)));
  }

  upsert<Name extends TableName>(table: Name, rows: readonly Row<Name>[]): Promise<void> {
    if (rows.length === 0) return Promise.resolve();
    const { columns, insert, replace } = insertionInto(table);
    // SQLite journals a replacing insert, and writes out the full-text index before it. Most rows need neither.
    return this.execute(insert, (statement) => {
      for (const row of rows as readonly Record<string, unknown>[]) {
        const values = columns.map((column) => row[column]);
        if (statement.run(...values).changes === 0) this.connection.prepare(replace).run(...values);
      }
    });
  }

  private execute<Result>(text: string, use: (statement: Database.Statement) => Result): Promise<Result> {
    try {
      // Some failures, such as a full disk, end the transaction; a later statement would then commit alone.
      if (!this.connection.inTransaction) throw new SheafError('RUNTIME', 'the transaction has ended');
      return Promise.resolve(use(this.connection.prepare(text)));
    } catch (error) {
      return Promise.reject(toSheafError(translate(error)));
    }
  }
}
