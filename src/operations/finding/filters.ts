import { usage } from '../../base/errors.js';
import { bareTag } from '../../document/header/tags.js';
import { type Filter, isComparison, type Selection } from '../../store/queries/filters.js';
import type { Caller } from '../core/caller.js';
import { flag, line, list, type Parsed, prefix } from '../core/params.js';

const MAX_FILTERS = 64;
const MAX_VALUES = 200;

export const WORK_FILTERS = {
  prefix: prefix('Only ids that start with this text'),
  type: line('Only documents of this type'),
  tag: list('Only documents with this tag, or one nested in it, in the header or the prose'),
  where: list('A condition on a field: k=a,b for any of the values, k!=a, k~text, k<v, k<=v, k>v, k>=v, k or !k'),
};

export const FILTERS = {
  ...WORK_FILTERS,
  ready: flag("Only work that can be claimed: open by its kind's workflow, unclaimed, and with every blocker done"),
};

const CONDITION = /^([^!<>=~]*[^\s!<>=~]) *(!=|!~|<=|>=|<|>|=|~) *(.*)$/s;
const PRESENCE = /^(!?) *([^!<>=~]*[^\s!<>=~]) *$/;
/** One with no backslash before it. */
const COMMA = /(?<!\\),/;

function unescaped(value: string): string {
  return value.replaceAll('\\,', ',');
}

function parseWhere(condition: string): Filter {
  const [, not, present] = PRESENCE.exec(condition) ?? [];
  if (present !== undefined) return { name: present, test: 'any', values: [], negated: not === '!' };
  const [, name, operator = '', value = ''] = CONDITION.exec(condition) ?? [];
  if (name === undefined || value.startsWith('=')) {
    const forms = 'write name=value, use !=, ~, <, <=, > or >=, or give name or !name alone';
    throw usage(`${JSON.stringify(condition)} is not a condition: ${forms}`, { details: { parameter: 'where' } });
  }
  if (isComparison(operator)) {
    // A month is text to other months, and its first day to dates.
    const isMonth = /^\d{4}-(?:0[1-9]|1[0-2])$/.test(value);
    return { name, test: operator, values: isMonth ? [value, `${value}-01`] : [unescaped(value)] };
  }
  const values = alternativesIn(value, name + operator);
  const test = operator.endsWith('~') ? '~' : '=';
  return { name, test, values: name === 'tags' ? values.map(bareTag) : values, negated: operator.startsWith('!') };
}

function alternativesIn(value: string, lead: string): string[] {
  const values = value.split(COMMA);
  if (values.length > MAX_VALUES) throw usage(`a condition is over the limit of ${MAX_VALUES} values`);
  if (values.slice(1).some((item) => /^\s/.test(item))) {
    const one = lead + values.join('\\,');
    const several = lead + values.map((item) => item.trim()).join(',');
    throw usage(
      `a comma before a space may be part of a value or not: write ${one} for one value, or ${several} for several`,
      {
        details: { parameter: 'where', one_value: one, several_values: several },
      },
    );
  }
  // `1,000` may be one value too.
  return [...new Set([value, ...values.map((item) => item.trim())].map(unescaped))];
}

/** The documents that the filters of a call name, among those that its caller may see. */
export function selectionOf(input: Parsed<typeof FILTERS>, { scope }: Caller): Selection {
  const { prefix, type, tag = [], where = [] } = input;
  if (tag.length + where.length > MAX_FILTERS) throw usage(`the listing is over the limit of ${MAX_FILTERS} filters`);
  const filters: Filter[] = [
    ...(type === undefined ? [] : [{ name: 'type', test: '=' as const, values: [type] }]),
    ...tag.map((value) => ({ name: 'tags', test: 'tag' as const, values: [bareTag(value)] })),
    ...where.map(parseWhere),
    ...(input.ready ? [{ name: '', test: 'ready' as const, values: [scope] }] : []),
  ];
  return { filters, prefixes: [prefix, scope] };
}
