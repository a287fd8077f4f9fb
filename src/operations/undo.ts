import { ROSTER_KEY } from '../document/keys.js';
import { SheafError } from '../output/errors.js';
import { damaged } from '../store/digest.js';
import { changeAt, type PastState, sizeOf } from '../store/history.js';
import type { Row } from '../store/schema.js';
import type { Transaction } from '../store/transaction.js';
import { inScope, outOfScope } from './access.js';
import { stateAt } from './lookup.js';
import { describe, docKey } from './objects.js';
import { defineWrite } from './operation.js';
import { integer, point, required } from './params.js';
import { checkExpectations, EXPECTATIONS, staleHead } from './preconditions.js';

/** Makes a stored version the head again. */
export async function reinstate(
  transaction: Transaction,
  { key, version, content_type }: Omit<PastState, 'revision'>,
  moved?: string,
) {
  const size = (await sizeOf(transaction.unbuffered, version)) ?? (await sizeOf(transaction.sql, version));
  if (size === undefined) throw damaged(version, null, key);
  return transaction.put(key, { version, size }, content_type, { moved });
}

export const restore = defineWrite({
  summary: 'Make an earlier state of a key its new head; also undeletes',
  role: 'writer',
  destructive: true,
  params: { doc_key: docKey, to: required(point('The version or revision to go back to')), ...EXPECTATIONS },
  async run(input, { transaction }) {
    const before = await transaction.head(input.doc_key);
    await checkExpectations(transaction, input.doc_key, before, input);
    const head = await reinstate(transaction, await stateAt(transaction, input.doc_key, input.to));
    return { restore: 'written' as const, ...describe(head, head.size), changed: head !== before };
  },
});

export const revert = defineWrite({
  summary: 'Undo all that one write changed, as a new write',
  role: 'writer',
  destructive: true,
  slow: true,
  params: { revision: required(integer('The revision to undo')) },
  async run({ revision }, { transaction, caller, warn }) {
    const { sql, state } = transaction;
    const all = await sql.all<Row<'history'>>(
      "SELECT * FROM history WHERE revision = ? AND action <> 'purged' ORDER BY key",
      [revision],
    );
    if (revision <= state.floor || all.length === 0) {
      throw new SheafError('NOT_FOUND', `history has no revision ${revision}, or no longer has what came before it`, {
        details: { revision },
        help: ['changes', '--since', String(state.floor)],
      });
    }
    if (!all.every(({ key }) => inScope(caller, key))) throw outOfScope(caller);
    const rows = all.filter(({ key }) => key !== ROSTER_KEY);
    const rosterRule = 'only the member commands and sync change the roster';
    if (rows.length === 0) throw new SheafError('FORBIDDEN', rosterRule, { help: ['member', 'history'] });
    if (rows.length < all.length) warn({ code: 'ROSTER_KEPT', message: `the roster stays as it is: ${rosterRule}` });
    const undoing = [];
    for (const row of rows) {
      const latest = await changeAt(sql, row.key);
      if (latest?.revision !== revision) {
        throw staleHead(row.key, row.version, latest?.version ?? null, {
          key: row.key,
          expected_revision: revision,
          actual_revision: latest?.revision,
        });
      }
      undoing.push({ row, earlier: row.action === 'created' ? undefined : await changeAt(sql, row.key, revision - 1) });
    }
    for (const { row } of undoing)
      if (row.action === 'created') await transaction.remove(row.key, { moved: row.moved ?? undefined });
    for (const { row, earlier } of undoing) {
      if (earlier?.version) await reinstate(transaction, earlier as PastState, row.moved ?? undefined);
      else if (row.action !== 'created')
        throw new SheafError('NOT_FOUND', `history no longer has ${row.key} as it was before`, {
          details: { key: row.key },
        });
    }
    return { reverted: revision, count: rows.length, revision: transaction.revision, changed: true };
  },
});
