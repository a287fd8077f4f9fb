import { SheafError, toSheafError } from '../../base/errors.js';
import { emptyCache } from '../../git/cache.js';
import type { Fragment, Sql } from '../../store/backend.js';
import { countOf, fragment } from '../../store/queries/fragments.js';
import { spellingsOf } from '../../store/queries/history.js';
import type { Snapshot } from '../../store/snapshot.js';
import type { Transaction } from '../../store/write/transaction.js';
import { defineTask, type TaskContext } from '../core/operation.js';
import { flag, integer, requestId } from '../core/params.js';
import { forgetTextOf, onceOnly, REQUEST_LIFETIME_MS } from '../core/replay.js';
import { docKey } from '../objects/objects.js';
import { surveyPurge } from './purge-survey.js';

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
function reclaim<Result extends object>(
  { store, caller }: TaskContext,
  request: { name: 'gc' | 'purge'; input: Record<string, unknown> },
  drop: (transaction: Transaction) => Promise<Result>,
) {
  const { backend } = store;
  const erase = request.name === 'purge';
  const dropRows = (transaction: Transaction) =>
    onceOnly(transaction, caller, request, async () => ({
      ...(await drop(transaction)),
      ...(await dropUnreferenced(transaction.sql)),
    }));
  return backend.exclusive('sync', () =>
    backend.exclusive('upkeep', async () => {
      const result = await store.write(dropRows);
      try {
        await store.write(({ sql }) => backend.large.sweep(sql));
        if (erase) emptyCache(store.layout.repository);
        await backend.compact(erase);
      } catch (error) {
        const { code, message, details, cause } = toSheafError(error);
        throw new SheafError(code, `${message}; the rows are gone, and repeating the call clears the files`, {
          details: { ...details, completed: result },
          cause,
        });
      }
      return result;
    }),
  );
}

/** History rows that were already replaced, or were deletions, at the last revision before the time. */
async function expiredHistory({ sql, state }: Snapshot, days: number): Promise<{ cutoff: number; rows: Fragment }> {
  const time = new Date(Math.max(0, Date.now() - days * DAY_MS)).toISOString();
  // Whatever follows a recent revision is recent too, even if a wrong clock has stamped it as old.
  const recent = 'SELECT min(revision) - 1 AS last FROM revisions WHERE timestamp > ?';
  const cutoff = (await sql.get<{ last: number | null }>(recent, [time]))?.last ?? state.revision;
  const replaced =
    'SELECT 1 FROM history AS later WHERE later.key = history.key AND later.revision > history.revision AND later.revision <= ?';
  return {
    cutoff,
    rows: fragment(`history WHERE revision <= ? AND (version IS NULL OR EXISTS (${replaced}))`, cutoff, cutoff),
  };
}

async function dropHistory(transaction: Transaction, days: number): Promise<number> {
  const { sql, state } = transaction;
  const { cutoff, rows } = await expiredHistory(transaction, days);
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
  params: {
    keep_days: integer('Drop versions that were replaced or deleted longer ago than this many days'),
    yes,
    request_id: requestId,
  },
  async run(input, context) {
    const { keep_days: days, yes } = input;
    if (days !== undefined && !yes) {
      const versions = await context.store.read(async (snapshot) => {
        const { rows } = await expiredHistory(snapshot, days);
        return countOf(snapshot.sql, rows.text, rows.parameters);
      });
      throw new SheafError('FORBIDDEN', `this would drop ${versions} entries of history for good; confirm with --yes`, {
        details: { preview: { history_entries: versions } },
        help: ['gc', '--keep-days', String(days), '--yes'],
      });
    }
    return reclaim(context, { name: 'gc', input }, async (transaction) => {
      await transaction.sql.run('DELETE FROM requests WHERE created_at < ?', [Date.now() - REQUEST_LIFETIME_MS]);
      return { gc: 'done' as const, dropped_history: days === undefined ? 0 : await dropHistory(transaction, days) };
    });
  },
});

export const purge = defineTask({
  summary: 'Erase a key and its history, across moves, from this store',
  role: 'admin',
  wholeStore: true,
  destructive: true,
  slow: true,
  params: { doc_key: docKey, yes, request_id: requestId },
  async run(input, context) {
    const { doc_key: key, yes } = input;
    const { store, seal, warn } = context;
    const { entries, preview } = await store.read(({ sql }) => surveyPurge(sql, key));
    if (entries.length + preview.versions === 0)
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
    const receipt = await reclaim(context, { name: 'purge', input }, async (transaction) => {
      const { sql } = transaction;
      const found = await surveyPurge(sql, key);
      // A deletion stays, with no content, so that whoever follows changes hears of it.
      for (const { key: name, revision, version } of found.entries) {
        const change = version === null ? "UPDATE history SET action = 'purged', moved = NULL" : 'DELETE FROM history';
        await sql.run(`${change} WHERE key = ? AND revision = ?`, [name, revision]);
      }
      await sql.run('DELETE FROM conflicts WHERE key IN ?', [spellingsOf(key)]);
      await sql.run('DELETE FROM conflict_sides WHERE key IN ? AND key NOT IN (SELECT key FROM conflicts)', [
        found.keys,
      ]);
      await forgetTextOf(sql, found.keys);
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
