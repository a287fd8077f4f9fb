import { parseDocument } from 'yaml';
import { versionOf } from '../base/digest.js';
import { hasCode, usage } from '../base/errors.js';
import { ROSTER_KEY } from '../document/keys.js';
import type { Sides } from '../document/merge/sides.js';
import { checkRoster, hasAdmin, lowerRole, type Member } from '../document/roster.js';
import { versionsOfKey } from '../store/queries/history.js';
import { hasLiveTokens } from '../store/queries/tokens.js';
import type { Snapshot } from '../store/snapshot.js';
import type { Content } from '../store/write/staging.js';
import { blobSizes, changesOfPath, stageBlobs } from './reading.js';
import type { Session } from './session.js';

const MAX_ROSTER_BYTES = 4 * 1024 * 1024;

/** The members in a roster that anybody may have written, or why it cannot be read. */
export async function readBranchRoster(
  snapshot: Snapshot,
  content: Content,
): Promise<{ members: Member[] } | { fault: string }> {
  try {
    if (content.size > MAX_ROSTER_BYTES) throw usage('it is over the limit of 4 MiB');
    const text = (await snapshot.bytes(content)).toString();
    const document = parseDocument(text, { schema: 'failsafe', logLevel: 'error', prettyErrors: false });
    if (document.errors[0]) throw usage(document.errors[0].message);
    // Every clone must give a member who was added by hand the same id.
    return { members: checkRoster(document.toJS(), (name) => `m${versionOf(name).slice(-16)}`) };
  } catch (error) {
    // The YAML library refuses a flood of aliases with a ReferenceError.
    if (error instanceof ReferenceError || hasCode(error, 'USAGE'))
      return { fault: `the roster cannot be read: ${error.message}` };
    throw error;
  }
}

/**
 * The ids of the members that any commit in a range removed. A roster that no clone would apply, as it cannot be read
 * or has no admin, removes nobody, and stands for the one before it.
 */
export async function membersRemovedBetween(
  { git, host, repository }: Session,
  from: string | null,
  to: string,
): Promise<string[]> {
  // All that follows from it is that their tokens are revoked.
  if (!(await host.store.read(hasLiveTokens))) return [];
  const changes = await changesOfPath(git, from, to, ROSTER_KEY);
  const sizes = await blobSizes(
    git,
    changes.flatMap(({ before, after }) => [before ?? [], after ?? []].flat()),
  );
  const readable = new Map([...sizes].filter(([, size]) => size <= MAX_ROSTER_BYTES));
  const idsByBlob = new Map<string | undefined, string[]>();
  for (const [oid, content] of await stageBlobs(git, repository, host.staging, readable, () => undefined)) {
    const roster = await host.store.read((snapshot) => readBranchRoster(snapshot, content));
    if ('members' in roster && hasAdmin(roster.members))
      idsByBlob.set(
        oid,
        roster.members.map(({ id }) => id),
      );
  }

  const removed = new Set<string>();
  const standIns = new Map<string | undefined, string[]>();
  for (const { before, after } of changes) {
    const earlier = idsByBlob.get(before) ?? standIns.get(before) ?? [];
    const later = idsByBlob.get(after);
    if (later) for (const id of earlier.filter((each) => !later.includes(each))) removed.add(id);
    else standIns.set(after, earlier);
  }
  return [...removed];
}

/** A rewritten branch may hold an old roster. Nobody whom this store has seen removed or demoted regains anything by it. */
export async function withoutRegainedAccess(
  snapshot: Snapshot,
  { base, ours, theirs }: Sides<readonly Member[]>,
): Promise<Member[]> {
  const former = new Set<string>();
  for (const version of await versionsOfKey(snapshot, ROSTER_KEY))
    for (const { id } of await snapshot.membersIn({ version })) former.add(id);
  const roles = new Map([...ours, ...base].map(({ id, role }) => [id, role]));
  return theirs
    .filter(({ id }) => roles.has(id) || !former.has(id))
    .map((member) => ({ ...member, role: lowerRole(member.role, roles.get(member.id) ?? member.role) }));
}

/** The `member` command after which the two rosters merge into one with an admin. */
export function commandThatKeepsAnAdmin(ours: readonly Member[], theirs: readonly Member[]): string[] {
  const admin = theirs.find(({ role }) => role === 'admin')?.name;
  const has = (side: readonly Member[], name: string) => side.some((member) => member.name === name);
  if (admin !== undefined && has(ours, admin)) return ['member', 'set-role', admin, 'admin'];
  // With no admin on the branch, only a name that is new to both sides is sure to keep its role.
  let name = admin ?? 'admin';
  for (let count = 2; admin === undefined && has([...ours, ...theirs], name); count++) name = `admin${count}`;
  return ['member', 'add', name, '--role', 'admin'];
}
