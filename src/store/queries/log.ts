import type { Fragment } from '../backend.js';
import { IS_DELETION, type Row } from '../schema.js';
import type { Snapshot } from '../snapshot.js';
import { ACTOR_COLUMN, amongOthers, IS_OWN_WORK, madeBy, withCredit } from './authors.js';
import { allOf, bound, compose, countOf, fragment, rowsOf, startsWith } from './fragments.js';
import { type HistoryEntry, WITH_REVISIONS } from './history.js';

/** Which changes are wanted. Keys start with each prefix. */
export interface ChangeFilter {
  /** Revisions after this one. */
  since: number;
  until: number;
  /** Revisions that are stamped earlier are left out, even where a later one comes before them. */
  notBefore?: string;
  by?: string;
  prefixes: (string | undefined)[];
}

/** `|| ''` keeps the planner on the index of revisions. */
const keysOf = ({ prefixes }: Pick<ChangeFilter, 'prefixes'>) => startsWith("h.key || ''", ...prefixes);

const within = (table: string, { since, until }: ChangeFilter) =>
  fragment(`${table}.revision > ? AND ${table}.revision <= ?`, since, until);

const stamped = ({ notBefore }: ChangeFilter) =>
  notBefore === undefined ? [] : [fragment('r.timestamp >= ?', notBefore)];

/** A condition on `h` and `r`. */
function conditionOf(filter: ChangeFilter): Fragment {
  const { by } = filter;
  return allOf([within('h', filter), ...keysOf(filter), ...stamped(filter), ...(by === undefined ? [] : [madeBy(by)])]);
}

/** The newest revisions that have a wanted change. Each way of having made one is looked up in an index of its own. */
export async function latestRevisions({ sql }: Snapshot, filter: ChangeFilter, limit: number): Promise<number[]> {
  const { by } = filter;
  const ofRevisions = (conditions: Fragment[], ofChange: Fragment[]) =>
    compose`SELECT r.revision FROM revisions AS r WHERE ${allOf([within('r', filter), ...stamped(filter), ...conditions])}
      AND EXISTS (SELECT 1 FROM history AS h WHERE h.revision = r.revision AND ${allOf([...keysOf(filter), ...ofChange])})`;
  const ofSyncs = (condition: Fragment) =>
    compose`SELECT DISTINCT h.revision FROM ${WITH_REVISIONS}
      WHERE ${allOf([condition, within('h', filter), ...keysOf(filter), ...stamped(filter)])}`;
  const queries =
    by === undefined
      ? [ofRevisions([], [])]
      : [
          ofRevisions([fragment(`r.actor = ? AND ${IS_OWN_WORK}`, by)], [fragment('h.author IS NULL')]),
          ofSyncs(fragment('h.author = ?', by)),
          ofSyncs(amongOthers(by)),
        ];
  const found = await Promise.all(
    queries.map((query) => rowsOf<{ revision: number }>(sql, compose`${query} ORDER BY 1 DESC LIMIT ${bound(limit)}`)),
  );
  return [...new Set(found.flat().map(({ revision }) => revision))].sort((a, b) => b - a).slice(0, limit);
}

/** A change, with its revision, and with what its key held before. */
export type LoggedChange = HistoryEntry &
  Pick<Row<'revisions'>, 'actor' | 'timestamp' | 'command'> & {
    revision_message: string | null;
    old_revision: number | null;
    old_version: string | null;
    old_type: string | null;
  };

export const REVISIONS_AT_ONCE = 100;

/** The wanted changes of up to `REVISIONS_AT_ONCE` revisions, newest first. */
export async function changesIn(
  { sql }: Snapshot,
  revisions: readonly number[],
  filter?: ChangeFilter,
): Promise<LoggedChange[]> {
  const places = fragment(`h.revision IN (${revisions.map(() => '?').join(', ') || 'NULL'})`, ...revisions);
  const wanted = filter ? [...keysOf(filter), ...(filter.by === undefined ? [] : [madeBy(filter.by)])] : [];
  return rowsOf(
    sql,
    compose`SELECT h.*, ${ACTOR_COLUMN}, r.timestamp, r.command, r.message AS revision_message,
        old.revision AS old_revision, old.version AS old_version, old.content_type AS old_type
      FROM ${WITH_REVISIONS} LEFT JOIN history AS old ON old.key = h.key
        AND old.revision = (SELECT max(revision) FROM history WHERE key = h.key AND revision < h.revision)
      WHERE ${allOf([places, ...wanted])} ORDER BY h.revision DESC, h.key`,
  );
}

export async function reachesOutside({ sql }: Snapshot, revision: number, prefix: string): Promise<boolean> {
  const outside = compose`SELECT 1 FROM history AS h WHERE revision = ${bound(revision)} AND NOT (${allOf(keysOf({ prefixes: [prefix] }))}) LIMIT 1`;
  return (await rowsOf(sql, outside)).length > 0;
}

export interface ChangeRow {
  revision: number;
  key: string;
  action: string;
  version: string | null;
  actor: string;
  timestamp: string;
  made_at?: string;
  actors?: string[];
}

/** The first wanted changes, in whole revisions, and the number of all of them. */
export async function changesAfter(
  { sql }: Snapshot,
  filter: ChangeFilter,
  limit: number,
): Promise<{ rows: ChangeRow[]; count: number }> {
  const needsRevisions = filter.by !== undefined || filter.notBefore !== undefined;
  const wanted = compose`${needsRevisions ? WITH_REVISIONS : 'history AS h'} WHERE ${conditionOf(filter)}`;
  const [pageEnd] = await rowsOf<{ revision: number }>(
    sql,
    compose`SELECT h.revision FROM ${wanted} ORDER BY h.revision LIMIT 1 OFFSET ${bound(limit - 1)}`,
  );
  const rows = await rowsOf<Omit<ChangeRow, 'made_at'> & Pick<HistoryEntry, 'others' | 'made_at'>>(
    sql,
    compose`SELECT h.revision, key, CASE action WHEN 'purged' THEN 'deleted' ELSE action END AS action, version,
        ${ACTOR_COLUMN}, timestamp, others, made_at
      FROM ${WITH_REVISIONS} WHERE ${conditionOf({ ...filter, until: pageEnd?.revision ?? filter.until })} ORDER BY h.revision, key`,
  );
  return {
    rows: rows.map(withCredit),
    count: pageEnd ? await countOf(sql, wanted.text, wanted.parameters) : rows.length,
  };
}

/** What a key held at two revisions. A null version means that it was absent. */
export interface KeyAtEnds {
  key: string;
  old_version: string | null;
  old_size: number | null;
  version: string | null;
  size: number | null;
}

/** The first keys after `after` that changed between two revisions, either of which may be the earlier one. */
export function keysAtEnds(
  { sql }: Snapshot,
  filter: ChangeFilter,
  after: string,
  limit: number,
): Promise<KeyAtEnds[]> {
  const [since, until] = [Math.min(filter.since, filter.until), Math.max(filter.since, filter.until)];
  const changed = allOf([
    within('h', { ...filter, since, until }),
    ...keysOf(filter),
    fragment("h.key || '' > ?", after),
  ]);
  const versionAt = (revision: number) =>
    fragment(
      '(SELECT version FROM history WHERE key = changed.key AND revision <= ? ORDER BY revision DESC LIMIT 1)',
      revision,
    );
  return rowsOf(
    sql,
    compose`WITH ends AS MATERIALIZED (
        SELECT key, ${versionAt(filter.since)} AS old_version, ${versionAt(filter.until)} AS version
        FROM (SELECT DISTINCT h.key || '' AS key FROM history AS h WHERE ${changed} ORDER BY 1 LIMIT ${bound(limit)}) AS changed)
      SELECT ends.*, old.size AS old_size, new.size FROM ends
      LEFT JOIN contents AS old ON old.version = ends.old_version LEFT JOIN contents AS new ON new.version = ends.version
      ORDER BY key`,
  );
}

export interface DeletedKey {
  key: string;
  /** The last version that it had. */
  version: string;
  revision: number;
  actor: string;
  timestamp: string;
}

/** The first keys after `after` that were deleted and can be restored, and the number of all of them. */
export async function deletedKeys({ sql }: Snapshot, prefixes: ChangeFilter['prefixes'], after: string, limit: number) {
  const deleted = compose`(SELECT * FROM history WHERE ${IS_DELETION} AND ${allOf(startsWith('key', ...prefixes))}) AS h
    JOIN revisions AS r ON r.revision = h.revision
    JOIN history AS old ON old.key = h.key
      AND old.revision = (SELECT max(revision) FROM history WHERE key = h.key AND revision < h.revision)
    WHERE old.version IS NOT NULL AND NOT EXISTS (SELECT 1 FROM history WHERE key = h.key AND revision > h.revision)`;
  const rows = await rowsOf<DeletedKey>(
    sql,
    compose`SELECT h.key, old.version, h.revision, ${ACTOR_COLUMN}, r.timestamp FROM ${deleted} AND h.key > ${bound(after)}
      ORDER BY h.key LIMIT ${bound(limit)}`,
  );
  return { rows, count: await countOf(sql, deleted.text, deleted.parameters) };
}
