import { unescape } from 'node:querystring';
import { lazily } from '../../base/waiting.js';
import { type Fields, getOwn, isFields, itemsOf, textOf, type Value } from '../header/fields.js';
import { faultOfPattern, formatFor } from './patterns.js';
import { didYouMean, shown, type Violation } from './violation.js';

const MOST_PARTS = 1000;

export type Schema = Fields | boolean;

const TYPES = ['string', 'number', 'integer', 'boolean', 'array', 'object', 'null'];
const FORMATS =
  'date date-time time duration email idn-email hostname idn-hostname ipv4 ipv6 uri uri-reference iri iri-reference uri-template uuid json-pointer relative-json-pointer regex'.split(
    ' ',
  );

const isText = (value: Value) => typeof value === 'string';
const isTexts = (value: Value) => Array.isArray(value) && value.every(isText);

/** What each keyword of JSON Schema 2020-12 takes. The validator passes over one that it does not know. */
const TAKES: [keywords: string, what: string, fits: (value: Value) => boolean][] = [
  [
    'items contains additionalProperties unevaluatedProperties unevaluatedItems propertyNames not if then else contentSchema',
    'a schema',
    () => true,
  ],
  ['allOf anyOf oneOf prefixItems', 'a list of schemas', (value) => Array.isArray(value) && value.length > 0],
  ['properties patternProperties dependentSchemas $defs definitions', 'a map of schemas', isFields],
  ['minimum maximum exclusiveMinimum exclusiveMaximum', 'a number', (value) => typeof value === 'number'],
  ['multipleOf', 'a number above 0', (value) => typeof value === 'number' && value > 0],
  [
    'minLength maxLength minItems maxItems minContains maxContains minProperties maxProperties',
    'a whole number',
    (value) => Number.isInteger(value) && Number(value) >= 0,
  ],
  ['uniqueItems deprecated readOnly writeOnly', 'true or false', (value) => typeof value === 'boolean'],
  ['title description $comment $schema $id $ref $anchor pattern contentEncoding contentMediaType', 'text', isText],
  ['required', 'a list of names', isTexts],
  ['dependentRequired', 'a map of lists of names', (value) => isFields(value) && Object.values(value).every(isTexts)],
  ['enum examples', 'a list', Array.isArray],
  ['const default', 'any value', () => true],
  [
    'type',
    `one of ${TYPES.join(', ')}`,
    (value) => value !== null && itemsOf(value).every((type) => TYPES.includes(textOf(type))),
  ],
  ['format', `one of ${FORMATS.join(', ')}`, (value) => FORMATS.includes(textOf(value))],
];

const keywords = lazily(
  () =>
    new Map(TAKES.flatMap(([names, what, fits]) => names.split(' ').map((name) => [name, { what, fits }] as const))),
);

/** They say nothing about a value, and the validator must not go by them. */
const LEFT_OUT = new Set(['$schema', '$id', '$anchor', '$defs', 'definitions', '$ref', 'pattern']);
const ANNOTATIONS = new Set(['title', 'description', 'default', 'examples', '$comment']);

/** The same schema, with each of its own subschemas as `change` gives it. */
export function mapSubschemas(schema: Fields, change: (inner: Value, steps: string) => Value): Fields {
  const changed = (keyword: string, value: Value): Value => {
    const what = keywords().get(keyword)?.what;
    if (what === 'a schema') return change(value, keyword);
    if (what === 'a list of schemas' && Array.isArray(value))
      return value.map((inner, at) => change(inner, `${keyword}.${at}`));
    if (what !== 'a map of schemas' || !isFields(value)) return value;
    return Object.fromEntries(
      Object.entries(value).map(([name, inner]) => [name, change(inner, `${keyword}.${name}`)]),
    );
  };
  return Object.fromEntries(Object.entries(schema).map(([keyword, value]) => [keyword, changed(keyword, value)]));
}

export function stepsOf(pointer: string): string[] {
  return pointer
    .split('/')
    .slice(1)
    .map((step) => unescape(step).replaceAll('~1', '/').replaceAll('~0', '~'));
}

/** What a JSON pointer such as `#/$defs/day` leads to. */
export function pointedAt(root: Value, pointer: string): Value | undefined {
  return stepsOf(pointer).reduce<Value | undefined>((value, step) => {
    if (Array.isArray(value)) return value[Number(step)];
    return isFields(value) ? getOwn(value, step) : undefined;
  }, root);
}

/** Checks a kind's schema, and writes it out with no references and no patterns, so that using it takes a bounded time. */
export class SchemaReader {
  readonly faults: Violation[] = [];
  hasPatternProperties = false;
  private parts = 0;
  private readonly anchors = new Map<string, Value>();

  constructor(private readonly root: Value) {
    const noteAnchors = (schema: Value): Value => {
      if (!isFields(schema)) return schema;
      if (typeof schema.$anchor === 'string') this.anchors.set(`#${schema.$anchor}`, schema);
      return mapSubschemas(schema, noteAnchors);
    };
    noteAnchors(root);
  }

  /** `within` holds the schemas that are being written out around this one. */
  read(schema: Value = this.root, field = 'schema', within: readonly Value[] = []): Schema {
    if (typeof schema === 'boolean') return schema;
    if (!isFields(schema))
      return this.fault(field, `${field} is ${shown(schema)}, and must be a map of keywords, such as {type: string}`);
    if (++this.parts > MOST_PARTS)
      return this.parts === MOST_PARTS + 1
        ? this.fault('schema', 'schema is over the limit of 1,000 parts, with its references written out')
        : true;
    const sound = Object.entries(schema).filter(([keyword, value]) =>
      this.isSound(keyword, value, `${field}.${keyword}`),
    );
    const inner = mapSubschemas(Object.fromEntries(sound), (each, steps) =>
      this.read(each, `${field}.${steps}`, [...within, schema]),
    );
    const own = Object.fromEntries(Object.entries(inner).filter(([keyword]) => !LEFT_OUT.has(keyword)));
    if (own.patternProperties) this.hasPatternProperties = true;
    const target =
      typeof inner.$ref === 'string' ? this.follow(inner.$ref, `${field}.$ref`, [...within, schema]) : undefined;
    const pattern = typeof inner.pattern === 'string' ? { format: formatFor(inner.pattern) } : undefined;
    const isOnlyReference =
      isFields(target) && !pattern && Object.keys(own).every((keyword) => ANNOTATIONS.has(keyword));
    if (isOnlyReference) return { ...target, ...own };
    const more = [target, pattern].filter((each) => each !== undefined);
    return more.length > 0 ? { ...own, allOf: [...itemsOf(own.allOf), ...more] } : own;
  }

  private follow(reference: string, field: string, within: readonly Value[]): Schema {
    if (!reference.startsWith('#'))
      return this.fault(field, `${field} is ${shown(reference)}, and must lead into this schema, as #/$defs/name does`);
    const target = /^#(?:\/|$)/.test(reference) ? pointedAt(this.root, reference) : this.anchors.get(reference);
    if (target === undefined) return this.fault(field, `${field} is ${shown(reference)}, which leads nowhere`);
    if (within.includes(target))
      return this.fault(field, `${field} leads back to a schema that it is in, and a kind's schema cannot`);
    return this.read(target, field, within);
  }

  private isSound(keyword: string, value: Value, field: string): boolean {
    if (keyword.startsWith('x-')) return false;
    const takes = keywords().get(keyword);
    if (!takes)
      return !this.fault(
        field,
        `${field} is not a keyword of JSON Schema that kinds take${didYouMean(keyword, keywords().keys())}`,
      );
    if (!takes.fits(value)) return !this.fault(field, `${field} is ${shown(value)}, and must be ${takes.what}`);
    const patterns =
      { pattern: [textOf(value)], patternProperties: isFields(value) ? Object.keys(value) : [] }[keyword] ?? [];
    const fault = patterns.map(faultOfPattern).find(Boolean);
    return fault === undefined || !this.fault(field, `${field} cannot be used: ${fault}`);
  }

  /** A faulty part allows anything, so that reading can go on. */
  private fault(field: string, message: string): true {
    if (!this.faults.some((known) => known.message === message)) this.faults.push({ field, message, rule: message });
    return true;
  }
}
