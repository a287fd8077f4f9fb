import type { Fragment, Queryable, Sql } from '../backend.js';
import { allOf, fragment, startsWith } from './fragments.js';

function documentsWhere<Columns>(sql: Sql, columns: string, scope: string, condition: Fragment, order = 'id') {
  const { text, parameters } = allOf([condition, ...startsWith('id', scope)]);
  return sql.all<Columns>(`SELECT ${columns} FROM documents WHERE ${text} ORDER BY ${order}`, parameters);
}

/** Here and below, only ids that start with `scope` count. One with a `problem` is malformed. */
export function typelessDocuments({ sql }: Queryable, scope: string) {
  return documentsWhere<{ id: string; problem: string | null }>(sql, 'id, problem', scope, fragment('type IS NULL'));
}

/** Those that no other document links to. */
export function unlinkedDocuments({ sql }: Queryable, scope: string) {
  const inbound = allOf([fragment('target = id AND to_document = 1 AND source <> id'), ...startsWith('source', scope)]);
  const hasNone = fragment(`NOT EXISTS (SELECT 1 FROM links WHERE ${inbound.text})`, ...inbound.parameters);
  return documentsWhere<{ id: string }>(sql, 'id', scope, hasNone);
}

export function staleDocuments({ sql }: Queryable, scope: string, now: number) {
  return documentsWhere<{ id: string; stale_at: number }>(
    sql,
    'id, stale_at',
    scope,
    fragment('stale_at <= ?', now),
    'stale_at, id',
  );
}
