import { isDocumentKey } from '../keys.js';
import type { Sides } from './sides.js';

/**
 * `agreed`: both sides are the same. `ours`, `theirs`: only that side changed, so it stands.
 * `merge`: both edited one document, and its text decides. `conflict`: the sides cannot both be honoured.
 */
export type Verdict = 'agreed' | 'ours' | 'theirs' | 'merge' | 'conflict';

/**
 * The one three-way decision about a key, for Git, folders, `--merge` and `revert`. Each side names a state, as a
 * version does, and is undefined where the key is absent.
 */
export function reconcile(key: string, { base, ours, theirs }: Sides<string | number | undefined>): Verdict {
  if (ours === theirs) return 'agreed';
  if (theirs === base) return 'ours';
  if (ours === base) return 'theirs';
  const isOnEverySide = base !== undefined && ours !== undefined && theirs !== undefined;
  return isOnEverySide && isDocumentKey(key) ? 'merge' : 'conflict';
}
