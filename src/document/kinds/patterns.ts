import { format } from '@cfworker/json-schema';
import { RE2JS } from 're2js';
import { memoised } from '../../base/collections.js';
import { messageOf } from '../../base/errors.js';

/**
 * A schema's patterns are matched by RE2, in linear time. The validator would use JavaScript's own matcher, which a
 * pattern such as `(a+)+$` can keep busy for ever, so it is never shown one.
 */
const compiled = memoised(
  (pattern: string) => pattern,
  (pattern) => RE2JS.compile(RE2JS.translateRegExp(pattern)),
);

const FORMAT_MARK = 'pattern:';

function matches(pattern: string, text: string): boolean {
  return compiled(pattern).matcher(text).find();
}

/** Why a pattern cannot be used, if it cannot. */
export function faultOfPattern(pattern: string): string | undefined {
  if (pattern.length > 1000) return 'it is over the limit of 1,000 characters';
  try {
    compiled(pattern);
    return undefined;
  } catch (error) {
    return `${messageOf(error)}; a pattern cannot look ahead or behind, or refer back`;
  }
}

/** The name of a format that the validator knows, and that passes what a pattern matches. */
export function formatFor(pattern: string): string {
  format[FORMAT_MARK + pattern] ??= (text) => matches(pattern, text);
  return FORMAT_MARK + pattern;
}

export function patternOfFormat(name: string): string | undefined {
  return name.startsWith(FORMAT_MARK) ? name.slice(FORMAT_MARK.length) : undefined;
}

/** A harmless pattern that matches those of some names that the given one does. `mark` keeps it unlike any other. */
export function patternOfNames(pattern: string, names: Iterable<string>, mark: number): string {
  const literals = [...names]
    .filter((name) => matches(pattern, name))
    .map((name) => name.replace(/[$()*+./?[\\\]^{|}]/g, '\\$&'));
  return `^(?:${[...literals, `[]{${mark + 1}}`].join('|')})$`;
}
