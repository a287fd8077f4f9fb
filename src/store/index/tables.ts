import { groupBy, slices } from '../../base/collections.js';
import { allDone } from '../../base/waiting.js';
import type { Queryable, Sql } from '../backend.js';
import type { Row } from '../schema.js';
import type { Snapshot } from '../snapshot.js';
import { blobRow, type IndexRows } from './rows.js';
import { FIRST_BODY_LINK } from './values.js';

const IDS_PER_STATEMENT = 2000;
const LINKS_PER_STATEMENT = 10_000;

async function removeRows(sql: Sql, table: string, column: string, ids: readonly string[]): Promise<void> {
  if (ids.length > 0) await sql.run(`DELETE FROM ${table} WHERE ${column} IN ?`, [ids]);
}

/** Search entries that are about to be replaced go too, all at once: alternating with additions is slow. */
export async function removeFromIndexes(
  { backend, sql }: Snapshot,
  removed: readonly string[],
  replaced: ReadonlySet<string>,
): Promise<void> {
  for (const ids of slices([...removed, ...replaced], IDS_PER_STATEMENT)) await backend.search.remove(sql, ids);
  for (const ids of slices(removed, IDS_PER_STATEMENT)) {
    await Promise.all([
      removeRows(sql, 'documents', 'id', ids),
      removeRows(sql, 'fields', 'id', ids),
      removeRows(sql, 'links', 'source', ids),
    ]);
  }
}

/** The links of headers, or of bodies. The others are replaced one by one, which writes nothing for those that are as they were. */
async function removeSurplusLinks(
  sql: Sql,
  ids: readonly string[],
  { links }: IndexRows,
  first: number,
): Promise<void> {
  const end = first + FIRST_BODY_LINK;
  const nextOrdinals = new Map(ids.map((id) => [id, first]));
  for (const { source, ordinal } of links)
    if (nextOrdinals.has(source) && ordinal >= first && ordinal < end) nextOrdinals.set(source, ordinal + 1);
  await allDone(
    Array.from(
      groupBy(ids, (id) => nextOrdinals.get(id) ?? first),
      ([next, sources]) =>
        sql.run('DELETE FROM links WHERE source IN ? AND ordinal >= ? AND ordinal < ?', [sources, next, end]),
    ),
  );
}

type FieldSources = Pick<Row<'documents'>, 'id' | 'title' | 'prose_tags' | 'frontmatter'>;

function giveSameFields(a: FieldSources, b: FieldSources | undefined): boolean {
  return a.frontmatter === b?.frontmatter && a.title === b.title && a.prose_tags === b.prose_tags;
}

/** `replaced` names the documents that the indexes hold already. Most edits leave the fields or the links alone. */
export async function replaceInIndexes(
  database: Snapshot,
  rows: IndexRows,
  replaced: ReadonlySet<string>,
): Promise<void> {
  const { sql } = database;
  const old = rows.documents.map(({ id }) => id).filter((id) => replaced.has(id));
  if (old.length === 0) return addToIndexes(database, rows);
  const withNewBody = old.filter((id) => !rows.keptLinks.includes(id));
  const [stored] = await Promise.all([
    sql.all<FieldSources>('SELECT id, title, prose_tags, frontmatter FROM documents WHERE id IN ?', [old]),
    removeSurplusLinks(sql, withNewBody, rows, FIRST_BODY_LINK),
  ]);
  const before = new Map(stored.map((row) => [row.id, row]));
  const sameFields = new Set(
    rows.documents.filter((row) => giveSameFields(row, before.get(row.id))).map(({ id }) => id),
  );
  const withNewFields = old.filter((id) => !sameFields.has(id));
  await Promise.all([
    removeRows(sql, 'fields', 'id', withNewFields),
    removeSurplusLinks(sql, withNewFields, rows, 0),
    addToIndexes(database, { ...rows, fields: rows.fields.filter(({ id }) => !sameFields.has(id)) }),
  ]);
}

/** A blob is indexed by its key alone. */
export async function indexBlobs(
  { sql }: Queryable,
  added: readonly string[],
  removed: readonly string[] = [],
): Promise<void> {
  for (const keys of slices(removed, IDS_PER_STATEMENT)) await removeRows(sql, 'blobs', 'key', keys);
  for (const keys of slices(added, IDS_PER_STATEMENT)) await sql.upsert('blobs', keys.map(blobRow));
}

export async function addToIndexes({ backend, sql }: Snapshot, rows: IndexRows): Promise<void> {
  const addLinks = async () => {
    for (const links of slices(rows.links, LINKS_PER_STATEMENT)) await sql.upsert('links', links);
  };
  await allDone([
    sql.upsert('documents', rows.documents),
    sql.upsert('fields', rows.fields),
    addLinks(),
    backend.search.add(sql, rows.search),
  ]);
}
