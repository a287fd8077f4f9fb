import type { Chunks } from '../base/bytes.js';
import { type SheafError, timedOut } from '../base/errors.js';
import type { Term } from '../document/search/query.js';
import type { WeightedTerm } from '../document/search/ranking.js';
import type { DocumentWords } from '../document/search/words.js';
import type { Dialect, Row, TableName } from './schema.js';

export type Parameter = string | number | Buffer | null | readonly (string | null)[];

/** A piece of SQL with its parameters. */
export interface Fragment {
  text: string;
  parameters: Parameter[];
}

/**
 * SQL that both backends understand, inside one transaction. `?` is a parameter, and `IN ?` takes a list of texts.
 * Statements run in the order of the calls, also when they are not awaited one by one.
 */
export interface Sql {
  all<Result>(text: string, parameters?: readonly Parameter[]): Promise<Result[]>;
  get<Result>(text: string, parameters?: readonly Parameter[]): Promise<Result | undefined>;
  run(text: string, parameters?: readonly Parameter[]): Promise<void>;
  /** Adds rows, each replacing the one with its key. No two of them may share a key. */
  upsert<Name extends TableName>(table: Name, rows: readonly Row<Name>[]): Promise<void>;
}

/** What a named query runs on: a snapshot, or a transaction, whose own writes it then sees. */
export interface Queryable {
  readonly sql: Sql;
}

/** Large content that is durable, and not yet part of the store. */
export interface Upload {
  read(sql?: Sql): AsyncIterable<Uint8Array>;
  /** Makes it the content of that version. Called under the write lock, just before the commit. */
  place(sql: Sql, version: string): Promise<void>;
  /** Frees whatever was not placed. */
  discard(): Promise<void>;
}

/** Content too large for a row. A chunk, given or returned, is valid only until the next one is asked for. */
export interface LargeContent {
  upload(chunks: Chunks): Promise<Upload>;
  /** Yields nothing where the content is missing. */
  read(version: string, sql?: Sql): AsyncIterable<Uint8Array>;
  /** Called under the write lock. */
  remove(sql: Sql, versions: readonly string[]): Promise<void>;
  /** Removes what is not stored, or is stored as a difference, and what dead processes left. Called under the write lock. */
  sweep(sql: Sql): Promise<void>;
}

export interface SearchEntry extends DocumentWords {
  id: string;
}

export interface SearchQuery {
  /** At least one, and each with a phrase. */
  terms: readonly WeightedTerm[];
  /** Whether a document needs every term, or one. */
  needs: 'all' | 'any';
  /** Conditions on a column named `id`. */
  filters: readonly Fragment[];
  /** Nothing outside the filters, such as the usual length of a document, may affect the order. */
  isolated: boolean;
  limit: number;
}

/** The questions of one search. It remembers what it has learnt of each term. */
export interface Searcher {
  /** How many documents within the filters have the term. */
  count(term: Term, filters: readonly Fragment[]): Promise<number>;
  /** Roughly the best first. Where all terms are needed, those that have them in the title come before all others. */
  find(query: SearchQuery): Promise<{ ids: string[]; count: number }>;
}

export interface SearchIndex {
  /** Makes its tables empty, in place of any that an earlier release made. */
  recreate(sql: Sql): Promise<void>;
  remove(sql: Sql, ids: readonly string[]): Promise<void>;
  add(sql: Sql, entries: readonly SearchEntry[]): Promise<void>;
  clear(sql: Sql): Promise<void>;
  searcher(sql: Sql): Searcher;
  holds(sql: Sql, entry: SearchEntry): Promise<boolean>;
  size(sql: Sql): Promise<number>;
}

export type Mutex = 'sync' | 'upkeep';

export function mutexTimeout(mutex: Mutex): SheafError {
  return mutex === 'sync'
    ? timedOut('another sync to end', 'GIT_BUSY')
    : timedOut('another gc, purge or backup to end');
}

/** All that differs between SQLite and PostgreSQL. No rule of the product lives behind it. */
export interface Backend {
  readonly adapter: 'sqlite' | 'postgres';
  readonly dialect: Dialect;
  /** Known once a transaction has begun. */
  readonly adapterVersion: string | undefined;
  /** Whether a commit can land although its reply is lost. Such a failure has `details.committed: unknown`. */
  readonly losesReplies: boolean;
  readonly large: LargeContent;
  readonly search: SearchIndex;
  /** Runs in a snapshot that holds every commit made before the call. Calls that share a snapshot get the same `Sql`. */
  read<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result>;
  /** Runs under the store's one write lock, and resolves once the commit is durable. One call at a time. */
  write<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result>;
  /**
   * Like `write`, on a store of any older format, which it then marks as current. All other calls fail with
   * `OutdatedStore` until then.
   */
  upgrade(work: (sql: Sql, format: number) => Promise<void>): Promise<void>;
  /** Runs under a lock that all processes share and that dies with its holder. */
  exclusive<Result>(mutex: Mutex, work: () => Promise<Result>): Promise<Result>;
  /** Sets a token's `used_at`, outside the write lock's queue. It fails at once where it would have to wait. */
  noteTokenUse(id: string, time: number): Promise<void>;
  /** The damage that the database finds in itself. */
  check(sql: Sql): Promise<string[]>;
  /** Returns free space. With `erase`, also leaves no trace of deleted rows in the tables' files, or fails. */
  compact(erase: boolean): Promise<void>;
  close(): Promise<void>;
}
