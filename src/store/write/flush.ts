import { addTo, slices } from '../../base/collections.js';
import { allDone } from '../../base/waiting.js';
import { idOf, isDocumentKey, ROSTER_KEY } from '../../document/keys.js';
import { KINDS_FOLDER } from '../../document/kinds/kind.js';
import type { Queryable } from '../backend.js';
import { followKinds, GovernedIndex, headLoader } from '../index/governed.js';
import { groupsOf, type Indexer, loadForIndexing } from '../index/indexer.js';
import { indexBlobs, removeFromIndexes, replaceInIndexes } from '../index/tables.js';
import { loadKinds, NO_KINDS } from '../queries/kinds.js';
import { LEAST_BYTES_FOR_DIFFERENCE, type Row, type TableName } from '../schema.js';
import type { Head, Snapshot } from '../snapshot.js';
import type { Content } from './staging.js';

const ROWS_PER_STATEMENT = 2000;

export interface HeadChange {
  kind: 'head';
  fold: string;
  before: Head | undefined;
  after: Head | undefined;
}

/** One thing that a write has done, and that the database has not been told yet. */
export type Effect =
  | HeadChange
  | { kind: 'content'; content: Content }
  | { kind: 'rows'; table: TableName; rows: readonly Row<TableName>[] };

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
    if (effect.kind === 'content') contents.push(effect.content);
    else if (effect.kind === 'rows') addTo(tables, effect.table, effect.rows);
    else {
      const earlier = heads.get(effect.fold);
      heads.set(effect.fold, earlier ? { ...effect, before: earlier.before } : effect);
    }
  }
  const changes = [...heads.values()];
  const { documents, replaced, removed } = indexWork(changes);
  // The kinds as they were. Where these effects change one, all of its documents are looked at again at the end.
  const kinds = changes.length === 0 || database.state.has_kinds === 0 ? NO_KINDS : await loadKinds(database.sql);
  const load = headLoader(database, staged);
  const governed = kinds.types.length > 0 ? new GovernedIndex(database.sql, kinds, load) : undefined;
  await governed?.remove([...removed, ...replaced]);
  const indexing = indexer.rowsFor(documents, async ({ before, after }) => {
    const content = staged.get(after.version);
    const document = await loadForIndexing(database, { ...after, ...content });
    return { ...document, sameBody: before?.key === after.key && content?.sameBodyAs === before.version };
  });
  // Asking for the first rows sets the parsing going, beside the writing of all else.
  const first = indexing.next();
  await allDone([
    first,
    removeFromIndexes(database, removed, replaced),
    writeHeads(database, changes),
    indexNewBlobKeys(database, changes),
    writeContents(database, contents),
    ...[...tables].map(([table, lists]) => writeRows(database, table, lists.flat())),
  ]);
  for (let rows = await first; !rows.done; rows = await indexing.next()) {
    await replaceInIndexes(database, rows.value, replaced);
    await governed?.add(rows.value.documents);
  }
  await governed?.countWaits();
  if (changes.some(({ fold }) => fold.startsWith(KINDS_FOLDER))) await followKinds(database, kinds, load);
}

/** The documents to index, the ids among them that the indexes hold already, and the ids that are gone. */
function indexWork(changes: readonly HeadChange[]) {
  const documents: { before: Head | undefined; after: Head; size: number }[] = [];
  const replaced = new Set<string>();
  const removed: string[] = [];
  for (const { fold, before, after } of changes) {
    if (!isDocumentKey(fold)) continue;
    if (before && before.key === after?.key) replaced.add(idOf(before.key));
    else if (before) removed.push(idOf(before.key));
    if (after) documents.push({ before, after, size: after.size });
  }
  return { documents, replaced, removed };
}

function indexNewBlobKeys(database: Queryable, changes: readonly HeadChange[]): Promise<void> {
  const blobs = changes.filter(
    ({ fold, before, after }) => !isDocumentKey(fold) && fold !== ROSTER_KEY && before?.key !== after?.key,
  );
  return indexBlobs(
    database,
    blobs.flatMap(({ after }) => after?.key ?? []),
    blobs.flatMap(({ before }) => before?.key ?? []),
  );
}

async function writeHeads({ sql }: Queryable, changes: readonly HeadChange[]): Promise<void> {
  for (const some of slices(changes, ROWS_PER_STATEMENT)) {
    const gone = some.filter(({ after }) => !after).map(({ fold }) => fold);
    const present = some.flatMap(({ after }) => after ?? []);
    await Promise.all([
      gone.length > 0 && sql.run('DELETE FROM heads WHERE fold IN ?', [gone]),
      sql.upsert('heads', present),
    ]);
  }
}

/** Stores each version in full, and deletes any difference for it. So writing the right bytes again repairs damage. */
async function writeContents({ sql }: Queryable, contents: readonly Content[]): Promise<void> {
  for (const some of groupsOf(contents)) {
    const rows = some.map(({ version, size, inline }) => ({ version, size, bytes: inline?.() ?? null }));
    const large = some.filter(({ size }) => size >= LEAST_BYTES_FOR_DIFFERENCE).map(({ version }) => version);
    await Promise.all([
      sql.upsert('contents', rows),
      large.length > 0 && sql.run('DELETE FROM differences WHERE version IN ?', [large]),
    ]);
  }
}

async function writeRows({ sql }: Queryable, table: TableName, rows: Row<TableName>[]): Promise<void> {
  // Requests that share a commit may each note the same key as unpublished, and the first of them counts.
  const distinct =
    table === 'sync_outbox'
      ? [...new Map(rows.toReversed().map((row) => ['key' in row && row.key, row])).values()]
      : rows;
  for (const some of slices(distinct, ROWS_PER_STATEMENT)) await sql.upsert(table, some);
}
