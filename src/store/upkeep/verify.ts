import { hasCode, SystemFailure } from '../../base/errors.js';
import { keyOfId } from '../../document/keys.js';
import type { Queryable, Sql } from '../backend.js';
import { type Indexer, loadForIndexing } from '../index/indexer.js';
import type { IndexRows } from '../index/rows.js';
import { FIRST_BODY_LINK, FIRST_REF_LINK } from '../index/values.js';
import { countOf } from '../queries/fragments.js';
import { blobKeys, documentHeads } from '../queries/objects.js';
import { IS_NO_DOCUMENT } from '../schema.js';
import type { Snapshot } from '../snapshot.js';

export interface Problem {
  kind: 'database' | 'content' | 'history' | 'index';
  key: string | null;
  version: string | null;
  message: string;
}

const MISSING = 'the content is missing';

/** Each stored version with its size, a page at a time. */
export async function* storedVersions(sql: Sql): AsyncGenerator<{ version: string; size: number }> {
  for (let after = ''; ;) {
    const page = await sql.all<{ version: string; size: number }>(
      'SELECT version, size FROM contents WHERE version > ? ORDER BY version LIMIT 1000',
      [after],
    );
    yield* page;
    const last = page.at(-1);
    if (!last) return;
    after = last.version;
  }
}

/** Hashes all content again, and compares the tables with each other and the indexes with the bytes. */
export async function findProblems(
  snapshot: Snapshot,
  indexer: Indexer,
  onProgress: (done: number) => void,
): Promise<{ versions: number; problems: Problem[] }> {
  const damage = await snapshot.backend.check(snapshot.sql);
  const { versions, broken } = await hashEveryVersion(snapshot, onProgress);
  const content = await contentProblems(snapshot, broken);
  const problems = [
    ...damage.map((message): Problem => ({ kind: 'database', key: null, version: null, message })),
    ...content,
    ...(await historyProblems(snapshot)),
  ];
  const unreadable = new Set(content.map(({ version }) => version));
  const documents = (await documentHeads(snapshot)).filter(({ version }) => !unreadable.has(version));
  for await (const rows of indexer.rowsFor(documents, (head) => loadForIndexing(snapshot, head)))
    problems.push(...(await indexProblems(snapshot, rows)));
  return { versions, problems: [...problems, ...(await strayIndexRows(snapshot))] };
}

/** `broken` says what is wrong with each version that cannot be read. */
async function hashEveryVersion(snapshot: Snapshot, onProgress: (done: number) => void) {
  const broken = new Map<string, string>();
  let versions = 0;
  for await (const { version } of storedVersions(snapshot.sql)) {
    try {
      for await (const chunk of (await snapshot.open({ version })).chunks) void chunk;
    } catch (error) {
      if (!hasCode(error, 'INTEGRITY_MISMATCH') || error instanceof SystemFailure) throw error;
      broken.set(version, error.details.actual === null ? MISSING : 'the content does not match its digest');
    }
    versions++;
    onProgress(versions);
  }
  return { versions, broken };
}

/** The keys whose content is missing, or is among the versions that are known to be `broken`. */
export async function contentProblems({ sql }: Queryable, broken: ReadonlyMap<string, string>): Promise<Problem[]> {
  const named = `SELECT key, version FROM heads UNION SELECT key, version FROM history WHERE version IS NOT NULL
    UNION SELECT key, version FROM conflict_sides`;
  const affected = await sql.all<{ key: string; version: string }>(
    `SELECT key, version FROM (${named}) AS n
     WHERE version IN ? OR NOT EXISTS (SELECT 1 FROM contents AS c WHERE c.version = n.version) ORDER BY key`,
    [[...broken.keys()]],
  );
  const withKeys = new Set(affected.map(({ version }) => version));
  const keyless = [...broken.keys()]
    .filter((version) => !withKeys.has(version))
    .map((version) => ({ key: null, version }));
  return [...affected, ...keyless].map((row) => ({
    kind: 'content',
    ...row,
    message: broken.get(row.version) ?? MISSING,
  }));
}

async function historyProblems({ sql }: Queryable): Promise<Problem[]> {
  const astray = await sql.all<{ key: string; version: string }>(
    `SELECT key, version FROM heads AS n WHERE NOT EXISTS (
       SELECT 1 FROM history AS h WHERE h.key = n.key AND h.version = n.version AND h.revision = (SELECT max(revision) FROM history WHERE key = n.key))
     UNION ALL SELECT key, version FROM history AS h WHERE version IS NOT NULL
       AND revision = (SELECT max(revision) FROM history WHERE key = h.key) AND NOT EXISTS (SELECT 1 FROM heads AS n WHERE n.key = h.key)`,
  );
  return astray.map((row) => ({ kind: 'history', ...row, message: 'the head is not the last entry of its history' }));
}

function indexProblem(key: string | null, message: string): Problem {
  return { kind: 'index', key, version: null, message };
}

const ID_COLUMNS = [
  ['documents', 'id'],
  ['fields', 'id'],
  ['links', 'source'],
] as const;

async function indexProblems({ sql, backend }: Snapshot, expected: IndexRows): Promise<Problem[]> {
  const keys = new Map(expected.documents.map(({ id, key }) => [id, key]));
  const wrong = new Set<string>();
  for (const [table, column] of ID_COLUMNS) {
    const idsByRow = (rows: readonly Record<string, unknown>[]) =>
      new Map(rows.map((row) => [JSON.stringify(row, Object.keys(row).sort()), String(row[column])]));
    // What follows from kinds does not follow from a document's own bytes.
    const own = table === 'links' ? ` AND (ordinal < ${FIRST_REF_LINK} OR ordinal >= ${FIRST_BODY_LINK})` : '';
    const stored = idsByRow(await sql.all(`SELECT * FROM ${table} WHERE ${column} IN ?${own}`, [[...keys.keys()]]));
    const derived = idsByRow(expected[table]);
    for (const [row, id] of stored) if (!derived.has(row)) wrong.add(id);
    for (const [row, id] of derived) if (!stored.has(row)) wrong.add(id);
  }
  for (const entry of expected.search) if (!(await backend.search.holds(sql, entry))) wrong.add(entry.id);
  return [...wrong].map((id) => indexProblem(keys.get(id) ?? id, 'the indexes do not match the bytes'));
}

async function strayIndexRows({ sql, backend }: Snapshot): Promise<Problem[]> {
  const stray = await sql.all<{ id: string }>(
    `SELECT id FROM documents UNION SELECT id FROM fields UNION SELECT source FROM links
     EXCEPT SELECT id FROM documents AS d JOIN heads AS h ON h.key = d.key`,
  );
  const surplus = (await backend.search.size(sql)) > (await countOf(sql, `heads WHERE NOT (${IS_NO_DOCUMENT})`));
  const indexed = new Set((await sql.all<{ key: string }>('SELECT key FROM blobs')).map(({ key }) => key));
  const unindexed = (await blobKeys({ sql })).filter((key) => !indexed.delete(key));
  return [
    ...[...unindexed, ...indexed].map((key) => indexProblem(key, 'the index of names does not match the blobs')),
    ...stray.map(({ id }) => indexProblem(keyOfId(id), 'the indexes hold a document that does not exist')),
    ...(surplus ? [indexProblem(null, 'the search index holds more documents than exist')] : []),
  ];
}
