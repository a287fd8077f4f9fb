import { addTo, slices } from '../../base/collections.js';
import { allDone } from '../../base/waiting.js';
import type { Sql } from '../backend.js';
import type { Snapshot } from '../snapshot.js';
import type { IndexRows } from './rows.js';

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

/** The other links are replaced one by one, which writes nothing for those that are as they were. */
async function removeSurplusLinks(sql: Sql, ids: readonly string[], { links }: IndexRows): Promise<void> {
  const counts = new Map(ids.map((id) => [id, 0]));
  for (const { source, ordinal } of links) if (counts.has(source)) counts.set(source, ordinal + 1);
  const idsByCount = new Map<number, string[]>();
  for (const [id, count] of counts) addTo(idsByCount, count, id);
  await allDone(
    [...idsByCount].map(([count, sources]) =>
      sql.run('DELETE FROM links WHERE source IN ? AND ordinal >= ?', [sources, count]),
    ),
  );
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
  const relinked = old.filter((id) => !rows.keptLinks.includes(id));
  const [stored] = await Promise.all([
    sql.all<{ id: string; frontmatter: string }>('SELECT id, frontmatter FROM documents WHERE id IN ?', [old]),
    removeSurplusLinks(sql, relinked, rows),
  ]);
  const before = new Map(stored.map(({ id, frontmatter }) => [id, frontmatter]));
  const sameFields = new Set(
    rows.documents.filter(({ id, frontmatter }) => before.get(id) === frontmatter).map(({ id }) => id),
  );
  const withNewFields = old.filter((id) => !sameFields.has(id));
  await Promise.all([
    removeRows(sql, 'fields', 'id', withNewFields),
    addToIndexes(database, { ...rows, fields: rows.fields.filter(({ id }) => !sameFields.has(id)) }),
  ]);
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
