import { type Chunks, collectExactly } from '../base/bytes.js';
import { rebuild } from '../base/difference.js';
import { checked, damaged, versionOf } from '../base/digest.js';
import { SheafError } from '../base/errors.js';
import { foldCase, ROSTER_KEY, sameObject } from '../document/keys.js';
import { type Member, readStoredRoster } from '../document/roster.js';
import { documentTooLarge, MAX_DOCUMENT_BYTES } from '../document/text.js';
import type { Backend, Sql } from './backend.js';
import { checkFormat, checkIndexVersion, OutdatedStore } from './migrations/format.js';
import { chainOf } from './queries/differences.js';
import type { Row } from './schema.js';
import type { Content } from './write/staging.js';

export type Head = Row<'heads'>;
/** A write also knows whether the store may have any kinds and any claims, so that one with none pays nothing for them. */
export type State = Row<'state'> & { has_kinds?: number; has_claims?: number };

/** What it takes to read content: its version, and its bytes if they are only staged. `key` names it in an error. */
export type ContentReference = Pick<Content, 'version' | 'inline' | 'upload'> & { size?: number; key?: string };

export interface Roster {
  /** Null while there is none. */
  version: string | null;
  members: readonly Member[];
}

/** Content that is too large for a row. With `sql` it is read in that transaction. */
export interface ContentStream {
  size: number;
  read(sql?: Sql): Chunks;
}

const STATE_FOR_WRITING = `SELECT *,
  CASE WHEN EXISTS (SELECT 1 FROM heads WHERE fold > 'kinds/' AND fold < 'kinds0') THEN 1 ELSE 0 END AS has_kinds,
  CASE WHEN EXISTS (SELECT 1 FROM fields WHERE name = 'claim.id') THEN 1 ELSE 0 END AS has_claims FROM state`;

export async function readState(sql: Sql, { forWriting = false } = {}): Promise<State> {
  const state = await sql.get<State>(forWriting ? STATE_FOR_WRITING : 'SELECT * FROM state');
  if (!state) {
    throw new SheafError('INTEGRITY_MISMATCH', 'the database is damaged: its state row is missing', {
      details: { reason: 'database_damaged' },
    });
  }
  // Another process may have migrated the store since this one opened it.
  checkFormat(state.format);
  checkIndexVersion(state.index_version);
  return state;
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
      const roster = { version: head.version, members: await this.membersIn(head) };
      latestRoster = roster;
      return roster;
    });
  }

  /** The members in any version of the roster. */
  async membersIn(roster: ContentReference | undefined): Promise<Member[]> {
    return roster ? readStoredRoster(await this.bytes({ ...roster, key: ROSTER_KEY })) : [];
  }

  /** Undefined where the store does not have that version. */
  async sizeOf(version: string): Promise<number | undefined> {
    const row = await this.unbuffered.get<{ size: number }>('SELECT size FROM contents WHERE version = ?', [version]);
    return row?.size;
  }

  /** Content as a stream whose digest is checked, and which outlives the snapshot. */
  async open(content: ContentReference): Promise<{ size: number; chunks: Chunks }> {
    const found = await this.locate(content);
    if (Buffer.isBuffer(found)) return { size: found.length, chunks: [found] };
    return { size: found.size, chunks: found.read() };
  }

  /** Content in memory, digest checked. It is for documents, and has their limit. */
  async bytes(content: ContentReference): Promise<Buffer> {
    const found = await this.locate(content);
    if (Buffer.isBuffer(found)) return found;
    if (found.size > MAX_DOCUMENT_BYTES) throw documentTooLarge();
    return collectExactly(found.read(this.unbuffered), found.size);
  }

  /** For a query whose answer cannot depend on writes that are still buffered, and so need not send them first. */
  get unbuffered(): Sql {
    return this.sql;
  }

  /** For a query that depends on kinds alone. */
  get sqlForKinds(): Sql {
    return this.sql;
  }

  protected async locate({
    version,
    key,
    inline,
    upload,
    size = 0,
  }: ContentReference): Promise<Buffer | ContentStream> {
    if (inline) return inline();
    if (upload) return { size, read: (sql) => checked(upload.read(sql), { version, size, key }) };
    const row = await this.unbuffered.get<Row<'contents'>>('SELECT size, bytes FROM contents WHERE version = ?', [
      version,
    ]);
    if (!row) throw damaged(version, null, key);
    const bytes = row.bytes ?? (await this.fromDifferences(version, row.size, key));
    if (!bytes) {
      const expected = { version, size: row.size, key };
      return { size: row.size, read: (sql) => checked(this.largeContent(expected, sql), expected) };
    }
    const actual = versionOf(bytes);
    if (actual !== version) throw damaged(version, actual, key);
    return bytes;
  }

  /** Undefined where the version is not kept as a difference. The result's own digest vouches for the whole chain. */
  private async fromDifferences(version: string, size: number, key: string | undefined): Promise<Buffer | undefined> {
    if (size > MAX_DOCUMENT_BYTES) return undefined;
    const chain = await chainOf(this.unbuffered, version);
    if (!chain) return undefined;
    const sql = this.unbuffered;
    const base = await sql.get<Row<'contents'>>('SELECT size, bytes FROM contents WHERE version = ?', [chain.base]);
    if (!base || base.size > MAX_DOCUMENT_BYTES) throw damaged(version, null, key);
    const whole =
      base.bytes ?? (await collectExactly(this.largeContent({ version: chain.base, size: base.size }, sql), base.size));
    return rebuild(size, chain.differences, whole);
  }

  /**
   * Large content can leave its place while it is read: a newer write keeps it as a difference, or `gc` takes it.
   * Neither is damage, so a read that falls short looks at the store as it is now.
   */
  private async *largeContent(
    { version, size }: { version: string; size: number },
    sql?: Sql,
  ): AsyncGenerator<Uint8Array> {
    let passed = 0;
    for await (const chunk of this.backend.large.read(version, sql)) {
      passed += chunk.length;
      yield chunk;
    }
    if (passed >= size) return;
    const rebuilt = await this.backend
      .read(async (latest) => {
        const now = new Snapshot(this.backend, latest, this.state);
        const isGone = (await now.sizeOf(version)) === undefined;
        if (isGone) throw reclaimed();
        return now.fromDifferences(version, size, undefined);
      })
      .catch((error: unknown) => {
        // A migration holds the write lock, so nothing has moved the content.
        if (error instanceof OutdatedStore) return undefined;
        throw error;
      });
    if (rebuilt) yield rebuilt.subarray(passed);
  }
}

function reclaimed(): SheafError {
  return new SheafError('TRANSIENT', 'the object was replaced and reclaimed while it was being read; read it again', {
    details: { reason: 'reclaimed' },
  });
}
