import { VERSION_PATTERN } from '../../base/digest.js';
import { usage } from '../../base/errors.js';
import { nearest } from '../../base/suggest.js';
import { type Fields, isFields } from '../../document/header/fields.js';
import { hasControlCharacter, parseFolder, parseId, parseKey } from '../../document/keys.js';

const MAX_LINE_LENGTH = 4096;
const MAX_LIST_ITEMS = 10_000;

/** How a value is spelled in JSON and on a command line. */
export type Form = 'text' | 'integer' | 'integers' | 'flag' | 'list' | 'map' | 'point' | 'bytes' | 'files' | 'requests';

/** One input of an operation. `Given` is what a caller passes, and `Parsed` what the handler gets. */
export interface Param<Given = never, Parsed = unknown, Required extends boolean = boolean> {
  form: Form;
  about: string;
  required: Required;
  choices?: readonly string[];
  /** The value is a key, which must be within the caller's scope. */
  scoped?: true;
  /** Checks at run time whatever the caller's types promised. */
  parse(value: unknown, name: string): Parsed;
  /** Carries the type alone. */
  given?: Given;
}

export type Params = Record<string, Param<unknown>>;

type RequiredNames<Spec extends Params> = {
  [Name in keyof Spec]: Spec[Name]['required'] extends true ? Name : never;
}[keyof Spec];
type Shape<Spec extends Params, Values extends Record<keyof Spec, unknown>> = Pick<Values, RequiredNames<Spec>> &
  Partial<Omit<Values, RequiredNames<Spec>>>;

export type Given<Spec extends Params> = Shape<Spec, { [Name in keyof Spec]: NonNullable<Spec[Name]['given']> }>;
export type Parsed<Spec extends Params> = Shape<Spec, { [Name in keyof Spec]: ReturnType<Spec[Name]['parse']> }>;

export function param<Given, Parsed>(
  form: Form,
  about: string,
  parse: (value: unknown, name: string) => Parsed,
): Param<Given, Parsed, false> {
  return { form, about, required: false, parse };
}

export function required<Given, Parsed>(optional: Param<Given, Parsed, false>): Param<Given, Parsed, true> {
  return { ...optional, required: true };
}

export function invalid(name: string, expectation: string) {
  return usage(`${name} must be ${expectation}`, { details: { parameter: name } });
}

function checkText(value: unknown, name: string): string {
  if (typeof value !== 'string') throw invalid(name, 'text');
  if (!value.isWellFormed()) throw invalid(name, 'valid Unicode, and it has half of a surrogate pair');
  return value;
}

export function checkLine(value: unknown, name: string): string {
  const line = checkText(value, name);
  if (line.length > MAX_LINE_LENGTH || line.includes('\0'))
    throw invalid(name, `at most ${MAX_LINE_LENGTH} characters, and have no NUL`);
  return line;
}

/** Text of any length that goes into a document. */
export const text = (about: string) => param<string, string>('text', about, checkText);

/** Short text. */
export const line = (about: string) => param<string, string>('text', about, checkLine);

/** Short text that `parse` checks further. */
export function parsedLine<Result>(about: string, parse: (value: string, name: string) => Result) {
  return param<string, Result>('text', about, (value, name) => parse(checkLine(value, name), name));
}

export const key = (about: string) => ({ ...parsedLine(about, parseKey), scoped: true as const });
/** The caller gives a document's id, and the handler gets its key. */
export const id = (about: string) => ({ ...parsedLine(about, parseId), scoped: true as const });
export const folder = (about: string) => parsedLine(about, parseFolder);
export const prefix = (about: string) => parsedLine(about, (value) => value.replace(/^(?:\.\/)+/, '').normalize('NFC'));

export function checkVersion(value: string, name: string): string {
  if (!VERSION_PATTERN.test(value)) throw invalid(name, 'sha256: and 64 lower-case hex digits');
  return value;
}

export const version = (about: string) => parsedLine(about, checkVersion);

export function checkInteger(value: unknown, name: string): number {
  const number = typeof value === 'string' && /^\d+$/.test(value) ? Number(value) : value;
  if (typeof number !== 'number' || !Number.isSafeInteger(number) || number < 0)
    throw invalid(name, 'a whole number, 0 or more');
  return number;
}

export const integer = (about: string) => param<number, number>('integer', about, checkInteger);

/** A point in a key's history: a version, or a revision. */
export const point = (about: string) =>
  param<string | number, string | number>('point', about, (value, name) => {
    if (typeof value === 'number') return checkInteger(value, name);
    const typed = checkLine(value, name);
    if (/^\d+$/.test(typed)) return checkInteger(typed, name);
    if (VERSION_PATTERN.test(typed)) return typed;
    throw invalid(name, 'a revision number, or sha256: and 64 lower-case hex digits');
  });

export const flag = (about: string) =>
  param<boolean, boolean>('flag', about, (value, name) => {
    if (typeof value !== 'boolean') throw invalid(name, 'true or false');
    return value;
  });

export function choice<const Choice extends string>(about: string, choices: readonly Choice[]) {
  const parse = (value: unknown, name: string) => {
    const chosen = choices.find((each) => each === value);
    if (chosen === undefined) throw invalid(name, `one of ${choices.join(', ')}`);
    return chosen;
  };
  return { ...param<Choice, Choice>('text', about, parse), choices };
}

/** One text stands for a list of one. */
export const list = (about: string) =>
  param<string | readonly string[], string[]>('list', about, (value, name) => {
    const items: unknown[] = Array.isArray(value) ? value : [value];
    if (items.length > MAX_LIST_ITEMS) throw invalid(name, `at most ${MAX_LIST_ITEMS} items`);
    return items.map((item) => checkLine(item, name));
  });

function checkValue(value: unknown, name: string, depth: number): void {
  if (depth > 64) throw usage(`${name} is over the limit of 64 levels of nesting`);
  if (typeof value === 'string') checkText(value, name);
  else if (typeof value === 'number') {
    // By now such a number has lost its last digits.
    const exact = Number.isFinite(value) && Math.abs(value) <= Number.MAX_SAFE_INTEGER;
    if (!exact && !/^-?\d(?:\.\d+)?e\+\d+$/.test(String(value)))
      throw invalid(name, 'given as text where a number has over 15 digits');
  } else if (Array.isArray(value)) for (const item of value) checkValue(item, name, depth + 1);
  else if (isFields(value) && [Object.prototype, null].includes(Object.getPrototypeOf(value) as object)) {
    for (const pair of Object.entries(value)) for (const part of pair) checkValue(part, name, depth + 1);
  } else if (value !== null && typeof value !== 'boolean') throw invalid(name, 'made of JSON values');
}

export const map = (about: string) =>
  param<Fields, Fields>('map', about, (value, name) => {
    if (!isFields(value)) throw invalid(name, 'an object of field names and values');
    checkValue(value, name, 0);
    if (Object.keys(value).length > MAX_LIST_ITEMS) throw invalid(name, `at most ${MAX_LIST_ITEMS} fields`);
    return value;
  });

export const requestId = parsedLine(
  'Repeating the call with this id returns the first receipt, and writes nothing',
  (value, name) => {
    if (value === '' || value.length > 256 || hasControlCharacter(value))
      throw invalid(name, '1 to 256 printable characters');
    return value;
  },
);

export function parseInput(params: Params, given: Record<string, unknown>): Record<string, unknown> {
  const parsed: Record<string, unknown> = {};
  for (const [name, value] of Object.entries(given)) {
    if (value === undefined) continue;
    const known = Object.hasOwn(params, name) ? params[name] : undefined;
    if (!known) {
      const guess = nearest(name, Object.keys(params));
      throw usage(`unknown key ${name.slice(0, 100)}${guess ? `; did you mean ${guess}?` : ''}`, {
        details: { parameter: name.slice(0, 100) },
      });
    }
    parsed[name] = known.parse(value, name);
  }
  for (const name in params) if (params[name]?.required && !(name in parsed)) throw invalid(name, 'given');
  return parsed;
}

/** The names among `names` that the input gives, of which there may be at most one. */
export function atMostOne<Name extends string>(
  input: Partial<Record<NoInfer<Name>, unknown>>,
  ...names: Name[]
): Name | undefined {
  const given = names.filter((name) => input[name] !== undefined && input[name] !== false);
  if (given.length > 1)
    throw usage(`${given.map((name) => `--${name.replaceAll('_', '-')}`).join(' and ')} cannot be used together`);
  return given[0];
}

export const claimText = (about: string) =>
  parsedLine(about, (value, name) => {
    // An empty one, as from a variable that is not set, must not pass for a write with no claim.
    if (value === '' || value.length > 100) throw invalid(name, 'a claim, as claim take gave it');
    return value;
  });
