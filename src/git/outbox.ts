import { groupBy } from '../base/collections.js';
import { foldCase, foldersOf, ROSTER_KEY } from '../document/keys.js';
import { allConflicts } from '../store/queries/conflicts.js';
import { lastMove } from '../store/queries/history.js';
import {
  heldPaths,
  touchesAny,
  type Unpublished,
  unpublishedChanges,
  unpublishedParts,
} from '../store/queries/sharing.js';
import type { Snapshot } from '../store/snapshot.js';
import type { Note } from './commit-message.js';
import type { Outgoing } from './commit.js';
import { isPassedOver, tooLarge } from './held.js';
import { isUnder, type Upstream } from './upstream.js';

export interface Held {
  key: string;
  direction: 'incoming' | 'outgoing';
  reason: string;
}

/** Why a change must not go to the branch. A `quiet` one is no failure, or is already reported as a conflict. */
interface Objection {
  reason: string;
  quiet?: true;
}

/** Finds which of some paths a new key could not be stored beside, in a clone that had them. */
function clashFinder(paths: Iterable<string>): (key: string) => string | undefined {
  const files = new Map([...paths].map((path) => [foldCase(path.normalize('NFC')), path]));
  const folders = new Map([...files].flatMap(([fold, path]) => foldersOf(fold).map((folder) => [folder, path])));
  return (key) => {
    if (files.size === 0) return undefined;
    const fold = foldCase(key);
    return folders.get(fold) ?? [fold, ...foldersOf(fold)].map((path) => files.get(path)).find(Boolean);
  };
}

/** A null `size` is a deletion, and a null `path` a key that the branch did not have at the last sync. */
export async function publicationRules(
  snapshot: Snapshot,
  upstream: Upstream,
): Promise<(change: Pick<Unpublished, 'key' | 'size' | 'path'>) => Objection | undefined> {
  const conflicts = await allConflicts(snapshot);
  const inConflict = new Set(conflicts.map(({ key }) => key));
  const held = new Map((await heldPaths(snapshot)).map((row) => [row.path, row]));
  const clashWithHeld = clashFinder(held.keys());
  const clashWithConflict = clashFinder(conflicts.filter(({ theirs }) => theirs !== null).map(({ key }) => key));
  return ({ key, size, path }) => {
    if (isUnder(upstream.exclude, key)) return { reason: 'sync.exclude covers it', quiet: true };
    if (inConflict.has(key)) return { reason: 'it is in conflict', quiet: true };
    const inPlace = held.get(path ?? clashWithHeld(key) ?? key);
    if (inPlace) {
      const reason = `the branch has ${inPlace.path} in its place: ${inPlace.reason}`;
      return size === null && isPassedOver(inPlace) ? { reason, quiet: true } : { reason };
    }
    const rival = path === null ? clashWithConflict(key) : undefined;
    if (rival !== undefined)
      return { reason: `it cannot be stored beside ${rival}, which is in conflict`, quiet: true };
    return size !== null && size > upstream.max_bytes && key !== ROSTER_KEY
      ? { reason: tooLarge(size, upstream) }
      : undefined;
  };
}

/** Gives everybody who has had a hand in an unpublished change here, with the time and the message of the last of them. */
async function readCredits(snapshot: Snapshot, { exclude }: Upstream) {
  const parts = await unpublishedParts(snapshot);
  // A message may tell of any key of its write, and so stays here if one of them does.
  const withheld = new Set<number>();
  for (const revision of new Set(parts.flatMap((part) => (part.message === null ? [] : part.revision))))
    if (await touchesAny(snapshot, revision, exclude)) withheld.add(revision);
  const byKey = groupBy(parts, ({ key }) => key);
  return ({ key, moved, version }: Unpublished): Pick<Note, 'actor' | 'others' | 'time' | 'message'> | undefined => {
    const own = [...(byKey.get(key) ?? []), ...((version !== null && byKey.get(moved ?? '')) || [])];
    const [last] = own;
    if (!last) return undefined;
    const others = [...new Set(own.map(({ actor }) => actor))].slice(1);
    const message = withheld.has(last.revision) ? undefined : (last.message ?? undefined);
    return { actor: last.actor, others: others.length > 0 ? others : undefined, time: last.timestamp, message };
  };
}

/** The local changes that can be published, and those that are held back. */
export async function readOutgoing(
  snapshot: Snapshot,
  upstream: Upstream,
  actor: string,
): Promise<{ outgoing: Outgoing[]; held: Held[] }> {
  const unpublished = await unpublishedChanges(snapshot);
  const objectionTo = await publicationRules(snapshot, upstream);
  const held: Held[] = [];
  const allowed = unpublished.filter((change) => {
    const objection = objectionTo(change);
    if (objection && !objection.quiet) held.push({ key: change.key, direction: 'outgoing', reason: objection.reason });
    return !objection;
  });
  // The name of a draft that was moved before it was ever published stays private.
  const keys = new Set(allowed.map(({ key }) => key));
  for (const row of allowed) {
    const movedOn = row.version === null && row.moved !== null && !keys.has(row.moved);
    if (movedOn) row.moved = (await lastMove(snapshot, row.key))?.key ?? null;
  }
  const creditFor = await readCredits(snapshot, upstream);
  const outgoing = allowed.map((row) => ({
    key: row.key,
    path: row.path ?? row.key,
    mode: row.mode ?? '100644',
    content: row.version === null ? undefined : { version: row.version, size: row.size ?? 0 },
    type: row.content_type ?? undefined,
    ...(creditFor(row) ?? { actor: row.actor ?? actor }),
    trace: row.trace ?? undefined,
    moved: row.moved !== null && keys.has(row.moved) ? row.moved : undefined,
    retyped: row.version === row.base,
  }));
  return { outgoing, held };
}
