import { isScalar, type ParsedNode, stringify } from 'yaml';
import { isStandardDate } from '../dates.js';
import { isFields, type Value } from '../fields.js';
import { doubleQuoted, needsEscapes } from '../quoting.js';

const MAX_PLAIN_LENGTH = 4096;
/** A merge key, a default value, and what looks like a date, which PyYAML fails on where it is none. */
const MARKS_IN_YAML_1_1 = /^(?:<<|=|\d{4}-\d\d?-\d\d?(?:[Tt ].*)?)$/;

/** A value as YAML on one line, so that it fits at any indentation. `inFlow` is for a place inside `[]` or `{}`. */
function inlineYaml(value: Value, inFlow: boolean): string {
  if (Array.isArray(value)) return `[${value.map((item) => inlineYaml(item, true)).join(', ')}]`;
  if (isFields(value)) {
    const pairs = Object.entries(value).map(([name, item]) => inlinePair(name, item, true));
    return pairs.length === 0 ? '{}' : `{ ${pairs.join(', ')} }`;
  }
  if (typeof value === 'number') return yamlNumber(value);
  if (typeof value !== 'string' || isStandardDate(value)) return String(value);
  if (value.length > MAX_PLAIN_LENGTH) return doubleQuoted(value);
  if (needsEscapes(value) || MARKS_IN_YAML_1_1.test(value) || (inFlow && /[,[\]{}?:]/.test(value)))
    return doubleQuoted(value);
  // Quoted where YAML 1.1 readers would see no text either, as in `no` and `12:30`.
  const plain = stringify(value, { compat: 'yaml-1.1', lineWidth: 0 }) === `${value}\n`;
  return plain ? value : doubleQuoted(value);
}

export function inlinePair(name: string, value: Value, inFlow: boolean): string {
  return `${inlineYaml(name, inFlow)}: ${inlineYaml(value, inFlow)}`;
}

/** Text takes the quotes that the value which it replaces, or follows, has. */
export function spelledLike(model: ParsedNode | undefined, value: Value, inFlow: boolean): string {
  const style = isScalar(model) ? model.type : undefined;
  if (typeof value !== 'string' || !style?.startsWith('QUOTE')) return inlineYaml(value, inFlow);
  return style === 'QUOTE_SINGLE' ? singleQuoted(value) : doubleQuoted(value);
}

/** Single quotes have no escapes, so text that needs one gets double quotes. */
function singleQuoted(text: string): string {
  return needsEscapes(text) ? doubleQuoted(text) : `'${text.replaceAll("'", "''")}'`;
}

/** YAML 1.1 takes `1e-7` for text, and needs `1.0e-7`. */
export function yamlNumber(number: number): string {
  return String(number).replace(/^(-?\d)e/, '$1.0e');
}
