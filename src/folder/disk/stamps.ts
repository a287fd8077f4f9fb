import type { Stats } from 'node:fs';
import type { Stamp } from '../../store/folder-state.js';

/** A file system's clock moves in ticks, so a second write in the same tick leaves a file's times as they were. */
const TICK_MS = 20;
/** The tick of one that keeps whole seconds, such as FAT. */
const COARSE_TICK_MS = 2000;

const microseconds = (milliseconds: number) => Math.floor(milliseconds * 1000);

/** A file that changed too shortly before `lookedAt` gets a stamp that matches nothing, and so is read again next time. */
export function stampOf({ ino, size, mtimeMs, ctimeMs }: Stats, lookedAt: number): Stamp {
  const isFresh = lookedAt - ctimeMs < (ctimeMs % 1000 === 0 ? COARSE_TICK_MS : TICK_MS);
  return [ino, size, microseconds(mtimeMs), microseconds(ctimeMs) * (isFresh ? -1 : 1)];
}

/** True where a file is sure to hold what it held when it was stamped. The stamp starts `at` a place in a list of numbers. */
export function matchesStamp(stamp: readonly number[] | null | undefined, stats: Stats | undefined, at = 0): boolean {
  if (!stamp || !stats) return false;
  return (
    stamp[at] === stats.ino &&
    stamp[at + 1] === stats.size &&
    stamp[at + 2] === microseconds(stats.mtimeMs) &&
    stamp[at + 3] === microseconds(stats.ctimeMs)
  );
}

/** A file system gives the inode of a deleted file to the next new one, which is then younger than the stamp. */
export function isSameFile([inode, , , ctime]: Stamp, stats: Stats): boolean {
  return inode === stats.ino && microseconds(stats.birthtimeMs) <= Math.abs(ctime);
}

/** Whether two looks at one path saw no change between them. */
export function looksAlike(a: Stats, b: Stats | undefined): boolean {
  return a.ino === b?.ino && a.size === b.size && a.mtimeMs === b.mtimeMs && a.ctimeMs === b.ctimeMs;
}

/** Tells a folder from a copy of it, and from a later one in its place. It stays through a rename. */
export function identityOf({ ino, birthtimeMs }: Stats): string {
  return `${ino} ${microseconds(birthtimeMs)}`;
}
