import { SheafError, usage } from '../../base/errors.js';
import { type End, parseTime } from '../../base/times.js';
import type { ChangeFilter } from '../../store/queries/log.js';
import { type Period, readFloors, revisionBefore } from '../../store/queries/periods.js';
import type { Snapshot } from '../../store/snapshot.js';
import type { Caller } from '../core/caller.js';
import { checkInteger, checkLine, invalid, param, type Parsed, parsedLine, prefix } from '../core/params.js';

/** A time stays as it was typed, so that a repeated request with `2h` is the same request. */
const timeOrRevision = (end: End, about: string) =>
  param<string | number, string | number>('point', about, (value, name) => {
    if (typeof value === 'number' || /^\d+$/.test(checkLine(value, name))) return checkInteger(value, name);
    parseTime(checkLine(value, name), end);
    return checkLine(value, name);
  });

export const PERIOD = {
  since: timeOrRevision(
    'since',
    'After this revision, or from this time: 2h, today, yesterday, or an ISO date or instant',
  ),
  until: timeOrRevision('until', 'Up to and with this revision or time'),
};

export const CHANGE_FILTERS = {
  ...PERIOD,
  by: parsedLine('Only the changes that this actor made, wherever they made them', (value, name) => {
    if (value === '') throw invalid(name, "an actor's name");
    return value.normalize('NFC');
  }),
  prefix: prefix('Only keys that start with this text'),
};

export function periodOf({ since, until }: Parsed<typeof PERIOD>): Period {
  return {
    since: typeof since === 'string' ? parseTime(since, 'since') : since,
    until: typeof until === 'string' ? parseTime(until, 'until') : until,
  };
}

/** The changes that an input asks for, and the revision up to which `gc` has dropped some of them. */
export async function filterOf(
  snapshot: Snapshot,
  { scope }: Caller,
  input: Parsed<typeof CHANGE_FILTERS>,
): Promise<ChangeFilter & { floor: number }> {
  const { revision } = snapshot.state;
  const { since = 0, until = revision } = periodOf(input);
  const prefixes = [input.prefix, scope];
  return {
    since: typeof since === 'number' ? since : await revisionBefore(snapshot, since.getTime()),
    until: typeof until === 'number' ? Math.min(until, revision) : await revisionBefore(snapshot, until.getTime() + 1),
    notBefore: typeof since === 'number' ? undefined : since.toISOString(),
    by: input.by,
    prefixes,
    floor: (await readFloors(snapshot))(...prefixes),
  };
}

/** Refuses a start from which the answer would not be whole. */
export function checkStart(
  { state }: Snapshot,
  since: number,
  floor: number,
  command: 'log' | 'changes' = 'log',
): void {
  if (since >= floor && since <= state.revision) return;
  const isAhead = since > state.revision;
  const cause = isAhead
    ? `revision ${since} is ahead of this store; a date is written as 2031-05-17`
    : `that is older than the history that gc has left, which starts after revision ${floor}`;
  const isFollower = command === 'changes';
  throw new SheafError(
    'CONFLICT',
    isFollower ? `${cause}; read the bundle afresh, and follow from its revision` : cause,
    {
      details: { reason: isAhead ? 'ahead' : 'history_dropped', since, oldest: floor, revision: state.revision },
      help: [command, '--since', String(isFollower || isAhead ? state.revision : floor)],
    },
  );
}

export function checkOrder(input: Parsed<typeof PERIOD>): void {
  const { since, until } = periodOf(input);
  if (since !== undefined && typeof since === typeof until && Number(since) > Number(until))
    throw usage('--until is before --since');
}
