import { inPieces } from './text.js';

/** Letters that have no plain form in Unicode, and those that Arabic and Persian keyboards type differently. */
const PLAIN_LETTERS: Record<string, string> = {
  ß: 'ss',
  ø: 'o',
  æ: 'ae',
  œ: 'oe',
  ł: 'l',
  đ: 'd',
  ı: 'i',
  ς: 'σ',
  '\u0671': '\u0627', // Alef wasla
  '\u0649': '\u064a', // Alef maksura
  '\u06cc': '\u064a', // Farsi yeh
  '\u06d2': '\u064a', // Yeh barree
  '\u06a9': '\u0643', // Keheh
  '\u0629': '\u0647', // Teh marbuta
  '\u06c1': '\u0647', // Heh goal
  '\u06d5': '\u0647', // What is left of heh with yeh above
};
const OTHER_LETTER = new RegExp(`[${Object.keys(PLAIN_LETTERS).join('')}]`, 'g');
/** Accents, Hebrew and Arabic vowel marks, the tatweel, variation selectors and the soft hyphen. */
const MARK = /[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670\ufe00-\ufe0f\u00ad\u0640]/g;
const ARABIC_DIGIT = /[\u0660-\u0669\u06f0-\u06f9]/g;
// eslint-disable-next-line no-control-regex
export const NOT_ASCII = /[^\u0000-\u007f]+/g;

/** Text without case or accents. */
export function foldText(text: string): string {
  return inPieces(text, foldPiece);
}

function foldPiece(text: string): string {
  return text.toLowerCase().replace(NOT_ASCII, (run) =>
    run
      .normalize('NFKD')
      .replace(MARK, '')
      .toLowerCase()
      .replace(OTHER_LETTER, (letter) => PLAIN_LETTERS[letter] ?? letter)
      .replace(ARABIC_DIGIT, (digit) => String(digit.charCodeAt(0) % 16))
      .normalize('NFC'),
  );
}
