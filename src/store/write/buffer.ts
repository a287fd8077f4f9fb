import { slices } from '../../base/collections.js';
import { allDone } from '../../base/waiting.js';
import { foldersOf, isDocumentKey } from '../../document/keys.js';
import type { Backend, Sql } from '../backend.js';
import type { Indexer } from '../index/indexer.js';
import type { Row, TableName } from '../schema.js';
import { type Head, Snapshot, type State } from '../snapshot.js';
import { type Effect, writeEffects } from './flush.js';
import type { Content } from './staging.js';

/**
 * The writes of one database transaction, which several requests may share. They are held back and sent in bulk,
 * at the commit or when a query could see them, so that a simple write costs no round trip but its own lookup.
 * A request that fails is taken back without harm to those before it.
 */
export class WriteBuffer {
  private readonly heads = new Map<string, Head | undefined>();
  private readonly contents = new Map<string, Content>();
  /** Folders of buffered keys, which the database does not know yet. */
  private readonly folders = new Set<string>();
  private readonly requests = new Map<string, Row<'requests'>>();
  private readonly effects: Effect[] = [];
  private flushed = 0;
  private requestStart = 0;
  private hasSavepoint = false;
  private upToDate: Promise<Sql>;
  readonly memo = new Map<string, Promise<unknown>>();

  constructor(
    readonly backend: Backend,
    readonly direct: Sql,
    readonly state: State,
    private readonly indexer: Indexer,
  ) {
    this.upToDate = Promise.resolve(direct);
  }

  async head(fold: string): Promise<Head | undefined> {
    if (!this.heads.has(fold))
      this.heads.set(fold, await this.direct.get<Head>('SELECT * FROM heads WHERE fold = ?', [fold]));
    return this.heads.get(fold);
  }

  async preload(folds: readonly string[]): Promise<void> {
    await this.indexer.expect(folds.filter(isDocumentKey).length);
    const unknown = folds.filter((fold) => !this.heads.has(fold));
    for (const some of slices(unknown, 2000)) {
      const found = await this.direct.all<Head>('SELECT * FROM heads WHERE fold IN ?', [some]);
      for (const fold of some) this.heads.set(fold, undefined);
      for (const head of found) this.heads.set(head.fold, head);
    }
  }

  /** A live key inside a folder. */
  async keyInside(fold: string): Promise<string | undefined> {
    const find = async (sql: Sql) =>
      (
        await sql.get<{ key: string }>('SELECT key FROM heads WHERE fold > ? AND fold < ? LIMIT 1', [
          `${fold}/`,
          `${fold}0`,
        ])
      )?.key;
    return this.folders.has(fold) || (await find(this.direct)) ? find(await this.sql()) : undefined;
  }

  content(version: string): Content | undefined {
    return this.contents.get(version);
  }

  /** The head must have been looked up. */
  setHead(fold: string, after: Head | undefined): void {
    this.effects.push({ fold, before: this.heads.get(fold), after });
    this.heads.set(fold, after);
    for (const folder of foldersOf(fold)) this.folders.add(folder);
  }

  addContent(content: Content): void {
    if ((!content.inline && !content.upload) || this.contents.has(content.version)) return;
    this.effects.push(content);
    this.contents.set(content.version, content);
  }

  addRows<Name extends TableName>(table: Name, rows: readonly Row<Name>[]): void {
    this.effects.push({ table, rows });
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
    return (this.upToDate = this.upToDate.then(async () => {
      if (!this.hasSavepoint) {
        await this.flush(this.requestStart);
        await this.direct.run('SAVEPOINT request');
        this.hasSavepoint = true;
      }
      await this.flush(this.effects.length);
      return this.direct;
    }));
  }

  /** Throws where the writes of earlier requests could not be sent, which spoils the whole transaction. */
  async endRequest(keep: boolean): Promise<void> {
    await this.upToDate.catch((error: unknown) => {
      if (keep || !this.hasSavepoint) throw error;
      this.upToDate = Promise.resolve(this.direct);
    });
    if (!keep) {
      for (const effect of this.effects.splice(this.requestStart).reverse()) {
        if ('fold' in effect) this.heads.set(effect.fold, effect.before);
        else if ('version' in effect) this.contents.delete(effect.version);
      }
      this.flushed = Math.min(this.flushed, this.requestStart);
      if (this.hasSavepoint) await this.direct.run('ROLLBACK TO request');
    }
    if (this.hasSavepoint) await this.direct.run('RELEASE request');
    if (this.hasSavepoint || !keep) this.memo.clear();
    this.hasSavepoint = false;
    this.requestStart = this.effects.length;
  }

  /** Writes all that is left, but for large content. */
  async finish(): Promise<void> {
    if (this.effects.length === 0) return;
    await allDone([
      this.direct.run('UPDATE state SET revision = ?', [this.state.revision]),
      this.flush(this.effects.length),
    ]);
  }

  /** The last step, when nothing but the commit can fail. */
  async placeUploads(): Promise<void> {
    for (const { upload, version } of this.contents.values()) if (upload) await upload.place(this.direct, version);
  }

  private async flush(end: number): Promise<void> {
    if (end <= this.flushed) return;
    const effects = this.effects.slice(this.flushed, end);
    this.flushed = end;
    await writeEffects(new Snapshot(this.backend, this.direct, this.state), this.indexer, effects, this.contents);
  }
}
