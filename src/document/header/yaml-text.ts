import { stringify } from 'yaml';
import { isFields, type Value } from './fields.js';

const MAX_PLAIN_LENGTH = 4096;
const ISO_DATE = /^\d{4}-\d\d-\d\d(?:T\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?)?$/;
// eslint-disable-next-line no-control-regex
const UNPRINTABLE = /[\u0000-\u001f\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

/** A value as YAML on one line, so that it fits at any indentation. `inFlow` is for a place inside `[]` or `{}`. */
export function inlineYaml(value: Value, inFlow: boolean): string {
  if (Array.isArray(value)) return `[${value.map((item) => inlineYaml(item, true)).join(', ')}]`;
  if (isFields(value)) {
    const pairs = Object.entries(value).map(([name, item]) => inlinePair(name, item, true));
    return pairs.length === 0 ? '{}' : `{ ${pairs.join(', ')} }`;
  }
  if (typeof value !== 'string' || ISO_DATE.test(value)) return String(value);
  if (value.length > MAX_PLAIN_LENGTH) return doubleQuoted(value);
  if (value.search(UNPRINTABLE) >= 0 || value === '<<' || (inFlow && /[,[\]{}]/.test(value)))
    return doubleQuoted(value);
  // Quoted where YAML 1.1 readers would see no text either, as in `no` and `12:30`.
  const plain = stringify(value, { compat: 'yaml-1.1', lineWidth: 0 }) === `${value}\n`;
  return plain ? value : doubleQuoted(value);
}

export function inlinePair(name: string, value: Value, inFlow: boolean): string {
  return `${inlineYaml(name, inFlow)}: ${inlineYaml(value, inFlow)}`;
}

/** Single quotes have no escapes, so text that needs one gets double quotes. */
export function singleQuoted(text: string): string {
  return text.search(UNPRINTABLE) < 0 ? `'${text.replaceAll("'", "''")}'` : doubleQuoted(text);
}

export function doubleQuoted(text: string): string {
  return JSON.stringify(text).replace(UNPRINTABLE, (raw) => `\\u${raw.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
