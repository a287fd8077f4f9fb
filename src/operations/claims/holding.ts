import { SheafError } from '../../base/errors.js';
import { type Claim, claimIn } from '../../document/claims.js';
import { conflictOn } from '../../store/queries/conflicts.js';
import { keysThatMayHold } from '../../store/queries/work.js';
import type { Head } from '../../store/snapshot.js';
import type { Transaction } from '../../store/write/transaction.js';
import { type Caller, inScope } from '../core/caller.js';
import { fieldsOfHead, fieldsOfVersion } from '../core/headers.js';

export function claimLost(claim: string): SheafError {
  return new SheafError(
    'CONFLICT',
    'the claim no longer stands: it was released, another worker has taken it over, or its document is gone',
    {
      details: { reason: 'claim_lost', claim },
      help: ['claim', 'list'],
    },
  );
}

/** The document on which a claim stands. Time plays no part: a claim that has run out stands until somebody takes it over. */
export async function claimedHead(
  transaction: Transaction,
  caller: Caller,
  id: string,
): Promise<{ head: Head; claim: Claim }> {
  for await (const key of keysThatMayHold(transaction, id)) {
    const head = inScope(caller, key) ? await transaction.head(key) : undefined;
    const claim = head && claimIn(await fieldsOfHead(transaction, head));
    if (!head || claim?.id !== id || (await isLostOnBranch(transaction, head, id))) continue;
    transaction.claimedKeys.push(head.key);
    return { head, claim };
  }
  throw claimLost(id);
}

/** A document that is in conflict has not taken in the branch's side, which is the one that says who has the claim. */
async function isLostOnBranch(transaction: Transaction, { key }: Head, id: string): Promise<boolean> {
  const conflict = transaction.state.shared ? await conflictOn(transaction, key) : undefined;
  if (!conflict?.theirs) return false;
  return claimIn(await fieldsOfVersion(transaction, { version: conflict.theirs, key }))?.id !== id;
}
