import type { Difference } from '../../base/difference.js';
import type { Sql } from '../backend.js';
import type { Row } from '../schema.js';

/** Far more than any chain has. It ends the search where damage has made a cycle. */
const MAX_CHAIN = 10_000;

/** The differences that lead from a version to one that is kept whole, and that version. */
export async function chainOf(
  sql: Sql,
  version: string,
): Promise<{ differences: Difference[]; base: string } | undefined> {
  const rows = await sql.all<Pick<Row<'differences'>, 'base' | 'pieces' | 'literals'>>(
    `WITH RECURSIVE chain (step, base, pieces, literals) AS (
       SELECT 1, base, pieces, literals FROM differences WHERE version = ?
       UNION ALL SELECT step + 1, d.base, d.pieces, d.literals
       FROM chain JOIN differences AS d ON d.version = chain.base WHERE step < ${MAX_CHAIN}
     ) SELECT base, pieces, literals FROM chain ORDER BY step`,
    [version],
  );
  const last = rows.at(-1);
  if (!last) return undefined;
  return {
    differences: rows.map(({ pieces, literals }) => ({ pieces: parsePieces(pieces), literals })),
    base: last.base,
  };
}

/** Damaged text gives no pieces, and so bytes that do not have their digest. */
function parsePieces(json: string): Difference['pieces'] {
  const pairs = [...json.matchAll(/\[(-1|\d+),(\d+)\]/g)];
  return pairs.map(([, offset, length]) => [Number(offset), Number(length)]);
}

/** Those among some versions that are kept as differences. */
export async function keptAsDifferences(sql: Sql, versions: readonly string[]): Promise<string[]> {
  const rows = await sql.all<{ version: string }>('SELECT version FROM differences WHERE version IN ?', [versions]);
  return rows.map(({ version }) => version);
}
