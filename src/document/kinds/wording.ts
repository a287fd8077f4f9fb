import { isFields, itemsOf, textOf, type Value } from '../header/fields.js';
import { patternOfFormat } from './patterns.js';
import { shown } from './violation.js';

const MOST_VALUES_NAMED = 30;

const TYPE_NAMES: Record<string, string> = {
  string: 'text',
  number: 'a number',
  integer: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a map',
  null: 'empty',
};

const FORMAT_NAMES: Record<string, string> = {
  date: 'a date such as 2031-04-09',
  'date-time': 'a time such as 2031-04-09T14:30:00Z',
  time: 'a time of day such as 14:30:00Z',
  email: 'an email address',
  uri: 'a URL',
};

/** The words for each limit, around its number. */
const LIMITS: Record<string, [before: string, after?: string]> = {
  minimum: ['at least'],
  exclusiveMinimum: ['above'],
  maximum: ['at most'],
  exclusiveMaximum: ['below'],
  multipleOf: ['a multiple of'],
  minLength: ['of at least', 'characters'],
  maxLength: ['of at most', 'characters'],
  minItems: ['of at least', 'items'],
  maxItems: ['of at most', 'items'],
  minProperties: ['of at least', 'fields'],
  maxProperties: ['of at most', 'fields'],
};

export function listed(values: readonly Value[]): string {
  const more = values.length - MOST_VALUES_NAMED;
  return values.slice(0, MOST_VALUES_NAMED).map(textOf).join(', ') + (more > 0 ? `, and ${more} more` : '');
}

function formatName(name: string): string {
  const pattern = patternOfFormat(name);
  return pattern === undefined ? (FORMAT_NAMES[name] ?? `in the format ${name}`) : `matching ${pattern}`;
}

/** What a schema allows, as words that follow "must be". Empty where it allows anything. */
export function allowedBy(schema: Value | undefined): string {
  if (schema === false) return 'absent';
  if (!isFields(schema)) return '';
  if (schema.const !== undefined) return shown(schema.const);
  if (Array.isArray(schema.enum)) return `one of ${listed(schema.enum)}`;
  const { format, items, required, contains } = schema;
  const types = itemsOf(schema.type)
    .map((type) => TYPE_NAMES[textOf(type)])
    .join(' or ');
  const limits = Object.entries(LIMITS).flatMap(([keyword, [before, after]]) => {
    const limit = schema[keyword];
    return typeof limit === 'number'
      ? [before, limit, limit === 1 ? after?.slice(0, -1) : after].filter((word) => word !== undefined).join(' ')
      : [];
  });
  const alternatives = (keyword: string) =>
    itemsOf(schema[keyword]).map((each) => allowedBy(each) || 'as the schema says');
  return [
    typeof format === 'string' && Object.hasOwn(FORMAT_NAMES, format) && types === 'text' ? '' : types,
    typeof format === 'string' && formatName(format),
    ...limits,
    schema.uniqueItems === true && 'with no repeats',
    allowedBy(items) && `each item ${allowedBy(items)}`,
    contains !== undefined && `with an item that is ${allowedBy(contains) || 'as the schema says'}`,
    required !== undefined && `with ${listed(itemsOf(required))}`,
    schema.not !== undefined && `not ${allowedBy(schema.not) || 'as under not in the schema'}`,
    ...itemsOf(schema.allOf).map(allowedBy),
    alternatives('anyOf').join('; or '),
    schema.oneOf !== undefined && `just one of: ${alternatives('oneOf').join('; ')}`,
  ]
    .filter(Boolean)
    .join(', ');
}
