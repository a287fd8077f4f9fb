import { usage } from '../../base/errors.js';
import type { Filter, Selection } from '../../store/queries/filters.js';
import type { Caller } from '../core/caller.js';
import { line, list, type Parsed, prefix } from '../core/params.js';

const MAX_FILTERS = 64;
const MAX_VALUES = 200;

export const FILTERS = {
  prefix: prefix('Only ids that start with this text'),
  type: line('Only documents of this type'),
  tag: list('Only documents with this tag'),
};

const COMPARISONS = ['<', '<=', '>', '>='] as const;

export function parseWhere(condition: string): Filter {
  const [, name, operator = '', value = ''] = /^([^!<>=]*[^\s!<>=]) *(!=|<=|>=|<|>|=) *(.*)$/s.exec(condition) ?? [];
  if (name === undefined || value.startsWith('=')) {
    throw usage(`${JSON.stringify(condition)} is not a condition: write name=value, or use !=, <, <=, > or >=`, {
      details: { parameter: 'where' },
    });
  }
  const comparison = COMPARISONS.find((each) => each === operator);
  if (comparison) {
    // A month is text to other months, and its first day to dates.
    const isMonth = /^\d{4}-(?:0[1-9]|1[0-2])$/.test(value);
    return { name, operator: comparison, values: isMonth ? [value, `${value}-01`] : [value] };
  }
  const values = value.split(',');
  if (values.length > MAX_VALUES) throw usage(`a condition is over the limit of ${MAX_VALUES} values`);
  // A value may itself hold a comma.
  const wanted = new Set([value, ...values.map((item) => item.trim())]);
  return { name, operator: operator === '=' ? '=' : '!=', values: [...wanted] };
}

/** The documents that the filters of a call name, among those that its caller may see. */
export function selectionOf(input: Parsed<typeof FILTERS> & { where?: string[] }, { scope }: Caller): Selection {
  const { prefix, type, tag = [], where = [] } = input;
  if (tag.length + where.length > MAX_FILTERS) throw usage(`the listing is over the limit of ${MAX_FILTERS} filters`);
  const equal = (name: string, value: string): Filter => ({ name, operator: '=', values: [value] });
  const filters = [
    ...(type === undefined ? [] : [equal('type', type)]),
    ...tag.map((value) => equal('tags', value)),
    ...where.map(parseWhere),
  ];
  return { filters, prefixes: [prefix, scope] };
}
