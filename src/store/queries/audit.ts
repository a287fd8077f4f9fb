import type { Fragment } from '../backend.js';
import type { Row } from '../schema.js';
import type { Snapshot } from '../snapshot.js';
import type { Transaction } from '../write/transaction.js';
import { allOf, bound, compose, countWhere, fragment, rowsOf } from './fragments.js';
import type { Period } from './periods.js';

/** It is kept for good, so no part of it may hold a secret or a document's text. */
export interface AuditEvent {
  actor: string;
  action: string;
  subject: string;
  /** The member whom it is about. */
  member?: string;
  detail?: string;
}

export function addAuditEvent({ sql, state }: Transaction, event: AuditEvent): Promise<void> {
  const { actor, action, subject, member = null, detail = null } = event;
  return sql.run('INSERT INTO audit VALUES ((SELECT coalesce(max(id), 0) + 1 FROM audit), ?, ?, ?, ?, ?, ?, ?)', [
    new Date().toISOString(),
    state.revision,
    actor,
    action,
    subject,
    member,
    detail,
  ]);
}

/** The newest events before an id, and the number of all that are wanted. */
export async function auditEvents(
  { sql }: Snapshot,
  { member, since, until }: Period & { member?: string },
  page: { before: number; limit: number },
) {
  const conditions: Fragment[] = [];
  if (member !== undefined)
    conditions.push(
      fragment("member = ? OR replace(', ' || actor || ', ', ?, '') <> ', ' || actor || ', '", member, `, ${member}, `),
    );
  if (since !== undefined)
    conditions.push(
      typeof since === 'number' ? fragment('revision > ?', since) : fragment('timestamp >= ?', since.toISOString()),
    );
  if (until !== undefined)
    conditions.push(
      typeof until === 'number' ? fragment('revision <= ?', until) : fragment('timestamp <= ?', until.toISOString()),
    );
  const rows = await rowsOf<Row<'audit'>>(
    sql,
    compose`SELECT * FROM audit WHERE ${allOf(conditions)} AND id < ${bound(page.before)} ORDER BY id DESC LIMIT ${bound(page.limit)}`,
  );
  return { rows, count: await countWhere(sql, 'audit', conditions) };
}
