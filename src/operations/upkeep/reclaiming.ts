import { SheafError, SystemFailure, toSheafError, usage } from '../../base/errors.js';
import { spellingsOf } from '../../document/keys.js';
import { emptyCache } from '../../git/cache.js';
import { redact } from '../../git/remote-url.js';
import { folderRoots } from '../../store/folder-state.js';
import { addAuditEvent } from '../../store/queries/audit.js';
import { dropExpiredRequests } from '../../store/queries/requests.js';
import { eraseHistory, surveyPurge } from '../../store/upkeep/purge.js';
import { countExpiredHistory, dropExpiredHistory, dropUnreferenced, releaseSpace } from '../../store/upkeep/reclaim.js';
import type { Transaction } from '../../store/write/transaction.js';
import { defineTask, message, type TaskContext } from '../core/operation.js';
import { flag, integer, invalid, prefix, requestId } from '../core/params.js';
import { forgetTextOf, onceOnly } from '../core/replay.js';
import { docKey } from '../objects/objects.js';

const WHOLE_STORE = 'store';

const yes = flag('Agree to drop history, which cannot be undone');

/**
 * Rows go first and their files after, each under the write lock, so a crash leaves only files that the next sweep
 * removes. Syncs and backups read content outside any one transaction, so they are kept out.
 */
function reclaim<Result extends object>(
  { store, caller, timeoutMs }: TaskContext,
  request: { name: 'gc' | 'purge'; input: Record<string, unknown> },
  drop: (transaction: Transaction) => Promise<Result>,
) {
  const erase = request.name === 'purge';
  const erased = erase ? spellingsOf(String(request.input.doc_key)) : [];
  const dropRows = (transaction: Transaction) =>
    onceOnly(transaction, caller, request, async () => ({
      ...(await drop(transaction)),
      ...(await dropUnreferenced(transaction, folderRoots(store.layout, timeoutMs, erased))),
    }));
  return store.exclusive('sync', () =>
    store.exclusive('upkeep', async () => {
      const result = await store.write(dropRows);
      try {
        if (erase) emptyCache(store.layout);
        await releaseSpace(store, erase);
      } catch (error) {
        const { code, message, details, cause } = toSheafError(error);
        throw new SystemFailure(code, `${message}; the rows are gone, and repeating the call clears the files`, {
          details: { ...details, completed: result },
          cause,
        });
      }
      return result;
    }),
  );
}

export const gc = defineTask({
  summary: 'Reclaim space, and with --keep-days drop old history',
  role: 'admin',
  wholeStore: true,
  destructive: true,
  slow: true,
  params: {
    keep_days: integer('Drop versions that were replaced or deleted longer ago than this many days'),
    prefix: prefix('With keep_days: only of the keys that start with this text'),
    yes,
    request_id: requestId,
  },
  check({ keep_days, prefix }) {
    if (prefix === '') throw invalid('prefix', 'the start of some keys; leave it out for all');
    if (prefix !== undefined && keep_days === undefined) throw usage('--prefix goes with --keep-days');
  },
  async run(input, context) {
    const { keep_days: days, prefix = '', yes } = input;
    if (days !== undefined && !yes) {
      const versions = await context.store.read((snapshot) => countExpiredHistory(snapshot, { days, prefix }));
      throw new SheafError('FORBIDDEN', `this would drop ${versions} entries of history for good; confirm with --yes`, {
        details: { preview: { history_entries: versions } },
        help: ['gc', '--help'],
      });
    }
    return reclaim(context, { name: 'gc', input }, async (transaction) => {
      await dropExpiredRequests(transaction);
      const dropped_history = days === undefined ? 0 : await dropExpiredHistory(transaction, { days, prefix });
      const detail =
        days === undefined ? undefined : `kept ${days} days, and dropped ${dropped_history} entries of history`;
      await addAuditEvent(transaction, { actor: context.actor, action: 'gc', subject: prefix || WHOLE_STORE, detail });
      return { gc: 'done' as const, dropped_history };
    });
  },
});

function withoutCredentials<Preview extends { git_history: { url: string } | null }>(preview: Preview): Preview {
  const { git_history: published } = preview;
  return { ...preview, git_history: published && { ...published, url: redact(published.url) } };
}

export const purge = defineTask({
  summary: 'Erase a key and its history, across moves, from this store',
  role: 'admin',
  wholeStore: true,
  destructive: true,
  slow: true,
  params: { doc_key: docKey, yes, request_id: requestId, message },
  async run(input, context) {
    const { doc_key: key, yes } = input;
    const { store, seal, warn } = context;
    const { entries, preview } = await store.read((snapshot) => surveyPurge(snapshot, key));
    if (entries.length + preview.versions === 0)
      throw new SheafError('NOT_FOUND', `${key} has no history`, { details: { key }, help: ['list'] });
    if (!yes) {
      throw new SheafError(
        'FORBIDDEN',
        `this would erase ${key} and its ${preview.versions} versions for good; confirm with --yes`,
        {
          details: { preview: withoutCredentials(preview) },
          help: ['history', '--doc-key', key],
        },
      );
    }
    const receipt = await reclaim(context, { name: 'purge', input }, async (transaction) => {
      const found = await eraseHistory(transaction, key);
      await forgetTextOf(transaction, found.keys);
      const deleted = await transaction.remove(key, { purged: true });
      await seal(transaction);
      await addAuditEvent(transaction, { actor: context.actor, action: 'purge', subject: key });
      return {
        purge: 'erased' as const,
        ...withoutCredentials(found.preview),
        deleted,
        revision: transaction.state.revision,
      };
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
