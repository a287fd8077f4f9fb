import parser from 'yargs-parser';
import { messageOf, usage } from '../base/errors.js';
import { nearest } from '../base/suggest.js';
import { type Fields, setOwn, typedValue, type Value } from '../document/header/fields.js';
import { type Command, flagName, type Flags, GLOBAL_FLAGS, operandName } from './command.js';
import { withoutSecrets } from './secrets.js';

/** Every value stays the text that was typed, and a flag takes the next argument whatever that looks like. */
const PARSER_CONFIGURATION = {
  'camel-case-expansion': false,
  'dot-notation': false,
  'parse-numbers': false,
  'parse-positional-numbers': false,
  'boolean-negation': false,
  'greedy-arrays': false,
  'short-option-groups': false,
  'nargs-eats-options': true,
};

/** The positions of the first two arguments that are neither flags nor the values of global flags. */
function commandPositions(args: readonly string[]): number[] {
  const positions: number[] = [];
  for (let at = 0; at < args.length && args[at] !== '--' && positions.length < 2; at++) {
    const arg = args[at] ?? '';
    if (!arg.startsWith('-')) positions.push(at);
    else if (GLOBAL_FLAGS[arg.slice(2)]?.form === 'text') at++;
  }
  return positions;
}

export interface Match {
  command: Command | undefined;
  /** The words that name the command, or that fail to. */
  words: string[];
  rest: string[];
}

export function matchCommand(commands: readonly Command[], args: readonly string[]): Match {
  const positions = commandPositions(args);
  const typed = positions.map((at) => args[at] ?? '');
  const command = commands.find(({ name }) => name === typed[0] || name === typed.join(' '));
  const words = command ? command.name.split(' ') : typed;
  return { command, words, rest: args.filter((_arg, at) => !positions.slice(0, words.length).includes(at)) };
}

export interface Scanned {
  operands: string[];
  /** By their names in `batch`, each with every value that it was given. */
  values: Map<string, (string | boolean)[]>;
  unknown: string[];
  fault: string | undefined;
}

/** Never fails, so that even a faulty call can say in which format, and on which channel, its error goes. */
export function scan(args: readonly string[], flags: Flags): Scanned {
  const all = Object.entries({ ...GLOBAL_FLAGS, ...flags });
  const names = new Map(all.map(([name]) => [flagName(name), name]));
  const { argv, error } = parser.detailed([...args], {
    string: all.filter(([, { form }]) => form !== 'flag').map(([name]) => flagName(name)),
    narg: { h: 0, ...Object.fromEntries(all.map(([name, { form }]) => [flagName(name), form === 'flag' ? 0 : 1])) },
    configuration: PARSER_CONFIGURATION,
  });
  const { _: operands, ...given } = argv;
  const scanned: Scanned = { operands: operands.map(String), values: new Map(), unknown: [], fault: error?.message };
  for (const [typed, value] of Object.entries(given)) {
    const name = typed === 'h' ? 'help' : names.get(typed);
    if (name === undefined) scanned.unknown.push(typed);
    else scanned.values.set(name, [value as string | boolean].flat());
  }
  return scanned;
}

/** These remove or publish something, or waive a guard, so no hint adds one on a guess. */
const RISKY_FLAG =
  /^(?:force|yes|delete|drop|keep.*|skip-conflicts|with-others|ours|theirs|allow-empty|shared|establish|join|hidden|unset|remove-tag|body.*|tag)$/;

/** What other tools, and other commands, call a flag. */
const FLAG_SYNONYMS = new Map(
  Object.entries({ v: 'version', m: 'message', p: 'patch', from: 'since', to: 'until', author: 'by' }),
);

/** Throws unless every flag is known and has as many values as it should. */
export function checkFlags(
  { unknown: [unknown], fault, values }: Scanned,
  flags: Flags,
  args: readonly string[],
): void {
  const all = { ...GLOBAL_FLAGS, ...flags };
  if (unknown !== undefined) {
    const synonym = FLAG_SYNONYMS.get(unknown);
    const guess = synonym !== undefined && synonym in all ? synonym : nearest(unknown, Object.keys(all).map(flagName));
    const typed = args.find((arg) => arg.replace(/^--?|=.*/gs, '') === unknown) ?? `--${unknown}`;
    const dashAdvice = typed.startsWith('--') ? '' : '; an argument that starts with - goes after --';
    const corrected = args.map((arg) => withoutSecrets(arg === typed ? arg.replace(/^[^=]*/, `--${guess}`) : arg));
    throw usage(`unknown flag ${typed.replace(/=.*/s, '')}${guess ? `; did you mean --${guess}?` : dashAdvice}`, {
      details: { flag: unknown, suggestion: guess && `--${guess}` },
      help: guess === undefined || RISKY_FLAG.test(guess) ? undefined : corrected,
    });
  }
  const [, problem, name] = /^(.*): (.*)$/.exec(fault ?? '') ?? [];
  if (fault)
    throw usage(`--${name} ${problem?.startsWith('Not enough') ? 'needs a value' : 'takes no value'}`, {
      details: { flag: name },
    });
  for (const [flag, given] of values) {
    if (given.length > 1 && !['list', 'map', 'flag'].includes(all[flag]?.form ?? ''))
      throw usage(`--${flagName(flag)} is given twice`, { details: { flag: flagName(flag) } });
  }
}

/** A number's digits, without those that only place the decimal point. */
function significantDigits(numeral: string): string {
  return /[1-9](?:\d*[1-9])?/.exec(numeral.replace(/e.*|\./gi, ''))?.[0] ?? '';
}

function parseJson(field: string, text: string): Value {
  let value: Value;
  try {
    value = JSON.parse(text) as Value;
  } catch (error) {
    throw usage(`the value of ${field} is not JSON: ${messageOf(error)}`);
  }
  const numerals =
    text
      .replace(/\\./g, '')
      .replace(/"[^"]*"/g, '')
      .match(/\d[\d.e+-]*/gi) ?? [];
  const inexact = numerals.find((numeral) => significantDigits(numeral) !== significantDigits(String(Number(numeral))));
  if (inexact === undefined) return value;
  throw usage(`the number ${inexact.slice(0, 100)} in ${field} would lose digits; put it in quotes to keep it as text`);
}

function parsePairs(name: string, pairs: readonly string[]): Fields {
  const fields: Fields = {};
  for (const pair of pairs) {
    const equals = pair.indexOf('=');
    if (equals < 1) throw usage(`--${flagName(name)} needs name=value, not ${JSON.stringify(pair.slice(0, 100))}`);
    const [field, text] = [pair.slice(0, equals), pair.slice(equals + 1)];
    setOwn(fields, field, name === 'set_json' ? parseJson(field, text) : typedValue(text));
  }
  return fields;
}

/** A command's own flags and operands, in the shape of a `batch` request. */
export function inputOf({ values, operands }: Scanned, command: Command): Record<string, unknown> {
  const input: Record<string, unknown> = {};
  const flags = Object.entries(command.flags ?? {});
  for (const [name, { form }] of flags) {
    const given = values.get(name);
    if (given && form === 'map') input[name] = parsePairs(name, given.map(String));
    else if (given) input[name] = form === 'list' ? given : given[0];
  }
  const rest = [...operands];
  for (const operand of command.operands ?? []) {
    const name = operandName(operand);
    if (rest.length === 0 && operand.startsWith('<')) throw usage(`${command.name} needs ${operand}`);
    if (rest.length > 0 && !(name in input)) input[name] = operand.endsWith('...') ? rest.splice(0) : rest.shift();
  }
  const [missing] = flags.find(([name, { required }]) => required && !(name in input)) ?? [];
  if (missing !== undefined) throw usage(`--${flagName(missing)} is needed`, { details: { flag: flagName(missing) } });
  if (rest[0] !== undefined)
    throw usage(`unexpected argument ${JSON.stringify(withoutSecrets(rest[0]).slice(0, 100))}`);
  return input;
}
