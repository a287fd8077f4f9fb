import { collect } from '../../base/bytes.js';
import { damaged } from '../../base/digest.js';
import type { Backend, Parameter, Sql, Upload } from '../backend.js';
import { groupsOf, type Indexer } from '../index/indexer.js';
import { fillIndexes } from '../index/rebuild.js';
import { keptAsDifferences } from '../queries/differences.js';
import { type Row, STORED_TABLES, type TableName, TABLES } from '../schema.js';
import { Snapshot } from '../snapshot.js';
import { INLINE_BYTES } from '../write/staging.js';
import { contentProblems, storedVersions } from './verify.js';

const ROWS_PER_PAGE = 2000;

/** The rows of these can be as large as a document's change. */
const ROWS_PER_PAGE_OF: Partial<Record<TableName, number>> = { differences: 50 };

async function copyTable(table: TableName, from: Sql, to: Sql): Promise<void> {
  const { key } = TABLES[table];
  const limit = ROWS_PER_PAGE_OF[table] ?? ROWS_PER_PAGE;
  const after = `WHERE (${key.join(', ')}) > (${key.map(() => '?').join(', ')})`;
  let last: Record<string, Parameter> | undefined;
  for (;;) {
    const place = key.flatMap((column) => last?.[column] ?? []);
    const select = `SELECT * FROM ${table} ${last ? after : ''} ORDER BY ${key.join(', ')} LIMIT ${limit}`;
    const rows = await from.all<Row<TableName>>(select, place);
    await to.upsert(table, rows);
    if (rows.length < limit) return;
    last = rows.at(-1);
  }
}

/**
 * Copies a whole store into a write transaction of another, whose tables are empty, on either backend. Every digest
 * is checked on the way, and the indexes are built afresh. The caller keeps `gc` away from the source meanwhile.
 */
export async function copyStore(
  source: Snapshot,
  target: Backend,
  sql: Sql,
  indexer: Indexer,
  uploads: Upload[],
): Promise<void> {
  const [missing] = await contentProblems(source, new Map());
  if (missing?.version) throw damaged(missing.version, null, missing.key ?? undefined);
  const versions = [];
  for await (const version of storedVersions(source.sql)) versions.push(version);
  for (const group of groupsOf(versions)) {
    const differences = await keptAsDifferences(
      source.sql,
      group.map(({ version }) => version),
    );
    const rows: Row<'contents'>[] = [];
    for (const { version, size } of group) {
      const { chunks } = await source.open({ version });
      const isWhole = !differences.includes(version);
      rows.push({ version, size, bytes: isWhole && size <= INLINE_BYTES ? await collect(chunks) : null });
      if (!isWhole || size <= INLINE_BYTES) continue;
      const upload = await target.large.upload(chunks);
      uploads.push(upload);
      await upload.place(sql, version);
    }
    await sql.upsert('contents', rows);
  }
  for (const table of STORED_TABLES) if (table !== 'contents') await copyTable(table, source.sql, sql);
  await fillIndexes(new Snapshot(target, sql, source.state), indexer);
}
