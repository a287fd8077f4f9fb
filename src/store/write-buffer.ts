import { foldersOf, idOf, isDocumentKey } from '../document/keys.js';
import type { Backend, Sql } from './backend.js';
import { slices } from './fragments.js';
import { addToIndexes, groupsOf, type Indexable, type Indexer, removeFromIndexes } from './indexer.js';
import type { Row, TableName } from './schema.js';
import { type Head, Snapshot, type State } from './snapshot.js';
import { allDone } from './waiting.js';
import type { Content } from './staging.js';

const ROWS_PER_STATEMENT = 2000;

type Effect =
  | { kind: 'head'; fold: string; before: Head | undefined; after: Head | undefined }
  | { kind: 'content'; content: Content }
  | { kind: 'rows'; table: TableName; rows: readonly Row<TableName>[] };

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
  readonly memo = new Map<string, Promise<unknown>>();

  constructor(
    readonly backend: Backend,
    readonly direct: Sql,
    readonly state: State,
    private readonly indexer: Indexer,
  ) {}

  async head(fold: string): Promise<Head | undefined> {
    if (!this.heads.has(fold))
      this.heads.set(fold, await this.direct.get<Head>('SELECT * FROM heads WHERE fold = ?', [fold]));
    return this.heads.get(fold);
  }

  async preload(folds: readonly string[]): Promise<void> {
    for (const some of slices(
      folds.filter((fold) => !this.heads.has(fold)),
      ROWS_PER_STATEMENT,
    )) {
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
    this.effects.push({ kind: 'head', fold, before: this.heads.get(fold), after });
    this.heads.set(fold, after);
    for (const folder of foldersOf(fold)) this.folders.add(folder);
  }

  addContent(content: Content): void {
    if ((!content.inline && !content.upload) || this.contents.has(content.version)) return;
    this.effects.push({ kind: 'content', content });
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

  /** The database with everything written so far, for a request that needs more than heads and content. */
  async sql(): Promise<Sql> {
    if (!this.hasSavepoint) {
      await this.flush(this.requestStart);
      await this.direct.run('SAVEPOINT request');
      this.hasSavepoint = true;
    }
    await this.flush(this.effects.length);
    return this.direct;
  }

  async endRequest(keep: boolean): Promise<void> {
    if (!keep) {
      for (const effect of this.effects.splice(this.requestStart).reverse()) {
        if (effect.kind === 'head') this.heads.set(effect.fold, effect.before);
        if (effect.kind === 'content') this.contents.delete(effect.content.version);
      }
      this.flushed = Math.min(this.flushed, this.requestStart);
      if (this.hasSavepoint) await this.direct.run('ROLLBACK TO request');
    }
    if (this.hasSavepoint) await this.direct.run('RELEASE request');
    if (this.hasSavepoint || !keep) this.memo.clear();
    this.hasSavepoint = false;
    this.requestStart = this.effects.length;
  }

  /** Writes all that is left. Large content takes its place last, when nothing but the commit can fail. */
  async finish(): Promise<void> {
    if (this.effects.length === 0) return;
    await this.flush(this.effects.length);
    await this.direct.run('UPDATE state SET revision = ?', [this.state.revision]);
    for (const { upload, version } of this.contents.values()) await upload?.place(this.direct, version);
  }

  private async flush(end: number): Promise<void> {
    if (end <= this.flushed) return;
    const heads = new Map<string, { before: Head | undefined; after: Head | undefined }>();
    const contents: Content[] = [];
    const tables = new Map<TableName, (readonly Row<TableName>[])[]>();
    for (const effect of this.effects.slice(this.flushed, end)) {
      if (effect.kind === 'content') contents.push(effect.content);
      else if (effect.kind === 'head')
        heads.set(effect.fold, { before: (heads.get(effect.fold) ?? effect).before, after: effect.after });
      else if (!tables.get(effect.table)?.push(effect.rows)) tables.set(effect.table, [effect.rows]);
    }
    this.flushed = end;
    const changes = [...heads.values()];
    const indexing = this.indexer.rowsFor(this.contentReader(), documentsAmong(changes.map(({ after }) => after)));
    // Asking for the first rows sets the parsing going, beside the writing of all else.
    const first = indexing.next();
    await allDone([first, this.writeHeads(changes), this.writeContents(contents), this.writeRows(tables)]);
    for (let rows = await first; !rows.done; rows = await indexing.next())
      await addToIndexes(this.backend, this.direct, rows.value);
  }

  private contentReader(): Pick<Snapshot, 'bytes'> {
    const snapshot = new Snapshot(this.backend, this.direct, this.state);
    return { bytes: (content) => snapshot.bytes(this.contents.get(content.version) ?? content) };
  }

  private async writeHeads(changes: { before: Head | undefined; after: Head | undefined }[]): Promise<void> {
    for (const some of slices(changes, ROWS_PER_STATEMENT)) {
      const gone = some.flatMap(({ before, after }) => (before && !after ? [before.fold] : []));
      await Promise.all([
        gone.length > 0 && this.direct.run('DELETE FROM heads WHERE fold IN ?', [gone]),
        this.direct.upsert(
          'heads',
          some.flatMap(({ after }) => after ?? []),
        ),
        removeFromIndexes(
          this.backend,
          this.direct,
          documentsAmong(some.map(({ before }) => before)).map(({ key }) => idOf(key)),
        ),
      ]);
    }
  }

  /** Equal content is left alone and damaged content is replaced, so writing the right bytes again is a repair. */
  private async writeContents(contents: Content[]): Promise<void> {
    for (const some of groupsOf(contents)) {
      await this.direct.upsert(
        'contents',
        some.map(({ version, size, inline }) => ({ version, size, bytes: inline?.() ?? null })),
      );
    }
  }

  private async writeRows(tables: Map<TableName, (readonly Row<TableName>[])[]>): Promise<void> {
    const writes = [...tables].map(async ([table, lists]) => {
      const rows = lists.flat();
      // Requests that share a commit may each note the same key as unpublished.
      const distinct =
        table === 'sync_outbox'
          ? [...new Map(rows.map((row) => [(row as Row<'sync_outbox'>).key, row])).values()]
          : rows;
      for (const some of slices(distinct, ROWS_PER_STATEMENT)) await this.direct.upsert(table, some);
    });
    await allDone(writes);
  }
}

function documentsAmong(heads: (Head | undefined)[]): (Head & Indexable)[] {
  return heads.filter((head): head is Head => head !== undefined && isDocumentKey(head.key));
}
