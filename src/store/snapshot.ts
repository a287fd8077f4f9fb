import { checked, collect, damaged, versionOf } from '../base/digest.js';
import { hasCode, SheafError } from '../base/errors.js';
import { foldCase, ROSTER_KEY, sameObject } from '../document/keys.js';
import { type Member, readStoredRoster } from '../document/roster.js';
import { documentTooLarge, MAX_DOCUMENT_BYTES } from '../document/text.js';
import type { Backend, Chunks, Sql } from './backend.js';
import { sizeOf } from './queries/history.js';
import type { Row } from './schema.js';
import type { Content } from './write/staging.js';

export type Head = Row<'heads'>;
export type State = Row<'state'>;

/** What it takes to read content; `key` only names it in an error. */
export type Readable = Omit<Content, 'size'> & { key?: string };

export interface Roster {
  /** Null while there is none. */
  version: string | null;
  members: readonly Member[];
}

export async function readState(sql: Sql): Promise<State> {
  const state = await sql.get<State>('SELECT * FROM state');
  if (state) return state;
  throw new SheafError('INTEGRITY_MISMATCH', 'the database is damaged: its state row is missing', {
    details: { reason: 'database_damaged' },
  });
}

const NO_ROSTER: Roster = { version: null, members: [] };
// A version names its bytes in every store, so one parsed roster can serve them all.
let latestRoster = NO_ROSTER;

/** The store at one moment. */
export class Snapshot {
  constructor(
    readonly backend: Backend,
    readonly sql: Sql,
    readonly state: State,
    private readonly memo = new Map<string, Promise<unknown>>(),
  ) {}

  /** Computes something once for all the reads that share this snapshot. */
  once<Result>(name: string, compute: () => Promise<Result>): Promise<Result> {
    if (!this.memo.has(name)) this.memo.set(name, compute());
    return this.memo.get(name) as Promise<Result>;
  }

  /** The head of a key, under any spelling of a document's `.md`. */
  async head(key: string): Promise<Head | undefined> {
    const head = await this.headByFold(foldCase(key));
    return head && sameObject(head.key, key) ? head : undefined;
  }

  protected headByFold(fold: string): Promise<Head | undefined> {
    return this.sql.get<Head>('SELECT * FROM heads WHERE fold = ?', [fold]);
  }

  roster(): Promise<Roster> {
    return this.once('roster', async () => {
      const head = await this.head(ROSTER_KEY);
      if (!head) return NO_ROSTER;
      if (head.version === latestRoster.version) return latestRoster;
      return (latestRoster = { version: head.version, members: readStoredRoster(await this.bytes(head)) });
    });
  }

  /** Content as a stream whose digest is checked, and which outlives the snapshot. */
  async open(content: Readable): Promise<{ size: number; chunks: Chunks }> {
    const found = await this.locate(content);
    return Buffer.isBuffer(found)
      ? { size: found.length, chunks: [found] }
      : { size: found.size, chunks: found.read() };
  }

  /** Content in memory, digest checked. It is for documents, and has their limit. */
  async bytes(content: Readable): Promise<Buffer> {
    const found = await this.locate(content);
    if (Buffer.isBuffer(found)) return found;
    if (found.size > MAX_DOCUMENT_BYTES) throw documentTooLarge();
    return collect(found.read(this.unbuffered));
  }

  /** For a query whose answer cannot depend on writes that are still buffered, and so need not send them first. */
  get unbuffered(): Sql {
    return this.sql;
  }

  protected async locate(
    content: Readable & { size?: number },
  ): Promise<Buffer | { size: number; read(sql?: Sql): Chunks }> {
    const { version, key, inline, upload, size = 0 } = content;
    if (inline) return inline();
    if (upload) return { size, read: (sql) => checked(upload.read(sql), { version, size, key }) };
    const row = await this.unbuffered.get<Row<'contents'>>('SELECT size, bytes FROM contents WHERE version = ?', [
      version,
    ]);
    if (!row) throw damaged(version, null, key);
    if (row.bytes === null) {
      const read = (sql?: Sql) => checked(this.backend.large.read(version, sql), { version, size: row.size, key });
      return { size: row.size, read: (sql) => (sql ? read(sql) : this.unlessReclaimed(version, read())) };
    }
    const actual = versionOf(row.bytes);
    if (actual !== version) throw damaged(version, actual, key);
    return row.bytes;
  }

  /** A stream outlives its snapshot, so `gc` may have taken its content meanwhile. That is no damage. */
  private async *unlessReclaimed(version: string, chunks: Chunks): AsyncGenerator<Uint8Array> {
    try {
      yield* chunks;
    } catch (error) {
      if (
        !hasCode(error, 'INTEGRITY_MISMATCH') ||
        (await this.backend.read((sql) => sizeOf(sql, version))) !== undefined
      )
        throw error;
      throw new SheafError(
        'TRANSIENT',
        'the object was replaced and reclaimed while it was being read; read it again',
        {
          details: { reason: 'reclaimed' },
        },
      );
    }
  }
}
