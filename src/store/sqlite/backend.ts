import { SheafError, timedOut } from '../../base/errors.js';
import { obstacleTo } from '../../base/ownership.js';
import { nextTurn, poll } from '../../base/waiting.js';
import { type Backend, type LargeContent, type Mutex, mutexTimeout, type SearchIndex, type Sql } from '../backend.js';
import type { Layout } from '../layout.js';
import { OutdatedStore } from '../migrations/format.js';
import { FORMAT_VERSION, statementsToCreate, TABLE_NAMES } from '../schema.js';
import { Connection, SqliteSql, translate } from './connection.js';
import { ContentFiles } from './content-files.js';
import { APPLICATION_ID, DatabaseFile, formatOf, readOnlyBundle, refuseIfMovedToPostgres } from './database-file.js';
import { lockFile } from './file-lock.js';
import { sqliteSearch } from './search.js';

// WAL mode would otherwise settle for commits that a power cut can undo. A backup has no log until it is written to.
const WRITER_SETTINGS = `PRAGMA busy_timeout = 0; PRAGMA journal_mode = WAL;
  PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 16777216`;

interface SharedSnapshot {
  ready: Promise<SqliteSql>;
  readers: number;
}

export class SqliteBackend implements Backend {
  readonly adapter = 'sqlite';
  readonly dialect = {
    types: { text: 'TEXT', integer: 'INTEGER', bytes: 'BLOB' },
    clustered: ' WITHOUT ROWID',
    mergesRanges: true,
  };
  adapterVersion: string | undefined;
  readonly losesReplies = false;
  private readonly file: DatabaseFile;
  private contentFiles: ContentFiles | undefined;
  private writer: Connection | undefined;
  private idleReaders: Connection[] = [];
  private gathering: SharedSnapshot | undefined;

  constructor(
    private readonly layout: Layout,
    private readonly timeoutMs: number,
  ) {
    this.file = new DatabaseFile(layout, timeoutMs);
  }

  get search(): SearchIndex {
    return sqliteSearch;
  }

  get large(): LargeContent {
    this.contentFiles ??= new ContentFiles(this.layout, this.timeoutMs);
    return this.contentFiles;
  }

  /** Makes the tables and lets `fill` write the first rows, in one transaction. False where they were there already. */
  async create(fill: (sql: Sql) => Promise<void>): Promise<boolean> {
    const connection = new Connection(this.layout.database, { fileMustExist: false, timeout: 0 });
    try {
      await this.whenUnlocked(connection, `PRAGMA page_size = 8192; ${WRITER_SETTINGS}`);
      return await this.transaction(connection, async (sql) => {
        if (await sql.get('SELECT 1 FROM sqlite_schema')) {
          // It refuses another program's database.
          formatOf(connection, this.layout);
          return false;
        }
        connection.exec(TABLE_NAMES.flatMap((table) => statementsToCreate(table, this.dialect)).join(';'));
        await this.search.recreate(sql);
        connection.exec(`PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${FORMAT_VERSION}`);
        await fill(sql);
        return true;
      });
    } finally {
      connection.close();
    }
  }

  /** Leaves a database that no process has open as one file with no log, which a read-only disk can hold. */
  dropLog(): void {
    const { connection } = this.file.connect();
    connection.exec('PRAGMA synchronous = FULL; PRAGMA journal_mode = DELETE');
    connection.close();
  }

  /** Reads that arrive in one turn of the event loop share a snapshot, which starts after the last of them. */
  async read<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    // Most processes read only once, so the first read waits for no others.
    const gathered = () => (this.adapterVersion === undefined ? Promise.resolve() : nextTurn());
    this.gathering ??= { readers: 0, ready: gathered().then(() => this.beginRead()) };
    const snapshot = this.gathering;
    snapshot.readers++;
    const sql = await snapshot.ready;
    const pool = this.idleReaders;
    try {
      return await work(sql);
    } finally {
      snapshot.readers--;
      if (snapshot.readers === 0) {
        sql.connection.rollBack();
        if (sql.connection.isWornOut || pool !== this.idleReaders) sql.connection.close();
        else pool.push(sql.connection);
      }
    }
  }

  async write<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    if (this.writer?.isWornOut) this.closeWriter();
    this.writer ??= await this.connectWriter();
    return this.transaction(this.writer, work);
  }

  async upgrade(work: (sql: Sql, format: number) => Promise<void>): Promise<void> {
    this.closeIdleReaders();
    if (this.file.isReadOnly && !this.file.isCopied) this.file.makeCopy();
    const connection = await this.forWriting(this.file.connect().connection);
    try {
      await this.transaction(connection, async (sql) => {
        await work(sql, formatOf(connection, this.layout));
        connection.exec(`PRAGMA user_version = ${FORMAT_VERSION}`);
      });
    } finally {
      connection.close();
    }
  }

  async exclusive<Result>(mutex: Mutex, work: () => Promise<Result>): Promise<Result> {
    // This one only keeps `gc` from a `verify` or a backup, and no `gc` can run on a read-only disk.
    if (mutex === 'upkeep' && obstacleTo('write', this.layout.store)) return work();
    const release = await lockFile(this.layout, mutex, 'exclusive', this.timeoutMs).catch((error: unknown) => {
      throw translate(error);
    });
    if (!release) throw mutexTimeout(mutex);
    try {
      return await work();
    } finally {
      release();
    }
  }

  noteTokenUse(id: string, time: number): Promise<void> {
    if (this.file.isCopied) return Promise.resolve();
    const connection = new Connection(this.layout.database, { fileMustExist: true, timeout: 0 });
    try {
      // A power cut may take this back, and no more than this.
      connection.exec('PRAGMA synchronous = NORMAL');
      connection.prepare('UPDATE tokens SET used_at = ? WHERE id = ?').run(time, id);
    } finally {
      connection.close();
    }
    return Promise.resolve();
  }

  async check(sql: Sql): Promise<string[]> {
    // A connection remembers the shape of the full-text index, and only a query makes it look again.
    await sql.get("SELECT 1 FROM search WHERE search MATCH 'a' LIMIT 1");
    const rows = await sql.all<{ integrity_check: string }>('PRAGMA integrity_check');
    return rows.map((row) => row.integrity_check).filter((message) => message !== 'ok');
  }

  async compact(erase: boolean): Promise<void> {
    const connection = await this.connectWriter();
    const pragma = (name: string) => Number(connection.value(`PRAGMA ${name}`));
    try {
      // Merging the full-text index is what drops the words of deleted documents from it.
      await this.whenUnlocked(connection, "INSERT INTO search (search) VALUES ('optimize')");
      if (erase || pragma('freelist_count') > pragma('page_count') / 10) await this.whenUnlocked(connection, 'VACUUM');
      const emptied = await poll(erase ? this.timeoutMs : 0, () => pragma('wal_checkpoint(TRUNCATE)') === 0);
      if (erase && !emptied) throw timedOut('readers to let go of the log, which still holds erased text');
    } finally {
      connection.close();
    }
  }

  close(): Promise<void> {
    this.closeIdleReaders();
    this.closeWriter();
    this.file.dropCopy();
    return Promise.resolve();
  }

  private async transaction<Result>(connection: Connection, work: (sql: Sql) => Promise<Result>): Promise<Result> {
    await this.whenUnlocked(connection, 'BEGIN IMMEDIATE');
    try {
      refuseIfMovedToPostgres(this.layout);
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

  /** A write that filled the disk gives back its part of the log, and any content file that it had already placed. */
  private async releaseSpace(connection: Connection): Promise<void> {
    try {
      connection.attempt('PRAGMA wal_checkpoint(TRUNCATE)');
      if (connection.attempt('BEGIN IMMEDIATE')) await this.large.sweep(new SqliteSql(connection));
    } catch {
      // The full disk is what gets reported, and `gc` frees the same space later.
    } finally {
      connection.rollBack();
    }
  }

  private beginRead(): SqliteSql {
    this.gathering = undefined;
    refuseIfMovedToPostgres(this.layout);
    if (this.file.dropCopyIfStale()) this.closeIdleReaders();
    const connection = this.idleReaders.pop() ?? this.connect();
    connection.prepare('BEGIN').run();
    return new SqliteSql(connection);
  }

  private connect(): Connection {
    const { connection, format } = this.file.connect();
    if (format < FORMAT_VERSION) {
      connection.close();
      throw new OutdatedStore();
    }
    this.adapterVersion ??= String(connection.value('SELECT sqlite_version()'));
    return connection;
  }

  /** Connecting may turn to a private copy, where a write would be lost. */
  private connectWriter(): Promise<Connection> {
    const connection = this.connect();
    if (!this.file.isCopied) return this.forWriting(connection);
    connection.close();
    throw readOnlyBundle();
  }

  /** A writer polls for its lock rather than blocking on it, so that reads go on meanwhile. */
  private async forWriting(connection: Connection): Promise<Connection> {
    try {
      await this.whenUnlocked(connection, WRITER_SETTINGS);
      return connection;
    } catch (error) {
      connection.close();
      throw error;
    }
  }

  /** Readers that are in use see that their pool is gone, and are closed when they end. */
  private closeIdleReaders(): void {
    for (const connection of this.idleReaders) connection.close();
    this.idleReaders = [];
  }

  private closeWriter(): void {
    this.writer?.close();
    this.writer = undefined;
  }

  private async whenUnlocked(connection: Connection, text: string): Promise<void> {
    if (!(await poll(this.timeoutMs, () => connection.attempt(text)))) throw timedOut('the write lock');
  }
}
