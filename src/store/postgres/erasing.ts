import { timedOut } from '../../base/errors.js';
import { sleep } from '../../base/waiting.js';
import type { Connections } from './connections.js';
import { POSTGRES_TABLES } from './tables.js';

/** Small, so that it can be rewritten again and again to see whether older transactions have ended. */
const PROBE_TABLE = 'settings';
const PROBE_PAUSE_MS = 200;

/**
 * Rewrites every table without the rows that were deleted before the call, or fails. `VACUUM FULL` would only warn
 * where the role does not own a table, and would silently keep the rows that an older snapshot can see.
 */
export async function eraseDeletedRows(connections: Connections, timeoutMs: number): Promise<void> {
  const now = await connections.committing((sql) =>
    sql.get<{ id: string }>('SELECT (txid_current() % 4294967296)::text AS id'),
  );

  /** A rewritten table records the oldest transaction whose deletions it had to keep. */
  const rewrite = (table: string) =>
    connections.committing(async (sql) => {
      await sql.script(`CLUSTER ${table} USING ${table}_pkey`);
      const isClean = 'SELECT 1 FROM pg_class WHERE oid = ?::regclass AND age(relfrozenxid) <= age(?::xid)';
      return (await sql.get(isClean, [table, now?.id ?? null])) !== undefined;
    });

  const deadline = Date.now() + timeoutMs;
  for (const table of new Set([PROBE_TABLE, ...POSTGRES_TABLES.filter((name) => name !== 'state')])) {
    while (!(await rewrite(table))) {
      if (Date.now() >= deadline) throw timedOut('an older transaction or a replica to let go of the erased text');
      await sleep(PROBE_PAUSE_MS);
    }
  }
}
