import type { Row } from '../schema.js';
import type { Snapshot } from '../snapshot.js';

/** Each end is a revision or a time. `since` leaves its revision out; all other ends are part of the period. */
export interface Period {
  since?: number | Date;
  until?: number | Date;
}

/**
 * The last revision before the first one that was made at or after a time. A revision's `clock` is the latest time of it and
 * all before it, so it never falls, even where the machine's clock was set back.
 */
export async function revisionBefore({ sql, state }: Snapshot, time: number): Promise<number> {
  if (state.clock < time) return state.revision;
  let [found, high] = [0, state.revision];
  while (found < high) {
    const middle = Math.ceil((found + high) / 2);
    // `gc` leaves gaps.
    const next = await sql.get<Row<'revisions'>>(
      'SELECT revision, clock FROM revisions WHERE revision >= ? ORDER BY revision LIMIT 1',
      [middle],
    );
    if (next && next.clock < time) found = next.revision;
    else high = middle - 1;
  }
  return found;
}

/** Gives the revision up to which `gc` may have dropped history of keys that start with each of some prefixes. */
export async function readFloors({ sql, state }: Snapshot): Promise<(...prefixes: (string | undefined)[]) => number> {
  const floors = state.floor === 0 ? [] : await sql.all<Row<'floors'>>('SELECT * FROM floors');
  return (...prefixes) => {
    const overlapping = floors.filter(({ prefix }) =>
      prefixes.every((own = '') => own.startsWith(prefix) || prefix.startsWith(own)),
    );
    return Math.max(0, ...overlapping.map(({ revision }) => revision));
  };
}
