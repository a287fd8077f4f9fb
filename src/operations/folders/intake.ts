import { defaultType } from '../../document/media-type.js';
import { reconcile } from '../../document/merge/reconcile.js';
import { inHistory, setAside } from '../../store/queries/folders.js';
import { reconcileContent } from '../../store/reconciling.js';
import type { Head } from '../../store/snapshot.js';
import type { Content } from '../../store/write/staging.js';
import type { Transaction } from '../../store/write/transaction.js';
import type { WriteContext } from '../core/operation.js';

/** What a folder says about one key. */
export interface FileChange {
  key: string;
  /** Undefined where the file is gone. */
  content: Content | undefined;
  /** The version that the file last had in step with the store. Undefined where the folder has no record of it. */
  base: string | undefined;
}

/**
 * - `agreed`: the head is as the file is.
 * - `outdated`: the file was not edited, and has nothing to say about a head that has moved on.
 * - `store`: the key is to get `content`, or with none to go.
 * - `conflict`: both changed, and cannot both be honoured.
 */
export type Decision =
  { verdict: 'agreed' | 'outdated' | 'conflict' } | { verdict: 'store'; content: Content | undefined; merged: boolean };

/** Compares a file three-way with a head, for `import` and `save` alike. It changes no head. */
export async function decide(
  { transaction, staging }: WriteContext,
  { key, content, base }: FileChange,
  head: Head | undefined,
): Promise<Decision> {
  const verdict = reconcile(key, { base, ours: content?.version, theirs: head?.version });
  // Equal bytes are still offered to the store, since that repairs them where they are damaged.
  if (verdict === 'agreed' && content) transaction.keep(content);
  if (verdict === 'agreed') return { verdict };
  if (verdict === 'theirs') return { verdict: 'outdated' };
  const result = await reconcileContent(transaction, staging, key, { base, ours: content, theirs: head });
  return 'conflicts' in result ? { verdict: 'conflict' } : { verdict: 'store', ...result };
}

/** Those among some files whose bytes their keys have had. */
export async function earlierVersionsAmong<Change extends FileChange>(
  transaction: Transaction,
  changes: readonly Change[],
): Promise<Change[]> {
  const versions = changes.flatMap((change) =>
    change.content ? { key: change.key, version: change.content.version, change } : [],
  );
  return (await inHistory(transaction, versions)).map(({ change }) => change);
}

/** Keeps the bytes of files that will not be a head, so that they can be read and can be the base of a later merge. */
export async function keepAside(transaction: Transaction, changes: readonly FileChange[]): Promise<void> {
  const sides = [];
  for (const { key, content } of changes) {
    if (!content) continue;
    transaction.keep(content);
    const content_type = (await transaction.head(key))?.content_type ?? defaultType(key);
    sides.push({ key, version: content.version, content_type, revision: transaction.state.revision });
  }
  if (sides.length > 0) await setAside(transaction, sides);
}

export function emptyCounts() {
  return { added: 0, updated: 0, deleted: 0, merged: 0 };
}

/** Carries out a decision to store, and counts it. False where the head is then not what the file holds. */
export async function carryOut(
  transaction: Transaction,
  { key, content: own }: FileChange,
  { content, merged }: Extract<Decision, { verdict: 'store' }>,
  counts: ReturnType<typeof emptyCounts>,
): Promise<boolean> {
  const head = await transaction.head(key);
  if (!content) {
    await transaction.remove(key);
    counts.deleted++;
    return true;
  }
  const stored = await transaction.put(key, content, head?.content_type ?? defaultType(key));
  if (merged) counts.merged++;
  else if (!head) counts.added++;
  else if (stored !== head) counts.updated++;
  return stored.version === own?.version;
}
