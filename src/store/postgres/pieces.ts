import { randomUUID } from 'node:crypto';
import { SheafError } from '../../output/errors.js';
import type { Chunks, LargeContent, Sql, Upload } from '../backend.js';
import { settled } from '../files.js';
import { countOf } from '../fragments.js';

export const CREATE_PIECES_TABLE = `
CREATE TABLE pieces (owner text COLLATE "C" NOT NULL, ordinal bigint NOT NULL, bytes bytea NOT NULL, PRIMARY KEY (owner, ordinal));
ALTER TABLE pieces ALTER bytes SET STORAGE EXTERNAL;
`;

// Part of the format: equal content has equal pieces, so a repair cannot tear a read that is under way.
const PIECE_BYTES = 256 * 1024;

interface Sessions {
  /** Runs outside any transaction, on a connection from the pool. */
  borrow<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result>;
  /** A name that a session-level advisory lock holds for as long as this process lives. */
  presence(): Promise<string>;
}

/**
 * Large content as rows. An upload's pieces belong to `upload:<presence>:<random>` until the commit gives them to
 * their version, so a sweep can tell those of a dead process from those still arriving.
 */
export class Pieces implements LargeContent {
  constructor(private readonly sessions: Sessions) {}

  async upload(chunks: Chunks): Promise<Upload> {
    let owner = `upload:${await this.sessions.presence()}:${randomUUID()}`;
    const staged = owner;
    // Where the database is out of reach, a later sweep removes the pieces.
    const discard = () =>
      this.sessions.borrow((sql) => sql.run('DELETE FROM pieces WHERE owner = ?', [staged])).catch(() => undefined);
    let count = 0;
    let sending = Promise.resolve();
    try {
      for await (const piece of piecesOf(chunks)) {
        await sending;
        const row = [staged, count++, piece];
        sending = settled(this.sessions.borrow((sql) => sql.run('INSERT INTO pieces VALUES (?, ?, ?)', row)));
      }
      await sending;
    } catch (error) {
      await Promise.allSettled([sending]);
      await discard();
      throw error;
    }
    return {
      read: (sql) => this.read(owner, sql),
      discard,
      place: async (sql, version) => {
        if ((await countOf(sql, 'pieces WHERE owner = ?', [staged])) !== count) {
          throw new SheafError('TRANSIENT', 'the upload was interrupted by a lost connection to PostgreSQL');
        }
        await sql.run('DELETE FROM pieces WHERE owner = ?', [version]);
        await sql.run('UPDATE pieces SET owner = ? WHERE owner = ?', [version, staged]);
        owner = version;
      },
    };
  }

  async *read(owner: string, sql?: Sql): AsyncGenerator<Uint8Array> {
    const fetch = (ordinal: number) => {
      const query = (session: Sql) =>
        session.get<{ bytes: string }>(
          "SELECT encode(bytes, 'base64') AS bytes FROM pieces WHERE owner = ? AND ordinal = ?",
          [owner, ordinal],
        );
      return settled(sql ? query(sql) : this.sessions.borrow(query));
    };
    const buffer = Buffer.allocUnsafeSlow(PIECE_BYTES);
    let next = fetch(0);
    for (let ordinal = 1, row = await next; row; row = await next) {
      next = fetch(ordinal++);
      yield buffer.subarray(0, buffer.write(row.bytes, 'base64'));
    }
  }

  sweep(sql: Sql): Promise<void> {
    return sql.run(
      `DELETE FROM pieces WHERE owner IN (
         SELECT owner FROM (SELECT DISTINCT owner FROM pieces) AS owners
         WHERE CASE WHEN owner LIKE 'upload:%' THEN pg_try_advisory_xact_lock(split_part(owner, ':', 2)::bigint)
           ELSE NOT EXISTS (SELECT 1 FROM contents WHERE version = owner) END)`,
    );
  }
}

/** Cuts a stream into full pieces. A piece stays valid until the one after the next is asked for. */
async function* piecesOf(chunks: Chunks): AsyncGenerator<Buffer> {
  let [filling, spare] = [Buffer.allocUnsafeSlow(PIECE_BYTES), Buffer.allocUnsafeSlow(PIECE_BYTES)];
  let filled = 0;
  for await (const chunk of chunks) {
    for (let taken = 0; taken < chunk.length;) {
      const part = chunk.subarray(taken, taken + PIECE_BYTES - filled);
      filling.set(part, filled);
      taken += part.length;
      if ((filled += part.length) < PIECE_BYTES) continue;
      yield filling;
      [filling, spare, filled] = [spare, filling, 0];
    }
  }
  if (filled > 0) yield filling.subarray(0, filled);
}
