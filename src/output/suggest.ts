import { distance } from 'fastest-levenshtein';

/** The known name that a mistyped one most likely means. */
export function nearest(typed: string, known: Iterable<string>): string | undefined {
  if (typed.length > 64) return undefined;
  const scored = [...known].map((name) => ({
    name,
    score: typed.length > 2 && name.startsWith(typed) ? 1 : distance(typed.toLowerCase(), name),
  }));
  const [best] = scored.sort((a, b) => a.score - b.score);
  return best && best.score <= Math.max(2, typed.length / 3) ? best.name : undefined;
}
