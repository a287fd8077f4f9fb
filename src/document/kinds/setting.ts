import { type Fields, textOf, typedValue, type Value } from '../header/fields.js';
import type { Kind } from './kind.js';
import { isDecimal } from './numerals.js';
import { fieldsOfSchema, typesOf } from './schema-fields.js';

function schemaOfField(kind: Kind, name: string): Fields | undefined {
  if (kind.fields.has(name)) return kind.fields.get(name);
  const [first = '', ...inner] = name.split('.');
  return inner.reduce((schema, step) => fieldsOfSchema(schema).get(step), kind.fields.get(first));
}

/** What `--set` means under a kind. A command line has only text, so the schema says what that stands for. */
export class Setting {
  /** The fields that were given a number whose digits JavaScript would not keep, such as `4.50`. */
  readonly numerals: string[] = [];

  constructor(private readonly kind: Kind) {}

  valueFor(name: string, given: Value): Value {
    const schema = schemaOfField(this.kind, name);
    const types = typesOf(schema);
    if (typeof given === 'object') return given;
    const isRef = this.kind.refs.has(name);
    const takesList = types.includes('array') || (types.length === 0 && name === this.kind.workflow?.blocked_by);
    const text = textOf(given);
    if (!takesList || (types.length > 1 && !text.includes(',')))
      return this.scalarFor(name, isRef ? ['string'] : types, given);
    const items = text
      .split(',')
      .map((item) => item.trim())
      .filter(Boolean);
    return items.map((item) => this.scalarFor(name, isRef ? ['string'] : typesOf(schema?.items), typedValue(item)));
  }

  private scalarFor(name: string, types: readonly string[], given: Value): Value {
    const takesNumber = types.includes('number') || types.includes('integer');
    if (typeof given !== 'string') {
      const fits = typeof given === 'number' ? takesNumber : types.includes('boolean');
      return !fits && types.includes('string') ? textOf(given) : given;
    }
    if (types.includes('string') || types.length === 0) return given;
    const typed = typedValue(given);
    if (typeof typed === 'string' && takesNumber && isDecimal(given)) this.numerals.push(name);
    return typed;
  }
}
