import { ROSTER_KEY } from '../../document/keys.js';
import { DOCUMENT_TYPE } from '../../document/media-type.js';
import type { Fragment, Queryable, Sql } from '../backend.js';
import type { Row } from '../schema.js';
import type { Snapshot } from '../snapshot.js';
import type { Content } from '../write/staging.js';
import type { Transaction } from '../write/transaction.js';
import { allOf, fragment, startsWith } from './fragments.js';

/** Each side is a version, or null where the key is absent on that side. */
export interface Conflict {
  key: string;
  base: string | null;
  ours: string | null;
  theirs: string | null;
}

/** What is stored of a conflict. Ours is the live head, and theirs is what the branch had at the last sync. */
export type ConflictRecord = Row<'conflicts'>;
export type ConflictSide = Row<'conflict_sides'>;

function conflictsWhere(sql: Sql, conditions: readonly Fragment[]): Promise<Conflict[]> {
  const { text, parameters } = allOf(conditions);
  return sql.all(
    `SELECT c.key, c.base, h.version AS ours, b.version AS theirs
     FROM conflicts AS c LEFT JOIN heads AS h ON h.key = c.key LEFT JOIN sync_base AS b ON b.key = c.key
     WHERE ${text} ORDER BY c.key`,
    parameters,
  );
}

/** With the roster's, if it has one. */
export function allConflicts({ sql }: Queryable): Promise<Conflict[]> {
  return conflictsWhere(sql, []);
}

/** The conflicts of documents and blobs under a prefix. */
export function conflictsUnder({ sql }: Queryable, prefix: string): Promise<Conflict[]> {
  return conflictsWhere(sql, [fragment('c.key <> ?', ROSTER_KEY), ...startsWith('c.key', prefix)]);
}

export function conflictRecords({ sql }: Queryable): Promise<ConflictRecord[]> {
  return sql.all('SELECT * FROM conflicts');
}

export function conflictRecord({ sql }: Queryable, key: string): Promise<ConflictRecord | undefined> {
  return sql.get('SELECT * FROM conflicts WHERE key = ?', [key]);
}

/** Replaces all conflicts. The sides are added to those that are kept readable. */
export async function replaceConflicts(
  { sql }: Queryable,
  records: readonly ConflictRecord[],
  sides: readonly ConflictSide[],
): Promise<void> {
  await sql.run('DELETE FROM conflicts');
  await sql.upsert('conflicts', records);
  await sql.upsert('conflict_sides', sides);
}

/** The key's head is then published like any other change. */
export async function closeConflict({ sql, revision }: Transaction, key: string): Promise<void> {
  await sql.run('DELETE FROM conflicts WHERE key = ?', [key]);
  await sql.upsert('sync_outbox', [{ key, since: revision }]);
}

/** Keeps bytes that a write does not store as they are readable under their key, by their version. */
export function keepReadable(transaction: Transaction, key: string, content: Content): Promise<void> {
  transaction.keep(content);
  const side = { key, version: content.version, content_type: DOCUMENT_TYPE, revision: transaction.revision };
  return transaction.sql.upsert('conflict_sides', [side]);
}

export async function conflictOn({ unbuffered }: Snapshot, key: string): Promise<Conflict | undefined> {
  return (await conflictsWhere(unbuffered, [fragment('c.key = ?', key)]))[0];
}
