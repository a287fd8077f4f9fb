import { damaged } from '../../base/digest.js';
import { SheafError } from '../../base/errors.js';
import { ROSTER_KEY } from '../../document/keys.js';
import { reconcile } from '../../document/merge/reconcile.js';
import {
  changeAt,
  changesOfRevision,
  type HistoryEntry,
  type PastState,
  pastState,
} from '../../store/queries/history.js';
import type { Transaction } from '../../store/write/transaction.js';
import { inScope, outOfScope } from '../core/caller.js';
import { stateAt } from '../core/lookup.js';
import { defineWrite } from '../core/operation.js';
import { integer, point, required } from '../core/params.js';
import { checkExpectations, EXPECTATIONS, staleHead } from '../core/preconditions.js';
import { describe, docKey } from '../objects/objects.js';
import { noLongerKept } from './history.js';

/** Makes a stored version the head again. */
export async function reinstate(
  transaction: Transaction,
  { key, version, content_type }: Omit<PastState, 'revision'>,
  moved?: string,
) {
  const size = await transaction.sizeOf(version);
  if (size === undefined) throw damaged(version, null, key);
  const { allowsTwinFolders } = transaction;
  transaction.allowsTwinFolders = true;
  return transaction.put(key, { version, size }, content_type, { moved }).finally(() => {
    transaction.allowsTwinFolders = allowsTwinFolders;
  });
}

export const restore = defineWrite({
  summary: 'Make an earlier state of a key its new head; also undeletes',
  role: 'writer',
  destructive: true,
  params: { doc_key: docKey, to: required(point('The version or revision to go back to')), ...EXPECTATIONS },
  source: () => 'store',
  async run(input, { transaction }) {
    const before = await transaction.head(input.doc_key);
    await checkExpectations(transaction, input.doc_key, before, input);
    const head = await reinstate(transaction, await stateAt(transaction, input.doc_key, input.to));
    return { restore: 'written' as const, ...describe(head, head.size), changed: head !== before };
  },
});

/** What a key held before a change, which must still be its last. Undefined where the change created it. */
async function stateToReturnTo(transaction: Transaction, { key, revision, action, version }: HistoryEntry) {
  // The head also shows what earlier requests of an atomic batch have done, which history does not have yet.
  const head = await transaction.head(key);
  const last = head ?? (await changeAt(transaction, key));
  const actual_revision = !head && last?.version ? transaction.revision : last?.revision;
  // States are told apart by their revisions, so a key that went away and came back counts as changed.
  if (reconcile(key, { base: revision, ours: 'as before', theirs: actual_revision }) !== 'ours')
    throw staleHead(key, version, head?.version ?? null, { key, expected_revision: revision, actual_revision });
  if (action === 'created') return undefined;
  const earlier = await pastState(transaction, key, revision - 1);
  if (!earlier) throw noLongerKept(key, revision);
  return earlier;
}

export const revert = defineWrite({
  summary: 'Undo all that one write changed, as a new write',
  role: 'writer',
  destructive: true,
  slow: true,
  params: { revision: required(integer('The revision to undo')) },
  source: () => 'store',
  async run({ revision }, { transaction, caller, warn }) {
    const { state } = transaction;
    const all = await changesOfRevision(transaction, revision);
    if (revision <= state.floor || all.length === 0) {
      throw new SheafError('NOT_FOUND', `history has no revision ${revision}, or no longer has what came before it`, {
        details: { revision },
        help: ['changes', '--since', String(state.floor)],
      });
    }
    if (!all.every(({ key }) => inScope(caller, key))) throw outOfScope(caller);
    const rows = all.filter(({ key }) => key !== ROSTER_KEY);
    const rosterRule = 'only the member commands and sync change the roster';
    if (rows.length === 0) throw new SheafError('FORBIDDEN', rosterRule, { help: ['member', 'history'] });
    if (rows.length < all.length) warn({ code: 'ROSTER_KEPT', message: `the roster stays as it is: ${rosterRule}` });
    await transaction.preload(rows.map(({ key }) => key));
    const undoing = [];
    for (const row of rows) undoing.push({ ...row, earlier: await stateToReturnTo(transaction, row) });
    // Removals come first, since one may make room for a key that differs from it only by letter case.
    for (const { key, moved, earlier } of undoing)
      if (!earlier) await transaction.remove(key, { moved: moved ?? undefined });
    for (const { moved, earlier } of undoing) if (earlier) await reinstate(transaction, earlier, moved ?? undefined);
    return { reverted: revision, count: rows.length, revision: transaction.revision, changed: true };
  },
});
