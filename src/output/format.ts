import { encode } from '@toon-format/toon';
import { SheafError } from '../base/errors.js';
import { type Origin, type Outcome, toEnvelope, type Trace } from '../protocol/envelope.js';
import { jsonLine } from '../protocol/json.js';

export type Format = 'toon' | 'json' | 'envelope';

/** The text that a command prints for a receipt or an error, with its final newline. */
export function render(
  format: Format,
  operation: string,
  origin: Origin,
  trace: Trace,
  ending: Outcome | SheafError,
): string {
  if (format === 'envelope') return jsonLine(toEnvelope(operation, origin, trace, ending));
  if (ending instanceof SheafError) {
    const { code, message, retryable, details, help } = ending;
    return toon({ error: { code, message, retryable, details, help } });
  }
  return format === 'json' ? jsonLine(ending.result) : toon(ending.result);
}

export function toon(value: object): string {
  return `${encode(encodable(value))}\n`;
}

/** TOON prints `undefined` as null where JSON leaves it out, and throws on half a surrogate pair. */
function encodable(value: unknown): unknown {
  if (typeof value === 'string') return value.toWellFormed();
  if (Array.isArray(value)) return value.map(encodable);
  if (typeof value !== 'object' || value === null) return value;
  const defined = Object.entries(value).filter(([, item]) => item !== undefined);
  return Object.fromEntries(defined.map(([name, item]) => [name.toWellFormed(), encodable(item)]));
}
