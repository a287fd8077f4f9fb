import { foldText, indexText, type Term } from './words.js';

const WIDTH = 160;
const LEAD = 50;
const STEP = 4096;
const MAX_TERMS = 8;
const MAX_PHRASE_WORDS = 8;
const [INSIDE_WORD, OUTSIDE_WORD] = ['[a-z\\d\\u0080-\\uffff]', '[^a-z\\d\\u0080-\\uffff]'];

/** Builds the function that gives the offset of a term in a short text, or -1. */
function finderOf({ words, prefix, literal }: Term): (text: string) => number {
  if (literal !== undefined) return (text) => sourceOffset(text, foldText, (folded) => folded.indexOf(literal));
  const phrase = words.slice(0, MAX_PHRASE_WORDS).join(`${OUTSIDE_WORD}+`);
  const pattern = new RegExp(`(?<!${INSIDE_WORD})${phrase}${prefix ? '' : `(?!${INSIDE_WORD})`}`);
  return (text) => sourceOffset(text, indexText, (folded) => folded.search(pattern));
}

/** Builds the function that cuts a short passage around the first match out of a text. */
export function snippetsFor(terms: readonly Term[]): (text: string) => string | undefined {
  const finders = terms.slice(0, MAX_TERMS).map(finderOf);
  return (text) => {
    for (const find of finders) {
      for (let start = 0; start < text.length; start += STEP) {
        const at = find(text.slice(start, start + STEP + WIDTH));
        if (at >= 0) return passage(text, start + at);
      }
    }
    return undefined;
  };
}

/** Folding changes lengths, so what is found in folded text is then placed in its source by bisection. */
function sourceOffset(text: string, fold: (text: string) => string, find: (folded: string) => number): number {
  const folded = fold(text);
  const at = find(folded);
  if (at <= 0 || folded.length === text.length) return at;
  let [low, high] = [0, text.length];
  while (high - low > 8) {
    const middle = (low + high) >> 1;
    if (fold(text.slice(0, middle)).length <= at) low = middle;
    else high = middle;
  }
  return low;
}

export function passage(text: string, at: number): string {
  const start = Math.max(0, at - LEAD);
  const end = start + WIDTH;
  let cut = text.slice(start, end);
  if (start > 0) cut = `…${cut.replace(/^(?:\S{0,20}\s|[\udc00-\udfff])/, '')}`;
  if (end < text.length) cut = `${cut.replace(/(?:\s\S{0,20}|[\ud800-\udbff])$/, '')}…`;
  return cut.replace(/\s+/g, ' ').trim();
}
