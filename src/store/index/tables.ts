import { slices } from '../../base/collections.js';
import type { Backend, Sql } from '../backend.js';
import type { IndexRows } from './rows.js';

/** A backend, and a write transaction of it. */
interface Database {
  backend: Backend;
  sql: Sql;
}

function removeRows(sql: Sql, table: string, column: string, ids: readonly string[]): Promise<void> | undefined {
  return ids.length > 0 ? sql.run(`DELETE FROM ${table} WHERE ${column} IN ?`, [ids]) : undefined;
}

/** Search entries that are about to be replaced go too, all at once: alternating with additions is slow. */
export async function removeFromIndexes(
  { backend, sql }: Database,
  removed: readonly string[],
  replaced: ReadonlySet<string>,
): Promise<void> {
  for (const ids of slices([...removed, ...replaced], 2000)) await backend.search.remove(sql, ids);
  for (const ids of slices(removed, 2000)) {
    await Promise.all([
      removeRows(sql, 'documents', 'id', ids),
      removeRows(sql, 'fields', 'id', ids),
      removeRows(sql, 'links', 'source', ids),
    ]);
  }
}

/** `replaced` names the documents that the indexes hold already. Most edits leave the fields or the links alone. */
export async function replaceInIndexes(
  database: Database,
  rows: IndexRows,
  replaced: ReadonlySet<string>,
): Promise<void> {
  const { backend, sql } = database;
  const old = rows.documents.map(({ id }) => id).filter((id) => replaced.has(id));
  if (old.length === 0) return addToIndexes(backend, sql, rows);
  const [stored] = await Promise.all([
    sql.all<{ id: string; frontmatter: string }>('SELECT id, frontmatter FROM documents WHERE id IN ?', [old]),
    removeRows(
      sql,
      'links',
      'source',
      old.filter((id) => !rows.keptLinks.includes(id)),
    ),
  ]);
  const before = new Map(stored.map(({ id, frontmatter }) => [id, frontmatter]));
  const same = new Set(
    rows.documents.filter(({ id, frontmatter }) => before.get(id) === frontmatter).map(({ id }) => id),
  );
  await Promise.all([
    removeRows(
      sql,
      'fields',
      'id',
      old.filter((id) => !same.has(id)),
    ),
    addToIndexes(backend, sql, { ...rows, fields: rows.fields.filter(({ id }) => !same.has(id)) }),
  ]);
}

export async function addToIndexes(backend: Backend, sql: Sql, rows: IndexRows): Promise<void> {
  await Promise.all([
    sql.upsert('documents', rows.documents),
    sql.upsert('fields', rows.fields),
    sql.upsert('links', rows.links),
    backend.search.add(sql, rows.search),
  ]);
}
