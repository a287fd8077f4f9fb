import { userInfo } from 'node:os';
import { versionOf } from '../../base/digest.js';
import { SheafError } from '../../base/errors.js';
import { allows, lowerRole, parseMemberName, type Role, roleNamed } from '../../document/roster.js';
import { findToken, type TokenRow } from '../../store/queries/tokens.js';
import type { Snapshot } from '../../store/snapshot.js';

/** What a caller presents. With neither a token nor an actor, it is the owner of the files. */
export interface Credentials {
  token?: string;
  actor?: string;
  /** Set by a server, where nobody is the owner. */
  needsToken?: boolean;
  /** Set for the edits in a working folder, which are trusted, and are recorded under its owner's name. */
  folderOwner?: string;
  /** What history records in place of the operation's name. */
  command?: 'checkout';
  /** A claim under which all the caller's writes are made. */
  held?: HeldClaim;
}

export interface HeldClaim {
  claim: string;
  /** It was taken with `--local`. */
  isLocal: boolean;
}

export function credentialsOf(actor: string | undefined, token: string | undefined): Credentials {
  return { actor: actor === undefined ? undefined : parseMemberName(actor), token: token?.trim() };
}

export interface Caller {
  /** The name that history records. Null for the owner, for whom it is the system user's name. */
  actor: string | null;
  /** The actor that was named beside a token. */
  label: string | null;
  member: string | null;
  role: Role;
  /** The folder, with its final `/`, outside which the caller sees nothing. Empty for the whole store. */
  scope: string;
  token: TokenRow | null;
  /** Whose request ids these are. */
  identity: string;
  /** The id of the bundle's working folder, for a local call. */
  workingFolder?: string;
}

export const TOKEN_ANYWHERE = /sheaf_([0-9a-f]{16})_([0-9a-f]{12})_[0-9a-f]{48}/;
const TOKEN = new RegExp(`^${TOKEN_ANYWHERE.source}$`);

export function formatToken(storeId: string, id: string, secret: string): string {
  return `sheaf_${storeId}_${id}_${secret}`;
}

function authRequired(reason: string, message: string): SheafError {
  return new SheafError('AUTH_REQUIRED', message, { details: { reason }, help: ['login', '--help'] });
}

/** Checks what can be told from the text alone, so that nothing else is ever sent as a token. */
export function parseToken(token: string | undefined): { storeId: string; id: string } {
  if (token === undefined) throw authRequired('missing', 'this needs a token: set SHEAF_TOKEN, or log in');
  const [, storeId, id] = TOKEN.exec(token) ?? [];
  if (storeId === undefined || id === undefined) throw authRequired('unknown', 'that is not a Sheaf token');
  return { storeId, id };
}

/** Runs inside the call's own transaction, so a revocation or a new role applies to the very next request. */
export function authenticate(
  snapshot: Snapshot,
  { token, actor, needsToken, folderOwner }: Credentials,
): Promise<Caller> {
  if (token !== undefined || needsToken)
    return snapshot.once(`token ${token ?? ''}\n${actor ?? ''}`, () => tokenHolder(snapshot, token, actor));
  if (actor !== undefined) return namedActor(snapshot, actor);
  return Promise.resolve({
    actor: folderOwner ?? null,
    label: null,
    member: null,
    role: 'admin',
    scope: '',
    token: null,
    identity: 'owner',
  });
}

async function namedActor(snapshot: Snapshot, actor: string): Promise<Caller> {
  const { version, members } = await snapshot.roster();
  const member = members.find(({ name }) => name === actor);
  if (version !== null && !member)
    throw new SheafError('FORBIDDEN', `${actor} is not a member of this bundle`, { details: { actor } });
  return {
    actor,
    label: null,
    member: member?.name ?? null,
    role: member?.role ?? 'admin',
    scope: '',
    token: null,
    identity: `actor ${actor}`,
  };
}

async function tokenHolder(snapshot: Snapshot, text: string | undefined, label: string | undefined): Promise<Caller> {
  const { storeId, id } = parseToken(text);
  if (storeId !== snapshot.state.store_id) {
    throw new SheafError('AUDIENCE_MISMATCH', 'the token was issued by another store', { help: ['login', '--help'] });
  }
  const token = await findToken(snapshot, id);
  // Digests are compared, so the time that this takes says nothing about the secret.
  if (token?.hash !== versionOf(text ?? '')) throw authRequired('unknown', 'the token is not known to this store');
  const member = (await snapshot.roster()).members.find((candidate) => candidate.id === token.member_id);
  if (token.revoked || !member)
    throw authRequired('revoked', 'the token was revoked, its member was removed, or this store is a backup');
  if (token.expires_at !== null && token.expires_at <= Date.now())
    throw authRequired('expired', 'the token has expired');
  const { name } = member;
  const role = lowerRole(roleNamed(token.role) ?? 'reader', member.role);
  return {
    actor: name,
    label: label ?? null,
    member: name,
    role,
    scope: token.prefix,
    token,
    identity: `member ${member.id} ${token.prefix}`,
  };
}

export function requireRole({ actor, role }: Caller, needed: Role): void {
  if (allows(role, needed)) return;
  throw new SheafError('FORBIDDEN', `this needs the role ${needed}, and ${actor} acts as ${role}`, {
    details: { actor, role, required: needed },
    help: ['whoami'],
  });
}

export function inScope({ scope }: Caller, key: string): boolean {
  return key.startsWith(scope);
}

/** It does not name the key: the caller may have reached it without knowing it. */
export function outOfScope({ scope }: Caller): SheafError {
  return new SheafError('FORBIDDEN', `this token reaches only keys under ${scope}`, {
    details: { prefix: scope },
    help: ['whoami'],
  });
}

/** A clash with a key that the caller may not see is reported without that key. */
export function hideOtherKeys(caller: Caller, error: unknown): unknown {
  if (!(error instanceof SheafError)) return error;
  const { key, other_key: other } = error.details;
  if (typeof other !== 'string' || inScope(caller, other)) return error;
  return new SheafError('CONFLICT', `${String(key)} cannot be stored under that name`, { details: { key } });
}

let systemUser: string | undefined;

export function actorName({ actor }: Caller): string {
  if (actor !== null) return actor;
  try {
    systemUser ??= userInfo().username;
    return systemUser;
  } catch {
    // A container may run under an id that has no name.
    return 'owner';
  }
}
