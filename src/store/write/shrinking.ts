import { differenceOf, rebuild } from '../../base/difference.js';
import { versionOf } from '../../base/digest.js';
import { hasCode, SystemFailure } from '../../base/errors.js';
import { isDocumentKey } from '../../document/keys.js';
import { MAX_DOCUMENT_BYTES } from '../../document/text.js';
import type { Sql } from '../backend.js';
import { chainOf } from '../queries/differences.js';
import { IS_LARGE, LEAST_BYTES_FOR_DIFFERENCE, type Row } from '../schema.js';
import type { Head, Snapshot } from '../snapshot.js';
import { INLINE_BYTES } from './staging.js';

/**
 * Every 16th version is described afresh by the one 16 writes later, every 256th by the one 256 later, and so on.
 * So the way from any version to a whole one grows with the logarithm of the number of writes.
 */
const STRIDE = 16;

/** The versions that one key had in one commit: the head before it, any in between, and the head after it. */
export interface Succession {
  first: Head;
  between: Head[];
  last: Head;
}

/**
 * Keeps the replaced versions of a large document as differences from its new head. A difference always rests on a
 * version that is a head when it is made, and heads are whole, so no chain can close on itself.
 * Returns the versions whose large content is no longer needed.
 */
export async function shrinkHistory(
  database: Snapshot,
  read: (head: Head) => Promise<Buffer>,
  { first, between, last }: Succession,
): Promise<string[]> {
  const { sql } = database;
  const head = await read(last);
  const describeByHead = (version: string, generation: number, bytes: Buffer): Row<'differences'> | undefined => {
    const difference = differenceOf(bytes, head, Math.min(bytes.length / 2, INLINE_BYTES));
    const pieces = JSON.stringify(difference?.pieces);
    // The whole bytes are about to go, so nothing is taken on trust.
    if (!difference || pieces.length > bytes.length / 4 || !rebuild(bytes.length, [difference], head).equals(bytes))
      return undefined;
    return { version, base: last.version, generation, pieces, literals: difference.literals };
  };

  const generation = await generationOf(sql, first.version);
  const shrunk: Head[] = [];
  for (const old of [first, ...between]) {
    if (!mayShrink(old) || (await isSomeHead(sql, old.version))) continue;
    const bytes = await read(old).catch(unlessDamaged);
    const row = bytes && describeByHead(old.version, old === first ? generation : 0, bytes);
    if (!row) continue;
    // Emptied in place, the row would keep a page of SQLite's to itself.
    await sql.run('DELETE FROM contents WHERE version = ?', [old.version]);
    await sql.upsert('contents', [{ version: old.version, size: old.size, bytes: null }]);
    await sql.upsert('differences', [row]);
    shrunk.push(old);
  }
  if (shrunk.length === 0) return [];

  const next = generation + 1;
  for (let stride = STRIDE; next % stride === 0 && next > stride; stride *= STRIDE) {
    const version = await versionOfGeneration(sql, last.key, next - stride);
    if (version === undefined) continue;
    const chain = await chainOf(sql, version);
    if (chain?.base !== last.version) continue;
    const bytes = rebuild((await database.sizeOf(version)) ?? 0, chain.differences, head);
    const row = versionOf(bytes) === version && describeByHead(version, next - stride, bytes);
    if (row) await sql.upsert('differences', [row]);
  }
  return shrunk.filter(({ size }) => size > INLINE_BYTES).map(({ version }) => version);
}

export function mayShrink({ key, size }: Head): boolean {
  return isDocumentKey(key) && size >= LEAST_BYTES_FOR_DIFFERENCE && size <= MAX_DOCUMENT_BYTES;
}

/** A damaged version must not keep a new one from being written. */
export function unlessDamaged(error: unknown): undefined {
  if (hasCode(error, 'INTEGRITY_MISMATCH') && !(error instanceof SystemFailure)) return undefined;
  throw error;
}

async function isSomeHead(sql: Sql, version: string): Promise<boolean> {
  return (await sql.get(`SELECT 1 FROM heads WHERE version = ? AND ${IS_LARGE}`, [version])) !== undefined;
}

/** How many commits have led to a version, each leaving a difference. */
async function generationOf(sql: Sql, version: string): Promise<number> {
  const row = await sql.get<{ latest: number | null }>(
    'SELECT max(generation) AS latest FROM differences WHERE base = ?',
    [version],
  );
  return (row?.latest ?? 0) + 1;
}

async function versionOfGeneration(sql: Sql, key: string, generation: number): Promise<string | undefined> {
  const row = await sql.get<{ version: string }>(
    `SELECT h.version FROM history AS h JOIN differences AS d ON d.version = h.version
     WHERE h.key = ? AND d.generation = ? ORDER BY h.revision DESC LIMIT 1`,
    [key, generation],
  );
  return row?.version;
}
