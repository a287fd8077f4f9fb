import { sameItems } from './edits.js';
import type { Sides } from './sides.js';

/** Whether the items that two lists have in common are in the same order in both. Neither may have repeats. */
export function agreeOnOrder(a: readonly string[], b: readonly string[]): boolean {
  const inA = new Set(a);
  const inB = new Set(b);
  return sameItems(
    a.filter((item) => inB.has(item)),
    b.filter((item) => inA.has(item)),
  );
}

/** The items of both lists, each once, in the order of `leading`. The others go before the item that follows them. */
export function weave(leading: readonly string[], other: readonly string[]): string[] {
  const inLeading = new Set(leading);
  const goBefore = new Map<string, string[]>();
  let waiting: string[] = [];
  for (const item of other) {
    if (inLeading.has(item)) {
      goBefore.set(item, waiting);
      waiting = [];
    } else waiting.push(item);
  }
  return [...leading.flatMap((item) => [...(goBefore.get(item) ?? []), item]), ...waiting];
}

/** For names whose order means nothing: all that either side has, in the order of the side that changed it. */
export function mergeOrder({ base, ours, theirs }: Sides<readonly string[]>): string[] {
  return agreeOnOrder(base, theirs) ? weave(ours, theirs) : weave(theirs, ours);
}
