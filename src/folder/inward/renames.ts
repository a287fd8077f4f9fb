import { groupBy, repeatsIn } from '../../base/collections.js';
import type { FileEntry } from '../../store/folder-state.js';
import { isSameFile } from '../disk/stamps.js';
import type { FolderRecord } from '../record/record.js';
import { isGone, type Sighting, versionSeen } from './looking.js';

/**
 * Pairs files that vanished with new ones that are the same file, or that have bytes which no other file has. The result
 * maps each new path to its old one.
 */
export function findRenames(record: FolderRecord, edits: readonly Sighting[]): Map<string, string> {
  const renames = new Map<string, string>();
  const gone = edits.flatMap((sighting) => (isGone(sighting) && sighting.entry) || []);
  const arrived = edits.flatMap(({ path, entry, file }) => (file && !entry?.base ? { path, ...file } : []));
  if (gone.length === 0 || arrived.length === 0) return renames;

  const taken = new Set<string>();
  const pair = (path: string, [old, ...rivals]: readonly FileEntry[] = []) => {
    if (!old || rivals.length > 0 || taken.has(old.path) || renames.has(path)) return;
    renames.set(path, old.path);
    taken.add(old.path);
  };
  const byInode = groupBy(gone, ({ stamp }) => stamp?.[0]);
  for (const { path, stats } of arrived)
    pair(
      path,
      byInode.get(stats.ino)?.filter(({ stamp }) => stamp && isSameFile(stamp, stats)),
    );
  if (renames.size === Math.min(gone.length, arrived.length)) return renames;

  const byBytes = groupBy(record.entries(), ({ base }) => base);
  const repeated = repeatsIn(edits.map(versionSeen));
  const vanished = new Set(gone.map(({ path }) => path));
  for (const { path, version } of arrived) {
    const holders = byBytes.get(version);
    if (!repeated.has(version) && holders?.every((holder) => vanished.has(holder.path))) pair(path, holders);
  }
  return renames;
}
