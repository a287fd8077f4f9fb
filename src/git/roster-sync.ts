import { versionOf } from '../base/digest.js';
import { SheafError, usage } from '../base/errors.js';
import {
  checkRoster,
  formatRoster,
  hasAdmin,
  type Member,
  mergeRosters,
  readStoredRoster,
} from '../document/roster.js';
import type { Readable, Snapshot } from '../store/snapshot.js';
import type { Content, Staging } from '../store/write/staging.js';

const MAX_ROSTER_BYTES = 4 * 1024 * 1024;

/** A roster from the branch in the shape that the store keeps, or why it cannot be read. */
export async function canonicalRoster(
  snapshot: Snapshot,
  staging: Staging,
  content: Content,
): Promise<Content | string> {
  try {
    if (content.size > MAX_ROSTER_BYTES) throw usage('it is over the limit of 4 MiB');
    const { parseDocument } = await import('yaml');
    const document = parseDocument((await snapshot.bytes(content)).toString(), {
      schema: 'failsafe',
      logLevel: 'error',
      prettyErrors: false,
    });
    if (document.errors[0]) throw usage(document.errors[0].message);
    // Every clone must give a member who was added by hand the same id.
    const members = checkRoster(document.toJS(), (name) => `m${versionOf(name).slice(-16)}`);
    return await staging.add(formatRoster(members));
  } catch (error) {
    // The YAML library refuses a flood of aliases with a ReferenceError.
    const unreadable = error instanceof ReferenceError || (error instanceof SheafError && error.code === 'USAGE');
    if (unreadable) return `the roster cannot be read: ${error.message}`;
    throw error;
  }
}

export async function membersOf(snapshot: Snapshot, content: Readable | undefined): Promise<Member[]> {
  return content ? readStoredRoster(await snapshot.bytes(content)) : [];
}

/** Undefined where the result would have no admin. */
export async function mergeRosterVersions(
  snapshot: Snapshot,
  staging: Staging,
  sides: { base: Readable | undefined; ours: Readable | undefined; theirs: Readable | undefined },
): Promise<{ content: Content; overruled: string[] } | undefined> {
  const { members, overruled } = mergeRosters(
    await membersOf(snapshot, sides.base),
    await membersOf(snapshot, sides.ours),
    await membersOf(snapshot, sides.theirs),
  );
  return hasAdmin(members) ? { content: await staging.add(formatRoster(members)), overruled } : undefined;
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
