import { randomBytes } from 'node:crypto';
import { versionOf } from '../../base/digest.js';
import { SheafError } from '../../base/errors.js';
import { millisecondsIn } from '../../base/spans.js';
import { parseFolder } from '../../document/keys.js';
import { allows, ROLES } from '../../document/roster.js';
import { addAuditEvent } from '../../store/queries/audit.js';
import { addToken, allTokens, findToken, revokeToken, type TokenRow } from '../../store/queries/tokens.js';
import { actorName, type Caller, formatToken, TOKEN_ANYWHERE } from '../core/caller.js';
import { defineRead, defineUnsharedWrite, message, type WriteContext } from '../core/operation.js';
import { choice, invalid, line, parsedLine, required } from '../core/params.js';
import { memberName, noSuchMember } from './members.js';

const DEFAULT_LIFETIME_MS = 30 * 86_400 * 1000;

function parseLifetime(text: string, name: string): number {
  const lifetime = text === 'never' ? Infinity : millisecondsIn(text);
  if (lifetime === undefined) throw invalid(name, 'a time of at most 100y, such as 90s, 15m, 12h, 30d or 4w, or never');
  return lifetime;
}

/** An empty prefix, as from a variable that is not set, must not give a token for the whole store. */
function parseScope(text: string, name: string): string {
  const folder = parseFolder(text);
  if (folder === '') throw invalid(name, 'a folder; leave it out for a token that reaches the whole store');
  return folder;
}

/** Infinity for never. A token that another token creates lasts no longer than that one. */
function expiryOf(lifetimeMs: number | undefined, now: number, { token: parent }: Caller): number {
  const latest = parent?.expires_at ?? Infinity;
  if (lifetimeMs === undefined) return Math.min(now + DEFAULT_LIFETIME_MS, latest);
  if (now + lifetimeMs <= latest) return now + lifetimeMs;
  throw new SheafError('FORBIDDEN', 'a token cannot create one that outlives it', { help: ['whoami'] });
}

/** Names and messages are shown, and kept for good. */
function withoutToken(text: string, name: string): string {
  if (TOKEN_ANYWHERE.test(text)) throw invalid(name, 'free of tokens');
  return text;
}

function auditToken({ transaction, caller }: WriteContext, action: string, token: TokenRow, why: string | undefined) {
  const { id, member, role, prefix, name } = token;
  const about = `${name === null ? '' : `${name}, `}for ${member} as ${role}${prefix && ` under ${prefix}`}`;
  const detail = why ? `${about}: ${withoutToken(why, 'message')}` : about;
  return addAuditEvent(transaction, { actor: actorName(caller), action, subject: id, member, detail });
}

function describe({ id, name, member, role, prefix, created_at, expires_at, used_at, revoked }: TokenRow) {
  const unlessRevoked = expires_at !== null && expires_at <= Date.now() ? 'expired' : 'active';
  const state = revoked ? 'revoked' : unlessRevoked;
  const time = (at: number) => new Date(at).toISOString();
  return {
    id,
    member,
    role,
    prefix: prefix || null,
    name,
    created_at: time(created_at),
    expires_at: expires_at === null ? null : time(expires_at),
    last_used: used_at === null ? null : time(used_at),
    state,
  };
}

export const tokenCreate = defineUnsharedWrite({
  summary: 'Issue a token for a member; it is shown once',
  role: 'admin',
  wholeStore: true,
  secret: ['token'],
  params: {
    member: memberName,
    name: parsedLine('What the token is for, which token list and audit show', withoutToken),
    message,
    role: choice("The most that the token may do; by default the member's role", ROLES),
    prefix: parsedLine('Confine the token to this folder', parseScope),
    expires_in: parsedLine('How long it lasts, such as 12h or 30d, or never (default 30d)', parseLifetime),
  },
  async run(input, context) {
    const { transaction, caller } = context;
    const { member: name, role, prefix = '', expires_in } = input;
    const member = (await transaction.roster()).members.find((candidate) => candidate.name === name);
    if (!member) throw noSuchMember(name);
    if (role && !allows(member.role, role)) {
      throw new SheafError(
        'FORBIDDEN',
        `${name} has the role ${member.role}, and a token cannot have a higher one than its member`,
        { help: ['member', 'list'] },
      );
    }
    const now = Date.now();
    const expiry = expiryOf(expires_in, now, caller);
    const id = randomBytes(6).toString('hex');
    const token = formatToken(transaction.state.store_id, id, randomBytes(24).toString('hex'));
    const row = {
      id,
      hash: versionOf(token),
      member: name,
      member_id: member.id,
      role: role ?? member.role,
      prefix,
      created_at: now,
      expires_at: expiry === Infinity ? null : expiry,
      revoked: 0,
      name: input.name || null,
      used_at: null,
    };
    await addToken(transaction, row);
    await auditToken(context, 'token create', row, input.message);
    return { ...describe(row), token };
  },
});

export const tokenList = defineRead({
  summary: 'List the tokens of this store, without their secrets',
  role: 'admin',
  wholeStore: true,
  params: {},
  async run(_input, { snapshot }) {
    const rows = await allTokens(snapshot);
    return { count: rows.length, tokens: rows.map(describe) };
  },
});

export const tokenRevoke = defineUnsharedWrite({
  summary: 'Revoke a token, from the very next request',
  role: 'admin',
  wholeStore: true,
  destructive: true,
  params: { id: required(line("The token's id")), message },
  async run({ id, message: why }, context) {
    const { transaction } = context;
    const token = await findToken(transaction, id);
    // What was given may be a secret, so it is not repeated.
    if (!token) throw new SheafError('NOT_FOUND', 'no token has that id', { help: ['token', 'list'] });
    await revokeToken(transaction, id);
    if (!token.revoked) await auditToken(context, 'token revoke', token, why);
    return { id, revoked: true, changed: !token.revoked };
  },
});
