import Database from 'better-sqlite3';
import { codeOf, SheafError, timedOut } from '../../base/errors.js';
import type { Parameter, Sql } from '../backend.js';
import { onConflict, type Row, type TableName, TABLES } from '../schema.js';

const MAX_CACHED_STATEMENTS = 500;

export function isBusy(error: unknown): boolean {
  return codeOf(error)?.startsWith('SQLITE_BUSY') === true;
}

/** Gives SQLite's failures their codes. Other errors pass through. */
export function translate(error: unknown): unknown {
  const code = codeOf(error) ?? '';
  if (!code.startsWith('SQLITE_')) return error;
  if (isBusy(error)) return timedOut('a lock on the database');
  const cause = `${(error as Error).message}, ${code}`;
  if (/CORRUPT|NOTADB/.test(code)) {
    return new SheafError('INTEGRITY_MISMATCH', `the database is damaged (${cause}); restore a backup or clone again`, {
      details: { reason: 'database_damaged' },
      help: ['verify'],
      cause: error,
    });
  }
  const runtime = (message: string, reason: string) =>
    new SheafError('RUNTIME', `${message} (${cause})`, { details: { reason }, cause: error });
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
  let insertion = insertions.get(table);
  if (!insertion) {
    const columns = Object.keys(TABLES[table].columns);
    const into = `INTO ${table} VALUES (${columns.map(() => '?').join(', ')})`;
    insertions.set(
      table,
      (insertion = { columns, insert: `INSERT OR IGNORE ${into}`, replace: `INSERT ${into} ${onConflict(table)}` }),
    );
  }
  return insertion;
}

export class Connection {
  readonly database: Database.Database;
  private readonly statements = new Map<string, Database.Statement>();

  /** `timeout` is how long a statement may block on another process's lock. */
  constructor(path: string, options: { fileMustExist: boolean; timeout: number }) {
    this.database = new Database(path, options);
  }

  prepare(text: string): Database.Statement {
    let statement = this.statements.get(text);
    if (!statement) {
      if (this.statements.size >= MAX_CACHED_STATEMENTS) this.statements.clear();
      statement = this.database.prepare(text.replaceAll('IN ?', 'IN (SELECT value FROM json_each(?))'));
      this.statements.set(text, statement);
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
      if (!this.connection.database.inTransaction) throw new SheafError('RUNTIME', 'the transaction has ended');
      return Promise.resolve(use(this.connection.prepare(text)));
    } catch (error) {
      return Promise.reject(translate(error) as Error);
    }
  }
}
