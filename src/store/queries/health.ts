import { slices } from '../../base/collections.js';
import { compareText } from '../../document/header/ordering.js';
import { idOf, isDocumentKey } from '../../document/keys.js';
import { isReached, type Reach } from '../../document/links/resolver.js';
import type { Fragment, Queryable, Sql } from '../backend.js';
import { NAME_MARKS } from '../index/values.js';
import { allOf, among, compose, fragment, rowsOf, startsWith } from './fragments.js';
import { IS_DIRECT, IS_NOT_BARE, linksByName } from './links.js';

function documentsWhere<Columns>(sql: Sql, columns: string, scope: string, condition: Fragment, order = 'id') {
  const { text, parameters } = allOf([condition, ...startsWith('id', scope)]);
  return sql.all<Columns>(`SELECT ${columns} FROM documents WHERE ${text} ORDER BY ${order}`, parameters);
}

/** Here and below, only ids that start with `scope` count. */
export function malformedDocuments({ sql }: Queryable, scope: string) {
  return documentsWhere<{ id: string; problem: string }>(sql, 'id, problem', scope, fragment('problem IS NOT NULL'));
}

/** Those that are malformed are left out. */
export function untypedDocuments({ sql }: Queryable, scope: string) {
  return documentsWhere<{ id: string }>(sql, 'id', scope, fragment('type IS NULL AND problem IS NULL'));
}

/** Most wikilinks have such a name, and then need no resolving. */
function isNameOfOneKey(name: string, scope: string): Fragment {
  const count = (table: string) =>
    compose`(SELECT count(*) FROM ${table} AS named WHERE ${allOf([fragment(`named.name = ${name}`), ...startsWith('named.key', scope)])})`;
  return compose`(${count('documents')} + ${count('blobs')} = 1)`;
}

/** The links that reach nothing, by what they ask for, and the documents that no other links to. */
export async function linkHealth(database: Queryable, scope: string) {
  const { sql } = database;
  const isLinked = (target: string) =>
    compose`EXISTS (SELECT 1 FROM links WHERE ${allOf([fragment(`target = ${target} AND source <> documents.id`), ...startsWith('source', scope)])})`;
  const hasNone = compose`NOT ${isLinked('documents.id')}
    AND NOT (${isLinked(`'${NAME_MARKS.bare}' || documents.name`)} AND ${isNameOfOneKey('documents.name', scope)})`;
  const orphans = new Set((await documentsWhere<{ id: string }>(sql, 'id', scope, hasNone)).map(({ id }) => id));

  const direct = allOf([IS_DIRECT, ...startsWith('target', scope)]);
  const missing = compose`SELECT target FROM (SELECT DISTINCT target FROM links WHERE ${direct}) AS targets
    WHERE NOT EXISTS (SELECT 1 FROM documents WHERE id = target)`;
  const broken = await rowsOf<{ from: string; to: string; state: Reach['state'] }>(
    sql,
    compose`SELECT source AS "from", target AS "to", 'unresolved' AS state FROM links
      WHERE ${allOf([compose`target IN (${missing})`, ...startsWith('source', scope)])}`,
  );
  const unclear = await rowsOf<{ target: string }>(
    sql,
    compose`SELECT target FROM (SELECT DISTINCT target FROM links WHERE ${allOf(startsWith('target', NAME_MARKS.bare))}) AS targets
      WHERE NOT ${isNameOfOneKey(`substr(target, ${NAME_MARKS.bare.length + 1})`, scope)}`,
  );
  const byTargets = Array.from(slices(unclear, 5000), (some) =>
    among(
      'target',
      some.map(({ target }) => target),
    ),
  );
  for (const condition of [IS_NOT_BARE, ...byTargets]) {
    for await (const links of linksByName(database, { scope }, condition)) {
      for (const { from, to, reach } of links) {
        if (!isReached(reach)) broken.push({ from, to, state: reach.state });
        else {
          const page = reach.index ?? reach.to;
          if (isDocumentKey(page) && idOf(page) !== from) orphans.delete(idOf(page));
        }
      }
    }
  }
  broken.sort((a, b) => compareText(a.to, b.to) || compareText(a.from, b.from));
  return { broken, orphans: [...orphans] };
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
