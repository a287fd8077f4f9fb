import type { Queryable } from '../backend.js';
import type { Row } from '../schema.js';

const REQUEST_LIFETIME_MS = 7 * 24 * 60 * 60 * 1000;

/** A request id, with the outcome of its first call in JSON. */
export type KeptRequest = Row<'requests'>;

export function dropExpiredRequests({ sql }: Queryable, most = Number.MAX_SAFE_INTEGER): Promise<void> {
  const oldest = 'SELECT caller, id FROM requests WHERE created_at < ? ORDER BY created_at LIMIT ?';
  return sql.run(`DELETE FROM requests WHERE (caller, id) IN (${oldest})`, [Date.now() - REQUEST_LIFETIME_MS, most]);
}

/** Rewrites the kept outcomes that may quote documents: those with the results of a batch, or with warnings. */
export async function rewriteQuotingOutcomes({ sql }: Queryable, rewrite: (outcome: string) => string): Promise<void> {
  const patterns = ['%"results":%', '%"warnings":[{%'];
  const rows = await sql.all<KeptRequest>('SELECT * FROM requests WHERE outcome LIKE ? OR outcome LIKE ?', patterns);
  for (const row of rows) await sql.upsert('requests', [{ ...row, outcome: rewrite(row.outcome) }]);
}
