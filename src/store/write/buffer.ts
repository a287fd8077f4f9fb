import { addTo, slices } from '../../base/collections.js';
import { allDone } from '../../base/waiting.js';
import { foldCase, foldersOf, isDocumentKey } from '../../document/keys.js';
import { KINDS_FOLDER } from '../../document/kinds/kind.js';
import type { Backend, Sql } from '../backend.js';
import type { Indexer } from '../index/indexer.js';
import { KINDS_MEMO } from '../queries/kinds.js';
import { dropExpiredRequests } from '../queries/requests.js';
import type { Row, TableName } from '../schema.js';
import { type Head, Snapshot, type State } from '../snapshot.js';
import { type Effect, writeEffects } from './flush.js';
import { mayShrink, shrinkHistory, type Succession, unlessDamaged } from './shrinking.js';
import type { Content, Staging } from './staging.js';

const EXPIRED_PER_COMMIT = 1000;

/**
 * The writes of one database transaction, which several requests may share. They are held back and sent in bulk,
 * at the commit or when a query could see them, so that a simple write costs no round trip but its own lookup.
 * A request that fails is taken back without harm to those before it.
 */
export class WriteBuffer {
  private readonly heads = new Map<string, Head | undefined>();
  private readonly contents = new Map<string, Content>();
  /** Folders of buffered keys, which the database does not know yet: by fold, each with the spellings that it was given. */
  private readonly folders = new Map<string, Set<string>>();
  /** One key of each folder, as the database had it when first asked. */
  private readonly storedInside = new Map<string, string | undefined>();
  private readonly requests = new Map<string, Row<'requests'>>();
  private readonly effects: Effect[] = [];
  private flushed = 0;
  private requestStart = 0;
  private hasSavepoint = false;
  private upToDate: Promise<Sql>;
  /** The database without the effects that are still held back. */
  private readonly database: Snapshot;
  /** How much content the requests have brought so far. */
  stagedBytes = 0;
  hasChangedKinds = false;
  readonly memo = new Map<string, Promise<unknown>>();

  constructor(
    readonly backend: Backend,
    readonly direct: Sql,
    readonly state: State,
    private readonly indexer: Indexer,
    /** For content that the store itself stages. It lasts until the commit is over. */
    readonly staging: Staging,
  ) {
    this.upToDate = Promise.resolve(direct);
    this.database = new Snapshot(backend, direct, state);
  }

  async head(fold: string): Promise<Head | undefined> {
    if (!this.heads.has(fold))
      this.heads.set(fold, await this.direct.get<Head>('SELECT * FROM heads WHERE fold = ?', [fold]));
    return this.heads.get(fold);
  }

  async preload(folds: readonly string[]): Promise<void> {
    this.indexer.expect(folds.filter(isDocumentKey).length);
    const unknown = folds.filter((fold) => !this.heads.has(fold));
    for (const some of slices(unknown, 2000)) {
      const found = await this.direct.all<Head>('SELECT * FROM heads WHERE fold IN ?', [some]);
      for (const fold of some) this.heads.set(fold, undefined);
      for (const head of found) this.heads.set(head.fold, head);
    }
  }

  /** A live key inside a folder. */
  async keyInside(fold: string): Promise<string | undefined> {
    const mayHoldAny = this.folders.has(fold) || (await firstKeyInside(this.direct, 'fold', fold)) !== undefined;
    return mayHoldAny ? firstKeyInside(await this.sql(), 'fold', fold) : undefined;
  }

  /** A live key in a folder that has this one's name in another letter case, unless this one is there too. */
  async keyInTwinFolder(folder: string): Promise<string | undefined> {
    const fold = foldCase(folder);
    if (!this.storedInside.has(fold)) this.storedInside.set(fold, await firstKeyInside(this.direct, 'fold', fold));
    const isStoredAlike = this.storedInside.get(fold)?.startsWith(`${folder}/`) ?? true;
    const buffered = this.folders.get(fold) ?? new Set();
    if (isStoredAlike && buffered.size === Number(buffered.has(folder))) return undefined;
    const sql = await this.sql();
    return (await firstKeyInside(sql, 'key', folder)) === undefined ? firstKeyInside(sql, 'fold', fold) : undefined;
  }

  content(version: string): Content | undefined {
    return this.contents.get(version);
  }

  /** The head must have been looked up. */
  setHead(fold: string, after: Head | undefined): void {
    this.effects.push({ kind: 'head', fold, before: this.heads.get(fold), after });
    this.heads.set(fold, after);
    if (fold.startsWith(KINDS_FOLDER)) {
      this.state.has_kinds = 1;
      this.hasChangedKinds = true;
      this.memo.delete(KINDS_MEMO);
    }
    for (const folder of foldersOf(after?.key ?? '')) {
      const own = foldCase(folder);
      this.folders.set(own, (this.folders.get(own) ?? new Set<string>()).add(folder));
    }
  }

  addContent(content: Content): void {
    if ((!content.inline && !content.upload) || this.contents.has(content.version)) return;
    this.effects.push({ kind: 'content', content });
    this.stagedBytes += content.size;
    this.contents.set(content.version, content);
  }

  addRows<Name extends TableName>(table: Name, rows: readonly Row<Name>[]): void {
    this.effects.push({ kind: 'rows', table, rows });
  }

  /** Must be the last step of a request, since it is not taken back. */
  addRequest(row: Row<'requests'>): void {
    this.addRows('requests', [row]);
    this.requests.set(`${row.caller}\n${row.id}`, row);
  }

  async request(caller: string, id: string): Promise<Row<'requests'> | undefined> {
    const buffered = this.requests.get(`${caller}\n${id}`);
    return buffered ?? this.direct.get('SELECT * FROM requests WHERE caller = ? AND id = ?', [caller, id]);
  }

  /**
   * The database with everything written so far, for a request that needs more than heads and content. Queries that
   * are made together wait in turn, so that none overtakes the writing.
   */
  sql(): Promise<Sql> {
    this.upToDate = this.upToDate.then(async () => {
      if (!this.hasSavepoint) {
        await this.flush(this.requestStart);
        await this.direct.run('SAVEPOINT request');
        this.hasSavepoint = true;
      }
      await this.flush(this.effects.length);
      return this.direct;
    });
    return this.upToDate;
  }

  /** Throws where the writes of earlier requests could not be sent, which spoils the whole transaction. */
  async endRequest(keep: boolean): Promise<void> {
    await this.upToDate.catch((error: unknown) => {
      if (keep || !this.hasSavepoint) throw error;
      this.upToDate = Promise.resolve(this.direct);
    });
    if (!keep) {
      for (const effect of this.effects.splice(this.requestStart).reverse()) {
        if (effect.kind === 'head') this.heads.set(effect.fold, effect.before);
        else if (effect.kind === 'content') this.contents.delete(effect.content.version);
      }
      this.flushed = Math.min(this.flushed, this.requestStart);
      if (this.hasSavepoint) await this.direct.run('ROLLBACK TO request');
    }
    if (this.hasSavepoint) await this.direct.run('RELEASE request');
    if (this.hasSavepoint || !keep) this.memo.clear();
    this.hasSavepoint = false;
    this.requestStart = this.effects.length;
  }

  /** Writes all that is left, but for large content. Returns the versions whose large content is no longer needed. */
  async finish(): Promise<string[]> {
    if (this.effects.length === 0) return [];
    await allDone([
      this.direct.run('UPDATE state SET revision = ?, clock = ?', [this.state.revision, this.state.clock]),
      // Expired request ids are deleted at least as fast as new ones are added.
      ...(this.requests.size > 0 ? [dropExpiredRequests(this.database, this.requests.size + EXPIRED_PER_COMMIT)] : []),
      this.flush(this.effects.length),
    ]);
    const read = (head: Head) => this.database.bytes({ ...head, ...this.contents.get(head.version) });
    const unneeded: string[] = [];
    for (const succession of this.successions())
      unneeded.push(...((await shrinkHistory(this.database, read, succession).catch(unlessDamaged)) ?? []));
    return unneeded;
  }

  /** The large documents whose heads this commit replaces. */
  private successions(): Succession[] {
    const replaced = new Map<string, Head[]>();
    for (const effect of this.effects)
      if (effect.kind === 'head' && effect.before && mayShrink(effect.before))
        addTo(replaced, effect.fold, effect.before);
    return [...replaced].flatMap(([fold, [first, ...between]]) => {
      const last = this.heads.get(fold);
      return first && last && mayShrink(last) ? [{ first, between, last }] : [];
    });
  }

  /** The last step, when nothing but the commit can fail. */
  async placeUploads(): Promise<void> {
    for (const { upload, version } of this.contents.values()) if (upload) await upload.place(this.direct, version);
  }

  private async flush(end: number): Promise<void> {
    if (end <= this.flushed) return;
    const effects = this.effects.slice(this.flushed, end);
    this.flushed = end;
    await writeEffects(this.database, this.indexer, effects, this.contents);
  }
}

async function firstKeyInside(sql: Sql, column: 'key' | 'fold', folder: string): Promise<string | undefined> {
  // `0` is the character after `/`.
  const range = [`${folder}/`, `${folder}0`];
  return (await sql.get<{ key: string }>(`SELECT key FROM heads WHERE ${column} > ? AND ${column} < ? LIMIT 1`, range))
    ?.key;
}
