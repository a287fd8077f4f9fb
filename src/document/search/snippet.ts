import { foldText } from '../folding.js';
import type { Term } from './query.js';
import type { WeightedTerm } from './ranking.js';
import { indexText } from './words.js';

const WIDTH = 160;
const LEAD = 50;
/** Of each term. */
const PLACES_TRIED = 8;

/** Where in a text the passage with the most of a query is. `places` are each term's offsets in `indexed`, its words. */
export function bestPlace(
  text: string,
  indexed: string,
  terms: readonly WeightedTerm[],
  places: readonly number[][],
): number | undefined {
  const literal = terms.find((term) => term.literal !== undefined)?.literal;
  if (literal !== undefined) {
    const folded = foldText(text);
    if (folded.includes(literal)) return sourceOffset(text, folded, foldText, folded.indexOf(literal));
  }
  const worthFrom = (start: number) =>
    terms.reduce(
      (sum, { weight }, at) =>
        sum + (places[at]?.some((place) => place >= start && place < start + WIDTH - LEAD) ? weight : 0),
      0,
    );
  const starts = places.flatMap((own) => own.slice(0, PLACES_TRIED)).sort((a, b) => a - b);
  const worths = starts.map(worthFrom);
  const best = starts[worths.indexOf(Math.max(...worths))] ?? placeOfPart(indexed, terms);
  return best === undefined ? undefined : sourceOffset(text, indexed, indexText, best);
}

/** A part of an identifier is no word of the text, and is inside one. */
function placeOfPart(indexed: string, terms: readonly Term[]): number | undefined {
  const parts = terms.flatMap(({ phrases, withParts }) => (withParts ? phrases : []));
  return parts.map(({ lead, last }) => indexed.indexOf(lead.join('') + last)).find((place) => place >= 0);
}

/** Folding changes lengths, so what is found in folded text is then placed in its source by bisection. */
function sourceOffset(text: string, folded: string, fold: (text: string) => string, offset: number): number {
  if (folded.length === text.length) return offset;
  let [low, high, foldedBelow] = [0, text.length, 0];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    const length = foldedBelow + fold(text.slice(low, middle)).length;
    if (length <= offset) [low, foldedBelow] = [middle, length];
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
