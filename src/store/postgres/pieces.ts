import { randomUUID } from 'node:crypto';
import type { Chunks } from '../../base/bytes.js';
import { SheafError } from '../../base/errors.js';
import { settled, succeeds } from '../../base/waiting.js';
import type { LargeContent, Sql, Upload } from '../backend.js';
import { countOf } from '../queries/fragments.js';
import type { AdvisoryLock, Connections } from './connections.js';

export const CREATE_PIECES_TABLE = `
CREATE TABLE pieces (owner text COLLATE "C" NOT NULL, ordinal bigint NOT NULL, bytes bytea NOT NULL, PRIMARY KEY (owner, ordinal));
ALTER TABLE pieces ALTER bytes SET STORAGE EXTERNAL;
`;

// Part of the format: equal content has equal pieces, so a repair cannot tear a read that is under way.
const PIECE_BYTES = 256 * 1024;

// The commit that places the pieces makes them durable too, and counts them first.
const INSERT_PIECE = "INSERT INTO pieces SELECT ?, ?, ? FROM set_config('synchronous_commit', 'off', true)";

/** A lock that shows that a process with uploads under way is alive. */
interface Presence {
  name: string;
  lock: Promise<AdvisoryLock | undefined>;
  uploads: number;
}

/**
 * Large content as rows. An upload's pieces belong to `upload:<presence>:<random>` until the commit gives them to
 * their version, so a sweep can tell those of a dead process from those still arriving.
 */
export class Pieces implements LargeContent {
  private presence: Presence | undefined;

  constructor(private readonly connections: Connections) {}

  async upload(chunks: Chunks): Promise<Upload> {
    const presence = await this.arrive();
    const staged = `upload:${presence.name}:${randomUUID()}`;
    let placedAs: string | undefined;
    let discarding: Promise<void> | undefined;
    const discard = () => {
      discarding ??= this.removeStaged(staged).then(() => this.leave(presence));
      return discarding;
    };
    const count = await this.send(staged, chunks).catch(async (error: unknown) => {
      await discard();
      throw error;
    });
    return {
      // Whether the transaction that placed the pieces has committed is not known here.
      read: (sql) => this.read(staged, sql, placedAs),
      discard,
      async place(sql, version) {
        const isWholeUnder = async (owner: string) => (await countOf(sql, 'pieces WHERE owner = ?', [owner])) === count;
        if (await isWholeUnder(staged)) {
          await sql.run('DELETE FROM pieces WHERE owner = ?', [version]);
          await sql.run('UPDATE pieces SET owner = ? WHERE owner = ?', [version, staged]);
          placedAs = version;
        } else if (placedAs !== version || !(await isWholeUnder(version))) {
          throw new SheafError('TRANSIENT', 'the upload was interrupted by a lost connection to PostgreSQL');
        }
      },
    };
  }

  async *read(owner: string, sql?: Sql, otherOwner = owner): AsyncGenerator<Uint8Array> {
    const fetch = (ordinal: number) => {
      const query = (session: Sql) =>
        session.get<{ bytes: string }>(
          "SELECT encode(bytes, 'base64') AS bytes FROM pieces WHERE owner IN (?, ?) AND ordinal = ?",
          [owner, otherOwner, ordinal],
        );
      return settled(sql ? query(sql) : this.connections.committing(query));
    };
    const buffer = Buffer.allocUnsafeSlow(PIECE_BYTES);
    let next = fetch(0);
    for (let ordinal = 1, row = await next; row; row = await next) {
      next = fetch(ordinal++);
      yield buffer.subarray(0, buffer.write(row.bytes, 'base64'));
    }
  }

  remove(sql: Sql, owners: readonly string[]): Promise<void> {
    return sql.run('DELETE FROM pieces WHERE owner IN ?', [owners]);
  }

  sweep(sql: Sql): Promise<void> {
    return sql.run(
      `DELETE FROM pieces WHERE owner IN (
         SELECT owner FROM (SELECT DISTINCT owner FROM pieces) AS owners
         WHERE CASE WHEN owner LIKE 'upload:%' THEN pg_try_advisory_xact_lock(hashtextextended(split_part(owner, ':', 2), 0))
           ELSE NOT EXISTS (SELECT 1 FROM contents WHERE version = owner)
             OR EXISTS (SELECT 1 FROM differences WHERE version = owner) END)`,
    );
  }

  async close(): Promise<void> {
    if (this.presence) await this.end(this.presence);
  }

  /** Returns the number of pieces. Each is sent while the next is being filled. */
  private async send(owner: string, chunks: Chunks): Promise<number> {
    let count = 0;
    let sending = Promise.resolve();
    try {
      for await (const piece of piecesOf(chunks)) {
        await sending;
        const row = [owner, count++, piece];
        sending = settled(this.connections.committing((sql) => sql.run(INSERT_PIECE, row)));
      }
    } finally {
      await Promise.allSettled([sending]);
    }
    await sending;
    return count;
  }

  /** Where the database is out of reach, a later sweep removes the pieces. */
  private async removeStaged(owner: string): Promise<void> {
    await succeeds(this.connections.committing((sql) => this.remove(sql, [owner])));
  }

  /** All uploads of a process share one presence, and so one connection, for as long as that lasts. */
  private async arrive(): Promise<Presence> {
    const name = randomUUID();
    this.presence ??= { name, lock: this.connections.tryLock(name), uploads: 0 };
    const { presence } = this;
    presence.uploads++;
    try {
      if (!(await presence.lock)?.lost) return presence;
    } catch (error) {
      await this.end(presence);
      throw error;
    }
    await this.end(presence);
    return this.arrive();
  }

  private async leave(presence: Presence): Promise<void> {
    presence.uploads--;
    if (presence.uploads === 0) await this.end(presence);
  }

  private async end(presence: Presence): Promise<void> {
    if (this.presence !== presence) return;
    this.presence = undefined;
    // A lock that was never taken has already failed its uploads.
    const lock = await presence.lock.catch(() => undefined);
    await lock?.release();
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
      filled += part.length;
      if (filled < PIECE_BYTES) continue;
      yield filling;
      [filling, spare] = [spare, filling];
      filled = 0;
    }
  }
  if (filled > 0) yield filling.subarray(0, filled);
}
