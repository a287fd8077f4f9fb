import { chmodSync, copyFileSync, existsSync, mkdtempSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { SheafError, SystemFailure } from '../../base/errors.js';
import { obstacleTo } from '../../base/ownership.js';
import { trackUnfinished } from '../../base/unfinished-files.js';
import { isPresent, type Layout, noAccess, noBundle } from '../layout.js';
import { refuseUnknownFormat } from '../migrations/format.js';
import { Connection, translate } from './connection.js';

/** "Shef" in ASCII. */
export const APPLICATION_ID = 0x53686566;

export function readOnlyBundle(): SheafError {
  return new SystemFailure('RUNTIME', "the bundle's folder is read-only, or another user's", {
    details: { reason: 'read_only' },
  });
}

/** The format of a database, once it is known to be Sheaf's. */
export function formatOf(connection: Connection, layout: Layout): number {
  const application = connection.value('PRAGMA application_id');
  if (application === 0 && connection.value('SELECT count(*) FROM sqlite_schema') === 0) throw notABundle(layout);
  if (application !== APPLICATION_ID) {
    throw new SheafError('RUNTIME', `${layout.database} is another program's database`, {
      details: { reason: 'foreign_database' },
    });
  }
  const format = Number(connection.value('PRAGMA user_version'));
  refuseUnknownFormat(format);
  return format;
}

function notABundle({ root, home }: Layout): SheafError {
  return noBundle(`in ${root}${isPresent(home) ? ': its .sheaf folder has no database' : ''}`, root);
}

export function refuseIfMovedToPostgres(layout: Layout): void {
  if (!existsSync(layout.connection)) return;
  throw new SheafError('TRANSIENT', 'the bundle has moved to PostgreSQL since this process opened it; start it again', {
    details: { reason: 'migrated' },
  });
}

/**
 * Opens connections to a bundle's database. SQLite cannot read one on a read-only disk if it needs a log or a
 * migration, so such a database is read from a private copy.
 */
export class DatabaseFile {
  private copy: { path: string; stamp: string; remove(): void } | undefined;

  constructor(
    private readonly layout: Layout,
    private readonly timeoutMs: number,
  ) {}

  get isReadOnly(): boolean {
    return [this.layout.store, this.layout.database].some((path) => obstacleTo('write', path) !== undefined);
  }

  get isCopied(): boolean {
    return this.copy !== undefined;
  }

  connect(): { connection: Connection; format: number } {
    refuseIfMovedToPostgres(this.layout);
    if (!isPresent(this.layout.database)) throw notABundle(this.layout);
    try {
      return this.open();
    } catch (error) {
      if (!(error instanceof SystemFailure) || error.details.reason !== 'read_only' || this.copy) throw error;
      if (obstacleTo('read', this.layout.database)) throw noAccess(this.layout.database);
      if (!this.isReadOnly) throw error;
      this.makeCopy();
      return this.open();
    }
  }

  makeCopy(): void {
    this.dropCopy();
    const folder = mkdtempSync(`${tmpdir()}/sheaf-`);
    const copy = { path: `${folder}/sheaf.db`, stamp: this.stamp(), remove: trackUnfinished(folder) };
    this.copy = copy;
    for (const ending of ['', '-wal'].filter((each) => existsSync(this.layout.database + each))) {
      copyFileSync(this.layout.database + ending, copy.path + ending);
      chmodSync(copy.path + ending, 0o600);
    }
    if (!this.dropCopyIfStale()) return;
    throw new SheafError(
      'TRANSIENT',
      'the bundle is read-only for this user, and another wrote to it while it was read',
    );
  }

  /** A disk that is read-only here may be written from elsewhere. True where the copy was dropped. */
  dropCopyIfStale(): boolean {
    if (!this.copy || this.copy.stamp === this.stamp()) return false;
    this.dropCopy();
    return true;
  }

  dropCopy(): void {
    this.copy?.remove();
    this.copy = undefined;
  }

  private stamp(): string {
    const stats = ['', '-wal'].map((ending) => statSync(this.layout.database + ending, { throwIfNoEntry: false }));
    return stats.map((file) => `${file?.ino} ${file?.size} ${file?.mtimeMs}`).join();
  }

  private open(): { connection: Connection; format: number } {
    let connection: Connection | undefined;
    try {
      connection = new Connection(this.copy?.path ?? this.layout.database, {
        fileMustExist: true,
        timeout: Math.ceil(this.timeoutMs),
      });
      const format = formatOf(connection, this.layout);
      // Whichever connection closes last copies the log into the database.
      connection.exec('PRAGMA checkpoint_fullfsync = ON');
      return { connection, format };
    } catch (error) {
      connection?.close();
      throw translate(error);
    }
  }
}
