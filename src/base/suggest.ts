import { distance } from 'fastest-levenshtein';

/** Two letters that changed places are one slip, where the edit distance counts two. */
function slips(typed: string, name: string): number {
  if (typed.length > 2 && name.startsWith(typed)) return 1;
  const edits = distance(typed, name);
  const letters = (word: string) => word.split('').sort().join('');
  return edits === 2 && letters(typed) === letters(name) ? 1 : edits;
}

/** The known name that a mistyped one most likely means. No guess is better than a wild one, which may be pasted. */
export function nearest(typed: string, known: Iterable<string>): string | undefined {
  if (typed.length > 64) return undefined;
  const scored = [...known].map((name) => ({ name, score: slips(typed.toLowerCase(), name) }));
  const [best] = scored.sort((a, b) => a.score - b.score);
  return best && best.score <= Math.min(3, typed.length / 3) ? best.name : undefined;
}
