import { ROSTER_KEY } from '../../document/keys.js';
import type { Fragment, Queryable } from '../backend.js';
import { IS_NO_DOCUMENT } from '../schema.js';
import type { Head } from '../snapshot.js';
import { allOf, contains, countWhere, fragment, startsWith } from './fragments.js';

const NOT_THE_ROSTER = fragment('key <> ?', ROSTER_KEY);

export interface BlobRow {
  key: string;
  size_bytes: number;
  content_type: string;
  version: string;
}

function blobsUnder(prefixes: readonly (string | undefined)[]): Fragment[] {
  return [fragment(IS_NO_DOCUMENT), NOT_THE_ROSTER, ...startsWith('key', ...prefixes)];
}

/** Here and below, a key must start with each of the prefixes. */
export function blobsAfter(
  { sql }: Queryable,
  prefixes: readonly (string | undefined)[],
  after: string,
  limit: number,
): Promise<BlobRow[]> {
  const { text, parameters } = allOf([fragment('key > ?', after), ...blobsUnder(prefixes)]);
  return sql.all(
    `SELECT key, size AS size_bytes, content_type, version FROM heads WHERE ${text} ORDER BY key LIMIT ?`,
    [...parameters, limit],
  );
}

export function countBlobs({ sql }: Queryable, prefixes: readonly (string | undefined)[]): Promise<number> {
  return countWhere(sql, 'heads', blobsUnder(prefixes));
}

/** Documents and blobs, by key. */
export function objectsUnder({ sql }: Queryable, prefixes: readonly string[], limit = Number.MAX_SAFE_INTEGER) {
  const { text, parameters } = allOf([NOT_THE_ROSTER, ...startsWith('key', ...prefixes)]);
  return sql.all<Omit<BlobRow, 'content_type'>>(
    `SELECT key, version, size AS size_bytes FROM heads WHERE ${text} ORDER BY key LIMIT ?`,
    [...parameters, limit],
  );
}

export function countObjects({ sql }: Queryable): Promise<number> {
  return countWhere(sql, 'heads', [NOT_THE_ROSTER]);
}

export function documentHeads({ sql }: Queryable): Promise<Head[]> {
  return sql.all(`SELECT * FROM heads WHERE NOT (${IS_NO_DOCUMENT}) ORDER BY key`);
}

export async function blobKeys({ sql }: Queryable): Promise<string[]> {
  const { text, parameters } = allOf(blobsUnder([]));
  return (await sql.all<{ key: string }>(`SELECT key FROM heads WHERE ${text}`, parameters)).map(({ key }) => key);
}

/** The blobs whose keys' words have each of these texts, by key. */
export function blobsWithTexts(
  { sql }: Queryable,
  prefixes: readonly (string | undefined)[],
  texts: readonly string[],
): Promise<BlobRow[]> {
  const { text, parameters } = allOf([
    ...startsWith('b.key', ...prefixes),
    ...texts.map((each) => contains('words', each)),
  ]);
  return sql.all(
    `SELECT b.key, size AS size_bytes, content_type, version FROM blobs AS b CROSS JOIN heads AS h WHERE h.key = b.key AND ${text} ORDER BY b.key`,
    parameters,
  );
}

export function headsUnder({ sql }: Queryable, folder: string): Promise<Head[]> {
  const { text, parameters } = allOf([NOT_THE_ROSTER, ...startsWith('key', folder)]);
  return sql.all(`SELECT * FROM heads WHERE ${text} ORDER BY key`, parameters);
}
