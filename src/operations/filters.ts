import { isDateRank, rankOf } from '../document/ordering.js';
import { usage } from '../output/errors.js';
import type { Fragment } from '../store/backend.js';
import { shortened } from '../store/index-values.js';
import { allOf, fragment } from '../store/fragments.js';
import { line, list, type Parsed, prefix } from './params.js';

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

/** Text is equal as it is written, so `007` is not `7`; two dates are equal where they are the same instant. */
function equalTo(name: string, values: readonly string[]): Fragment {
  const tests = values.map((value) => {
    const rank = rankOf(value);
    return isDateRank(rank) ? fragment('rank = ?', rank) : fragment('rank = ? AND value = ?', rank, shortened(value));
  });
  const any = fragment(
    tests.map(({ text }) => `(${text})`).join(' OR '),
    ...tests.flatMap(({ parameters }) => parameters),
  );
  return allOf([
    fragment('name = ?', shortened(name)),
    ...(values.length > 1 ? [fragment('rank IN ?', values.map(rankOf))] : []),
    any,
  ]);
}

export function parseWhere(condition: string): Filter {
  const [, name, operator, value = ''] = /^([^!<>=]*[^\s!<>=]) *(!=|<=|>=|<|>|=) *(.*)$/s.exec(condition) ?? [];
  if (name === undefined || value.startsWith('=')) {
    throw usage(`${JSON.stringify(condition)} is not a condition: write name=value, or use !=, <, <=, > or >=`, {
      details: { parameter: 'where' },
    });
  }
  if (operator === '=' || operator === '!=') {
    const values = value.split(',');
    if (values.length > MAX_VALUES) throw usage(`a condition is over the limit of ${MAX_VALUES} values`);
    // A value may itself hold a comma.
    return { rows: equalTo(name, [...new Set([...values, value])]), negated: operator === '!=' };
  }
  // A number is compared with numbers only, a date with dates, and text with text.
  const rank = rankOf(value);
  const [bound, edge] = operator?.startsWith('<') ? ['>=', rank.charAt(0)] : ['<', String(Number(rank.charAt(0)) + 1)];
  return {
    rows: fragment(`name = ? AND rank ${operator} ? AND rank ${bound} ?`, shortened(name), rank, edge),
    negated: false,
  };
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
