import type { Member } from '../../document/roster.js';
import type { Queryable } from '../backend.js';
import type { Row } from '../schema.js';
import type { Snapshot } from '../snapshot.js';

export type TokenRow = Row<'tokens'>;

export function findToken({ unbuffered }: Snapshot, id: string): Promise<TokenRow | undefined> {
  return unbuffered.get('SELECT * FROM tokens WHERE id = ?', [id]);
}

export function allTokens({ sql }: Queryable): Promise<TokenRow[]> {
  return sql.all('SELECT * FROM tokens ORDER BY created_at, id');
}

export async function hasLiveTokens({ sql }: Queryable): Promise<boolean> {
  return (await sql.get('SELECT 1 FROM tokens WHERE revoked = 0 LIMIT 1')) !== undefined;
}

export function addToken({ sql }: Queryable, token: TokenRow): Promise<void> {
  return sql.upsert('tokens', [token]);
}

export function revokeToken({ sql }: Queryable, id: string): Promise<void> {
  return sql.run('UPDATE tokens SET revoked = 1 WHERE id = ?', [id]);
}

/** For good: a roster that later brings the same member back does not bring the tokens back. */
export function revokeTokensOf({ sql }: Queryable, memberIds: readonly string[]): Promise<void> {
  return sql.run('UPDATE tokens SET revoked = 1 WHERE revoked = 0 AND member_id IN ?', [memberIds]);
}

export function revokeTokensOfAllBut({ sql }: Queryable, members: readonly Member[]): Promise<void> {
  return sql.run('UPDATE tokens SET revoked = 1 WHERE revoked = 0 AND NOT (member_id IN ?)', [
    members.map(({ id }) => id),
  ]);
}
