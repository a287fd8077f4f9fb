import { usage } from '../../base/errors.js';
import { integer, line, type Parsed } from './params.js';

const DEFAULT_LIMIT = 100;
const NO_LIMIT = 2 ** 31 - 2;

export const PAGING = {
  limit: integer(`The most rows to return; 0 is all (default ${DEFAULT_LIMIT})`),
  cursor: line('The next_cursor of the page before'),
};

type Place = (string | number)[];

export function pageSize({ limit = DEFAULT_LIMIT }: Parsed<typeof PAGING>): number {
  return limit === 0 ? NO_LIMIT : Math.min(limit, NO_LIMIT);
}

/** The place that a cursor stands for, which must have the types of `start`; `start` itself where there is no cursor. */
export function placeOf<Start extends Place>({ cursor }: Parsed<typeof PAGING>, ...start: Start): Start {
  if (cursor === undefined) return start;
  let place: unknown;
  try {
    place = JSON.parse(Buffer.from(cursor, 'base64url').toString());
  } catch {
    place = undefined;
  }
  const fits = (part: unknown, at: number) =>
    typeof part === typeof start[at] &&
    (typeof part === 'string'
      ? part.isWellFormed() && !part.includes('\0')
      : Number.isSafeInteger(part) && Number(part) >= 0);
  if (Array.isArray(place) && place.length === start.length && place.every(fits)) return place as Start;
  throw usage('the cursor is not a next_cursor of this listing', { details: { parameter: 'cursor' } });
}

export function cursorFor(...place: Place): string {
  return Buffer.from(JSON.stringify(place)).toString('base64url');
}

/** Cuts rows that were fetched with one to spare down to the page, and gives the cursor for the rest. */
export function cutPage<Row>(
  rows: Row[],
  size: number,
  place: (last: Row) => Place,
): { rows: Row[]; next_cursor: string | undefined } {
  const last = rows.length > size ? rows[size - 1] : undefined;
  return { rows: rows.slice(0, size), next_cursor: last === undefined ? undefined : cursorFor(...place(last)) };
}

/** For rows that are all at hand. Writes between two pages can shift them. */
export function pageByOffset<Row>(all: readonly Row[], input: Parsed<typeof PAGING>) {
  const [offset] = placeOf<[number]>(input, 0);
  const end = offset + pageSize(input);
  return { rows: all.slice(offset, end), next_cursor: end < all.length ? cursorFor(end) : undefined };
}
