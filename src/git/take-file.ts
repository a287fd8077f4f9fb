import { ROSTER_KEY } from '../document/keys.js';
import { defaultType, fixedType } from '../document/media-type.js';
import { reconcile } from '../document/merge/reconcile.js';
import { formatRoster, hasAdmin, mergeRosters } from '../document/roster.js';
import { lastChangeBy } from '../store/queries/history.js';
import { lastSharedRevision } from '../store/queries/sharing.js';
import { reconcileContent, type Reconciled } from '../store/reconciling.js';
import type { Head } from '../store/snapshot.js';
import type { Provenance } from '../store/write/changes.js';
import type { Content } from '../store/write/staging.js';
import type { Transaction } from '../store/write/transaction.js';
import { creditIn } from './commit-message.js';
import { type IncomingFile, isKey } from './incoming.js';
import type { Ledger } from './ledger.js';
import { readBranchRoster, withoutRegainedAccess } from './roster-sync.js';
import type { SyncHost } from './session.js';

/** What taking in one commit's files has in common. */
export interface Intake {
  transaction: Transaction;
  host: SyncHost;
  ledger: Ledger;
  /** The new keys of moves that the other side contests, each with its old key. */
  contested: ReadonlyMap<string, string>;
  /** The bundle has no last shared commit. */
  isJoin: boolean;
  isRewritten: boolean;
}

/** The three sides of one key. `base` is the last version that both had. */
interface KeySides {
  base: string | undefined;
  ours: Head | undefined;
  theirs: Content | undefined;
}

/** Brings one key into step with the branch, or records why it cannot be. */
export async function takeFile(intake: Intake, file: IncomingFile): Promise<'taken' | 'merged' | 'conflict' | 'held'> {
  const { transaction, host, ledger } = intake;
  const { key, path, mode } = file;
  const holdBack = (reason: string) => {
    ledger.holdBack(file, reason);
    return 'held' as const;
  };
  const base = ledger.baseOf(key);
  if (base && base.path !== path) return holdBack(`the branch also has it as ${base.path}, in another Unicode form`);

  let theirs = file.content;
  if (key === ROSTER_KEY && theirs) {
    const roster = await readBranchRoster(transaction, theirs);
    if ('fault' in roster) return holdBack(roster.fault);
    theirs = await host.staging.add(formatRoster(roster.members));
  }
  const head = await transaction.head(key);
  const ours = head?.key === key ? head : undefined;
  const sides = { base: await commonVersion(intake, file, ours), ours, theirs };
  if (theirs && !ours && sides.base === undefined) {
    const obstacle = head
      ? { key: head.key, reason: 'they differ only by letter case' }
      : await transaction.obstacle(key);
    if (obstacle) return holdBack(`it cannot be stored beside ${obstacle.key}: ${obstacle.reason}`);
  }

  const theirType =
    fixedType(key) ?? file.notes.find(({ type }) => type)?.type ?? base?.content_type ?? defaultType(key);
  if (theirs) transaction.keep(theirs);
  ledger.advance(key, theirs && { key, path, mode, version: theirs.version, content_type: theirType });

  const movedFrom = intake.contested.get(key) ?? ledger.conflicts.get(key)?.moved_from ?? null;
  const isContested = movedFrom !== null && (ours === undefined) !== (theirs === undefined);
  const result = isContested ? { conflicts: [] } : await reconcileKey(intake, key, sides);
  if ('conflicts' in result) {
    const record = {
      key,
      base: sides.base ?? null,
      first_theirs: theirs?.version ?? null,
      moved_from: movedFrom,
      actors: theirActors(ledger, file),
    };
    await ledger.openConflict(record, theirType);
    return 'conflict';
  }
  ledger.conflicts.delete(key);
  const weRetyped = ours && base && ours.content_type !== base.content_type;
  if (result.content)
    await transaction.put(key, result.content, weRetyped ? ours.content_type : theirType, provenanceOf(file));
  else await transaction.remove(key, provenanceOf(file));
  return result.merged && result.content?.version !== ours?.version ? 'merged' : 'taken';
}

/** Everybody who has had a hand in the branch's side since the conflict began, as JSON. */
function theirActors(ledger: Ledger, { key, notes }: IncomingFile): string {
  const earlier = JSON.parse(ledger.conflicts.get(key)?.actors ?? '[]') as string[];
  return JSON.stringify([...new Set([...notes.flatMap(({ actor, others = [] }) => [actor, ...others]), ...earlier])]);
}

function provenanceOf({ notes }: IncomingFile): Provenance {
  const [latest] = notes;
  return {
    ...creditIn(notes),
    moved: latest?.moved !== undefined && isKey(latest.moved) ? latest.moved : undefined,
  };
}

async function reconcileKey(intake: Intake, key: string, sides: KeySides): Promise<Reconciled> {
  const { transaction, host } = intake;
  const verdict = reconcile(key, { base: sides.base, ours: sides.ours?.version, theirs: sides.theirs?.version });
  if (key !== ROSTER_KEY || verdict === 'agreed' || verdict === 'ours')
    return reconcileContent(transaction, host.staging, key, sides);

  // Even a roster that only they changed goes through the merge, which sees that an admin remains.
  const base = await transaction.membersIn(sides.base === undefined ? undefined : { version: sides.base });
  const ours = await transaction.membersIn(sides.ours);
  const arrived = await transaction.membersIn(sides.theirs);
  const theirs = intake.isRewritten
    ? await withoutRegainedAccess(transaction, { base, ours, theirs: arrived })
    : arrived;
  const { members, overruled } = mergeRosters(base, ours, theirs);
  if (!hasAdmin(members)) return { conflicts: ['no admin would remain'] };
  for (const name of overruled)
    host.warn({
      code: 'ROSTER_MERGED',
      message: `both sides changed the member ${name}: a removal won, or else the lower role`,
    });
  return { content: await host.staging.add(formatRoster(members)), merged: verdict !== 'theirs' };
}

/**
 * The last version that both sides had. That is newer than the base where the branch already has one of the writes
 * that are unpublished here, as after a backup is restored. A commit that repeats an older write, as a cherry-pick
 * does, says nothing about it.
 */
async function commonVersion(
  { transaction, ledger, isJoin }: Intake,
  { key, notes }: IncomingFile,
  ours: Head | undefined,
): Promise<string | undefined> {
  const conflict = ledger.conflicts.get(key);
  if (conflict) return conflict.base ?? undefined;
  const base = ledger.baseOf(key)?.version;
  const traces = notes.flatMap(({ trace }) => trace ?? []);
  if (ours?.version === base || traces.length === 0) return base;
  const published = await lastChangeBy(transaction, key, traces);
  if (!published || published.revision <= (await lastSharedRevision(transaction, key, base ?? null))) return base;
  const version = published.version ?? undefined;
  // What a join finds missing may have been taken off the branch on purpose, so it is not published unasked.
  return isJoin && version !== ours?.version ? undefined : version;
}
