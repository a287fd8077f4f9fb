import { slices } from '../../base/collections.js';
import { foldText } from '../../document/folding.js';
import { type Moment, momentOf } from '../../document/header/dates.js';
import { textOf } from '../../document/header/fields.js';
import { instantRank, KIND, MAX_RANK_LENGTH, rankOf } from '../../document/header/ordering.js';
import type { Fragment, Queryable } from '../backend.js';
import { isShortened, shortened, TAG, tagRank, TAGS_AS_ONE } from '../index/values.js';
import { documentRows, valuesInRow } from './documents.js';
import { allOf, among, anyOf, compose, contains, fragment, joined, rowsOf, startsWith } from './fragments.js';
import { isHeadField, valuesOf } from './values.js';
import { isReady } from './work.js';

export type Comparison = '<' | '<=' | '>' | '>=';

export function isComparison(operator: string): operator is Comparison {
  return /^[<>]=?$/.test(operator);
}

/** A document passes if one of a field's values does or, where the filter is negated, if none does. */
export interface Filter {
  name: string;
  /** `~` is "contains", `any` is "has a value", and `tag` is about the tags of both the header and the prose. `ready` is about work, and its value is the caller's scope. */
  test: '=' | '~' | Comparison | 'any' | 'tag' | 'ready';
  /** Alternatives. */
  values: readonly string[];
  negated?: boolean;
}

/** Which documents a listing or a search is about. An id must start with each of the prefixes. */
export interface Selection {
  filters: readonly Filter[];
  prefixes: readonly (string | undefined)[];
}

/** Sorts after the day that ends a date's rank. */
const AFTER_ANY_DAY = '~';
/** No zone is as far as this from UTC. */
const TWO_DAYS = 48 * 3600 * 1000;

/** A number is compared with numbers only, a date with dates, and text with text. */
function compared(operator: Comparison, value: string): Fragment {
  const moment = momentOf(value);
  if (moment) return comparedWithDate(operator, moment);
  const rank = rankOf(value);
  const kind = Number(rank.charAt(0));
  return operator.startsWith('<')
    ? fragment(`rank ${operator} ? AND rank >= ?`, rank, String(kind))
    : fragment(`rank ${operator} ? AND rank < ?`, rank, String(kind + 1));
}

/** A date with a time is an instant. One without covers that whole day, in whatever zone a value was written. */
function comparedWithDate(operator: '=' | Comparison, { instant, day, hasTime }: Moment): Fragment {
  const own = instantRank(instant);
  const [first, last] = hasTime
    ? [own, own + AFTER_ANY_DAY]
    : [instantRank(instant - TWO_DAYS), instantRank(instant + TWO_DAYS)];
  const [from, to] = {
    '=': [first, last],
    '<': [KIND.date, hasTime ? first : last],
    '<=': [KIND.date, last],
    '>': [hasTime ? last : first, KIND.text],
    '>=': [first, KIND.text],
  }[operator];
  const range = fragment('rank >= ? AND rank < ?', from ?? '', to ?? '');
  return hasTime ? range : allOf([range, fragment(`substr(rank, ${own.length + 1}) ${operator} ?`, day)]);
}

/** Text is equal as it is written, so `007` is not `7`. */
function equalTo(values: readonly string[]): Fragment {
  const texts = values.filter((value) => !momentOf(value));
  const asWritten = allOf([among('rank', texts.map(rankOf)), among('value', texts.map(shortened))]);
  const dates = values.flatMap((value) => momentOf(value) ?? []).map((moment) => comparedWithDate('=', moment));
  return anyOf([...(texts.length > 0 ? [asWritten] : []), ...dates]);
}

/** The tag itself, and those nested in it. `0` is the character after `/`. */
function taggedWith(tag: string): Fragment {
  const rank = tagRank(tag);
  const asOne = tag.includes(' ') ? [fragment('name = ? AND rank = ?', TAGS_AS_ONE, rank)] : [];
  const own = fragment(
    'name = ? AND rank >= ? AND rank < ? AND (rank = ? OR rank > ?)',
    TAG,
    rank,
    `${rank}0`,
    rank,
    `${rank}/`,
  );
  return anyOf([own, ...asOne]);
}

/** A map has a value if any field inside it has. */
function hasValue(name: string): Fragment {
  return allOf([
    anyOf([fragment('name = ?', shortened(name)), ...startsWith('name', `${name}.`)]),
    fragment("value <> ''"),
  ]);
}

/** A rank is folded text, but for its numbers and its end, so the index only finds the values worth looking at. */
async function idsContaining(database: Queryable, { name, values }: Filter): Promise<string[]> {
  const { sql } = database;
  const needles = values.map(foldText);
  const longestPiece = (needle: string) => needle.split(/\d+/).reduce((a, b) => (b.length > a.length ? b : a));
  const mayContain = anyOf([
    fragment('rank < ? OR length(rank) >= ?', KIND.text, MAX_RANK_LENGTH / 2),
    ...needles.map((needle) => contains('rank', longestPiece(needle))),
  ]);
  const rows = await rowsOf<{ id: string; value: string }>(
    sql,
    compose`SELECT id, value FROM ${await valuesOf(database, name)} WHERE ${mayContain}`,
  );
  const holds = (text: string) => {
    const folded = foldText(text);
    return needles.some((needle) => folded.includes(needle));
  };
  const found = new Set(rows.filter(({ value }) => !isShortened(value) && holds(value)).map(({ id }) => id));
  const unsure = rows.filter(({ id, value }) => isShortened(value) && !found.has(id)).map(({ id }) => id);
  for (const ids of slices([...new Set(unsure)], 5000))
    for (const row of await documentRows(database, ids))
      if (valuesInRow(row, name).map(textOf).some(holds)) found.add(row.id);
  return [...found];
}

/** What follows FROM, for the rows whose ids pass a filter, were it not negated. It ends in a condition. */
async function rowsPassing(database: Queryable, filter: Filter): Promise<Fragment> {
  const { name, test, values } = filter;
  if (test === 'ready') return compose`governed WHERE ${isReady(values[0] ?? '')}`;
  if (test === 'tag') return compose`fields WHERE (${anyOf(values.map(taggedWith))})`;
  if (test === '~') return fragment('documents WHERE id IN ?', await idsContaining(database, filter));
  if (test === 'any')
    return isHeadField(name) ? fragment('documents WHERE 1 = 1') : compose`fields WHERE ${hasValue(name)}`;
  const condition = test === '=' ? equalTo(values) : anyOf(values.map((bound) => compared(test, bound)));
  return compose`${await valuesOf(database, name)} WHERE (${condition})`;
}

/** Builds a query for the ids of a selection that also meet more conditions on `id`. */
export type IdQuery = (...more: Fragment[]) => Fragment;

const builders = new WeakMap<Selection, Promise<IdQuery>>();

/** Each part of the query is a range of one index. A selection belongs to one call, and is prepared once. */
export function matchingIds(database: Queryable, selection: Selection): Promise<IdQuery> {
  const builder = builders.get(selection) ?? prepare(database, selection);
  builders.set(selection, builder);
  return builder;
}

async function prepare(database: Queryable, { filters, prefixes }: Selection): Promise<IdQuery> {
  const sourcesOf = (some: Filter[]) => Promise.all(some.map((filter) => rowsPassing(database, filter)));
  const [first, ...others] = await sourcesOf(filters.filter(({ negated }) => !negated));
  const negated = await sourcesOf(filters.filter(({ negated }) => negated));
  return (...more) => {
    const conditions = allOf([...more, ...startsWith('id', ...prefixes)]);
    const select = (keyword: string, source: Fragment) => compose`${keyword} id FROM ${source} AND ${conditions}`;
    return joined([
      select(first && filters.length === 1 ? 'SELECT DISTINCT' : 'SELECT', first ?? fragment('documents WHERE 1 = 1')),
      ...others.map((source) => select('INTERSECT SELECT', source)),
      ...negated.map((source) => select('EXCEPT SELECT', source)),
    ]);
  };
}

/** The selection, as conditions on a column named `id` of any table. */
export async function conditionsOnId(database: Queryable, selection: Selection): Promise<Fragment[]> {
  if (selection.filters.length === 0) return startsWith('id', ...selection.prefixes);
  return [compose`id IN (${(await matchingIds(database, selection))()})`];
}

/** Whether any document under a prefix passes a filter. */
export async function anyPasses(database: Queryable, filter: Filter, scope: string): Promise<boolean> {
  const source = await rowsPassing(database, filter);
  return (
    (await rowsOf(database.sql, compose`SELECT 1 FROM ${source} AND ${allOf(startsWith('id', scope))} LIMIT 1`))
      .length > 0
  );
}
