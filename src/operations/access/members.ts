import { randomBytes } from 'node:crypto';
import { SheafError } from '../../base/errors.js';
import { ROSTER_KEY } from '../../document/keys.js';
import { ROSTER_TYPE } from '../../document/media-type.js';
import { formatRoster, hasAdmin, type Member, parseMemberName, ROLES } from '../../document/roster.js';
import { changeAt } from '../../store/queries/history.js';
import type { Snapshot } from '../../store/snapshot.js';
import { actorName } from '../core/caller.js';
import { defineRead, defineWrite, type WriteContext } from '../core/operation.js';
import { PAGING } from '../core/paging.js';
import { choice, type Parsed, parsedLine, required } from '../core/params.js';
import { checkExpectations, EXPECTATIONS } from '../core/preconditions.js';
import { historyPage } from '../history/history.js';

export const memberName = required(parsedLine("The member's name", parseMemberName));
const role = required(choice('reader, writer or admin', ROLES));

export function noSuchMember(name: string): SheafError {
  return new SheafError('NOT_FOUND', `${name} is not a member`, { details: { name }, help: ['member', 'list'] });
}

/** Replaces one member's entry with what `edit` returns, under the rule that an admin remains. */
async function editMember(
  { transaction, staging }: WriteContext,
  input: Parsed<typeof EXPECTATIONS> & { name: string },
  edit: (present: Member | undefined) => Member | undefined,
) {
  const { name } = input;
  await checkExpectations(transaction, ROSTER_KEY, await transaction.head(ROSTER_KEY), input);
  const { members, version } = await transaction.roster();
  const before = members.find((member) => member.name === name);
  const after = edit(before);
  const receipt = { name, role: (after ?? before)?.role ?? null };
  if (after?.role === before?.role) return { ...receipt, changed: false, version };
  const edited = [...members.filter((member) => member !== before), ...(after ? [after] : [])];
  if (!hasAdmin(edited)) {
    const first = members.length === 0;
    throw new SheafError(
      'LAST_ADMIN',
      first ? 'the first member must be an admin' : `${name} is the last admin; make another admin first`,
      {
        details: { name },
        help: first ? ['member', 'add', '--help'] : ['member', 'list'],
      },
    );
  }
  const head = await transaction.put(ROSTER_KEY, await staging.add(formatRoster(edited)), ROSTER_TYPE);
  return { ...receipt, changed: true, version: head.version, revision: head.revision };
}

const ADMINS_ONLY = { role: 'admin', wholeStore: true } as const;

export const memberAdd = defineWrite({
  summary: 'Add a member; the first must be an admin',
  ...ADMINS_ONLY,
  params: { name: memberName, role, ...EXPECTATIONS },
  run: (input, context) =>
    editMember(context, input, (present) => {
      const { name, role } = input;
      if (!present || present.role === role) return present ?? { name, role, id: `m${randomBytes(8).toString('hex')}` };
      throw new SheafError(
        'ALREADY_EXISTS',
        `${name} is already a member, as ${present.role}; member set-role changes that`,
        {
          details: { name, role: present.role },
          help: ['member', 'list'],
        },
      );
    }),
});

export const memberSetRole = defineWrite({
  summary: "Change a member's role",
  ...ADMINS_ONLY,
  destructive: true,
  params: { name: memberName, role, ...EXPECTATIONS },
  run: (input, context) =>
    editMember(context, input, (present) => {
      if (!present) throw noSuchMember(input.name);
      return { ...present, role: input.role };
    }),
});

export const memberRemove = defineWrite({
  summary: 'Remove a member, and revoke their tokens for good',
  ...ADMINS_ONLY,
  destructive: true,
  params: { name: memberName, ...EXPECTATIONS },
  run: (input, context) => editMember(context, input, () => undefined),
});

export const memberList = defineRead({
  summary: 'List the members and their roles',
  role: 'reader',
  wholeStore: true,
  params: {},
  async run(_input, { snapshot }) {
    const { version, members } = await snapshot.roster();
    return { version, count: members.length, members: members.map(({ name, role }) => ({ name, role })) };
  },
});

async function rosterAt(snapshot: Snapshot, version: string | null | undefined): Promise<Map<string, Member>> {
  const members = await snapshot.membersIn(version ? { version } : undefined);
  return new Map(members.map((member) => [member.id, member]));
}

function describeChange(before: Map<string, Member>, after: Map<string, Member>): string {
  const removed = [...before.values()].filter(({ id }) => !after.has(id)).map(({ name }) => `removed ${name}`);
  const others = [...after.values()].flatMap(({ id, name, role }) => {
    const old = before.get(id)?.role;
    return old === role ? [] : [old ? `changed ${name} from ${old} to ${role}` : `added ${name} as ${role}`];
  });
  return [...removed, ...others].join('; ');
}

export const memberHistory = defineRead({
  summary: 'Show who changed what in the roster, newest first',
  role: 'reader',
  wholeStore: true,
  params: PAGING,
  async run(input, { snapshot }) {
    const { count, rows, next_cursor } = await historyPage(snapshot, ROSTER_KEY, input);
    const versions = [];
    let after = await rosterAt(snapshot, rows[0]?.version);
    for (const { version, revision, action, actor, timestamp } of rows) {
      const before = await rosterAt(snapshot, (await changeAt(snapshot, ROSTER_KEY, revision - 1))?.version);
      versions.push({ version, revision, action, actor, timestamp, change: describeChange(before, after) });
      after = before;
    }
    return { count, versions, next_cursor };
  },
});

export const whoami = defineRead({
  summary: 'Show who the caller is, and what they may do',
  role: 'reader',
  params: {},
  run(_input, { caller }) {
    const { member, role, label, token } = caller;
    const expires_at = token && (token.expires_at === null ? null : new Date(token.expires_at).toISOString());
    const held = token && { token_id: token.id, prefix: token.prefix || null, expires_at, label };
    return Promise.resolve({ actor: actorName(caller), member, role, ...held });
  },
});
