import { collect } from '../../base/digest.js';
import type { Backend, Sql, Upload } from '../backend.js';
import { groupsOf, type Indexer } from '../index/indexer.js';
import { rebuildIndexes } from '../index/rebuild.js';
import { type Row, TABLE_NAMES, type TableName, TABLES } from '../schema.js';
import { Snapshot } from '../snapshot.js';
import { INLINE_BYTES } from '../write/staging.js';
import { storedVersions } from './verify.js';

const ROWS_PER_PAGE = 2000;

async function copyTable(table: TableName, from: Sql, to: Sql): Promise<void> {
  const { key } = TABLES[table];
  const after = `WHERE (${key.join(', ')}) > (${key.map(() => '?').join(', ')})`;
  for (let last: Record<string, string | number> | undefined; ;) {
    const place = key.flatMap((column) => last?.[column] ?? []);
    const rows = await from.all<Row<TableName>>(
      `SELECT * FROM ${table} ${last ? after : ''} ORDER BY ${key.join(', ')} LIMIT ${ROWS_PER_PAGE}`,
      place,
    );
    await to.upsert(table, rows);
    if (rows.length < ROWS_PER_PAGE) return;
    last = rows.at(-1) as Record<string, string | number>;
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
  for (const table of TABLE_NAMES)
    if (table !== 'contents' && !TABLES[table].derived) await copyTable(table, source.sql, sql);
  const versions = [];
  for await (const version of storedVersions(source.sql)) versions.push(version);
  for (const group of groupsOf(versions)) {
    const rows: Row<'contents'>[] = [];
    for (const { version, size } of group) {
      const { chunks } = await source.open({ version });
      rows.push({ version, size, bytes: size > INLINE_BYTES ? null : await collect(chunks) });
      if (size <= INLINE_BYTES) continue;
      const upload = await target.large.upload(chunks);
      uploads.push(upload);
      await upload.place(sql, version);
    }
    await sql.upsert('contents', rows);
  }
  await rebuildIndexes(new Snapshot(target, sql, source.state), sql, indexer);
}
