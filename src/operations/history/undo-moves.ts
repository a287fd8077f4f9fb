import { foldCase } from '../../document/keys.js';
import { Relocation } from '../../document/links/relocation.js';
import type { LoggedChange } from '../../store/queries/log.js';
import type { Head } from '../../store/snapshot.js';
import { relocate } from '../documents/relocate.js';
import type { Undoable, Undoing, Undone } from './undoing.js';

/** The writes that change nothing but names and links. */
const MOVE_COMMANDS = ['move', 'doc move'];

export const HELD_BY_MOVE = 'it goes with a move that is not undone';

export interface Move {
  from: string;
  /** The change at the new key, with what the old key held as the state before it. */
  arrival: Undoable;
}

/** The moves among the changes of one revision, and what else it did. */
export function movesAmong(changes: readonly LoggedChange[]): { moves: Move[]; others: LoggedChange[] } {
  const byKey = new Map(changes.map((change) => [change.key, change]));
  const moves = changes.flatMap((change) => {
    const source = change.version === null || change.moved === change.key ? undefined : byKey.get(change.moved ?? '');
    if (!source?.old_version || source.moved === null) return [];
    return {
      from: source.key,
      arrival: { ...change, old_key: source.key, old_version: source.old_version, old_type: source.old_type },
    };
  });
  const left = new Set(moves.map(({ from }) => from));
  const reached = new Set(moves.map(({ arrival }) => arrival.key));
  // In an atomic batch, a key that was moved away may have been made anew, and one that was moved onto, deleted first.
  const others = changes.flatMap((change) => {
    const own = {
      ...change,
      ...(left.has(change.key) && { old_version: null }),
      ...(reached.has(change.key) && { version: null }),
    };
    return own.version === null && own.old_version === null ? [] : own;
  });
  return { moves, others };
}

/**
 * Undoes changes of one revision that has moves: none, unless all the moves can be undone. What nobody has touched since gets its very bytes back. With
 * `hasLaterWork`, what has been written since has its links rewritten, as by a move.
 */
export async function undoMoves(
  undoing: Undoing,
  changes: readonly LoggedChange[],
  hasLaterWork: boolean,
): Promise<void> {
  const { transaction } = undoing.context;
  const { moves, others } = movesAmong(changes);
  const plans = new Map<LoggedChange, Undone>();
  const note = (change: LoggedChange, plan: Undone | string | undefined) => {
    if (typeof plan === 'string') undoing.refuse(change, plan);
    else if (plan) plans.set(change, plan);
  };
  let relinks = hasLaterWork;
  /** A document that has changed since a plain move needs no merge: rewriting its links undoes all that the move did to it. */
  const leaveToRelinking = (change: LoggedChange, head: Head | undefined) => {
    const isLeft = MOVE_COMMANDS.includes(change.command) && head?.version !== change.version;
    relinks ||= isLeft;
    return isLeft;
  };

  for (const change of others.filter(({ version }) => version !== null)) {
    const { key } = await undoing.locate(change);
    const head = key === change.key ? await transaction.head(key) : undefined;
    if (!leaveToRelinking(change, head)) note(change, await undoing.plan(change));
  }
  const known = undoing.conflicts.length;
  const removals = [...plans].filter(([, { content }]) => !content);
  const leaving = new Set(
    [...moves.map(({ arrival }) => arrival.key), ...removals.map(([, { key }]) => key)].map(foldCase),
  );
  for (const { from, arrival } of moves) {
    const { key } = await undoing.locate(arrival);
    const head = key === arrival.key ? await transaction.head(key) : undefined;
    const rival = (await transaction.head(from)) ?? (await transaction.obstacle(from));
    if (!head) note(arrival, 'it has been moved or deleted since');
    else if (rival && !leaving.has(foldCase(rival.key))) note(arrival, `its old key ${from} has been taken since`);
    else if (!leaveToRelinking(arrival, head)) note(arrival, await undoing.merged(arrival, head));
  }
  if (undoing.conflicts.length > known) {
    for (const change of others) if (!MOVE_COMMANDS.includes(change.command)) undoing.refuse(change, HELD_BY_MOVE);
    return;
  }

  for (const [change, plan] of removals) await undoing.carryOut(change, plan);
  await moveBack(undoing, moves, relinks || known > 0, new Set([...plans.values()].map(({ key }) => key)));
  const oldKeys = new Map(moves.map(({ from, arrival }) => [arrival, from]));
  for (const [change, plan] of plans)
    if (plan.content) await undoing.carryOut(change, { ...plan, key: oldKeys.get(change) ?? plan.key });
  for (const change of others.filter(({ version }) => version === null)) await undoing.undo(change);
}

/** The `planned` keys are about to get their earlier text, so their links are left. */
async function moveBack(
  undoing: Undoing,
  moves: readonly Move[],
  relinks: boolean,
  planned: ReadonlySet<string>,
): Promise<void> {
  const { context } = undoing;
  const { transaction } = context;
  const arrivals = [];
  // A folder that moved into its parent gives its deepest keys back first, which frees the others.
  for (const { from, arrival } of moves.toSorted((a, b) => b.from.length - a.from.length)) {
    const head = await transaction.head(arrival.key);
    if (!head) continue;
    const isSpared = async ({ key, version }: Head) => {
      if (planned.has(key)) return true;
      const then = await undoing.lives.changeAt(key, arrival.revision);
      return then?.version === version && then.revision < arrival.revision;
    };
    // Where two keys were swapped, neither is free until both have left.
    const isFree = relinks && !(await transaction.head(from));
    if (isFree) await relocate(context, new Relocation(head.key, from), [head], isSpared);
    else arrivals.push({ head, arrive: await transaction.leave(head, from) });
    await undoing.settle(arrival, from);
  }
  for (const { head, arrive } of arrivals) await arrive(head);
}
