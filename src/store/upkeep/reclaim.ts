import { ROSTER_KEY } from '../../document/keys.js';
import type { Fragment } from '../backend.js';
import { allOf, countOf, fragment, startsWith } from '../queries/fragments.js';
import type { Row } from '../schema.js';
import type { Snapshot } from '../snapshot.js';
import type { Store } from '../store.js';
import { unlessDamaged } from '../write/shrinking.js';
import type { Transaction } from '../write/transaction.js';

const DAY_MS = 24 * 60 * 60 * 1000;

/** A sync base is needed only to merge with a head. */
const UNREFERENCED = `SELECT version FROM contents
  EXCEPT SELECT version FROM heads EXCEPT SELECT version FROM history EXCEPT SELECT version FROM conflict_sides
  EXCEPT SELECT b.version FROM sync_base AS b JOIN heads AS h ON h.key = b.key
  EXCEPT SELECT version FROM contents WHERE version IN ?`;

/** Removes the content that neither the store nor `roots` refers to. What stays, and was kept as a difference from it, is made whole first. */
export async function dropUnreferenced(
  transaction: Transaction,
  roots: readonly string[],
): Promise<{ removed_versions: number; freed_bytes: number }> {
  const { sql } = transaction;
  const dependents = await sql.all<{ version: string }>(
    `WITH doomed AS (${UNREFERENCED})
     SELECT version FROM differences WHERE base IN (SELECT version FROM doomed) EXCEPT SELECT version FROM doomed`,
    [roots],
  );
  for (const { version } of dependents) {
    const isWhole = await transaction.keepWhole({ version }).then(() => true, unlessDamaged);
    // What cannot be read any more must not keep its base, which may be what a purge is about.
    if (!isWhole) await sql.run('DELETE FROM differences WHERE version = ?', [version]);
  }
  const sizes = await sql.all<{ size: number }>(
    `DELETE FROM contents WHERE version IN (${UNREFERENCED}) RETURNING size`,
    [roots],
  );
  return { removed_versions: sizes.length, freed_bytes: sizes.reduce((sum, { size }) => sum + size, 0) };
}

/** Gives back the space of rows that are gone. With `erase`, their text is then in no file of the store. */
export async function releaseSpace(store: Store, erase: boolean): Promise<void> {
  await store.write(({ sql }) => store.backend.large.sweep(sql));
  await store.backend.compact(erase);
}

/** How long the old versions of the keys with a prefix are kept. */
export interface Retention {
  days: number;
  prefix: string;
}

/**
 * History rows that were already replaced, or were deletions, at the last revision before the time. Purges and old
 * rosters stay, since they are how a sync knows what must not come back.
 */
async function expiredHistory(
  snapshot: Snapshot,
  { days, prefix }: Retention,
): Promise<{ cutoff: number; rows: Fragment }> {
  const time = new Date(Math.max(0, Date.now() - days * DAY_MS)).toISOString();
  // Whatever follows a recent revision is recent too, even if a wrong clock has stamped it as old.
  const recent = 'SELECT min(revision) - 1 AS last FROM revisions WHERE timestamp > ?';
  const cutoff = (await snapshot.sql.get<{ last: number | null }>(recent, [time]))?.last ?? snapshot.state.revision;
  const keys = allOf(startsWith('key', prefix));
  const replaced =
    'SELECT 1 FROM history AS later WHERE later.key = history.key AND later.revision > history.revision AND later.revision <= ?';
  return {
    cutoff,
    rows: fragment(
      `history WHERE revision <= ? AND (version IS NULL OR EXISTS (${replaced})) AND key <> ? AND action <> 'purged' AND ${keys.text}`,
      cutoff,
      cutoff,
      ROSTER_KEY,
      ...keys.parameters,
    ),
  };
}

export async function countExpiredHistory(snapshot: Snapshot, retention: Retention): Promise<number> {
  const { rows } = await expiredHistory(snapshot, retention);
  return countOf(snapshot.sql, rows.text, rows.parameters);
}

/** Returns the number of entries that were dropped. */
export async function dropExpiredHistory(transaction: Transaction, retention: Retention): Promise<number> {
  const { sql, state } = transaction;
  const { cutoff, rows } = await expiredHistory(transaction, retention);
  const dropped = await countOf(sql, rows.text, rows.parameters);
  await sql.run(`DELETE FROM ${rows.text}`, rows.parameters);
  const keys = allOf(startsWith('key', retention.prefix));
  await sql.run(
    `DELETE FROM conflict_sides WHERE revision <= ? AND ${keys.text} AND key NOT IN (SELECT key FROM conflicts UNION SELECT key FROM folder_conflicts WHERE settled = 0)`,
    [cutoff, ...keys.parameters],
  );
  await sql.run(
    'DELETE FROM revisions WHERE revision < ? AND NOT EXISTS (SELECT 1 FROM history WHERE revision = revisions.revision) AND revision NOT IN (SELECT revision FROM floors)',
    [cutoff],
  );
  if (dropped > 0) {
    const known = await sql.get<Row<'floors'>>('SELECT * FROM floors WHERE prefix = ?', [retention.prefix]);
    await sql.upsert('floors', [{ prefix: retention.prefix, revision: Math.max(known?.revision ?? 0, cutoff) }]);
    state.floor = Math.max(state.floor, cutoff);
    await sql.run('UPDATE state SET floor = ?', [state.floor]);
  }
  return dropped;
}
