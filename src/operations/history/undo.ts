import { damaged } from '../../base/digest.js';
import type { PastState } from '../../store/queries/history.js';
import type { Credit } from '../../store/write/changes.js';
import type { Transaction } from '../../store/write/transaction.js';
import { stateAt } from '../core/lookup.js';
import { defineWrite } from '../core/operation.js';
import { point, required } from '../core/params.js';
import { checkExpectations, EXPECTATIONS } from '../core/preconditions.js';
import { describe, docKey } from '../objects/objects.js';

/** Makes a stored version the head again. */
export async function reinstate(
  transaction: Transaction,
  { key, version, content_type }: Omit<PastState, 'revision'>,
  credit?: Credit,
) {
  const size = await transaction.sizeOf(version);
  if (size === undefined) throw damaged(version, null, key);
  const { allowsTwinFolders } = transaction;
  transaction.allowsTwinFolders = true;
  return transaction.put(key, { version, size }, content_type, credit).finally(() => {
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
