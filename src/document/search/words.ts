import { inPieces } from '../text.js';

// Scripts that are written without spaces: each character is a word, and a query for several is a phrase.
const UNSPACED = '\\u0e00-\\u0eff\\u3005\\u3040-\\u30ff\\u3400-\\u9fff\\uac00-\\ud7af\\u{20000}-\\u{3ffff}';
const LETTERS_WITHOUT_MARKS: Record<string, string> = {
  ß: 'ss',
  ø: 'o',
  æ: 'ae',
  œ: 'oe',
  ł: 'l',
  đ: 'd',
  ı: 'i',
  ς: 'σ',
};
// These fold to letters or digits, and must not become part of the word before them: `Acme™`, `claim¹`, `1½`.
const ATTACHED_SIGN = /[™℠№℃℉²³¹⁰⁴-⁹¼-¾⅐-⅞]/g;
// eslint-disable-next-line no-control-regex
const NOT_ASCII = /[^\u0000-\u007f]+/g;

/** Text without case or accents. */
export function foldText(text: string): string {
  return inPieces(text, foldPiece);
}

function foldPiece(text: string): string {
  return text.toLowerCase().replace(NOT_ASCII, (run) =>
    run
      .normalize('NFKD')
      .replace(/[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\ufe00-\ufe0f\u00ad]/g, '')
      .toLowerCase()
      .replace(/[ßøæœłđıς]/g, (letter) => LETTERS_WITHOUT_MARKS[letter] ?? letter)
      .normalize('NFC'),
  );
}

let patterns: { loner: RegExp; separator: RegExp } | undefined;

/** Folded text in which only ASCII spaces and punctuation separate words, as both backends' indexes expect. */
export function indexText(text: string): string {
  return inPieces(text, indexPiece);
}

function indexPiece(text: string): string {
  return text.toLowerCase().replace(NOT_ASCII, (run) => {
    // Built on first use: Unicode classes are slow to compile, and ASCII text never needs them.
    patterns ??= {
      loner: new RegExp(`[${UNSPACED}]|\\p{Extended_Pictographic}`, 'gu'),
      separator: new RegExp('[^\\p{L}\\p{N}\\p{M}\\p{Extended_Pictographic}]', 'gu'),
    };
    const { loner, separator } = patterns;
    return foldText(run.replace(ATTACHED_SIGN, ' $& ')).replace(separator, ' ').replace(loner, ' $& ');
  });
}

/** The words of text that `indexText` returned. */
export function wordsOf(indexed: string): string[] {
  return indexed.match(/[a-z\d\u0080-\uffff]+/g) ?? [];
}

export interface Term {
  /** Words that must follow one another. None where the term is all punctuation. */
  words: string[];
  /** Whether the last word may go on. */
  prefix: boolean;
  /** Folded text that must also appear as it is, for terms such as `c++` whose symbols no index holds. */
  literal?: string;
}

/** Any text is a query: `"quoted phrases"`, `word*`, and terms between spaces, all of which must match. */
export function parseQuery(query: string): Term[] {
  const terms = [...query.matchAll(/"\s*([^"\s][^"]*)"(\*?)|\S+/g)].map(([whole, phrase, star]): Term => {
    const text = phrase?.trim() ?? whole;
    const words = wordsOf(indexText(text));
    if (words.length === 0) return { words, prefix: false, literal: foldText(text) };
    const prefix = phrase === undefined ? text.endsWith('*') : star === '*';
    const core = text.replace(/^["'([]+|["'.,;:!?*)\]]+$/g, '');
    return { words, prefix, literal: /^[#$@]|[+#%]$/.test(core) ? foldText(core) : undefined };
  });
  return [...new Map(terms.map((term) => [JSON.stringify(term), term])).values()];
}

/** Whether a text matches every term. */
export function holdsTerms(text: string, terms: readonly Term[]): boolean {
  const [folded, spaced] = [foldText(text), ` ${wordsOf(indexText(text)).join(' ')} `];
  return terms.every(({ words, prefix, literal }) =>
    literal === undefined ? spaced.includes(` ${words.join(' ')}${prefix ? '' : ' '}`) : folded.includes(literal),
  );
}
