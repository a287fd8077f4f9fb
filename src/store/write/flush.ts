import { slices } from '../../base/collections.js';
import { allDone } from '../../base/waiting.js';
import { idOf, isDocumentKey } from '../../document/keys.js';
import { groupsOf, type Indexable, type Indexer } from '../index/indexer.js';
import { removeFromIndexes, replaceInIndexes } from '../index/tables.js';
import type { Row, TableName } from '../schema.js';
import type { Head, Snapshot } from '../snapshot.js';
import type { Content } from './staging.js';

const ROWS_PER_STATEMENT = 2000;

interface HeadChange {
  fold: string;
  before: Head | undefined;
  after: Head | undefined;
}

/** One thing that a write has done, and that the database has not been told yet. */
export type Effect = HeadChange | Content | { table: TableName; rows: readonly Row<TableName>[] };

/** Sends effects to the database in bulk, with the index rows that follow from them. */
export async function writeEffects(
  database: Snapshot,
  indexer: Indexer,
  effects: readonly Effect[],
  staged: ReadonlyMap<string, Content>,
): Promise<void> {
  const heads = new Map<string, HeadChange>();
  const contents: Content[] = [];
  const tables = new Map<TableName, (readonly Row<TableName>[])[]>();
  for (const effect of effects) {
    if ('fold' in effect) {
      const earlier = heads.get(effect.fold);
      heads.set(effect.fold, earlier ? { ...effect, before: earlier.before } : effect);
    } else if ('version' in effect) contents.push(effect);
    else if (!tables.get(effect.table)?.push(effect.rows)) tables.set(effect.table, [effect.rows]);
  }
  const changes = [...heads.values()];
  const { documents, replaced, removed } = indexWork(changes, staged);
  const indexing = indexer.rowsFor({ bytes: (head) => database.bytes(staged.get(head.version) ?? head) }, documents);
  // Asking for the first rows sets the parsing going, beside the writing of all else.
  const first = indexing.next();
  await allDone([
    first,
    removeFromIndexes(database, removed, replaced),
    writeHeads(database, changes),
    writeContents(database, contents),
    ...[...tables].map(([table, lists]) => writeRows(database, table, lists.flat())),
  ]);
  for (let rows = await first; !rows.done; rows = await indexing.next()) {
    await replaceInIndexes(database, rows.value, replaced);
  }
}

/** The documents to index, the ids among them that the indexes hold already, and the ids that are gone. */
function indexWork(changes: readonly HeadChange[], staged: ReadonlyMap<string, Content>) {
  const work = { documents: [] as Indexable[], replaced: new Set<string>(), removed: [] as string[] };
  for (const { fold, before, after } of changes) {
    if (!isDocumentKey(fold)) continue;
    const inPlace = before !== undefined && before.key === after?.key;
    if (inPlace) work.replaced.add(idOf(before.key));
    else if (before) work.removed.push(idOf(before.key));
    if (!after) continue;
    const sameBody = inPlace && staged.get(after.version)?.sameBodyAs === before.version;
    work.documents.push(sameBody ? { ...after, sameBody } : after);
  }
  return work;
}

async function writeHeads({ sql }: Snapshot, changes: readonly HeadChange[]): Promise<void> {
  for (const some of slices(changes, ROWS_PER_STATEMENT)) {
    const gone = some.filter(({ after }) => !after).map(({ fold }) => fold);
    const present = some.flatMap(({ after }) => after ?? []);
    await Promise.all([
      gone.length > 0 && sql.run('DELETE FROM heads WHERE fold IN ?', [gone]),
      sql.upsert('heads', present),
    ]);
  }
}

/** Equal content is left alone and damaged content is replaced, so writing the right bytes again is a repair. */
async function writeContents({ sql }: Snapshot, contents: readonly Content[]): Promise<void> {
  for (const some of groupsOf(contents)) {
    const rows = some.map(({ version, size, inline }) => ({ version, size, bytes: inline?.() ?? null }));
    await sql.upsert('contents', rows);
  }
}

async function writeRows({ sql }: Snapshot, table: TableName, rows: Row<TableName>[]): Promise<void> {
  // Requests that share a commit may each note the same key as unpublished.
  const distinct =
    table === 'sync_outbox' ? [...new Map(rows.map((row) => ['key' in row && row.key, row])).values()] : rows;
  for (const some of slices(distinct, ROWS_PER_STATEMENT)) await sql.upsert(table, some);
}
