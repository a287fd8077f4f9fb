import { mergeDocuments } from '../document/merge/document.js';
import { reconcile } from '../document/merge/reconcile.js';
import { MAX_DOCUMENT_BYTES } from '../document/text.js';
import type { Snapshot } from './snapshot.js';
import type { Content, Staging } from './write/staging.js';

/** What a key should hold. Undefined content means that it should be absent. */
export type Reconciled = { content: Content | undefined; merged: boolean } | { conflicts: string[] };

/** Carries out `reconcile` on stored content. Only the version of the base is known, since `gc` may have dropped it. */
export async function reconcileContent(
  snapshot: Snapshot,
  staging: Staging,
  key: string,
  { base, ours, theirs }: { base: string | undefined; ours: Content | undefined; theirs: Content | undefined },
): Promise<Reconciled> {
  const verdict = reconcile(key, { base, ours: ours?.version, theirs: theirs?.version });
  if (verdict === 'agreed' || verdict === 'ours') return { content: ours, merged: false };
  if (verdict === 'theirs') return { content: theirs, merged: false };
  if (verdict === 'conflict' || base === undefined || !ours || !theirs) return { conflicts: ['the whole object'] };

  const baseSize = await snapshot.sizeOf(base);
  if (baseSize === undefined) return { conflicts: ['the common version is no longer stored'] };
  if (Math.max(baseSize, ours.size, theirs.size) > MAX_DOCUMENT_BYTES)
    return { conflicts: ['a version is over the size limit'] };
  const merged = mergeDocuments({
    base: await snapshot.bytes({ version: base, key }),
    ours: await snapshot.bytes(ours),
    theirs: await snapshot.bytes(theirs),
  });
  if ('conflicts' in merged) return merged;
  const bytes = Buffer.from(merged.text);
  if (bytes.length > MAX_DOCUMENT_BYTES) return { conflicts: ['the result is over the size limit'] };
  return { content: await staging.add(bytes), merged: true };
}
