import { placesOf } from './matching.js';
import type { Term } from './query.js';
import type { DocumentWords } from './words.js';

/** BM25's two constants: how soon repeats of a word stop counting, and how much a text's length counts against it. */
const SATURATION = 1.8;
const LENGTH_EFFECT = 0.85;
/** A word in the title counts as so many in the body. */
const TITLE_WEIGHT = 2;
/** Neighbours in a query that are neighbours in a text, within so many characters, add this share of a word's worth. */
const NEAR = 24;
const NEAR_WEIGHT = 0.4;

/** A term, and how much it says about a document: more where fewer have it. */
export interface WeightedTerm extends Term {
  weight: number;
}

export function weightOf(holders: number, documents: number): number {
  return Math.log(1 + (Math.max(0, documents - holders) + 0.5) / (holders + 0.5));
}

/** What a document has of a query's terms. Each list has an item for each term. */
export interface Evidence {
  /** Its offsets in the words of the body. */
  places: number[][];
  inTitle: number[];
  /** In fields, the id and the parts of identifiers. */
  elsewhere: number[];
  /** How often the next term follows closely. */
  beforeNext: number[];
  length: number;
  titleLength: number;
}

export function evidenceIn({ title, body, values, parts }: DocumentWords, terms: readonly Term[]): Evidence {
  const places = terms.map((term) => placesOf(body, term));
  return {
    places,
    inTitle: terms.map((term) => Math.min(1, placesOf(title, term).length)),
    elsewhere: terms.map((term) => placesOf(values, term).length + (term.withParts ? placesOf(parts, term).length : 0)),
    beforeNext: places.map((own, at) => countNeighbours(own, places[at + 1] ?? [])),
    length: body.length + values.length,
    titleLength: title.length,
  };
}

function countNeighbours(firsts: readonly number[], seconds: readonly number[]): number {
  let next = 0;
  return firsts.filter((place) => {
    while ((seconds[next] ?? Infinity) <= place) next++;
    return (seconds[next] ?? Infinity) - place <= NEAR;
  }).length;
}

/** Builds the function that scores a document among these: BM25 over the title and the rest, and more for neighbours. */
export function scoringAmong(all: readonly Evidence[], terms: readonly WeightedTerm[]): (each: Evidence) => number {
  const dampingBy = (length: (each: Evidence) => number) => {
    const mean = all.reduce((sum, each) => sum + length(each), 0) / all.length;
    return (each: Evidence) => 1 - LENGTH_EFFECT + (LENGTH_EFFECT * length(each)) / (mean || 1);
  };
  const bodyDamping = dampingBy(({ length }) => length);
  const titleDamping = dampingBy(({ titleLength }) => titleLength);
  const saturated = (count: number) => count / (count + SATURATION);
  return (each) =>
    terms.reduce((score, { weight }, at) => {
      const inText = ((each.places[at]?.length ?? 0) + (each.elsewhere[at] ?? 0)) / bodyDamping(each);
      const inTitle = (TITLE_WEIGHT * (each.inTitle[at] ?? 0)) / titleDamping(each);
      const pairWeight = NEAR_WEIGHT * Math.min(weight, terms[at + 1]?.weight ?? 0);
      return (
        score +
        weight * saturated(inText + inTitle) +
        pairWeight * saturated((each.beforeNext[at] ?? 0) / bodyDamping(each))
      );
    }, 0);
}

export function hasAnyTerm({ places, inTitle, elsewhere }: Evidence): boolean {
  return places.some((own) => own.length > 0) || inTitle.some(Boolean) || elsewhere.some(Boolean);
}
