import { keyOfId } from '../document/keys.js';
import { FolderExecutor } from '../folder/executor.js';
import { startTrace } from '../protocol/envelope.js';
import { type Command, flagName, GLOBAL_FLAGS, KEY_OPERAND } from './command.js';
import { Invocation } from './invocation.js';
import { matchCommand, scan } from './parse.js';
import { print, STDOUT, type Terminal } from './terminal.js';

const MOST_NAMES = 2000;
const ID_OPERANDS = ['<id>', '<from>', '<to>'];

/** What could stand where the last argument is being typed. With none, a shell offers file names. */
async function candidates(commands: readonly Command[], terminal: Terminal): Promise<string[]> {
  const typed = terminal.args.slice(terminal.args[0] === 'help' && terminal.args.length > 1 ? 1 : 0);
  const [previous = '', current = ''] = ['', '', ...typed].slice(-2);
  const { command, words, rest } = matchCommand(commands, typed.slice(0, -1));
  const flags = { ...command?.flags, ...GLOBAL_FLAGS };
  const scanned = scan(rest, flags);
  const stored = (kind: 'ids' | 'keys') => storedNames(new Invocation(terminal, scanned, startTrace()), kind, current);
  const fitting = (all: readonly string[] = []) => [...new Set(all)].filter((word) => word.startsWith(current));
  const awaited = Object.entries(flags).find(
    ([name, { form }]) => previous === `--${flagName(name)}` && form !== 'flag',
  );
  if (awaited) return awaited[0] === 'doc_key' ? stored('keys') : fitting(awaited[1].choices);
  if (current.startsWith('-')) return fitting(Object.keys(flags).map((name) => `--${flagName(name)}`));
  if (!command) {
    const paths = commands.map(({ name }) => name.split(' '));
    const begun = paths.filter((path) => words.every((word, at) => path[at] === word));
    return fitting(begun.flatMap((path) => path[words.length] ?? []));
  }
  const operand = command.operands?.[scanned.operands.length] ?? '';
  if (/^(?:doc|link) /.test(command.name) && ID_OPERANDS.includes(operand)) return stored('ids');
  if (operand === KEY_OPERAND || (command.name === 'move' && operand === '<from>')) return stored('keys');
  return fitting(command.choices?.[operand]);
}

/** From a local bundle only, so that pressing Tab never waits for a server. */
async function storedNames(invocation: Invocation, kind: 'ids' | 'keys', prefix: string): Promise<string[]> {
  try {
    if (invocation.selection().remote !== undefined) return [];
    // Pressing Tab must not save a working folder.
    const executor = invocation.executor();
    const bundle = executor instanceof FolderExecutor ? executor.plain : executor;
    const page = { prefix, limit: MOST_NAMES };
    const { count, docs } = (await bundle.call('list', page)).result;
    const ids = docs.map(({ id }) => id);
    const blobs = kind === 'keys' ? (await bundle.call('blobs', page)).result : { count: 0, blobs: [] };
    // Given only some of the names, a shell would fill in more than all of them have in common.
    if (Math.max(count, blobs.count) > MOST_NAMES) return [];
    return kind === 'ids' ? ids : [...ids.map(keyOfId), ...blobs.blobs.map(({ key }) => key)];
  } catch {
    // An error has no place in a half-typed line; running the command reports it.
    return [];
  } finally {
    await invocation.close();
  }
}

/** Answers a completion script. The arguments are the words of the command line up to the cursor, as typed. */
export async function complete(commands: readonly Command[], terminal: Terminal): Promise<number> {
  const words = terminal.args.map((word) => word.replace(/^['"]|['"]$|\\(.)/g, '$1'));
  const args = /(?:^|\/)sheaf(?:\.cjs)?$/.test(words[0] ?? '') ? words.slice(1) : words;
  const found = await candidates(commands, { ...terminal, args });
  // A shell that has stopped listening wants no error either.
  await print(STDOUT, found.map((word) => `${word}\n`).join('')).catch(() => undefined);
  return 0;
}
