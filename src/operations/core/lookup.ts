import { SheafError } from '../../base/errors.js';
import { isDocumentKey, nameOf } from '../../document/keys.js';
import { lastMove, type PastState, pastState } from '../../store/queries/history.js';
import type { Snapshot } from '../../store/snapshot.js';
import { type Caller, inScope } from './caller.js';
import type { ReadContext } from './operation.js';
import { flag, type Parsed, point } from './params.js';
import { neverHad, readCommand } from './preconditions.js';

export const LOOKUP = {
  at: point('Read an earlier state: a version, or a revision'),
  follow: flag('Where the document has moved, read it at its new id'),
};

async function visibleMove(snapshot: Snapshot, caller: Caller, key: string) {
  const move = await lastMove(snapshot, key);
  return move && inScope(caller, move.key) ? move : undefined;
}

export async function notFound(snapshot: Snapshot, caller: Caller, key: string): Promise<SheafError> {
  const move = await visibleMove(snapshot, caller, key);
  const details = isDocumentKey(key) ? { id: nameOf(key), key } : { key };
  if (!move)
    return new SheafError('NOT_FOUND', `${nameOf(key)} does not exist`, {
      details,
      help: [isDocumentKey(key) ? 'list' : 'blobs'],
    });
  return new SheafError('NOT_FOUND', `${nameOf(key)} has moved to ${nameOf(move.key)}`, {
    details: { ...details, moved_to: nameOf(move.key) },
    help: readCommand(move.key),
  });
}

export async function stateAt(snapshot: Snapshot, key: string, at: string | number): Promise<PastState> {
  const future = typeof at === 'number' && at > snapshot.state.revision;
  const head = await snapshot.head(key);
  const isHead = head && (typeof at === 'number' ? head.revision <= at : head.version === at);
  const state = isHead ? head : await pastState(snapshot, key, at);
  if (future || !state) throw neverHad(key, at);
  return state;
}

/** The state of a key that a read is about. */
export async function lookUp(
  { snapshot, caller, attach }: ReadContext,
  key: string,
  { at, follow }: Parsed<typeof LOOKUP>,
): Promise<PastState> {
  if (at !== undefined) return stateAt(snapshot, key, at);
  const head = await snapshot.head(key);
  if (head) return head;
  const move = follow ? await visibleMove(snapshot, caller, key) : undefined;
  const moved = move && (await snapshot.head(move.key));
  if (!moved) throw await notFound(snapshot, caller, key);
  attach({ retargeted: { from: nameOf(key), to: nameOf(moved.key), revision: move.revision } });
  return moved;
}
