import { diff3Merge, diffIndices } from 'node-diff3';
import { splitLines } from '../text.js';

/** Either the merged text, or the places where the two sides overlap. */
export type Merged = { text: string } | { conflicts: string[] };

/** The side that changed, where at most one did or both agree. */
export function trivialMerge<T>(base: T, ours: T, theirs: T, same = (a: T, b: T) => a === b): { value: T } | undefined {
  if (same(ours, theirs) || same(base, theirs)) return { value: ours };
  return same(base, ours) ? { value: theirs } : undefined;
}

export function mergeLines(base: string, ours: string, theirs: string): Merged {
  const trivial = trivialMerge(base, ours, theirs);
  if (trivial) return { text: trivial.value };
  const pieces: string[] = [];
  const conflicts: string[] = [];
  for (const { ok, conflict } of diff3Merge(splitLines(ours), splitLines(base), splitLines(theirs))) {
    const lines = ok ?? mergeNeighbours(conflict.o, conflict.a, conflict.b);
    if (lines) pieces.push(lines.join(''));
    else conflicts.push(`body line ${(conflict?.oIndex ?? 0) + 1}`);
  }
  return conflicts.length > 0 ? { conflicts } : { text: pieces.join('') };
}

/** diff3 also reports edits that merely touch. Those are to different lines, so they merge. */
function mergeNeighbours(base: string[], ours: string[], theirs: string[]): string[] | undefined {
  const hunks = [...diffIndices(base, ours), ...diffIndices(base, theirs)]
    .map(({ buffer1: [start, length], buffer2Content }) => ({ start, end: start + length, lines: buffer2Content }))
    .sort((a, b) => a.start - b.start || a.end - b.end);
  const pieces: string[][] = [];
  let previous = { start: -1, end: 0, lines: [] as string[] };
  for (const hunk of hunks) {
    const samePlace = hunk.start === previous.start && hunk.end === previous.end;
    if (samePlace && hunk.lines.join('') === previous.lines.join('')) continue;
    if (samePlace || hunk.start < previous.end) return undefined;
    pieces.push(base.slice(previous.end, hunk.start), hunk.lines);
    previous = hunk;
  }
  const lines = [...pieces, base.slice(previous.end)].flat();
  // A last line without an ending would run into a line that the other side added after it.
  return lines.slice(0, -1).every((line) => line.endsWith('\n')) ? lines : undefined;
}
