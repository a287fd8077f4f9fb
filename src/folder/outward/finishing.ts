import { existsSync, renameSync, rmSync, type Stats, unlinkSync } from 'node:fs';
import { codeOf } from '../../base/errors.js';
import { syncFolder } from '../../base/files.js';
import { folderOf, foldersOf } from '../../document/keys.js';
import type { Stamp } from '../../store/folder-state.js';
import { readContents } from '../disk/contents.js';
import { Disk, putUnlessTaken, statsAt } from '../disk/disk.js';
import { waitingName } from '../disk/names.js';
import { stampOf } from '../disk/stamps.js';
import { sight } from '../inward/looking.js';
import {
  commitEntries,
  type FolderRecord,
  inStep,
  type Notes,
  type PlacingStep,
  type ReplacedFile,
} from '../record/record.js';

/** How many of the files that were just replaced are kept in the attic, and for how long at least. */
const MOST_KEPT = 32;
const KEPT_MS = 10_000;

export function whereIs({ root, attic }: FolderRecord, { file, inAttic }: ReplacedFile): string {
  return `${inAttic ? attic : root}/${file}`;
}

/** Whether a program has written to a replaced file. */
export function mayBeEdited(record: FolderRecord, replaced: ReplacedFile): boolean {
  const stats = statsAt(whereIs(record, replaced));
  return stats !== undefined && (stats.size !== replaced.size || stats.mtimeMs !== replaced.mtimeMs);
}

export function isExpired({ since }: ReplacedFile): boolean {
  return Math.abs(Date.now() - since) > KEPT_MS;
}

/** The old file of a step, wherever it has got to. */
function oldFileOf(record: FolderRecord, { path, spelling, was, tag }: PlacingStep): ReplacedFile | undefined {
  if (was === null) return undefined;
  const beside = { path, file: waitingName(spelling, tag, 'old'), inAttic: false, base: was, since: Date.now() };
  const places = record.attic === undefined ? [beside] : [beside, { ...beside, file: tag, inAttic: true }];
  return places.find((each) => statsAt(whereIs(record, each)));
}

/** Returns the file if it is still to be kept: because it was edited at the last moment, or in the attic in case it will be. */
export function retire(record: FolderRecord, old: ReplacedFile, tag: string, hasRoom = true): ReplacedFile | undefined {
  const file = whereIs(record, old);
  const { version, stats } = readContents(file);
  if (version !== old.base) return old;
  if (hasRoom && record.attic !== undefined) {
    try {
      renameSync(file, `${record.attic}/${tag}`);
      return { ...old, file: tag, inAttic: true, size: stats.size, mtimeMs: stats.mtimeMs };
    } catch (error) {
      if (codeOf(error) !== 'EXDEV') throw error;
    }
  }
  unlinkSync(file);
  return undefined;
}

/** A file's time of writing is before it was put in place, so a later write gives it another. */
function stampIfUntouched(disk: Disk, spelling: string, written: Stats | undefined): Stamp | null {
  const lookedAt = Date.now();
  const stats = written && disk.stats(spelling);
  if (!stats || stats.ino !== written.ino) return null;
  const isUntouched = stats.size === written.size && stats.mtimeMs === written.mtimeMs && stats.mtimeMs < stats.ctimeMs;
  return stampOf(stats, isUntouched ? lookedAt : stats.ctimeMs);
}

/** Records the steps that took place, and deals with the old files. `swapped` has each such path, with its file as it was written. */
export function finishPlacing(
  record: FolderRecord,
  steps: readonly PlacingStep[],
  swapped: ReadonlyMap<string, Stats | undefined>,
  notes?: Notes,
): void {
  const disk = new Disk(record.root);
  // After a power cut, a file that is older than its entry would pass for an edit, and undo a newer head.
  const touched = steps.flatMap(({ spelling, was }) =>
    was === null ? ['', ...foldersOf(spelling)] : folderOf(spelling),
  );
  for (const folder of new Set(touched))
    if (statsAt(`${record.root}/${folder}`)?.isDirectory()) syncFolder(`${record.root}/${folder}`);

  const earlier = record.notes().replaced ?? [];
  const surplus = new Set(
    earlier.filter((old, at) => (isExpired(old) || earlier.length - at >= MOST_KEPT) && !mayBeEdited(record, old)),
  );
  for (const old of surplus) rmSync(whereIs(record, old), { force: true });
  const kept: ReplacedFile[] = [];
  for (const step of steps) {
    const old = oldFileOf(record, step);
    const isPutBack =
      old && !swapped.has(step.path) && putUnlessTaken(whereIs(record, old), `${record.root}/${step.spelling}`);
    const retired = old && !isPutBack ? retire(record, old, step.tag, kept.length < MOST_KEPT) : undefined;
    if (retired) kept.push(retired);
  }

  const done = steps.filter(({ path }) => swapped.has(path));
  const entries = done.map(({ path, spelling, version, base }) =>
    inStep(path, spelling, base, version === base ? stampIfUntouched(disk, spelling, swapped.get(path)) : null),
  );
  const replaced = [...earlier.filter((old) => !surplus.has(old)), ...kept];
  commitEntries(record, entries, {
    ...notes,
    placing: undefined,
    replaced: replaced.length > 0 ? replaced : undefined,
  });
  for (const { spelling, version } of done) if (version === null) disk.prune(spelling);
}

/** Tells from what is on disk whether a step took place before its process died. */
function tookPlace(record: FolderRecord, disk: Disk, step: PlacingStep): boolean {
  const { path, spelling, was, version, tag } = step;
  const waiting = disk.stats(waitingName(spelling, tag, 'new'));
  const { file } = sight(disk, path, undefined, spelling);
  // Its second name may have gone since, when an editor saved by rename. That changed it after it was last written.
  if (waiting) return waiting.ino === file?.stats.ino || waiting.ctimeMs > waiting.mtimeMs;
  if (version === null) return !file || oldFileOf(record, step) !== undefined;
  return (file?.version ?? null) !== was;
}

/** Completes the record after a process died while it was placing files. It needs the folder's lock. */
export function recoverPlacing(record: FolderRecord): void {
  const { placing: steps } = record.notes();
  if (!steps || !existsSync(record.root)) return;
  const disk = new Disk(record.root);
  const reachable = steps.filter(({ spelling }) => disk.barrier(spelling)?.kind !== 'symbolic link');
  const swapped = new Map(
    reachable.filter((step) => tookPlace(record, disk, step)).map(({ path }) => [path, undefined]),
  );
  finishPlacing(record, reachable, swapped);
  for (const { spelling, tag } of reachable) {
    const waiting = waitingName(spelling, tag, 'new');
    if (disk.stats(waiting)) unlinkSync(`${record.root}/${waiting}`);
  }
}

/** Removes replaced files for good, and forgets them. */
export function discardReplaced(record: FolderRecord, isUnwanted: (old: ReplacedFile) => boolean): void {
  const { replaced = [] } = record.notes();
  const unwanted = replaced.filter(isUnwanted);
  if (unwanted.length === 0) return;
  for (const old of unwanted) rmSync(whereIs(record, old), { force: true });
  noteReplaced(
    record,
    replaced.filter((old) => !unwanted.includes(old)),
  );
}

export function noteReplaced(record: FolderRecord, replaced: ReplacedFile[]): void {
  record.commit({ notes: { replaced: replaced.length > 0 ? replaced : undefined } });
}
