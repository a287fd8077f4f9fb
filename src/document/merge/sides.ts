/** The version that two edits started from, and the two results. Theirs is the one that was stored or published first. */
export interface Sides<Side> {
  base: Side;
  ours: Side;
  theirs: Side;
}

/** Either the merged text, or the places where the two sides cannot both be honoured. */
export type Merged = { text: string } | { conflicts: string[] };

export function mapSides<From, To>({ base, ours, theirs }: Sides<From>, convert: (side: From) => To): Sides<To> {
  return { base: convert(base), ours: convert(ours), theirs: convert(theirs) };
}

export function allSides<Side>({ base, ours, theirs }: Sides<Side>): Side[] {
  return [base, ours, theirs];
}

/** The side that changed, where at most one did or both agree. */
export function trivialMerge<Side>(
  { base, ours, theirs }: Sides<Side>,
  same = (a: Side, b: Side) => a === b,
): { value: Side } | undefined {
  if (same(ours, theirs) || same(base, theirs)) return { value: ours };
  return same(base, ours) ? { value: theirs } : undefined;
}
