import { repeatsIn } from '../../base/collections.js';

/** The items of the base from `start` up to `end` became `items`. */
export interface Edit {
  start: number;
  end: number;
  items: readonly string[];
}

/** An item of the base, and an equal item of a side, by their positions. */
interface Match {
  base: number;
  side: number;
}

/** Comparing every repeat with every other takes quadratic time, so it is done only up to this many matches. */
const mostMatches = (items: number) => 4096 + 8 * items;
const MAX_DEPTH = 8;
/** An edit in place is believable if it changes at most this many items for each that the shortest edit does. */
const IN_PLACE_FACTOR = 4;

export function isBlank(item: string): boolean {
  return item.trim() === '';
}

export function nonBlank(items: readonly string[]): string[] {
  return items.filter((item) => !isBlank(item));
}

/**
 * What a side did to the base. Whatever is in doubt goes into a larger edit, which can cause a conflict but no wrong
 * merge; the bounds above only decide how much that is. An item counts as kept only if every shortest way to edit the base
 * into the side keeps it, and at the same place. So `[x, x, x]` to `[x, x]` is one edit of all three items, since any
 * of them may be the one that went. Between two edits there is always a kept item.
 */
export function editsOf(base: readonly string[], side: readonly string[], offset = 0, depth = 0): Edit[] {
  if (sameItems(base, side)) return [];
  const whole = [{ start: offset, end: offset + base.length, items: side }];
  if (depth > MAX_DEPTH) return whole;
  const { kept, isExact } = keptItems(base, side);
  if (kept.length === 0) return whole;

  const edits: Edit[] = [];
  let previous: Match = { base: -1, side: -1 };
  for (const next of [...kept, { base: base.length, side: side.length }]) {
    if (next.base > previous.base + 1 || next.side > previous.side + 1) {
      const start = offset + previous.base + 1;
      const old = base.slice(previous.base + 1, next.base);
      const items = side.slice(previous.side + 1, next.side);
      if (isExact) edits.push({ start, end: start + old.length, items });
      else for (const edit of editsOf(old, items, start, depth + 1)) edits.push(edit);
    }
    previous = next;
  }
  return edits;
}

export function sameItems(a: readonly string[], b: readonly string[]): boolean {
  return a.length === b.length && a.every((item, at) => item === b[at]);
}

/** A long text is cut at the items that the side has only once, and its pieces are then compared exactly. */
function keptItems(base: readonly string[], side: readonly string[]): { kept: Match[]; isExact: boolean } {
  const places = new Map<string, number | number[]>();
  for (const [at, item] of side.entries()) {
    const earlier = places.get(item);
    if (Array.isArray(earlier)) earlier.push(at);
    else places.set(item, earlier === undefined ? at : [earlier, at]);
  }
  const found = base.map((item) => places.get(item));
  const repeatedMatches = found.reduce<number>((sum, at) => sum + (Array.isArray(at) ? at.length : 0), 0);
  const isExact = repeatedMatches <= mostMatches(base.length + side.length);

  const matches: Match[] = [];
  for (const [position, at] of found.entries()) {
    if (typeof at === 'number') matches.push({ base: position, side: at });
    else if (at && isExact) for (const each of at.toReversed()) matches.push({ base: position, side: each });
  }
  const { certain, longest } = inEveryLongestChain(matches);
  const removed = base.length - longest;
  const inPlace = withoutDoubtfulShifts(certain, base, side, removed);
  return { kept: withoutDoubtfulShiftsOfText(inPlace, base, side, removed), isExact };
}

function withoutDoubtfulShifts(
  matches: Match[],
  base: readonly string[],
  side: readonly string[],
  removed: number,
): Match[] {
  const shifted = matches.filter((match) => match.base !== match.side).map((match) => base[match.base] ?? '');
  const doubtsShifts = shifted.length > 0 && mayBeEditedInPlace(base, side, shifted, removed);
  return doubtsShifts ? matches.filter((match) => match.base === match.side) : matches;
}

/** The same, counting only the items that are not blank: an edit in place may also add or remove blank lines. */
function withoutDoubtfulShiftsOfText(
  matches: Match[],
  base: readonly string[],
  side: readonly string[],
  removed: number,
): Match[] {
  const [baseText, sideText] = [nonBlank(base), nonBlank(side)];
  if (baseText.length !== sideText.length) return matches;
  const [inBase, inSide] = [nonBlankCounts(base), nonBlankCounts(side)];
  const isInPlace = (match: Match) => inBase[match.base] === inSide[match.side];
  const shifted = nonBlank(matches.filter((match) => !isInPlace(match)).map((match) => base[match.base] ?? ''));
  const doubtsShifts = shifted.length > 0 && mayBeEditedInPlace(baseText, sideText, shifted, removed);
  return doubtsShifts ? matches.filter(isInPlace) : matches;
}

/** For each item, how many up to it are not blank. */
function nonBlankCounts(items: readonly string[]): number[] {
  let count = 0;
  return items.map((item) => (isBlank(item) ? count : ++count));
}

/**
 * Among repeats, `[1, 0, 0]` to `[0, 0, 1]` may be two changed values as well as one moved item. Items are not believed
 * to have shifted where most of them are repeats, or where changing values in place takes little more.
 */
function mayBeEditedInPlace(
  base: readonly string[],
  side: readonly string[],
  shifted: string[],
  removed: number,
): boolean {
  if (base.length !== side.length) return false;
  const repeated = new Set([...repeatsIn(base), ...repeatsIn(side)].filter((item) => !isBlank(item)));
  if (repeated.size === 0) return false;
  const changedInPlace = base.filter((item, at) => item !== side[at]).length;
  const shiftedRepeats = shifted.filter((item) => repeated.has(item)).length;
  return shiftedRepeats > shifted.length / 2 || changedInPlace <= IN_PLACE_FACTOR * removed;
}

/**
 * A chain is a series of matches that go forward in both the base and the side. A match is in every longest chain if
 * it is in one, and no other match can take its step. Matches come in the base's order, and last to first in the side's.
 */
function inEveryLongestChain(matches: readonly Match[]): { certain: Match[]; longest: number } {
  const before = chainLengths(matches.map(({ side }) => side));
  const after = chainLengths(matches.map(({ side }) => -side).reverse()).reverse();
  const longest = before.reduce((most, length) => Math.max(most, length + 1), 0);
  const steps = new Array<Match | 'several' | undefined>(longest);
  for (const [at, match] of matches.entries()) {
    const step = before[at] ?? 0;
    if (step + 1 + (after[at] ?? 0) === longest) steps[step] = steps[step] ? 'several' : match;
  }
  return { certain: steps.filter((step) => typeof step === 'object'), longest };
}

/** For each number, the length of the longest rising series of smaller numbers before it. */
function chainLengths(numbers: readonly number[]): number[] {
  // The lowest number with which a series of each length can end.
  const lowestEnds: number[] = [];
  return numbers.map((number) => {
    let high = lowestEnds.length;
    let low = (lowestEnds[high - 1] ?? number) < number ? high : 0;
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((lowestEnds[middle] ?? 0) < number) low = middle + 1;
      else high = middle;
    }
    lowestEnds[low] = number;
    return low;
  });
}
