import { foldText } from '../folding.js';
import { momentOf } from './dates.js';

const DECIMAL = /^([+-]?)(\d*)(?:\.(\d*))?$/;
export const MAX_RANK_LENGTH = 200;
const LAST_INSTANT = Date.UTC(10_000, 0) - 1;

/** The first character of a rank. Values of one kind sort together, and are compared only with each other. */
export const KIND = { number: '1', date: '2', text: '3' };

/**
 * Text whose byte order is the order of the values. Decimal numerals are compared exactly at any length. A date's
 * rank is its `instantRank`, and then its day as it was written.
 */
export function rankOf(text: string): string {
  const [, sign, whole = '', fraction = ''] = (text.length <= MAX_RANK_LENGTH && DECIMAL.exec(text)) || [];
  if (whole + fraction !== '')
    return KIND.number + decimalRank(sign === '-', whole.replace(/^0+/, ''), fraction.replace(/0+$/, ''));
  const moment = momentOf(text);
  if (moment) return instantRank(moment.instant) + moment.day;
  return KIND.text + naturalRank(text).slice(0, MAX_RANK_LENGTH).toWellFormed();
}

export function kindOf(text: string): keyof typeof KIND {
  const mark = rankOf(text).charAt(0);
  if (mark === KIND.number) return 'number';
  return mark === KIND.date ? 'date' : 'text';
}

export function instantRank(instant: number): string {
  return KIND.date + new Date(Math.min(instant, LAST_INSTANT)).toISOString();
}

/** Ignores letter case and accents, and puts `task-2` before `task-10`: each number is led by its length. */
export function naturalRank(text: string): string {
  return foldText(text).replace(/\d{1,75}/g, (digits) => {
    const significant = digits.replace(/^0+/, '');
    return `0${String.fromCharCode(48 + significant.length)}${significant}`;
  });
}

function decimalRank(negative: boolean, whole: string, fraction: string): string {
  const magnitude = String(whole.length).padStart(3, '0') + whole + fraction;
  if (!negative || whole + fraction === '') return `p${magnitude}`;
  return `n${magnitude.replace(/\d/g, (digit) => String(9 - Number(digit)))}~`;
}

/** Orders text as the databases do: by its UTF-8 bytes. */
export function compareText(a: string, b: string): number {
  return Buffer.compare(Buffer.from(a), Buffer.from(b));
}
