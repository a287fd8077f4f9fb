import { emptyCache } from '../git/cache.js';
import { redact } from '../git/remote-url.js';
import { readSettings } from '../git/settings.js';
import { SheafError } from '../output/errors.js';
import type { Fragment, Sql } from '../store/backend.js';
import { countOf, fragment } from '../store/fragments.js';
import { spellingsOf } from '../store/history.js';
import type { Row } from '../store/schema.js';
import type { Store } from '../store/store.js';
import type { Transaction } from '../store/transaction.js';
import { docKey } from './objects.js';
import { defineTask } from './operation.js';
import { flag, integer } from './params.js';
import { REQUEST_LIFETIME_MS } from './replay.js';

const DAY_MS = 24 * 60 * 60 * 1000;
const yes = flag('Agree to drop history, which cannot be undone');

/** A sync base is needed only to merge with a head. */
const UNREFERENCED = `contents WHERE version IN (SELECT version FROM contents
  EXCEPT SELECT version FROM heads EXCEPT SELECT version FROM history EXCEPT SELECT version FROM conflict_sides
  EXCEPT SELECT b.version FROM sync_base AS b JOIN heads AS h ON h.key = b.key)`;

async function dropUnreferenced(sql: Sql): Promise<{ removed_versions: number; freed_bytes: number }> {
  const sizes = await sql.all<{ size: number }>(`DELETE FROM ${UNREFERENCED} RETURNING size`);
  return { removed_versions: sizes.length, freed_bytes: sizes.reduce((sum, { size }) => sum + size, 0) };
}

/**
 * Rows go first and their files after, each under the write lock, so a crash leaves only files that the next sweep
 * removes. Syncs and backups read content outside any one transaction, so they are kept out.
 */
function reclaim<Result>(store: Store, erase: boolean, drop: (transaction: Transaction) => Promise<Result>) {
  const { backend } = store;
  return backend.exclusive('sync', () =>
    backend.exclusive('upkeep', async () => {
      const result = await store.write(async (transaction) => ({
        ...(await drop(transaction)),
        ...(await dropUnreferenced(transaction.sql)),
      }));
      await store.write(({ sql }) => backend.large.sweep(sql));
      if (erase) emptyCache(store.layout.repository);
      await backend.compact(erase);
      return result;
    }),
  );
}

/** History rows that were already replaced, or were deletions, at the last revision before the time. */
async function expiredHistory(sql: Sql, days: number): Promise<{ cutoff: number; rows: Fragment }> {
  const time = new Date(Math.max(0, Date.now() - days * DAY_MS)).toISOString();
  const cutoff =
    (await sql.get<{ last: number | null }>('SELECT max(revision) AS last FROM revisions WHERE timestamp <= ?', [time]))
      ?.last ?? 0;
  const replaced =
    'SELECT 1 FROM history AS later WHERE later.key = history.key AND later.revision > history.revision AND later.revision <= ?';
  return {
    cutoff,
    rows: fragment(`history WHERE revision <= ? AND (version IS NULL OR EXISTS (${replaced}))`, cutoff, cutoff),
  };
}

async function dropHistory({ sql, state }: Transaction, days: number): Promise<number> {
  const { cutoff, rows } = await expiredHistory(sql, days);
  const dropped = await countOf(sql, rows.text, rows.parameters);
  await sql.run(`DELETE FROM ${rows.text}`, rows.parameters);
  await sql.run('DELETE FROM conflict_sides WHERE revision <= ? AND key NOT IN (SELECT key FROM conflicts)', [cutoff]);
  await sql.run(
    'DELETE FROM revisions WHERE revision < ? AND NOT EXISTS (SELECT 1 FROM history WHERE revision = revisions.revision)',
    [cutoff],
  );
  if (dropped > 0) await sql.run('UPDATE state SET floor = ?', [(state.floor = Math.max(state.floor, cutoff))]);
  return dropped;
}

export const gc = defineTask({
  summary: 'Reclaim space, and with --keep-days drop old history',
  role: 'admin',
  wholeStore: true,
  destructive: true,
  slow: true,
  params: { keep_days: integer('Drop versions that were replaced or deleted longer ago than this many days'), yes },
  async run({ keep_days: days, yes }, { store }) {
    if (days !== undefined && !yes) {
      const versions = await store.read(async ({ sql }) => {
        const { rows } = await expiredHistory(sql, days);
        return countOf(sql, rows.text, rows.parameters);
      });
      throw new SheafError('FORBIDDEN', `this would drop ${versions} entries of history for good; confirm with --yes`, {
        details: { preview: { history_entries: versions } },
        help: ['gc', '--keep-days', String(days), '--yes'],
      });
    }
    return reclaim(store, false, async (transaction) => {
      await transaction.sql.run('DELETE FROM requests WHERE created_at < ?', [Date.now() - REQUEST_LIFETIME_MS]);
      return { gc: 'done' as const, dropped_history: days === undefined ? 0 : await dropHistory(transaction, days) };
    });
  },
});

/** All of a key's history, and the history that it had under the names that it was moved from. */
async function lineage(sql: Sql, key: string): Promise<Row<'history'>[]> {
  const rows = await sql.all<Row<'history'>>('SELECT * FROM history WHERE key IN ? ORDER BY revision DESC', [
    spellingsOf(key),
  ]);
  const known = new Set(rows.map((row) => `${row.revision} ${row.key}`));
  // The loop also visits the rows that it appends.
  for (const { action, moved, revision } of rows) {
    if (action !== 'created' || moved === null) continue;
    const earlier = await sql.all<Row<'history'>>(
      'SELECT * FROM history WHERE key = ? AND revision <= ? ORDER BY revision DESC',
      [moved, revision],
    );
    if (earlier[0]?.moved === null || earlier[0]?.version !== null) continue;
    const life = earlier.slice(0, earlier.findIndex((row) => row.action === 'created') + 1 || undefined);
    rows.push(...life.filter((row) => known.size < known.add(`${row.revision} ${row.key}`).size));
  }
  return rows;
}

async function survey(sql: Sql, key: string) {
  const rows = await lineage(sql, key);
  const keys = [...new Set([...spellingsOf(key), ...rows.map((row) => row.key)])];
  const sides = await sql.all<{ version: string }>('SELECT version FROM conflict_sides WHERE key IN ?', [
    spellingsOf(key),
  ]);
  const versions = [...new Set([...rows, ...sides].flatMap(({ version }) => version ?? []))];
  const doomed = new Set(rows.map((row) => `${row.revision} ${row.key}`));
  const holders = await sql.all<{ key: string; revision: number }>(
    'SELECT key, revision FROM history WHERE version IN ? UNION ALL SELECT key, 0 FROM conflict_sides WHERE version IN ? AND NOT (key IN ?)',
    [versions, versions, keys],
  );
  const others = [...new Set(holders.filter((row) => !doomed.has(`${row.revision} ${row.key}`)).map((row) => row.key))];
  const { url, branch, commit } = await readSettings(sql);
  const unpublished =
    (await countOf(sql, 'sync_outbox WHERE key IN ?', [keys])) > 0 &&
    (await countOf(sql, 'sync_base WHERE key IN ?', [keys])) === 0;
  const pending = (await countOf(sql, 'sync_pending')) > 0;
  const neverSent = unpublished && !pending && rows.every((row) => row.action !== 'deleted' || row.moved !== null);
  const git_history =
    url !== null && (commit !== null || pending) && !neverSent && versions.length > 0
      ? { url: redact(url), branch }
      : null;
  return {
    rows,
    keys,
    preview: {
      key,
      versions: versions.length,
      former_keys: keys.filter((name) => !spellingsOf(key).includes(name)),
      other_keys: others,
      git_history,
    },
  };
}

export const purge = defineTask({
  summary: 'Erase a key and its history, across moves, from this store',
  role: 'admin',
  wholeStore: true,
  destructive: true,
  slow: true,
  params: { doc_key: docKey, yes },
  async run({ doc_key: key, yes }, { store, seal, warn }) {
    const { rows, preview } = await store.read(({ sql }) => survey(sql, key));
    if (rows.length + preview.versions === 0)
      throw new SheafError('NOT_FOUND', `${key} has no history`, { details: { key }, help: ['list'] });
    if (!yes) {
      throw new SheafError(
        'FORBIDDEN',
        `this would erase ${key} and its ${preview.versions} versions for good; confirm with --yes`,
        {
          details: { preview },
          help: ['purge', '--doc-key', key, '--yes'],
        },
      );
    }
    const receipt = await reclaim(store, true, async (transaction) => {
      const { sql } = transaction;
      const found = await survey(sql, key);
      // A deletion stays, with no content, so that whoever follows changes hears of it.
      for (const { key: name, revision, version } of found.rows) {
        const change = version === null ? "UPDATE history SET action = 'purged', moved = NULL" : 'DELETE FROM history';
        await sql.run(`${change} WHERE key = ? AND revision = ?`, [name, revision]);
      }
      await sql.run('DELETE FROM conflicts WHERE key IN ?', [spellingsOf(key)]);
      await sql.run('DELETE FROM conflict_sides WHERE key IN ? AND key NOT IN (SELECT key FROM conflicts)', [
        found.keys,
      ]);
      const deleted = await transaction.remove(key, { purged: true });
      await seal(transaction);
      return { purge: 'erased' as const, ...found.preview, deleted, revision: transaction.state.revision };
    });
    if (receipt.other_keys.length > 0)
      warn({ code: 'BYTES_REMAIN', message: `the same bytes are still stored under ${receipt.other_keys.join(', ')}` });
    if (receipt.git_history) {
      warn({
        code: 'BYTES_IN_GIT',
        message: `what was published stays in the Git history of ${receipt.git_history.url}, and in every clone`,
      });
    }
    return receipt;
  },
});
