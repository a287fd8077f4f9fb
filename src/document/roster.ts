import { usage } from '../base/errors.js';
import { isFields } from './header/fields.js';
import { hasControlCharacter } from './keys.js';
import { mapSides } from './merge/sides.js';

/** From the lowest to the highest. */
export const ROLES = ['reader', 'writer', 'admin'] as const;
export type Role = (typeof ROLES)[number];

export interface Member {
  name: string;
  role: Role;
  /** Random, and new at each `member add`: tokens are bound to it. */
  id: string;
}

const MAX_NAME_LENGTH = 128;

export function roleNamed(name: unknown): Role | undefined {
  return ROLES.find((role) => role === name);
}

export function allows(held: Role, needed: Role): boolean {
  return ROLES.indexOf(held) >= ROLES.indexOf(needed);
}

export function lowerRole(a: Role, b: Role): Role {
  return allows(a, b) ? b : a;
}

export function hasAdmin(members: readonly Member[]): boolean {
  return members.some(({ role }) => role === 'admin');
}

export function parseMemberName(text: string): string {
  const name = text.normalize('NFC');
  if (/^[^\s-](?:.*\S)?$/.test(name) && name.length <= MAX_NAME_LENGTH && !hasControlCharacter(name)) return name;
  throw usage(
    `a name has 1 to ${MAX_NAME_LENGTH} characters, no control character, no space at either end and no leading -`,
  );
}

/** YAML in one fixed shape, which is all that a store ever holds, so that checking a role needs no YAML parser. */
export function formatRoster(members: readonly Member[]): Buffer {
  const scalar = (text: string) =>
    /^(?!(?:true|false|null|yes|no|on|off|y|n)$)[a-z][\w.@-]*$/i.test(text) ? text : JSON.stringify(text);
  const entries = members
    .toSorted((a, b) => (a.name < b.name ? -1 : 1))
    .map(({ name, role, id }) => `  - name: ${scalar(name)}\n    role: ${role}\n    id: ${scalar(id)}\n`);
  return Buffer.from(`members:\n${entries.join('')}`);
}

/** Reads what `formatRoster` wrote. */
export function readStoredRoster(bytes: Buffer): Member[] {
  const text = (scalar = '') => (scalar.startsWith('"') ? (JSON.parse(scalar) as string) : scalar);
  const entries = bytes.toString().matchAll(/^ {2}- name: (.*)\n {4}role: (.*)\n {4}id: (.*)$/gm);
  return [...entries].map(([, name, role, id]) => ({
    name: text(name),
    role: roleNamed(role) ?? 'reader',
    id: text(id),
  }));
}

/** Checks a roster that came from outside, already parsed. An entry that was written by hand may have no id. */
export function checkRoster(parsed: unknown, idFor: (name: string) => string): Member[] {
  const entries = isFields(parsed) ? parsed.members : undefined;
  if (!Array.isArray(entries)) throw usage('it has no list of members');
  const members = entries.map((entry): Member => {
    const { name, role, id } = isFields(entry) ? entry : {};
    const known = roleNamed(role);
    if (typeof name !== 'string' || !known)
      throw usage('each member needs a name and a role of reader, writer or admin');
    return { name: parseMemberName(name), role: known, id: typeof id === 'string' ? parseMemberName(id) : idFor(name) };
  });
  const distinct = (field: 'name' | 'id') => new Set(members.map((member) => member[field])).size === members.length;
  if (!distinct('name') || !distinct('id')) throw usage('it lists a member twice');
  return members;
}

/** Member by member: a removal wins, then the lower role. `overruled` names those on whom the sides disagreed. */
export function mergeRosters(
  base: Member[],
  ours: Member[],
  theirs: Member[],
): { members: Member[]; overruled: string[] } {
  const roleIn = (side: readonly Member[]) => new Map(side.map(({ id, role }) => [id, role]));
  const roles = mapSides({ base, ours, theirs }, roleIn);
  const merged = new Map<string, Member>();
  const overruled = new Set<string>();
  // Theirs go first, so that a name which both sides added keeps the id that is already shared.
  for (const member of [...theirs, ...ours.filter(({ id }) => !roles.theirs.has(id))]) {
    const role = mapSides(roles, (side) => side.get(member.id));
    const isRemoved = role.base !== undefined && (role.ours === undefined || role.theirs === undefined);
    if (isRemoved) {
      if (member.role !== role.base) overruled.add(member.name);
      continue;
    }
    const newRoles = [role.ours, role.theirs].filter((each): each is Role => each !== undefined && each !== role.base);
    const namesake = merged.get(member.name);
    const wanted = [...(newRoles.length > 0 ? newRoles : [member.role]), ...(namesake ? [namesake.role] : [])];
    if (new Set(wanted).size > 1) overruled.add(member.name);
    merged.set(member.name, { ...(namesake ?? member), role: wanted.reduce(lowerRole) });
  }
  return { members: [...merged.values()], overruled: [...overruled] };
}
