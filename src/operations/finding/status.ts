import { SheafError } from '../../base/errors.js';
import { isFolderPage, nameOf, ROSTER_KEY } from '../../document/keys.js';
import { readConflicts } from '../../git/conflicts.js';
import type { Fragment } from '../../store/backend.js';
import { allOf, countOf, fragment, startsWith } from '../../store/queries/fragments.js';
import { defineRead } from '../core/operation.js';
import { flag, integer } from '../core/params.js';
import { IS_BLOB } from '../objects/objects.js';
import { UNRESOLVED, visibleLinks } from './links.js';

export const status = defineRead({
  summary:
    "Report the bundle's health: malformed and untyped documents, unresolved links, orphans, stale documents, conflicts",
  role: 'reader',
  params: {
    check: flag('Fail with CONFLICT on malformed documents, unresolved links or conflicts'),
    limit: integer('The most rows to show of each kind; 0 is all (default 10)'),
  },
  async run({ check, limit = 10 }, { snapshot: { sql }, caller }) {
    const select = <Row>(columns: string, table: string, conditions: Fragment[], order: string) => {
      const { text, parameters } = allOf(conditions);
      return sql.all<Row>(`SELECT ${columns} FROM ${table} WHERE ${text} ORDER BY ${order}`, parameters);
    };
    const count = (table: string, conditions: Fragment[]) =>
      countOf(sql, `${table} WHERE ${allOf(conditions).text}`, allOf(conditions).parameters);
    const documents = <Row>(columns: string, condition: Fragment, order = 'id') =>
      select<Row>(columns, 'documents', [condition, ...startsWith('id', caller.scope)], order);
    const inbound = allOf([fragment("target = id || '.md' AND source <> id"), ...startsWith('source', caller.scope)]);
    const typeless = await documents<{ id: string; problem: string | null }>('id, problem', fragment('type IS NULL'));
    const unlinked = await documents<{ id: string }>(
      'id',
      fragment(`NOT EXISTS (SELECT 1 FROM links WHERE ${inbound.text})`, ...inbound.parameters),
    );
    const stale = await documents<{ id: string; stale_at: number }>(
      'id, stale_at',
      fragment('stale_at <= ?', Date.now()),
      'stale_at, id',
    );
    const missing = fragment(
      `target IN (SELECT target FROM (SELECT DISTINCT target FROM links) AS targets WHERE ${UNRESOLVED.text})`,
    );
    const unresolved = await select<{ source: string; target: string }>(
      'source, target',
      'links',
      [missing, ...visibleLinks(caller)],
      'target, source',
    );
    const found = {
      malformed: typeless.filter(({ problem }) => problem !== null),
      untyped: typeless.filter(({ id, problem }) => problem === null && !isFolderPage(id)).map(({ id }) => ({ id })),
      unresolved_links: unresolved.map(({ source, target }) => ({ from: source, to: nameOf(target) })),
      orphans: unlinked.filter(({ id }) => !isFolderPage(id)),
      stale: stale.map(({ id, stale_at }) => ({ id, stale_after: new Date(stale_at).toISOString() })),
      conflicts: await readConflicts(sql, [fragment('c.key <> ?', ROSTER_KEY), ...startsWith('c.key', caller.scope)]),
    };
    const each = <Result>(take: (rows: object[]) => Result) =>
      Object.fromEntries(Object.entries(found).map(([kind, rows]) => [kind, take(rows)])) as Record<
        keyof typeof found,
        Result
      >;
    const report = {
      docs: await count('documents', startsWith('id', caller.scope)),
      blobs: await count('heads', [...IS_BLOB, ...startsWith('key', caller.scope)]),
      ...each((rows) => rows.length),
      first: each((rows) => rows.slice(0, limit || undefined)) as typeof found,
    };
    const { malformed, unresolved_links, conflicts } = report;
    if (!check || malformed + unresolved_links + conflicts === 0) return report;
    const message = `malformed documents: ${malformed}; unresolved links: ${unresolved_links}; conflicts: ${conflicts}`;
    throw new SheafError('CONFLICT', message, { details: report, help: ['status', '--limit', '0'] });
  },
});
