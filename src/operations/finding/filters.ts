import { usage } from '../../base/errors.js';
import { isDateRank, rankOf } from '../../document/header/ordering.js';
import type { Fragment } from '../../store/backend.js';
import { shortened } from '../../store/index/values.js';
import { allOf, fragment } from '../../store/queries/fragments.js';
import { line, list, type Parsed, prefix } from '../core/params.js';

const MAX_FILTERS = 64;
const MAX_VALUES = 200;

export const FILTERS = {
  prefix: prefix('Only ids that start with this text'),
  type: line('Only documents of this type'),
  tag: list('Only documents with this tag'),
};

/** A test on the rows of `fields`. A document passes if one of its rows does or, where `negated`, if none does. */
export interface Filter {
  rows: Fragment;
  negated: boolean;
}

/** A single value is compared as such, so that the index gives its rows in the order of their ids. */
function among(column: string, values: readonly string[]): Fragment {
  return values.length === 1 ? fragment(`${column} = ?`, ...values) : fragment(`${column} IN ?`, values);
}

/** Text is equal as it is written, so `007` is not `7`; two dates are equal where they are the same instant. */
function equalTo(name: string, values: readonly string[]): Fragment {
  const ranks = values.map(rankOf);
  const written = among('value', values.map(shortened));
  return allOf([
    fragment('name = ?', shortened(name)),
    among('rank', ranks),
    ranks.some(isDateRank) ? anyOf([written, fragment('rank IN ?', ranks.filter(isDateRank))]) : written,
  ]);
}

function anyOf(tests: readonly Fragment[]): Fragment {
  return { ...allOf(tests), text: tests.map(({ text }) => `(${text})`).join(' OR ') };
}

export function parseWhere(condition: string): Filter {
  const [, name, operator = '', value = ''] = /^([^!<>=]*[^\s!<>=]) *(!=|<=|>=|<|>|=) *(.*)$/s.exec(condition) ?? [];
  if (name === undefined || value.startsWith('=')) {
    throw usage(`${JSON.stringify(condition)} is not a condition: write name=value, or use !=, <, <=, > or >=`, {
      details: { parameter: 'where' },
    });
  }
  if (operator === '=' || operator === '!=') {
    const values = value.split(',');
    if (values.length > MAX_VALUES) throw usage(`a condition is over the limit of ${MAX_VALUES} values`);
    // A value may itself hold a comma.
    const wanted = new Set([value, ...values.map((item) => item.trim())]);
    return { rows: equalTo(name, [...wanted]), negated: operator === '!=' };
  }
  // A month is text to other months, and its first day to dates.
  const bounds = /^\d{4}-(?:0[1-9]|1[0-2])$/.test(value) ? [value, `${value}-01`] : [value];
  const inRange = anyOf(bounds.map((bound) => beyond(operator, rankOf(bound))));
  return { rows: allOf([fragment('name = ?', shortened(name)), inRange]), negated: false };
}

/** A number is compared with numbers only, a date with dates, and text with text. */
function beyond(operator: string, rank: string): Fragment {
  const kind = Number(rank.charAt(0));
  return operator.startsWith('<')
    ? fragment(`rank ${operator} ? AND rank >= ?`, rank, String(kind))
    : fragment(`rank ${operator} ? AND rank < ?`, rank, String(kind + 1));
}

export function filtersOf({ type, tag = [], where = [] }: Parsed<typeof FILTERS> & { where?: string[] }): Filter[] {
  if (tag.length + where.length > MAX_FILTERS) throw usage(`the listing is over the limit of ${MAX_FILTERS} filters`);
  const equal = (name: string, value: string) => ({ rows: equalTo(name, [value]), negated: false });
  return [
    ...(type === undefined ? [] : [equal('type', type)]),
    ...tag.map((value) => equal('tags', value)),
    ...where.map(parseWhere),
  ];
}

/** A query for the ids that pass all filters and conditions on `id`. Each part is a range of one index. */
export function matchingIds(filters: readonly Filter[], conditions: readonly Fragment[]): Fragment {
  const select = (keyword: string, table: string, own: Fragment[]) => {
    const { text, parameters } = allOf([...own, ...conditions]);
    return fragment(`${keyword} id FROM ${table} WHERE ${text}`, ...parameters);
  };
  const [first, ...others] = filters.filter(({ negated }) => !negated);
  const parts = [
    first
      ? select(filters.length === 1 ? 'SELECT DISTINCT' : 'SELECT', 'fields', [first.rows])
      : select('SELECT', 'documents', []),
    ...others.map(({ rows }) => select('INTERSECT SELECT', 'fields', [rows])),
    ...filters.filter(({ negated }) => negated).map(({ rows }) => select('EXCEPT SELECT', 'fields', [rows])),
  ];
  return fragment(parts.map(({ text }) => text).join(' '), ...parts.flatMap(({ parameters }) => parameters));
}
