import { idOf, isDocumentKey } from '../../document/keys.js';
import type { Fragment, Queryable, Sql } from '../backend.js';
import { indexedTarget } from '../index/values.js';
import type { Row } from '../schema.js';
import { allOf, anyOf, countWhere, fragment, startsWith } from './fragments.js';

/** `target` is the id of a document, or else the key of a blob or a folder. */
export type LinkRow = Row<'links'>;

/** A condition on `links`. A link to a folder resolves if the folder holds anything. */
const UNRESOLVED = `CASE WHEN to_document = 1 THEN NOT EXISTS (SELECT 1 FROM documents WHERE id = target)
  ELSE NOT EXISTS (SELECT 1 FROM heads WHERE key = target)
    AND NOT EXISTS (SELECT 1 FROM heads WHERE key > rtrim(target, '/') || '/' AND key < rtrim(target, '/') || '0') END`;

/** One end of the links that are wanted: everything under a prefix, or these very keys. */
export type LinkEnd = { prefix: string } | { keys: readonly string[] };

export interface LinkSelection {
  from?: LinkEnd;
  to?: LinkEnd;
  /** A link is seen only if both its ends start with this. */
  scope: string;
}

function sourceIs(end: LinkEnd): Fragment[] {
  if ('prefix' in end) return startsWith('source', end.prefix);
  return [anyOf(end.keys.filter(isDocumentKey).map((key) => fragment('source = ?', idOf(key))))];
}

function targetIs(end: LinkEnd): Fragment[] {
  if ('prefix' in end) return startsWith('target', end.prefix);
  const targets = end.keys.map(indexedTarget);
  return [
    anyOf(targets.map(({ target, to_document }) => fragment('target = ? AND to_document = ?', target, to_document))),
  ];
}

function conditionsOf({ from, to, scope }: LinkSelection): Fragment[] {
  return [
    ...(from ? sourceIs(from) : []),
    ...(to ? targetIs(to) : []),
    ...startsWith('source', scope),
    ...startsWith('target', scope),
  ];
}

export function countLinks({ sql }: Queryable, selection: LinkSelection): Promise<number> {
  return countWhere(sql, 'links', conditionsOf(selection));
}

export interface PageOfLinks {
  after?: Pick<LinkRow, 'source' | 'ordinal'>;
  offset?: number;
  limit: number;
}

function selectLinks<Columns>(
  sql: Sql,
  columns: string,
  selection: LinkSelection,
  { after, offset = 0, limit }: PageOfLinks,
) {
  const past = after ? [fragment('(source, ordinal) > (?, ?)', after.source, after.ordinal)] : [];
  const { text, parameters } = allOf([...conditionsOf(selection), ...past]);
  return sql.all<Columns>(`SELECT ${columns} FROM links WHERE ${text} ORDER BY source, ordinal LIMIT ? OFFSET ?`, [
    ...parameters,
    limit,
    offset,
  ]);
}

/** By source, and then as they stand in it. */
export function findLinks({ sql }: Queryable, selection: LinkSelection, page: PageOfLinks): Promise<LinkRow[]> {
  return selectLinks(sql, '*', selection, page);
}

/** The same, each with whether its target is missing. */
export function findCheckedLinks({ sql }: Queryable, selection: LinkSelection, page: PageOfLinks) {
  return selectLinks<LinkRow & { unresolved: boolean | number }>(
    sql,
    `*, ${UNRESOLVED} AS unresolved`,
    selection,
    page,
  );
}

/** The ids of the other documents under a prefix that link to a key. */
export async function documentsLinkingTo({ sql }: Queryable, key: string, prefix: string): Promise<string[]> {
  const { text, parameters } = allOf([
    ...targetIs({ keys: [key] }),
    fragment('source <> ?', idOf(key)),
    ...startsWith('source', prefix),
  ]);
  const rows = await sql.all<{ source: string }>(
    `SELECT DISTINCT source FROM links WHERE ${text} ORDER BY 1`,
    parameters,
  );
  return rows.map(({ source }) => source);
}

export function unresolvedLinks({ sql }: Queryable, scope: string): Promise<{ from: string; to: string }[]> {
  const { text, parameters } = allOf(conditionsOf({ scope }));
  const missing = `SELECT target, to_document FROM (SELECT DISTINCT target, to_document FROM links) AS targets WHERE ${UNRESOLVED}`;
  return sql.all(
    `SELECT source AS "from", target AS "to" FROM links WHERE (target, to_document) IN (${missing}) AND ${text} ORDER BY target, source`,
    parameters,
  );
}
