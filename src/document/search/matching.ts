import { foldText } from '../folding.js';
import type { Phrase, Term } from './query.js';
import { isWordCharacter, searchWords } from './words.js';

/** Text that every word which ends the phrase has. */
export function coreOf({ last, forms }: Phrase): string {
  return forms?.core ?? last;
}

export function endsPhrase({ last, fit, forms }: Phrase, word: string): boolean {
  if (fit === 'whole') return forms ? forms.includes(word) : word === last;
  if (fit === 'inside') return word.includes(last);
  return fit === 'start' ? word.startsWith(last) : word.endsWith(last);
}

/** A count of more than these would add nothing to a score. */
const MAX_PLACES = 200;

/** The offsets at which a phrase starts, in text that `indexText` gave. */
function placesOfPhrase(text: string, phrase: Phrase): number[] {
  const core = coreOf(phrase);
  const opensWord = phrase.forms?.startWithCore ?? (phrase.fit === 'whole' || phrase.fit === 'start');
  const places = [];
  for (let at = text.indexOf(core); at >= 0 && places.length < MAX_PLACES;) {
    let start = at;
    let end = at + core.length;
    if (!opensWord || !isWordCharacter(text.charCodeAt(at - 1))) {
      while (isWordCharacter(text.charCodeAt(start - 1))) start--;
      while (isWordCharacter(text.charCodeAt(end))) end++;
      const first = endsPhrase(phrase, text.slice(start, end)) ? startOfLead(text, start, phrase.lead) : undefined;
      if (first !== undefined) places.push(first);
    }
    at = text.indexOf(core, end);
  }
  return places;
}

/** Undefined unless these are the words before an offset. */
function startOfLead(text: string, offset: number, lead: readonly string[]): number | undefined {
  let start = offset;
  for (let at = lead.length - 1; at >= 0; at--) {
    const word = lead[at] ?? '';
    while (start > 0 && !isWordCharacter(text.charCodeAt(start - 1))) start--;
    start -= word.length;
    if (start < 0 || !text.startsWith(word, start) || isWordCharacter(text.charCodeAt(start - 1))) return undefined;
  }
  return start;
}

/** In order. A literal is not looked at. */
export function placesOf(text: string, { phrases }: Term): number[] {
  const [only] = phrases;
  if (only && phrases.length === 1) return placesOfPhrase(text, only);
  return phrases.flatMap((phrase) => placesOfPhrase(text, phrase)).sort((a, b) => a - b);
}

/** Whether a short text, such as a title or a key, has every term. */
export function holdsTerms(text: string, terms: readonly Term[]): boolean {
  const { words, parts } = searchWords(text);
  return terms.every((term) => {
    if (term.literal !== undefined) return foldText(text).includes(term.literal);
    return placesOf(words, term).length > 0 || (term.withParts && placesOf(parts, term).length > 0);
  });
}
