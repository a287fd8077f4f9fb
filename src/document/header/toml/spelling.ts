import { usage } from '../../../base/errors.js';
import { isStandardDate } from '../dates.js';
import { isFields, type Path, type Value } from '../fields.js';
import { doubleQuoted, needsEscapes } from '../quoting.js';

export function tomlKey(path: Path): string {
  return path
    .filter((step) => typeof step === 'string')
    .map((name) => (/^[\w-]+$/.test(name) ? name : doubleQuoted(name)))
    .join('.');
}

/** A value on one line. Text takes the quotes of `model`, the written value that it replaces or follows. */
export function inlineToml(value: Value, model = ''): string {
  if (value === null) throw usage('a TOML header cannot hold null; remove the field with --unset');
  if (Array.isArray(value)) return `[${value.map((item) => inlineToml(item)).join(', ')}]`;
  if (isFields(value)) {
    const pairs = Object.entries(value).map(([name, item]) => tomlPair([name], item));
    return pairs.length === 0 ? '{}' : `{ ${pairs.join(', ')} }`;
  }
  if (typeof value !== 'string' || (isStandardDate(value) && !/^["']/.test(model))) return String(value);
  return model.startsWith("'") && !value.includes("'") && !needsEscapes(value) ? `'${value}'` : doubleQuoted(value);
}

export function tomlPair(path: Path, value: Value): string {
  return `${tomlKey(path)} = ${inlineToml(value)}`;
}
