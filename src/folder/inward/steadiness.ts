import { foldersOf } from '../../document/keys.js';
import { statsAt } from '../disk/disk.js';
import type { Listing } from '../disk/listing.js';
import type { Saving } from '../saving.js';
import { isGone, type Sighting } from './looking.js';

/** A file that has not changed for this long is taken to be whole. */
const STEADY_MS = 120;
/** An editor may remove or empty a file while it saves. `watch` sits that out for longer than a command that somebody waits for. */
const GAP_MS = { command: 200, watch: 1000 };

/** When a path last changed. For a file that is gone, the nearest folder above it tells. */
function changedAt(root: string, { file, spelling }: Sighting): number {
  if (file) return file.stats.ctimeMs;
  for (const folder of ['', ...foldersOf(spelling)].reverse()) {
    const stats = statsAt(`${root}/${folder}`);
    if (stats) return stats.ctimeMs;
  }
  return 0;
}

/** A time that is far ahead is another machine's clock, and no reason to wait. */
function timeLeft(root: string, sighting: Sighting, patienceMs: number): number {
  const age = Date.now() - changedAt(root, sighting);
  return age < -patienceMs ? 0 : Math.max(0, patienceMs - age);
}

const isBlank = ({ file }: Sighting) => !file?.stats.size;

/** How long to wait before these edits are saved. A command waits only for a file that is absent or empty. */
export function timeToWait({ record, isWatching }: Saving, edits: readonly Sighting[]): number {
  const awaited = isWatching ? edits : edits.filter((edit) => isBlank(edit) && edit.entry?.seen);
  const patienceMs = isWatching ? STEADY_MS : GAP_MS.command;
  return awaited.reduce((longest, edit) => Math.max(longest, timeLeft(record.root, edit, patienceMs)), 0);
}

/**
 * The edits that `watch` leaves for later. Deletions wait for each other, so that they are counted together. New files
 * wait for `changedRules`, the ignore files where any has changed, since one of those may be half written.
 */
export function unsteadyAmong(
  root: string,
  edits: readonly Sighting[],
  renames: ReadonlyMap<string, string>,
  changedRules?: Listing['ignoreFiles'],
): Set<string> {
  const times = changedRules
    ? [statsAt(root), ...changedRules.map(({ stats }) => stats)].map((stats) => stats?.ctimeMs ?? 0)
    : [];
  const newFiles = times.some((time) => Math.abs(Date.now() - time) < GAP_MS.watch)
    ? edits.filter(({ entry }) => !entry)
    : [];
  const renamed = new Set(renames.values());
  const own = edits.filter(({ path }) => !renamed.has(path));
  const fresh = own.filter((edit) => timeLeft(root, edit, isBlank(edit) ? GAP_MS.watch : STEADY_MS) > 0);
  const deletions = fresh.some(isGone) ? own.filter(isGone) : [];
  return new Set([...fresh, ...deletions, ...newFiles].flatMap(({ path }) => [path, renames.get(path) ?? path]));
}
