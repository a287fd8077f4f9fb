import { KIND, rankOf } from '../../document/header/ordering.js';
import type { Fragment, Queryable } from '../backend.js';
import { DERIVED_TITLE, shortened, storable, TAG, TAGS_AS_ONE } from '../index/values.js';
import { ACTOR_COLUMN } from './authors.js';
import { allOf, among, compose, fragment, joined, rowsOf, startsWith } from './fragments.js';

/** Names that stand for the time and the author of a document's head, where a field's name can. */
export const HEAD_FIELDS = ['@updated', '@actor'] as const;
export type HeadField = (typeof HEAD_FIELDS)[number];

export function isHeadField(name: string): name is HeadField {
  return HEAD_FIELDS.some((each) => each === name);
}

const HEADS_WITH_REVISIONS = `documents AS d JOIN heads AS n ON n.key = d.key
  JOIN history AS h ON h.key = n.key AND h.revision = n.revision JOIN revisions AS r ON r.revision = n.revision`;

/** The names in `fields` under which a field's values are. A title is that of the listing, wherever it comes from. */
export function indexedNames(name: string): string[] {
  return name === 'title' ? [name, DERIVED_TITLE] : [shortened(storable(name))];
}

/** A table with `id`, `value` and `rank`, and a row for each value that a document has of a field. */
export async function valuesOf({ sql }: Queryable, name: string): Promise<Fragment> {
  if (!isHeadField(name))
    return compose`(SELECT id, value, rank FROM fields WHERE ${among('name', indexedNames(name))}) AS v`;
  if (name === '@updated') {
    const rank = `'${KIND.date}' || r.timestamp || substr(r.timestamp, 1, 10)`;
    return fragment(`(SELECT id, r.timestamp AS value, ${rank} AS rank FROM ${HEADS_WITH_REVISIONS}) AS v`);
  }
  const actors = await sql.all<{ actor: string }>(
    'SELECT DISTINCT actor FROM revisions UNION SELECT author FROM history WHERE author IS NOT NULL',
  );
  const ranks = joined(
    ['', ...actors.map(({ actor }) => actor)].map((actor) => fragment('WHEN ? THEN ?', actor, rankOf(actor))),
  );
  // The last `actor` is never reached. It gives the rank its collation.
  return compose`(SELECT id, actor AS value, CASE actor ${ranks} ELSE actor END AS rank
    FROM (SELECT id, ${ACTOR_COLUMN} FROM ${HEADS_WITH_REVISIONS}) AS authored) AS v`;
}

export async function headFieldsOf(
  { sql }: Queryable,
  ids: readonly string[],
): Promise<Map<string, Record<HeadField, string>>> {
  const rows = await sql.all<{ id: string; timestamp: string; actor: string }>(
    `SELECT id, r.timestamp, ${ACTOR_COLUMN} FROM ${HEADS_WITH_REVISIONS} WHERE id IN ?`,
    [ids],
  );
  return new Map(rows.map(({ id, timestamp, actor }) => [id, { '@updated': timestamp, '@actor': actor }]));
}

/** The names of the fields that the documents under a prefix have values for. */
export async function fieldNames({ sql }: Queryable, scope: string): Promise<string[]> {
  const rows = await rowsOf<{ name: string }>(
    sql,
    compose`SELECT DISTINCT name FROM fields WHERE ${allOf(startsWith('id', scope))}`,
  );
  return rows.map(({ name }) => name).filter((name) => ![TAG, TAGS_AS_ONE, DERIVED_TITLE].includes(name));
}
