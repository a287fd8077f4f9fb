import { usage } from './errors.js';
import { millisecondsIn } from './spans.js';

export const TIME_FORMS =
  'a revision number, a span such as 90m, 2h or 7d, today, yesterday, a date such as 2031-05-17, or a time such as 2031-05-17T14:30, 2031-05-17T14:30Z or 2031-05-17T14:30+02:00';

const ISO = /^(\d{4})-(\d\d)-(\d\d)(?:[T ](\d\d):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)? ?(Z|[+-]\d\d(?::?[0-5]\d)?)?)?$/i;
const DAYS_AGO = new Map([
  ['today', 0],
  ['yesterday', 1],
]);
const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;

/** Which end of a period a time is. A day stands for its first moment as `since`, and for its last as `until`. */
export type End = 'since' | 'until';

function endOfDay(year: number, month: number, day: number, end: End): Date {
  return end === 'since' ? new Date(year, month, day) : new Date(new Date(year, month, day + 1).getTime() - 1);
}

function offsetMs(zone: string): number {
  const [, sign, hours = 0, minutes = 0] = /([+-])(\d\d):?(\d\d)?/.exec(zone) ?? [];
  return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * MINUTE_MS;
}

/** The moments at which local clocks show what UTC shows at `wall`: none or two, where they are put forward or back. */
function localMoments(wall: number): number[] {
  const shifted = (near: number) => wall + new Date(near).getTimezoneOffset() * MINUTE_MS;
  return [...new Set([wall - DAY_MS, wall + DAY_MS].map(shifted))].filter((moment) => shifted(moment) === moment);
}

/** The moment that a text stands for, in the local zone unless it names one. */
export function parseTime(text: string, end: End, now = new Date()): Date {
  const refusal = (why = '') => usage(`${end} must be ${TIME_FORMS}${why}`, { details: { parameter: end } });
  const span = millisecondsIn(text);
  if (span !== undefined) return new Date(now.getTime() - span);
  const daysAgo = DAYS_AGO.get(text.toLowerCase());
  if (daysAgo !== undefined) return endOfDay(now.getFullYear(), now.getMonth(), now.getDate() - daysAgo, end);

  const [, year, month, day, hour, minute = '00', second = '00', fraction = '', zone] = ISO.exec(text) ?? [];
  const spelled = `${year}-${month}-${day}T${hour ?? '00'}:${minute}:${second}.${fraction.padEnd(3, '0').slice(0, 3)}Z`;
  const wall = Date.parse(spelled);
  // The parser takes February 30 for a day in March.
  if (Number.isNaN(wall) || new Date(wall).toISOString() !== spelled || Number(year) < 1000) throw refusal();
  if (hour === undefined) return endOfDay(Number(year), Number(month) - 1, Number(day), end);
  if (zone !== undefined) return new Date(wall - offsetMs(zone));
  const [moment, another] = localMoments(wall);
  if (moment !== undefined && another === undefined) return new Date(moment);
  throw refusal(`; the clocks here show ${text} ${moment === undefined ? 'never' : 'twice'}, so name a zone`);
}

/** The same time in a form that means the same in every zone. A span and a revision already do. */
export function inAnyZone(given: unknown, end: End): unknown {
  const isLocal = typeof given === 'string' && !/^\d+$/.test(given) && millisecondsIn(given) === undefined;
  return isLocal ? parseTime(given, end).toISOString() : given;
}
