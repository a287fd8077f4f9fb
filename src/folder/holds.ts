import { existsSync } from 'node:fs';
import type { GitActivity } from './git-activity.js';
import { isGone, type Sighting } from './looking.js';
import { isHiddenPath } from './names.js';
import type { FolderRecord } from './record.js';

const MOST_DELETIONS_UNASKED = 20;

/**
 * The edits that are more likely an accident than a person's wish, each with its reason. The store holds back more: see
 * `operations/folders/saving.ts`.
 */
export function findHolds(
  record: FolderRecord,
  edits: readonly Sighting[],
  renames: ReadonlyMap<string, string>,
  git: GitActivity | undefined,
): Map<string, string> {
  const holds = new Map<string, string>();
  const renamed = new Set(renames.values());
  const gone = edits.filter((sighting) => isGone(sighting) && !renamed.has(sighting.path));
  const reason = gone.length > 0 ? reasonToHoldDeletions(record, gone.length) : undefined;
  if (reason !== undefined) for (const { path } of gone) holds.set(path, reason);

  for (const { path, entry, file } of edits) {
    if (git?.switched.has(path)) holds.set(path, 'it changed with the Git branch');
    // An edit of a held file holds what it was made on. A file that comes back is a new case.
    else if (entry?.trouble === 'held' && entry.reason && (entry.seen !== null || !file)) holds.set(path, entry.reason);
  }
  for (const [to, from] of renames) {
    const shared = holds.get(to) ?? holds.get(from);
    if (shared !== undefined) for (const path of [to, from]) holds.set(path, shared);
  }
  return holds;
}

function reasonToHoldDeletions(record: FolderRecord, count: number): string | undefined {
  if (!existsSync(record.root)) return 'the folder is gone';
  const present = record
    .entries()
    .filter(({ path, base, seen }) => base !== null && seen !== null && !isHiddenPath(path));
  if (count >= present.length) return "all the folder's files are gone";
  return count > MOST_DELETIONS_UNASKED && count > present.length / 10 ? `${count} files vanished at once` : undefined;
}
