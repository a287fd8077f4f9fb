import { type Edit, isBlank, sameItems } from './edits.js';

/** What two different edits of exactly the same place give together. Undefined is a conflict. */
export type Settle = (ours: Edit, theirs: Edit) => readonly string[] | undefined;

export function isInsertion({ start, end }: Edit): boolean {
  return start === end;
}

/**
 * Applies both sides' edits to the base. Edits of different items all apply, and an edit that both made applies once.
 * Any other overlap is a conflict, given as a position in the base.
 */
export function combineEdits(
  base: readonly string[],
  ours: readonly Edit[],
  theirs: readonly Edit[],
  settle: Settle,
): { items: string[] } | { conflictsAt: number[] } {
  const agreed: Edit[] = [];
  const oneSided = new Set([...ours, ...theirs]);
  const removedByBoth = new Set<string>();
  const conflictsAt: number[] = [];

  for (const [a, b] of meetingEdits(ours, theirs)) {
    const start = Math.max(a.start, b.start);
    if (a.start === b.start && a.end === b.end) {
      const items = sameItems(a.items, b.items) ? a.items : settle(a, b);
      if (items) agreed.push({ ...a, items });
      else conflictsAt.push(start);
      oneSided.delete(a);
      oneSided.delete(b);
    } else if (clash(a, b)) conflictsAt.push(start);
    for (const item of base.slice(start, Math.min(a.end, b.end))) if (!isBlank(item)) removedByBoth.add(item);
  }
  // One side has moved an item, which the other has removed or moved to another place.
  for (const edit of oneSided) if (edit.items.some((item) => removedByBoth.has(item))) conflictsAt.push(edit.start);

  if (conflictsAt.length > 0) return { conflictsAt: [...new Set(conflictsAt)].sort((a, b) => a - b) };
  return { items: applyEdits(base, [...agreed, ...oneSided]) };
}

/** Each of our edits with each of theirs that it overlaps or touches. */
export function* meetingEdits(ours: readonly Edit[], theirs: readonly Edit[]): Generator<[Edit, Edit]> {
  let first = 0;
  for (const a of ours) {
    while ((theirs[first]?.end ?? Infinity) < a.start) first++;
    for (let at = first; at < theirs.length; at++) {
      const b = theirs[at];
      if (!b || b.start > a.end) break;
      yield [a, b];
    }
  }
}

function clash(a: Edit, b: Edit): boolean {
  const overlap = a.start < b.end && b.start < a.end;
  if (overlap) return a.items.length > 0 || b.items.length > 0;
  // Side by side, both may have added one and the same item, which would then be there twice.
  const grows = ({ start, end, items }: Edit) => items.length > end - start;
  if (!grows(a) || !grows(b)) return false;
  const added = new Set(a.items);
  return b.items.some((item) => added.has(item) && !isBlank(item));
}

/** Removals may overlap each other. */
function applyEdits(base: readonly string[], edits: Edit[]): string[] {
  const result: string[] = [];
  let copied = 0;
  for (const { start, end, items } of edits.sort((a, b) => a.start - b.start || a.end - b.end)) {
    for (const item of base.slice(copied, Math.max(copied, start))) result.push(item);
    for (const item of items) result.push(item);
    copied = Math.max(copied, end);
  }
  return result.concat(base.slice(copied));
}
