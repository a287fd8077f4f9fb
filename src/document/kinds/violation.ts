import { groupBy } from '../../base/collections.js';
import { nearest } from '../../base/suggest.js';
import type { Value } from '../header/fields.js';

/** One way in which a document is not as its kind says. */
export interface Violation {
  /** Dotted, with the places in lists. Empty for the header as a whole. */
  field: string;
  /** It names the field, what was given and what is allowed. */
  message: string;
  /** What is broken, whatever the value. */
  rule: string;
  /** The value that breaks it, as JSON. */
  given?: string;
}

const MOST_CHARACTERS_SHOWN = 80;

export function shown(value: Value | undefined): string {
  const json = JSON.stringify(value ?? null);
  return json.length > MOST_CHARACTERS_SHOWN ? `${json.slice(0, MOST_CHARACTERS_SHOWN).toWellFormed()}…` : json;
}

export function didYouMean(typed: string, known: Iterable<string>): string {
  const guess = nearest(typed, known);
  return guess === undefined ? '' : `; did you mean ${guess}?`;
}

/** Those of `after` that were not there before. With `byRule`, one whose value alone has changed was there. */
export function addedViolations(
  before: readonly Violation[],
  after: readonly Violation[],
  { byRule = false } = {},
): Violation[] {
  // An item keeps its faults when others are added before it.
  const identityOf = ({ field, rule, given }: Violation) =>
    JSON.stringify([field.replace(/\.\d+(?=\.|$)/g, ''), rule, byRule ? '' : given]);
  const known = groupBy(before, identityOf);
  return after.filter((violation) => known.get(identityOf(violation))?.pop() === undefined);
}
