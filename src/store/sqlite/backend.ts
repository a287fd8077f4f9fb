import { existsSync } from 'node:fs';
import { SheafError, timedOut } from '../../base/errors.js';
import { nextTurn, poll } from '../../base/waiting.js';
import { type Backend, type Mutex, mutexTimeout, type Sql } from '../backend.js';
import { type Layout, noBundle } from '../layout.js';
import { checkFormat } from '../migrations/format.js';
import { createTables, FORMAT_VERSION } from '../schema.js';
import { Connection, SqliteSql, translate } from './connection.js';
import { ContentFiles } from './content-files.js';
import { lockFile } from './file-lock.js';
import { CREATE_SEARCH_TABLES, sqliteSearch } from './search.js';

/** "Shef" in ASCII. */
const APPLICATION_ID = 0x53686566;
const DIALECT = { types: { text: 'TEXT', integer: 'INTEGER', bytes: 'BLOB' }, clustered: ' WITHOUT ROWID' };
// WAL mode would otherwise settle for commits that a power cut can undo.
const WRITER_SETTINGS = 'PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 16777216';

interface SharedSnapshot {
  ready: Promise<SqliteSql>;
  readers: number;
}

export class SqliteBackend implements Backend {
  readonly adapter = 'sqlite';
  adapterVersion: string | undefined;
  readonly losesReplies = false;
  readonly search = sqliteSearch;
  readonly large: ContentFiles;
  private writer: Connection | undefined;
  private readonly idleReaders: Connection[] = [];
  private gathering: SharedSnapshot | undefined;

  constructor(
    private readonly layout: Layout,
    private readonly timeoutMs: number,
  ) {
    this.large = new ContentFiles(layout, timeoutMs);
  }

  /** Makes the tables and lets `fill` write the first rows, in one transaction. False where they were there already. */
  async create(fill: (sql: Sql) => Promise<void>): Promise<boolean> {
    const connection = (this.writer = new Connection(this.layout.database, { fileMustExist: false, timeout: 0 }));
    await this.whenUnlocked(connection, `PRAGMA page_size = 8192; PRAGMA journal_mode = WAL; ${WRITER_SETTINGS}`);
    return this.write(async (sql) => {
      if (await sql.get('SELECT 1 FROM sqlite_schema')) {
        this.checkIdentity(connection);
        return false;
      }
      connection.database.exec(createTables(DIALECT) + CREATE_SEARCH_TABLES);
      connection.database.exec(`PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${FORMAT_VERSION}`);
      this.checkIdentity(connection);
      await fill(sql);
      return true;
    });
  }

  /** Reads that arrive in one turn of the event loop share a snapshot, which starts after the last of them. */
  async read<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    // Most processes read only once, so the first read waits for no others.
    const gathered = () => (this.adapterVersion === undefined ? Promise.resolve() : nextTurn());
    const snapshot = (this.gathering ??= { readers: 0, ready: gathered().then(() => this.beginRead()) });
    snapshot.readers++;
    const sql = await snapshot.ready;
    try {
      return await work(sql);
    } finally {
      if (--snapshot.readers === 0) {
        sql.connection.rollBack();
        this.idleReaders.push(sql.connection);
      }
    }
  }

  async write<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    const connection = this.openWriter();
    await this.whenUnlocked(connection, 'BEGIN IMMEDIATE');
    try {
      this.refuseIfMigrated();
      const result = await work(new SqliteSql(connection));
      connection.prepare('COMMIT').run();
      return result;
    } catch (error) {
      connection.rollBack();
      const failure = translate(error);
      if (failure instanceof SheafError && failure.details.reason === 'disk_full') await this.releaseSpace(connection);
      throw failure;
    }
  }

  async exclusive<Result>(mutex: Mutex, work: () => Promise<Result>): Promise<Result> {
    const release = await lockFile(`${this.layout.store}/${mutex}.lock`, 'exclusive', this.timeoutMs).catch(
      (error: unknown) => {
        throw translate(error);
      },
    );
    if (!release) throw mutexTimeout(mutex);
    try {
      return await work();
    } finally {
      release();
    }
  }

  async check(sql: Sql): Promise<string[]> {
    // A connection remembers the shape of the full-text index, and only a query makes it look again.
    await sql.get("SELECT 1 FROM search WHERE search MATCH 'a' LIMIT 1");
    const rows = await sql.all<{ integrity_check: string }>('PRAGMA integrity_check');
    return rows.map((row) => row.integrity_check).filter((message) => message !== 'ok');
  }

  async compact(erase: boolean): Promise<void> {
    const connection = this.connect();
    try {
      connection.database.exec(`${WRITER_SETTINGS}; PRAGMA busy_timeout = 0`);
      // Merging the full-text index is what drops the words of deleted documents from it.
      await this.whenUnlocked(connection, "INSERT INTO search (search) VALUES ('optimize')");
      const pages = (name: string) => connection.database.pragma(name, { simple: true }) as number;
      if (erase || pages('freelist_count') > pages('page_count') / 10) await this.whenUnlocked(connection, 'VACUUM');
      const emptied = await poll(erase ? this.timeoutMs : 0, () => pages('wal_checkpoint(TRUNCATE)') === 0);
      if (erase && !emptied) throw timedOut('readers to let go of the log, which still holds erased text');
    } finally {
      connection.database.close();
    }
  }

  close(): Promise<void> {
    for (const connection of [...this.idleReaders.splice(0), this.writer]) connection?.database.close();
    this.writer = undefined;
    return Promise.resolve();
  }

  /** A write that filled the disk gives back its part of the log, and any content file that it had already placed. */
  private async releaseSpace(connection: Connection): Promise<void> {
    try {
      if (connection.attempt('BEGIN IMMEDIATE')) await this.large.sweep(new SqliteSql(connection));
      connection.rollBack();
      connection.attempt('PRAGMA wal_checkpoint(TRUNCATE)');
    } catch {
      // The full disk is what gets reported, and `gc` frees the same space later.
      connection.rollBack();
    }
  }

  private beginRead(): SqliteSql {
    this.gathering = undefined;
    this.refuseIfMigrated();
    const connection = this.idleReaders.pop() ?? this.connect();
    connection.prepare('BEGIN').run();
    return new SqliteSql(connection);
  }

  /** The writer polls for its lock rather than blocking on it, so that reads go on meanwhile. */
  private openWriter(): Connection {
    if (!this.writer) {
      const connection = this.connect();
      try {
        connection.database.exec(`${WRITER_SETTINGS}; PRAGMA busy_timeout = 0`);
      } catch (error) {
        connection.database.close();
        throw translate(error);
      }
      this.writer = connection;
    }
    return this.writer;
  }

  private connect(): Connection {
    this.refuseIfMigrated();
    if (!existsSync(this.layout.database)) throw this.notABundle();
    let connection: Connection | undefined;
    try {
      connection = new Connection(this.layout.database, { fileMustExist: true, timeout: Math.ceil(this.timeoutMs) });
      this.checkIdentity(connection);
      // Whichever connection closes last copies the log into the database.
      connection.database.exec('PRAGMA checkpoint_fullfsync = ON');
      return connection;
    } catch (error) {
      connection?.database.close();
      throw translate(error);
    }
  }

  private checkIdentity(connection: Connection): void {
    const value = (text: string) => connection.database.prepare(text).pluck().get();
    const application = value('PRAGMA application_id');
    if (application === 0 && value('SELECT count(*) FROM sqlite_schema') === 0) throw this.notABundle();
    if (application !== APPLICATION_ID) {
      throw new SheafError('RUNTIME', `${this.layout.database} is another program's database`, {
        details: { reason: 'foreign_database' },
      });
    }
    checkFormat(value('PRAGMA user_version') as number);
    this.adapterVersion ??= value('SELECT sqlite_version()') as string;
  }

  private notABundle(): SheafError {
    const { root, home } = this.layout;
    return noBundle(`in ${root}${existsSync(home) ? ': its .sheaf folder has no database' : ''}`, root);
  }

  private refuseIfMigrated(): void {
    if (!existsSync(this.layout.connection)) return;
    throw new SheafError(
      'TRANSIENT',
      'the bundle has moved to PostgreSQL since this process opened it; start it again',
      {
        details: { reason: 'migrated' },
      },
    );
  }

  private async whenUnlocked(connection: Connection, text: string): Promise<void> {
    if (!(await poll(this.timeoutMs, () => connection.attempt(text)))) throw timedOut('the write lock');
  }
}
