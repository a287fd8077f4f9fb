import { groupBy, slices } from '../../base/collections.js';
import { overLimit, SheafError, usage } from '../../base/errors.js';
import { nameOf, ROSTER_KEY } from '../../document/keys.js';
import { actorsOf } from '../../store/queries/authors.js';
import { changeAt, hasChangesBeyond } from '../../store/queries/history.js';
import { Lives } from '../../store/queries/lives.js';
import { changesIn, latestRevisions, type LoggedChange, REVISIONS_AT_ONCE } from '../../store/queries/log.js';
import { readFloors } from '../../store/queries/periods.js';
import { actionOf } from '../../store/write/changes.js';
import type { Transaction } from '../../store/write/transaction.js';
import { inScope, outOfScope } from '../core/caller.js';
import { defineWrite, type WriteContext } from '../core/operation.js';
import { checkInteger, flag, integer, param, type Parsed } from '../core/params.js';
import { noLongerKept } from './history.js';
import { MOST_PATCH_CHARACTERS, patchOf } from './patches.js';
import { CHANGE_FILTERS, checkOrder, checkStart, filterOf } from './period.js';
import { HELD_BY_MOVE, movesAmong, undoMoves } from './undo-moves.js';
import { type Undoable, type UndoConflict, Undoing } from './undoing.js';

const MOST_REVISIONS = 100_000;
const ROSTER_RULE = 'only the member commands and sync change the roster';

const PARAMS = {
  revision: integer('The revision to undo'),
  revisions: param<readonly (number | string)[], number[]>('integers', 'Several revisions to undo', (value, name) =>
    [value].flat().map((each) => checkInteger(each, name)),
  ),
  ...CHANGE_FILTERS,
  skip_conflicts: flag('Undo what can be undone, and list the rest'),
  with_others: flag('With by: also undo the synced changes that others had a hand in, and their part with them'),
  dry_run: flag('Show the diff that it would make, and write nothing'),
};

type Input = Parsed<typeof PARAMS>;

function namedRevisions({ revision, revisions = [] }: Input): number[] {
  return [...new Set([revision ?? [], revisions].flat())].sort((a, b) => b - a);
}

function checkCount(revisions: readonly number[]): void {
  if (revisions.length > MOST_REVISIONS)
    throw overLimit(
      'a revert is over the limit of 100,000 revisions; undo the later ones first',
      'revert_revisions',
      MOST_REVISIONS,
    );
}

/** All the changes of the named revisions, or an error. */
async function namedChanges(
  { transaction, caller }: WriteContext,
  revisions: readonly number[],
): Promise<LoggedChange[]> {
  checkCount(revisions);
  const floorOf = await readFloors(transaction);
  const changes = [];
  for (const some of slices(revisions, REVISIONS_AT_ONCE)) changes.push(await changesIn(transaction, some));
  const all = changes.flat().filter(({ action }) => action !== 'purged');
  if (!all.every(({ key }) => inScope(caller, key))) throw outOfScope(caller);
  const kept = new Set(all.map(({ revision }) => revision));
  // What gc has left of a revision may be only a part of it.
  const missing =
    revisions.find((each) => !kept.has(each)) ?? all.find(({ key, revision }) => revision <= floorOf(key))?.revision;
  if (missing === undefined) return all;
  throw new SheafError('NOT_FOUND', `history has no revision ${missing}, or no longer has what came before it`, {
    details: { revision: missing },
    help: ['log', '--limit', '20'],
  });
}

async function changesBy({ transaction, caller }: WriteContext, input: Input): Promise<LoggedChange[]> {
  const filter = await filterOf(transaction, caller, input);
  checkStart(transaction, filter.since, filter.floor);
  const revisions = await latestRevisions(transaction, filter, MOST_REVISIONS + 1);
  checkCount(revisions);
  const changes = [];
  for (const some of slices(revisions, REVISIONS_AT_ONCE)) changes.push(await changesIn(transaction, some, filter));
  return changes.flat().filter(({ action }) => action !== 'purged');
}

/** Why a change that was chosen by its actor must be left. */
async function objectionTo(transaction: Transaction, change: LoggedChange, chosen: ReadonlySet<string>, input: Input) {
  if (input.by === undefined) return undefined;
  const others = actorsOf(change).filter((actor) => actor !== input.by);
  if (others.length > 0 && change.command === 'clone')
    return `it was shared with ${others.join(', ')} before this clone, which has no earlier state of it`;
  if (others.length > 0 && !input.with_others)
    return `it was shared with ${others.join(', ')}; --with-others undoes their part too`;
  const { moved, revision } = change;
  const isHalf =
    moved !== null && !chosen.has(moved) && (await changeAt(transaction, moved, revision))?.revision === revision;
  return isHalf ? 'it is one half of a move' : undefined;
}

const movedIn = (changes: readonly LoggedChange[]) => changes.filter(({ moved }) => moved !== null).length;

/** Edits that follow one another are undone as one, so that only their sum has to merge. */
async function undoAll(undoing: Undoing, changes: readonly LoggedChange[], input: Input): Promise<void> {
  const { transaction } = undoing.context;
  const waiting: Undoable[] = [];
  const lastWaiting = new Map<string, Undoable>();
  const undoWaiting = async () => {
    for (const change of waiting.splice(0)) await undoing.undo(change);
    lastWaiting.clear();
  };
  let passed = 0;
  for (const [revision, own] of groupBy(changes, (change) => change.revision)) {
    const chosen = new Set(own.map(({ key }) => key));
    const allowed: LoggedChange[] = [];
    for (const change of own) {
      const objection = await objectionTo(transaction, change, chosen, input);
      if (objection === undefined) allowed.push(change);
      else undoing.refuse(change, objection);
    }
    if (movesAmong(own).moves.length > 0) {
      await undoWaiting();
      const hasLaterWork =
        undoing.conflicts.length > 0 || (await hasChangesBeyond(transaction, revision - 1, passed + own.length));
      if (movedIn(allowed) === movedIn(own)) await undoMoves(undoing, allowed, hasLaterWork);
      else for (const change of allowed) undoing.refuse(change, HELD_BY_MOVE);
    } else {
      // Creations come first, since undoing one may make room for a key that differs from it only by letter case.
      for (const change of allowed.sort((a, b) => Number(b.action === 'created') - Number(a.action === 'created'))) {
        const later = lastWaiting.get(change.key);
        const { old_revision, old_version, old_type } = change;
        if (later?.old_revision === revision && later.version && later.old_version) {
          Object.assign(later, { old_revision, old_version, old_type, first_revision: revision });
          continue;
        }
        const copy = { ...change };
        waiting.push(copy);
        lastWaiting.set(change.key, copy);
      }
    }
    passed += own.length;
  }
  await undoWaiting();
}

async function overlap(
  transaction: Transaction,
  conflicts: readonly UndoConflict[],
  first: UndoConflict,
  change?: LoggedChange,
) {
  const { key, revision, reason } = first;
  const head = await transaction.head(key);
  const more = conflicts.length > 1 ? ` (and ${conflicts.length - 1} more)` : '';
  return new SheafError(
    'STALE_HEAD',
    `revision ${revision} of ${nameOf(key)} cannot be undone: ${reason}${more}; nothing was written, and --skip-conflicts undoes the rest`,
    {
      details: {
        key,
        expected: change?.version ?? null,
        actual: head?.version ?? null,
        expected_revision: revision,
        actual_revision: head?.revision ?? (await changeAt(transaction, key))?.revision,
        conflicts,
      },
      help: ['log', '--prefix', key, '--since', String(revision - 1), '--patch'],
    },
  );
}

async function diffOfWrite(transaction: Transaction): Promise<string> {
  let diff = '';
  for (const change of transaction.changes) {
    if (diff.length > MOST_PATCH_CHARACTERS) return `${diff}# the rest is left out\n`;
    diff += await patchOf(transaction, change);
  }
  return diff;
}

export const revert = defineWrite({
  summary: 'Undo some writes, or all that one actor has done, as one new write; later edits by others stay',
  role: 'writer',
  destructive: true,
  slow: true,
  params: PARAMS,
  source: () => 'store',
  check(input) {
    const isFiltered = Object.keys(CHANGE_FILTERS).some((name) => name in input);
    const isByActor = input.by !== undefined && input.since !== undefined;
    if (namedRevisions(input).length > 0 ? isFiltered : !isByActor)
      throw usage('name the revisions to undo, or else give both --by and --since');
    checkOrder(input);
  },
  async run(input, context) {
    const { transaction, warn } = context;
    const named = namedRevisions(input);
    const all = await (named.length > 0 ? namedChanges(context, named) : changesBy(context, input));
    const changes = all.filter(({ key }) => key !== ROSTER_KEY);
    if (changes.length === 0 && named.length > 0)
      throw new SheafError('FORBIDDEN', ROSTER_RULE, { help: ['member', 'history'] });
    if (changes.length < all.length)
      warn({ code: 'ROSTER_KEPT', message: `the roster stays as it is: ${ROSTER_RULE}` });
    if (all.length === 0) warn({ code: 'NO_CHANGES', message: `${input.by} has made no change in that time` });
    const lost = changes.find(({ action, old_version }) => action !== 'created' && old_version === null);
    if (lost) throw noLongerKept(lost.key, lost.revision);

    await transaction.preload(changes.map(({ key }) => key));
    const undoing = new Undoing(
      context,
      await Lives.from(transaction, changes.at(-1)?.revision ?? transaction.revision),
    );
    const { allowsTwinFolders } = transaction;
    const earlier = new Map(transaction.changes.map(({ key, after }) => [key, after]));
    transaction.allowsTwinFolders = true;
    await undoAll(undoing, changes, input);
    transaction.allowsTwinFolders = allowsTwinFolders;

    const { conflicts } = undoing;
    const [first] = conflicts;
    if (first && !input.skip_conflicts)
      throw await overlap(
        transaction,
        conflicts,
        first,
        changes.find(({ key, revision }) => key === first.key && revision === first.revision),
      );
    const own = transaction.changes.filter(({ key, after }) => !earlier.has(key) || earlier.get(key) !== after);
    const count = own.length;
    return {
      reverted: named.length === 1 ? named[0] : undefined,
      revisions: [...new Set(changes.map(({ revision }) => revision))],
      count,
      keys: own.map((change) => ({ key: change.key, action: actionOf(change), moved: change.moved ?? null })),
      revision: count > 0 ? transaction.revision : transaction.state.revision,
      changed: count > 0,
      conflicts: first && conflicts,
      dry_run: input.dry_run,
      diff: input.dry_run ? await diffOfWrite(transaction) : undefined,
    };
  },
});
