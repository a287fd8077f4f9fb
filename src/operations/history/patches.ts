import { isUtf8 } from 'node:buffer';
import { gitDiff } from '../../document/diff.js';
import { isDocumentKey } from '../../document/keys.js';
import { MAX_DOCUMENT_BYTES } from '../../document/text.js';
import type { Snapshot } from '../../store/snapshot.js';

/** A key's two sides. One that is undefined was absent. */
export interface KeySides {
  key: string;
  before: { version: string; size: number } | undefined;
  after: { version: string; size: number } | undefined;
}

/** A page of patches ends once it has compared this much. */
export const BYTES_PER_PAGE = 4 * 1024 * 1024;

/** The diff of one write is cut here. */
export const MOST_PATCH_CHARACTERS = 16 * 1024 * 1024;

function isCompared({ key, before, after }: KeySides): boolean {
  return isDocumentKey(key) && Math.max(before?.size ?? 0, after?.size ?? 0) <= MAX_DOCUMENT_BYTES;
}

export function bytesToCompare(sides: KeySides): number {
  return isCompared(sides) ? (sides.before?.size ?? 0) + (sides.after?.size ?? 0) : 0;
}

/** A key's part of a diff. What is not text is named with its sizes, in a line that `git apply` passes over. */
export async function patchOf(snapshot: Snapshot, sides: KeySides): Promise<string> {
  const { key, before, after } = sides;
  if (before?.version === after?.version) return '';
  if (isCompared(sides)) {
    const [old, now] = await Promise.all([before, after].map(async (side) => side && snapshot.bytes({ ...side, key })));
    if ([old, now].every((bytes) => !bytes || isUtf8(bytes))) return gitDiff(key, old?.toString(), now?.toString());
  }
  const sizeOf = (side: KeySides['before']) => (side ? `${side.size} bytes` : 'absent');
  return `# ${isDocumentKey(key) ? 'not text' : 'blob'} ${key}: ${sizeOf(before)} -> ${sizeOf(after)}\n`;
}
