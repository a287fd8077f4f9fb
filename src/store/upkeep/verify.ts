import { hasCode } from '../../base/errors.js';
import type { Sql } from '../backend.js';
import type { Indexer } from '../index/indexer.js';
import type { IndexRows } from '../index/rows.js';
import { countOf } from '../queries/fragments.js';
import type { Head, Snapshot } from '../snapshot.js';

export interface Problem {
  kind: 'database' | 'content' | 'history' | 'index';
  key: string | null;
  version: string | null;
  message: string;
}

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

export function documentHeads(sql: Sql): Promise<Head[]> {
  return sql.all<Head>("SELECT * FROM heads WHERE fold LIKE '%.md' ORDER BY key");
}

/** Hashes all content again, and compares the tables with each other and the indexes with the bytes. */
export async function findProblems(
  snapshot: Snapshot,
  indexer: Indexer,
  onProgress: (done: number) => void,
): Promise<{ versions: number; problems: Problem[] }> {
  const { sql, backend } = snapshot;
  const problems: Problem[] = (await backend.check(sql)).map((message) => ({
    kind: 'database',
    key: null,
    version: null,
    message,
  }));
  const broken = new Map<string, string>();
  let versions = 0;
  for await (const { version } of storedVersions(sql)) {
    try {
      for await (const chunk of (await snapshot.open({ version })).chunks) void chunk;
    } catch (error) {
      if (!hasCode(error, 'INTEGRITY_MISMATCH') || error.cause !== undefined) throw error;
      broken.set(
        version,
        error.details.actual === null ? 'the content is missing' : 'the content does not match its digest',
      );
    }
    onProgress(++versions);
  }
  const named = `SELECT key, version FROM heads UNION SELECT key, version FROM history WHERE version IS NOT NULL UNION SELECT key, version FROM conflict_sides`;
  const affected = await sql.all<{ key: string; version: string }>(
    `SELECT key, version FROM (${named}) AS n WHERE version IN ? OR NOT EXISTS (SELECT 1 FROM contents AS c WHERE c.version = n.version) ORDER BY key`,
    [[...broken.keys()]],
  );
  for (const { key, version } of affected)
    problems.push({ kind: 'content', key, version, message: broken.get(version) ?? 'the content is missing' });
  const unreadable = new Set(affected.map(({ version }) => version));
  for (const [version, message] of broken)
    if (!unreadable.has(version)) problems.push({ kind: 'content', key: null, version, message });
  const astray = await sql.all<{ key: string; version: string }>(
    `SELECT key, version FROM heads AS n WHERE NOT EXISTS (
       SELECT 1 FROM history AS h WHERE h.key = n.key AND h.version = n.version AND h.revision = (SELECT max(revision) FROM history WHERE key = n.key))
     UNION ALL SELECT key, version FROM history AS h WHERE version IS NOT NULL
       AND revision = (SELECT max(revision) FROM history WHERE key = h.key) AND NOT EXISTS (SELECT 1 FROM heads AS n WHERE n.key = h.key)`,
  );
  for (const row of astray)
    problems.push({ kind: 'history', ...row, message: 'the head is not the last entry of its history' });
  const documents = (await documentHeads(sql)).filter(({ version }) => !unreadable.has(version));
  for await (const rows of indexer.rowsFor(snapshot, documents))
    problems.push(...(await indexProblems(snapshot, rows)));
  return { versions, problems: [...problems, ...(await strayIndexRows(snapshot))] };
}

function indexProblem(key: string | null, message: string): Problem {
  return { kind: 'index', key, version: null, message };
}

async function indexProblems({ sql, backend }: Snapshot, expected: IndexRows): Promise<Problem[]> {
  const keys = new Map(expected.documents.map(({ id, key }) => [id, key]));
  const wrong = new Set<string>();
  for (const [table, column] of [
    ['documents', 'id'],
    ['fields', 'id'],
    ['links', 'source'],
  ] as const) {
    const stored = await sql.all<Record<string, unknown>>(`SELECT * FROM ${table} WHERE ${column} IN ?`, [
      [...keys.keys()],
    ]);
    const [ours, theirs] = [stored, expected[table] as Record<string, unknown>[]].map(
      (rows) => new Map(rows.map((row) => [JSON.stringify(row, Object.keys(row).sort()), row[column] as string])),
    );
    for (const [a, b] of [
      [ours, theirs],
      [theirs, ours],
    ])
      for (const [row, id] of a ?? []) if (!b?.has(row)) wrong.add(id);
  }
  for (const entry of expected.search) if (!(await backend.search.holds(sql, entry))) wrong.add(entry.id);
  return [...wrong].map((id) => indexProblem(keys.get(id) ?? id, 'the indexes do not match the bytes'));
}

async function strayIndexRows({ sql, backend }: Snapshot): Promise<Problem[]> {
  const stray = await sql.all<{ id: string }>(
    `SELECT id FROM documents UNION SELECT id FROM fields UNION SELECT source FROM links
     EXCEPT SELECT substr(key, 1, length(key) - 3) FROM heads WHERE fold LIKE '%.md'`,
  );
  const surplus = (await backend.search.size(sql)) > (await countOf(sql, "heads WHERE fold LIKE '%.md'"));
  return [
    ...stray.map(({ id }) => indexProblem(`${id}.md`, 'the indexes hold a document that does not exist')),
    ...(surplus ? [indexProblem(null, 'the search index holds more documents than exist')] : []),
  ];
}
