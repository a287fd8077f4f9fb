import { slices } from '../../base/collections.js';
import { idOf, isDocumentKey, keyOfId, nameOf, sameObject } from '../../document/keys.js';
import { isWikilink, namesReaching, type Sought, type Target } from '../../document/links/link.js';
import { isReached, type Reach } from '../../document/links/resolver.js';
import type { Fragment, Parameter, Queryable } from '../backend.js';
import { NAME_MARKS, shortened, storable } from '../index/values.js';
import type { Row } from '../schema.js';
import { allOf, among, anyOf, bound, compose, countWhere, fragment, rowsOf, startsWith } from './fragments.js';
import { linkResolver } from './keys.js';

const ROWS_AT_ONCE = 20_000;

type LinkRow = Row<'links'>;

/** Conditions on `links`. What a direct link reaches is known from its row. The others must be resolved. */
const IS_BY_NAME = fragment("target >= '/' AND target < '0'");
export const IS_NOT_BARE = allOf(startsWith('target', NAME_MARKS.other));
const IS_MENTION = allOf(startsWith('target', NAME_MARKS.mention));
export const IS_DIRECT = fragment("target < '/' OR target >= '0'");

/** One end of the links that are wanted: everything under a prefix, or these very keys. */
export type LinkEnd = { prefix: string } | { keys: readonly string[] };

export interface LinkSelection {
  from?: LinkEnd;
  to?: LinkEnd;
  /** A link is seen only if both its ends start with this. */
  scope: string;
}

export interface ResolvedLink {
  from: string;
  ordinal: number;
  /** A document's id, or what else the link reaches or asks for. */
  to: string;
  text: string;
  field: string | null;
  /** A direct link counts as reaching its document, unless the caller has asked for a check. */
  reach: Reach;
}

export function soughtBy({ source, target, form, path }: LinkRow): Sought {
  return { source: keyOfId(source), form: form as Target['form'], path: path ?? keyOfId(target) };
}

function fromSources({ from, scope }: LinkSelection): Fragment[] {
  if (!from) return startsWith('source', scope);
  const own =
    'prefix' in from ? startsWith('source', from.prefix) : [among('source', from.keys.filter(isDocumentKey).map(idOf))];
  return [...own, ...startsWith('source', scope)];
}

function directTo({ to, scope }: LinkSelection): Fragment {
  if (to && 'keys' in to)
    return allOf([among('target', to.keys.filter(isDocumentKey).map(idOf)), ...startsWith('target', scope)]);
  const ranges = startsWith('target', to?.prefix, scope);
  return allOf(ranges.length > 0 ? ranges : [IS_DIRECT]);
}

/** Those that may turn out to lead there. */
function byNameTo({ to }: LinkSelection): Fragment {
  return to && 'keys' in to ? among('target', nameTargets(to.keys, [NAME_MARKS.bare, NAME_MARKS.other])) : IS_BY_NAME;
}

function nameTargets(paths: readonly string[], marks: readonly string[]): string[] {
  const names = Array.from(new Set(paths.flatMap(namesReaching)), (name) => shortened(storable(name)));
  return marks.flatMap((mark) => names.map((name) => mark + name));
}

function isWanted({ to: end, scope }: LinkSelection, { to, reach }: ResolvedLink, row: LinkRow): boolean {
  // A name that reaches nothing is in no folder, and says only what its own document does.
  const isOnlyName = !isReached(reach) && isWikilink(soughtBy(row).form);
  if (!isOnlyName && !to.startsWith(scope)) return false;
  if (!end) return true;
  if ('prefix' in end) return to.startsWith(end.prefix);
  return end.keys.some((key) => sameObject(key, reach.to) || sameObject(key, reach.index ?? ''));
}

export interface LinkPage {
  after?: { from: string; ordinal: number };
  offset?: number;
  limit: number;
  /** Look for the documents that direct links lead to. */
  checked?: boolean;
}

type Order = readonly ('target' | 'source' | 'ordinal')[];

/** The rows that meet a condition, a group at a time. An index must give them in that order, or hold few of them. */
async function* linkRows(
  { sql }: Queryable,
  condition: Fragment,
  order: Order,
  start: Parameter[] | undefined,
  firstSize: number,
): AsyncGenerator<LinkRow[]> {
  let after = start;
  for (let size = Math.min(firstSize, ROWS_AT_ONCE); ; size = ROWS_AT_ONCE) {
    const past = after ? [fragment(`(${order.join()}) > (${order.map(() => '?').join()})`, ...after)] : [];
    const rows = await rowsOf<LinkRow>(
      sql,
      compose`SELECT * FROM links WHERE ${allOf([condition, ...past])} ORDER BY ${order.join()} LIMIT ${bound(size)}`,
    );
    yield rows;
    const last = rows.at(size - 1);
    if (!last) return;
    after = order.map((column) => last[column]);
  }
}

/** Those among the rows that are links of the selection. */
async function* resolved(
  database: Queryable,
  selection: LinkSelection,
  groups: AsyncIterable<LinkRow[]>,
  checked = false,
): AsyncGenerator<ResolvedLink[]> {
  const resolver = linkResolver(database, selection.scope);
  const isTrusted = ({ path }: LinkRow) => path === null && !checked;
  for await (const group of groups) {
    const rows = group.filter(({ target }) => !target.startsWith(NAME_MARKS.mention));
    await resolver.load(rows.filter((row) => !isTrusted(row)).map(soughtBy));
    yield rows.flatMap((row) => {
      const reach: Reach | undefined = isTrusted(row)
        ? { to: keyOfId(row.target), state: 'object' }
        : resolver.reach(soughtBy(row));
      if (!reach) return [];
      const link = {
        from: row.source,
        ordinal: row.ordinal,
        to: nameOf(reach.to),
        text: row.text,
        field: row.field,
        reach,
      };
      return isWanted(selection, link, row) ? link : [];
    });
  }
}

/** Groups of the links that are not direct and whose rows meet a condition, in no useful order. */
export function linksByName(database: Queryable, selection: LinkSelection, condition: Fragment) {
  const order: Order = selection.from ? ['source', 'ordinal'] : ['target', 'source', 'ordinal'];
  return resolved(
    database,
    selection,
    linkRows(database, allOf([condition, ...fromSources(selection)]), order, undefined, ROWS_AT_ONCE),
  );
}

/** By source, and then as they stand in it. */
export async function findLinks(
  database: Queryable,
  selection: LinkSelection,
  page: LinkPage,
): Promise<ResolvedLink[]> {
  const { after, offset = 0, limit, checked } = page;
  const { to } = selection;
  const mayLeadThere = to ? anyOf([directTo(selection), byNameTo(selection)]) : allOf([]);
  // Any link by name may lead into a folder, and sorting them all for each group would take longer than passing over the others.
  const inOrder = to && 'prefix' in to ? compose`CASE WHEN ${mayLeadThere} THEN 1 END = 1` : mayLeadThere;
  const rows = linkRows(
    database,
    allOf([inOrder, ...fromSources(selection)]),
    ['source', 'ordinal'],
    after && [after.from, after.ordinal],
    offset + limit,
  );
  const found: ResolvedLink[] = [];
  for await (const links of resolved(database, selection, rows, checked)) {
    for (const link of links) found.push(link);
    if (found.length >= offset + limit) break;
  }
  return found.slice(offset, offset + limit);
}

export async function countLinks(database: Queryable, selection: LinkSelection): Promise<number> {
  // A wikilink is a link whatever it reaches, so only a question about its end needs it resolved.
  const wikilinks = "form IN ('wiki', 'embed')";
  const certain = selection.to
    ? directTo(selection)
    : anyOf([directTo(selection), allOf([fragment(wikilinks), compose`NOT (${IS_MENTION})`])]);
  let count = await countWhere(database.sql, 'links', [certain, ...fromSources(selection)]);
  const others = selection.to ? byNameTo(selection) : allOf([IS_NOT_BARE, fragment(`NOT ${wikilinks}`)]);
  for await (const links of linksByName(database, selection, others)) count += links.length;
  return count;
}

/** The rows of the links and mentions, in documents under `scope`, that could reach any of these keys or folders. */
export async function linksThatMayReach(
  { sql }: Queryable,
  paths: readonly string[],
  scope: string,
): Promise<LinkRow[]> {
  const targets = new Set([...paths.filter(isDocumentKey).map(idOf), ...nameTargets(paths, Object.values(NAME_MARKS))]);
  const groups = [];
  for (const some of slices([...targets], ROWS_AT_ONCE))
    groups.push(await sql.all<LinkRow>('SELECT * FROM links WHERE target IN ?', [some]));
  return groups.flat().filter(({ source }) => source.startsWith(scope));
}
