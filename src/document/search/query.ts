import { groupBy } from '../../base/collections.js';
import { lazily } from '../../base/waiting.js';
import { foldText } from '../folding.js';
import { type Forms, formsOf } from './forms.js';
import { indexText, isUnspaced, splitIdentifier, wordsOf } from './words.js';

/** Words that follow one another. */
export interface Phrase {
  /** All but the last, which must stand as they are. */
  lead: string[];
  last: string;
  /** Whether `last` is a whole word, or the start, the end or any part of one. */
  fit: 'whole' | 'start' | 'end' | 'inside';
  /** What else a whole word may be. */
  forms?: Forms;
}

export interface Term {
  /** One of them must be there. None where the term is all punctuation. */
  phrases: Phrase[];
  /** Whether a part of an identifier counts as a word. */
  withParts: boolean;
  /** Folded text that must also appear as it is, for terms such as `c++` whose symbols no index holds. */
  literal?: string;
  /** How often the query has it. By default once. */
  times?: number;
}

const TERM = /"\s*([^"\s][^"]*)"(\*?)|\S+/g;

function phraseOf(words: readonly string[], fit: Phrase['fit'], withForms = false): Phrase {
  const last = words.at(-1) ?? '';
  return { lead: words.slice(0, -1), last, fit, forms: withForms && fit === 'whole' ? formsOf(last) : undefined };
}

function termsOf([whole, quoted, star]: RegExpMatchArray, exact: boolean): Term[] {
  const text = quoted?.trim() ?? whole;
  const words = wordsOf(indexText(text));
  const [first, ...rest] = words;
  if (first === undefined) return [{ phrases: [], withParts: false, literal: foldText(text) }];
  const goesOn = quoted === undefined ? text.endsWith('*') : star === '*';
  const fit = goesOn ? 'start' : 'whole';
  const withParts = !exact;
  if (quoted === undefined && text.startsWith('*') && !isUnspaced(first)) {
    const within = phraseOf([first], goesOn && rest.length === 0 ? 'inside' : 'end');
    return [within, ...(rest.length > 0 ? [phraseOf(rest, fit)] : [])].map((phrase) => ({
      phrases: [phrase],
      withParts,
    }));
  }
  const core = text.replace(/^["'([]+|["'.,;:!?*)\]]+$/g, '');
  const literal = /^[#$@]|[+#%]$/.test(core) ? foldText(core) : undefined;
  const isLoose = !exact && quoted === undefined && literal === undefined;
  const parts = isLoose ? wordsOf(indexText(splitIdentifier(text))) : words;
  const phrases = [phraseOf(words, fit, isLoose), ...(parts.length > words.length ? [phraseOf(parts, fit)] : [])];
  const asVersion = isLoose && VERSION.test(core) ? [phraseOf([otherVersionStart(first), ...rest], fit)] : [];
  return [{ phrases: [...asVersion, ...phrases], withParts, literal }];
}

/** `1.2.3` and `v1.2.3` are the same version. */
const VERSION = /^v?\d+\.\d/i;

function otherVersionStart(word: string): string {
  return word.startsWith('v') ? word.slice(1) : `v${word}`;
}

export function hasLiterals(terms: readonly Term[]): boolean {
  return terms.some(({ literal }) => literal !== undefined);
}

/** Equal for terms that match the same. */
export function termKey({ phrases, withParts, literal }: Term): string {
  const spelled = phrases.map(({ lead, last, fit, forms }) => [...lead, last, forms ? 'forms' : fit].join(' '));
  return [...spelled, withParts, literal].join('|');
}

function distinct(terms: readonly Term[]): Term[] {
  const timesOf = (same: Term[]) => same.reduce((sum, { times = 1 }) => sum + times, 0);
  return [...groupBy(terms, termKey).values()].flatMap((same) =>
    same.slice(0, 1).map((term) => ({ ...term, times: timesOf(same) })),
  );
}

/** Any text is a query: `"quoted phrases"`, `word*`, `*word`, and terms between spaces, all of which must match. */
export function parseQuery(query: string, exact = false): Term[] {
  return distinct([...query.matchAll(TERM)].flatMap((match) => termsOf(match, exact)));
}

/** They say how a question is asked, and not what it is about. */
const FUNCTION_WORDS = lazily(
  () =>
    new Set(
      (
        'a about also am an and any anyone anything are as at be been being between but by can could did do does doing for from ' +
        'had has have he her his how i if in into is it its may me might my no nor not of on or our s shall she should so some such ' +
        't than that the their them then there these they this those to us very was we were what when where whether which while who ' +
        'whom whose why will with would you your'
      ).split(' '),
    ),
);

/** The words of a query one by one, for finding what has some of them. Characters with no spaces go in pairs. */
export function singleWords(terms: readonly Term[]): Term[] {
  const all = terms.flatMap(({ phrases, literal, times }): Term[] => {
    const phrase = phrases.at(-1);
    if (!phrase) return [];
    if (literal !== undefined) return [{ phrases, withParts: true, literal, times }];
    const words = [...phrase.lead, phrase.last];
    const singles = words.flatMap((word, at) => {
      const next = words[at + 1];
      if (!isUnspaced(word)) return phraseOf([word], next === undefined ? phrase.fit : 'whole', true);
      if (next !== undefined && isUnspaced(next)) return phraseOf([word, next], 'whole');
      return isUnspaced(words[at - 1] ?? '') ? [] : phraseOf([word], 'whole');
    });
    return singles.map((single) => ({ phrases: [single], withParts: true, times }));
  });
  const telling = all.filter(
    ({ phrases, literal }) => literal !== undefined || !FUNCTION_WORDS().has(phrases[0]?.last ?? ''),
  );
  return distinct(telling.length > 0 ? telling : all);
}
