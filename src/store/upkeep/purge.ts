import { spellingsOf } from '../../document/keys.js';
import type { Queryable, Sql } from '../backend.js';
import { countOf } from '../queries/fragments.js';
import { type HistoryEntry, lastMove } from '../queries/history.js';
import { readSettings } from '../queries/settings.js';
import type { Transaction } from '../write/transaction.js';

const placeOf = ({ key, revision }: Pick<HistoryEntry, 'key' | 'revision'>) => `${revision} ${key}`;

/** The entries of the document that left a key at a revision, without those of others that held the key before it. */
function lifeBefore(history: readonly HistoryEntry[], revision: number): HistoryEntry[] {
  const departure = history.findIndex((entry) => entry.revision === revision && entry.moved !== null);
  if (departure < 0) return [];
  // An atomic batch may have put another document under the key in the same revision.
  const life = history.slice(departure, departure + 1).filter(({ version }) => version === null);
  if (history[departure]?.action === 'created') return life;
  const oldest = new Map(history.map(({ version }, at) => [version, at]));
  for (const [at, entry] of history.entries()) {
    if (at <= departure) continue;
    life.push(entry);
    const movedIn = entry.version !== null && entry.moved !== null;
    const restored = oldest.get(entry.version) !== at;
    if (movedIn || (entry.action === 'created' && !restored)) break;
  }
  return life;
}

/** All of a key's history, and the history that it had under the names that it was moved from. */
async function lineage(sql: Sql, key: string): Promise<Map<string, HistoryEntry>> {
  const read = (keys: string[]) =>
    sql.all<HistoryEntry>('SELECT * FROM history WHERE key IN ? ORDER BY revision DESC', [keys]);
  const histories = new Map<string, HistoryEntry[]>();
  const found = new Map((await read(spellingsOf(key))).map((entry) => [placeOf(entry), entry]));
  // The loop also visits the entries that it adds.
  for (const { version, moved, revision } of found.values()) {
    if (version === null || moved === null) continue;
    const history = histories.get(moved) ?? (await read([moved]));
    histories.set(moved, history);
    for (const entry of lifeBefore(history, revision)) found.set(placeOf(entry), entry);
  }
  return found;
}

/** Where copies may have been published. Null only where it is certain that none was. */
async function gitHistory(database: Queryable, keys: readonly string[], entries: readonly HistoryEntry[]) {
  const { url, branch, commit } = await readSettings(database);
  const { sql } = database;
  if (url === null) return null;
  const has = async (table: string) => (await countOf(sql, `${table} WHERE key IN ?`, [keys])) > 0;
  // A deletion may have been published, and have taken the key's base with it.
  const everDeleted = entries.some(({ version, moved }) => version === null && moved === null);
  const neverSent = commit === null || (!everDeleted && (await has('sync_outbox')) && !(await has('sync_base')));
  return neverSent && (await countOf(sql, 'sync_pending')) === 0 ? null : { url, branch };
}

/** What purging a key would erase, and where its bytes would remain. */
export async function surveyPurge(database: Queryable, key: string) {
  const { sql } = database;
  const doomed = await lineage(sql, key);
  const entries = [...doomed.values()];
  const spellings = spellingsOf(key);
  const keys = [...new Set([...spellings, ...entries.map((entry) => entry.key)])];
  const sides = await sql.all<{ version: string }>('SELECT version FROM conflict_sides WHERE key IN ?', [keys]);
  const versions = [...new Set([...entries, ...sides].flatMap(({ version }) => version ?? []))];
  const holders = await sql.all<{ key: string; revision: number }>(
    `SELECT key, revision FROM history WHERE version IN ?
     UNION ALL SELECT key, 0 FROM conflict_sides WHERE version IN ? AND NOT (key IN ?)
       AND (NOT (key IN ?) OR key IN (SELECT key FROM conflicts))`,
    [versions, versions, spellings, keys],
  );
  // A document that has moved on still has the text, even where rewriting its links has changed its digest.
  const successor = await lastMove(database, key);
  const others = [...holders.filter((holder) => !doomed.has(placeOf(holder))), ...(successor ? [successor] : [])];
  return {
    entries,
    keys,
    preview: {
      key,
      versions: versions.length,
      former_keys: keys.filter((name) => !spellings.includes(name)),
      other_keys: [...new Set(others.map((holder) => holder.key))].sort(),
      git_history: versions.length > 0 ? await gitHistory(database, keys, entries) : null,
    },
  };
}

/** Takes a key out of history and conflicts, and returns what was found of it. Its head and content are still there. */
export async function eraseHistory(transaction: Transaction, key: string) {
  const { sql } = transaction;
  const found = await surveyPurge(transaction, key);
  // The message of a write may quote what it stored.
  for (const revision of new Set(found.entries.map((entry) => entry.revision)))
    for (const table of ['revisions', 'history'])
      await sql.run(`UPDATE ${table} SET message = NULL WHERE revision = ? AND message IS NOT NULL`, [revision]);
  for (const entry of found.entries) {
    // A deletion stays, with no content, so that whoever follows changes hears of it.
    const change =
      entry.version === null ? "UPDATE history SET action = 'purged', moved = NULL" : 'DELETE FROM history';
    await sql.run(`${change} WHERE key = ? AND revision = ?`, [entry.key, entry.revision]);
  }
  for (const table of ['conflicts', 'folder_conflicts'])
    await sql.run(`DELETE FROM ${table} WHERE key IN ?`, [spellingsOf(key)]);
  await sql.run('DELETE FROM conflict_sides WHERE key IN ? AND key NOT IN (SELECT key FROM conflicts)', [found.keys]);
  return found;
}
