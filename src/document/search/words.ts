import { lazily } from '../../base/waiting.js';
import { foldText, NOT_ASCII } from '../folding.js';
import { fileName } from '../keys.js';
import { inPieces } from '../text.js';

// Scripts that are written without spaces: each character is a word, and a query for several is a phrase.
const UNSPACED = '\\u0e00-\\u0eff\\u3005\\u3040-\\u30ff\\u3400-\\u9fff\\uac00-\\ud7af\\u{20000}-\\u{3ffff}';
// These fold to letters or digits, and must not become part of the word before them: `Acme™`, `claim¹`, `1½`.
const ATTACHED_SIGN = /[™℠№℃℉²³¹⁰⁴-⁹¼-¾⅐-⅞]/g;

/** Unicode classes are slow to compile, and ASCII text never needs them. */
const patterns = lazily(() => ({
  loner: new RegExp(`[${UNSPACED}]|\\p{Extended_Pictographic}`, 'gu'),
  separator: new RegExp('[^\\p{L}\\p{N}\\p{M}\\p{Extended_Pictographic}]', 'gu'),
}));

/** Folded text in which only ASCII spaces and punctuation separate words, as both backends' indexes expect. */
export function indexText(text: string): string {
  return inPieces(text, indexPiece);
}

function indexPiece(text: string): string {
  return text.toLowerCase().replace(NOT_ASCII, (run) => {
    const { loner, separator } = patterns();
    return foldText(run.replace(ATTACHED_SIGN, ' $& ')).replace(separator, ' ').replace(loner, ' $& ');
  });
}

/** The words of text that `indexText` returned. */
export function wordsOf(indexed: string): string[] {
  return indexed.match(/[a-z\d\u0080-\uffff]+/g) ?? [];
}

/** Whether a word is one character of a script that has no spaces. */
export function isUnspaced(word: string): boolean {
  return word > '\u0dff' && new RegExp(`^[${UNSPACED}]$`, 'u').test(word);
}

export function isWordCharacter(code: number): boolean {
  return code > 0x7f || (code >= 0x61 && code <= 0x7a) || (code >= 0x30 && code <= 0x39);
}

/** A word that no query has, which keeps a phrase from running on from one text into the next. */
const BREAK = ' ¶ ';

/** Before `Backoff` in `retryBackoff`, and before `Server` in `HTTPServer`. */
const JOINT = /(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})/g;
/** Anything longer is data, such as Base64. */
const MAX_IDENTIFIER = 64;

/** `retry With Backoff` for `retryWithBackoff`. */
export function splitIdentifier(identifier: string): string {
  return identifier.replace(JOINT, ' ');
}

/** What a search looks through. */
export interface SearchWords {
  /** As `indexText` gives them. */
  words: string;
  /** The parts of each identifier in camel case. Those in other styles are several words already. */
  parts: string;
}

export function searchWords(text: string): SearchWords {
  return { words: indexText(text), parts: partsOfIdentifiers(text) };
}

function partsOfIdentifiers(text: string): string {
  const identifiers = new Set<string>();
  const innerCapital = /[A-Za-z\d][A-Z]/g;
  while (innerCapital.test(text)) {
    let start = innerCapital.lastIndex - 2;
    while (isAsciiLetterOrDigit(text, start - 1)) start--;
    while (isAsciiLetterOrDigit(text, innerCapital.lastIndex)) innerCapital.lastIndex++;
    if (innerCapital.lastIndex - start <= MAX_IDENTIFIER) identifiers.add(text.slice(start, innerCapital.lastIndex));
  }
  const split = [...identifiers].map(splitIdentifier).filter((parts) => parts.includes(' '));
  return split.join(BREAK).toLowerCase();
}

function isAsciiLetterOrDigit(text: string, at: number): boolean {
  return /[A-Za-z\d]/.test(text.charAt(at));
}

/** All that is searched of a document. */
export interface DocumentWords {
  /** Its title, and its file's name. */
  title: string;
  body: string;
  /** The values of its other fields, and its id. They count as the end of the body, which may be too long to copy. */
  values: string;
  parts: string;
}

export function documentWords(id: string, title: string, values: readonly string[], body: SearchWords): DocumentWords {
  const names = [...new Set([title, fileName(id)].map(indexText))];
  const others = values.join('\n');
  return {
    title: names.join(BREAK),
    body: body.words,
    values: BREAK + indexText(others) + BREAK + indexText(id),
    parts: [body.parts, partsOfIdentifiers(`${title}\n${others}\n${id}`)].filter(Boolean).join(BREAK),
  };
}

/** `scalars` are a header's values under their dotted names. The title is searched by itself. */
export function searchedValues(scalars: readonly [name: string, value: string][]): string[] {
  return scalars.filter(([name]) => name !== 'title').map(([, value]) => value);
}
