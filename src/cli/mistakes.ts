import { type SheafError, usage } from '../base/errors.js';
import { operand, shellCommand } from '../base/shell.js';
import { nearest } from '../base/suggest.js';
import { type Command, flagName } from './command.js';
import type { Invocation } from './invocation.js';
import type { Match } from './parse.js';
import { withoutSecrets } from './secrets.js';

/** What other tools call a command. */
const HABITS = new Map([
  ...['ls', 'doc ls', 'doc list'].map((typed) => [typed, 'list'] as const),
  ...['cat', 'get', 'show', 'doc cat', 'doc get', 'doc show'].map((typed) => [typed, 'doc read'] as const),
  ...['create', 'doc new', 'doc create'].map((typed) => [typed, 'doc write'] as const),
  ...['rm', 'doc rm', 'doc remove'].map((typed) => [typed, 'doc delete'] as const),
  ...['doc mv', 'doc rename'].map((typed) => [typed, 'doc move'] as const),
  ...['mv', 'rename'].map((typed) => [typed, 'move'] as const),
  ...['grep', 'find', 'doc search'].map((typed) => [typed, 'search'] as const),
  ['undo', 'revert'],
  ['put', 'promote'],
  ['push', 'sync'],
  ['members', 'member list'],
  ['version', '--version'],
]);

/** Whether a word starts commands of two words, as `doc` does. */
export function isFamily(commands: readonly Command[], word: string | undefined): boolean {
  return commands.some(({ name }) => name.startsWith(`${word} `));
}

/** The command that was probably meant, and how many of the typed words it stands for. */
function guessCommand(names: string[], [first = '', second]: string[], inFamily: boolean): [string?, number?] {
  const firstWords = new Set(names.map((name) => name.replace(/ .*/, '')));
  const known = inFamily ? first : (HABITS.get(first) ?? names.find((name) => name === `doc ${first}`));
  const word = known ?? nearest(first, firstWords);
  const family = names.filter((name) => name.startsWith(`${word} `)).map((name) => name.replace(/.* /, ''));
  if (family.length === 0 || second === undefined) return [word, 1];
  const next = nearest(second, family);
  return [HABITS.get(`${word} ${second}`) ?? (next && `${word} ${next}`), 2];
}

/** The arguments without some words. A word that follows a flag is that flag's value, and must stay behind it. */
function inTypedOrder(args: readonly string[], words: readonly string[]): string[] {
  const places = words.reduce<number[]>((found, word) => [...found, args.indexOf(word, (found.at(-1) ?? -1) + 1)], []);
  return args.filter((_arg, at) => !places.includes(at));
}

export function unknownCommand(commands: readonly Command[], { words }: Match, args: readonly string[]): SheafError {
  const [first = '', second] = words;
  const inFamily = isFamily(commands, first);
  const overview = inFamily ? [first, '--help'] : ['--help'];
  if (inFamily && second === undefined) return usage(`${first} needs a command after it`, { help: overview });
  const names = commands.map(({ name }) => name);
  const [guess, count] = guessCommand(names, words, inFamily);
  const typed = withoutSecrets(words.slice(0, count).join(' '));
  if (guess === undefined) return usage(`unknown command ${typed}`, { help: overview });
  const isRisky = commands.some(({ name, risky }) => name === guess && risky);
  const others = isRisky || isFamily(commands, guess) ? ['--help'] : inTypedOrder(args, words.slice(0, count));
  return usage(`unknown command ${typed}; did you mean ${guess}?`, {
    details: { suggestion: guess },
    help: [...guess.split(' '), ...others].map(withoutSecrets),
  });
}

/** Puts an error in the terms of the command line: flags as they are typed, and a next command that can be pasted. */
export function forCommandLine(error: SheafError, command: Command | undefined, invocation: Invocation): SheafError {
  const { parameter } = error.details;
  if (typeof parameter === 'string' && command?.flags?.[parameter] && error.message.startsWith(`${parameter} `))
    error.message = `--${flagName(parameter)}${error.message.slice(parameter.length)}`;
  error.help ??= shellCommand(['sheaf', ...(command?.name.split(' ') ?? []), '--help']);
  if (invocation.ran) error.help = reachingSameBundle(error.help, invocation);
  return error;
}

function reachingSameBundle(help: string, invocation: Invocation): string {
  const words = help.replace(/'[^']*'/g, '').split(' ');
  const standsAlone = words[1] === 'clone' || ['--help', '--dir', '--remote'].some((flag) => words.includes(flag));
  if (words[0] !== 'sheaf' || standsAlone) return help;
  const [dir, remote, actor] = ['dir', 'remote', 'actor'].map((name) => invocation.text(name));
  const flags = [
    ...(dir ? ['--dir', operand(dir)] : []),
    ...(remote ? ['--remote', withoutSecrets(remote)] : []),
    ...(actor && !words.includes('--actor') ? ['--actor', actor] : []),
  ];
  if (flags.length === 0) return help;
  // After `--` they would be taken for operands.
  return words.includes('--')
    ? `sheaf ${shellCommand(flags)}${help.slice('sheaf'.length)}`
    : `${help} ${shellCommand(flags)}`;
}
