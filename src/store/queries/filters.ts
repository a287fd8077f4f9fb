import { isDateRank, rankOf } from '../../document/header/ordering.js';
import type { Fragment } from '../backend.js';
import { shortened } from '../index/values.js';
import { allOf, anyOf, fragment, startsWith } from './fragments.js';

export type Comparison = '<' | '<=' | '>' | '>=';

/**
 * A test of one field. A document passes if one of the field's values does or, for `!=`, if none is among them.
 * Several values are alternatives.
 */
export interface Filter {
  name: string;
  operator: '=' | '!=' | Comparison;
  values: readonly string[];
}

/** Which documents a listing or a search is about. An id must start with each of the prefixes. */
export interface Selection {
  filters: readonly Filter[];
  prefixes: readonly (string | undefined)[];
}

/** A single value is compared as such, so that the index gives its rows in the order of their ids. */
function among(column: string, values: readonly string[]): Fragment {
  return values.length === 1 ? fragment(`${column} = ?`, ...values) : fragment(`${column} IN ?`, values);
}

/** Text is equal as it is written, so `007` is not `7`; two dates are equal where they are the same instant. */
function equalTo(values: readonly string[]): Fragment {
  const ranks = values.map(rankOf);
  const dates = ranks.filter(isDateRank);
  const written = among('value', values.map(shortened));
  return allOf([among('rank', ranks), dates.length > 0 ? anyOf([written, fragment('rank IN ?', dates)]) : written]);
}

/** A number is compared with numbers only, a date with dates, and text with text. */
function beyond(operator: Comparison, bound: string): Fragment {
  const rank = rankOf(bound);
  const kind = Number(rank.charAt(0));
  return operator.startsWith('<')
    ? fragment(`rank ${operator} ? AND rank >= ?`, rank, String(kind))
    : fragment(`rank ${operator} ? AND rank < ?`, rank, String(kind + 1));
}

function rowsOf({ name, operator, values }: Filter): Fragment {
  const test =
    operator === '=' || operator === '!=' ? equalTo(values) : anyOf(values.map((bound) => beyond(operator, bound)));
  return allOf([fragment('name = ?', shortened(name)), test]);
}

/** A query for the ids of a selection that also meet more conditions on `id`. Each part is a range of one index. */
export function matchingIds({ filters, prefixes }: Selection, ...more: Fragment[]): Fragment {
  const select = (keyword: string, table: string, own: Fragment[]) => {
    const { text, parameters } = allOf([...own, ...more, ...startsWith('id', ...prefixes)]);
    return fragment(`${keyword} id FROM ${table} WHERE ${text}`, ...parameters);
  };
  const [first, ...others] = filters.filter(({ operator }) => operator !== '!=');
  const negated = filters.filter(({ operator }) => operator === '!=');
  const parts = [
    first
      ? select(filters.length === 1 ? 'SELECT DISTINCT' : 'SELECT', 'fields', [rowsOf(first)])
      : select('SELECT', 'documents', []),
    ...others.map((filter) => select('INTERSECT SELECT', 'fields', [rowsOf(filter)])),
    ...negated.map((filter) => select('EXCEPT SELECT', 'fields', [rowsOf(filter)])),
  ];
  return fragment(parts.map(({ text }) => text).join(' '), ...parts.flatMap(({ parameters }) => parameters));
}
