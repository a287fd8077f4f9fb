import { runInThisContext } from 'node:vm';
import { type OutputUnit, Validator } from '@cfworker/json-schema';
import { codeOf } from '../../base/errors.js';
import { nearest } from '../../base/suggest.js';
import { type Fields, isFields, itemsOf, textOf, type Value } from '../header/fields.js';
import { patternOfNames } from './patterns.js';
import { fieldsOfSchema } from './schema-fields.js';
import { mapSubschemas, pointedAt, type Schema, stepsOf } from './schema.js';
import { didYouMean, shown, type Violation } from './violation.js';
import { allowedBy, listed } from './wording.js';

/** A schema's size is bounded, so only a large header can take long, as a long list does with `uniqueItems`. */
const LARGE_HEADER = 8192;
const MOST_MS = 2000;

/** Their errors only say that something inside them has failed. */
const WRAPPERS = new Set(
  'properties patternProperties additionalProperties unevaluatedProperties items prefixItems unevaluatedItems allOf if dependentSchemas'.split(
    ' ',
  ),
);
/** What fails inside these is no fault by itself. */
const ALTERNATIVES = new Set('anyOf oneOf not contains minContains maxContains propertyNames'.split(' '));

/** With no prototypes, so that a field named `constructor` is there only where it was written. */
function bare(value: Value): Value {
  if (Array.isArray(value)) return value.map(bare);
  if (!isFields(value)) return value;
  return Object.setPrototypeOf(
    Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, bare(inner)])),
    null,
  ) as Fields;
}

function namesWithin(value: Value): string[] {
  if (Array.isArray(value)) return value.flatMap(namesWithin);
  return isFields(value) ? Object.entries(value).flatMap(([name, inner]) => [name, ...namesWithin(inner)]) : [];
}

/** The schema for one header, in which each of `patternProperties` has become the names that it matches there. */
function withNamesMatched(schema: Value, names: ReadonlySet<string>): Value {
  if (!isFields(schema)) return schema;
  const own = mapSubschemas(schema, (inner) => withNamesMatched(inner, names));
  if (!isFields(own.patternProperties)) return own;
  const matched = Object.entries(own.patternProperties).map(([pattern, inner], at) => [
    patternOfNames(pattern, names, at),
    inner,
  ]);
  return { ...own, patternProperties: Object.fromEntries(matched) as Fields };
}

function withinTime<Result>(work: () => Result): Result | undefined {
  const global = globalThis as { sheafWork?: () => Result };
  global.sheafWork = work;
  try {
    return runInThisContext('sheafWork()', { timeout: MOST_MS }) as Result;
  } catch (error) {
    if (codeOf(error) !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    return undefined;
  } finally {
    delete global.sheafWork;
  }
}

/** Checks headers against one schema that a `SchemaReader` has written out. */
export class HeaderCheck {
  private validator: Validator | undefined;

  constructor(
    private readonly schema: Schema,
    private readonly hasPatternProperties: boolean,
  ) {}

  violationsOf(fields: Fields): Violation[] {
    const check = () => {
      const schema = this.hasPatternProperties
        ? (withNamesMatched(this.schema, new Set(namesWithin(fields))) as Schema)
        : this.schema;
      if (!this.validator || this.hasPatternProperties) this.validator = new Validator(schema, '2020-12', false);
      return explained(this.validator.validate(bare(fields)).errors, schema, fields);
    };
    if (JSON.stringify(fields).length < LARGE_HEADER) return check();
    return (
      withinTime(check) ?? [
        { field: '', rule: 'time', message: 'the header is too large to be checked against this schema' },
      ]
    );
  }
}

const parentOf = (pointer: string) => pointer.slice(0, pointer.lastIndexOf('/'));
const fieldAt = (pointer: string) => stepsOf(pointer).join('.');

function explained(errors: readonly OutputUnit[], schema: Schema, fields: Fields): Violation[] {
  const found = new Map<string, Violation>();
  let alternative: OutputUnit | undefined;
  for (const [at, error] of errors.entries()) {
    // The errors inside an alternative follow its own. That of a `false` schema does not say where that is.
    const isInside = alternative && isWithin(error.keyword === 'false' ? errors[at - 1] : error, alternative);
    if (isInside || WRAPPERS.has(error.keyword)) continue;
    alternative = ALTERNATIVES.has(error.keyword) ? error : undefined;
    const violations =
      error.keyword === 'false' ? forbidden(error, errors[at - 1], schema) : unmet(error, schema, fields);
    for (const violation of violations) found.set(`${violation.field} ${violation.message}`, violation);
  }
  return [...found.values()];
}

function isWithin(error: OutputUnit | undefined, { keywordLocation }: OutputUnit): boolean {
  return `${error?.keywordLocation}/`.startsWith(`${keywordLocation}/`);
}

/** A field that the schema has no room for. `wrapper` is the error before, which says where in the schema that is. */
function forbidden({ instanceLocation }: OutputUnit, wrapper: OutputUnit | undefined, schema: Schema): Violation[] {
  const field = fieldAt(instanceLocation);
  const name = stepsOf(instanceLocation).at(-1) ?? '';
  const isUnknown = wrapper?.keyword === 'additionalProperties' || wrapper?.keyword === 'unevaluatedProperties';
  if (!isUnknown) return [{ field, rule: 'false', message: `${field || 'a header'} is not allowed` }];
  const owner = pointedAt(schema, parentOf(wrapper.keywordLocation));
  const known = [...fieldsOfSchema(owner).keys()];
  const isDeclared =
    wrapper.keyword === 'additionalProperties'
      ? isFields(owner) && isFields(owner.properties) && Object.hasOwn(owner.properties, name)
      : known.includes(name);
  // The validator also takes a field whose value is wrong for one that is not known.
  if (isDeclared) return [];
  return [
    {
      field,
      rule: 'unknown',
      message: `${field} is not a known field${didYouMean(name, known) || `; those are ${listed(known)}`}`,
    },
  ];
}

function unmet(error: OutputUnit, schema: Schema, fields: Fields): Violation[] {
  const { keyword, keywordLocation, instanceLocation } = error;
  const value = pointedAt(fields, instanceLocation);
  const own = pointedAt(schema, parentOf(keywordLocation));
  const field = fieldAt(instanceLocation);
  if (keyword === 'required' && isFields(own) && isFields(value)) return missing(field, own, value, schema);
  const allowed = allowedBy(own);
  const isAboutMap = ['dependentRequired', 'propertyNames'].includes(keyword) || allowed === '';
  const rule = keywordLocation.replace(/\/patternProperties\/[^/]*/g, '');
  if (isAboutMap)
    return [
      {
        field,
        rule: rule + error.error,
        message: `${field || 'the header'} does not fit: ${error.error.replace('Instance', 'it')}`,
      },
    ];
  if (field === '') return [{ field, rule, message: `the header must be ${allowed}` }];
  const guess = typeof value === 'string' && isFields(own) ? didYouMean(value, itemsOf(own.enum).map(textOf)) : '';
  const message = `${field} is ${value === null ? 'empty' : shown(value)}, and must be ${allowed}${guess}`;
  return [{ field, rule, given: JSON.stringify(value), message }];
}

function missing(parent: string, own: Fields, value: Fields, root: Schema): Violation[] {
  const known = new Map([
    ...(parent === '' ? fieldsOfSchema(root) : []),
    ...[...fieldsOfSchema(own)].filter(([, schema]) => Object.keys(schema).length > 0),
  ]);
  const strangers = Object.keys(value).filter((name) => !known.has(name));
  const absent = itemsOf(own.required)
    .map(textOf)
    .filter((name) => !Object.hasOwn(value, name));
  return absent.map((name) => {
    const field = parent === '' ? name : `${parent}.${name}`;
    const allowed = allowedBy(known.get(name));
    const typo = nearest(name, strangers);
    return {
      field,
      rule: 'required',
      message: `${field} is required${allowed && `, and must be ${allowed}`}${typo === undefined ? '' : `; is ${typo} meant for it?`}`,
    };
  });
}
