import { foldText, indexText, type Term } from './search-text.js';

const WIDTH = 160;
const LEAD = 50;
const STEP = 4096;

/** Builds the function that cuts a short passage around the first match out of a text. */
export function snippetsFor(terms: readonly Term[]): (text: string) => string | undefined {
  const matchers = terms.map(({ words, prefix, literal }) => {
    if (literal !== undefined) return (text: string) => foldText(text).indexOf(literal);
    const [inside, outside] = ['[a-z\\d\\u0080-\\uffff]', '[^a-z\\d\\u0080-\\uffff]'];
    const pattern = new RegExp(`(?<!${inside})${words.join(`${outside}+`)}${prefix ? '' : `(?!${inside})`}`);
    return (text: string) => {
      const indexed = indexText(text);
      const at = indexed.search(pattern);
      return at <= 0 || indexed.length === text.length ? at : sourceOffset(text, at);
    };
  });
  return (text) => {
    for (const find of matchers) {
      for (let start = 0; start < text.length; start += STEP) {
        const at = find(text.slice(start, start + STEP + WIDTH));
        if (at >= 0) return passage(text, start + at);
      }
    }
    return undefined;
  };
}

/** Folding changes lengths, so an offset in the indexed text is found in the source by bisection. */
function sourceOffset(text: string, indexedOffset: number): number {
  let [low, high] = [0, text.length];
  while (high - low > 8) {
    const middle = (low + high) >> 1;
    if (indexText(text.slice(0, middle)).length <= indexedOffset) low = middle;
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
