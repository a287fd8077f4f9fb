import type { Executor } from '../client/executor.js';
import { keyOfId } from '../document/keys.js';
import { RECIPE_NAMES } from '../document/kinds/recipes.js';
import { FolderExecutor } from '../folder/executor.js';
import { startTrace } from '../protocol/envelope.js';
import { type Command, flagName, GLOBAL_FLAGS, KEY_OPERAND } from './command.js';
import { Invocation } from './invocation.js';
import { fieldsOfKinds, typesOfKinds } from './kind-candidates.js';
import { matchCommand, scan } from './parse.js';
import { print, STDOUT, type Terminal } from './terminal.js';

const MOST_NAMES = 2000;
const ID_OPERANDS = ['<id>', '[id]', '<from>', '<to>'];

/** What could stand where the last argument is being typed. With none, a shell offers file names. */
async function candidates(commands: readonly Command[], terminal: Terminal): Promise<string[]> {
  const { words: typed, cut } = withPairsJoined(
    terminal.args.slice(terminal.args[0] === 'help' && terminal.args.length > 1 ? 1 : 0),
  );
  const [previous = '', current = ''] = ['', '', ...typed].slice(-2);
  const { command, words, rest } = matchCommand(commands, typed.slice(0, -1));
  const flags = { ...command?.flags, ...GLOBAL_FLAGS };
  const scanned = scan(rest, flags);
  const stored = (kind: 'ids' | 'keys') =>
    fromBundle(new Invocation(terminal, scanned, startTrace()), (bundle) => storedNames(bundle, kind, current));
  const fitting = (all: readonly string[] = []) => [...new Set(all)].filter((word) => word.startsWith(current));
  const awaited = Object.entries(flags).find(
    ([name, { form }]) => previous === `--${flagName(name)}` && form !== 'flag',
  );
  const ofKinds = (offer: Offering) => fromBundle(new Invocation(terminal, scanned, startTrace()), offer);
  if (awaited?.[0] === 'type') return fitting(await ofKinds(typesOfKinds));
  if (command && ['set', 'where', 'unset'].includes(awaited?.[0] ?? '')) {
    const subject = {
      type: scanned.values.get('type')?.[0] ?? (command.name === 'new' ? scanned.operands[0] : undefined),
      id: scanned.operands[0],
    };
    const found = await ofKinds((bundle) =>
      fieldsOfKinds(bundle, subject, current, awaited?.[0] === 'unset' ? '' : '='),
    );
    return fitting(found).map((word) => word.slice(cut));
  }
  if (awaited) return awaited[0] === 'doc_key' ? stored('keys') : fitting(awaited[1].choices);
  if (current.startsWith('-')) return fitting(Object.keys(flags).map((name) => `--${flagName(name)}`));
  if (!command) {
    const paths = commands.map(({ name }) => name.split(' '));
    const begun = paths.filter((path) => words.every((word, at) => path[at] === word));
    return fitting(begun.flatMap((path) => path[words.length] ?? []));
  }
  const operand = command.operands?.[scanned.operands.length] ?? '';
  if (/^(?:doc|link|claim) /.test(command.name) && ID_OPERANDS.includes(operand)) return stored('ids');
  if (operand === '<type>') return fitting(await ofKinds(typesOfKinds));
  if (command.name === 'kind add' && current !== '' && !/^[./~]/.test(current)) return fitting(RECIPE_NAMES);
  if (operand === KEY_OPERAND || (command.name === 'move' && operand === '<from>')) return stored('keys');
  return fitting(command.choices?.[operand]);
}

type Offering = (bundle: Executor) => Promise<string[]>;

/** Bash cuts `status=op` into three words, and replaces only the last. `cut` is how much of the joined word it keeps. */
function withPairsJoined(args: readonly string[]): { words: string[]; cut: number } {
  const words: string[] = [];
  let cut = 0;
  for (const [at, arg] of args.entries()) {
    const joins = at > 0 && (arg === '=' || (args[at - 1] === '=' && !arg.startsWith('--')));
    const start = joins ? (words.pop() ?? '') : '';
    words.push(start + arg);
    cut = joins ? start.length + Number(arg === '=') : 0;
  }
  return { words, cut };
}

/** From a local bundle only, so that pressing Tab never waits for a server, and never saves a working folder. */
async function fromBundle(invocation: Invocation, offer: Offering): Promise<string[]> {
  try {
    const executor = invocation.selection().remote === undefined ? invocation.executor() : undefined;
    return executor instanceof FolderExecutor ? await offer(executor.plain) : [];
  } catch {
    // An error has no place in a half-typed line; running the command reports it.
    return [];
  } finally {
    await invocation.close();
  }
}

async function storedNames(bundle: Executor, kind: 'ids' | 'keys', prefix: string): Promise<string[]> {
  const page = { prefix, limit: MOST_NAMES };
  const { count, docs } = (await bundle.call('list', page)).result;
  const ids = docs.map(({ id }) => id);
  const blobs = kind === 'keys' ? (await bundle.call('blobs', page)).result : { count: 0, blobs: [] };
  // Given only some of the names, a shell would fill in more than all of them have in common.
  if (Math.max(count, blobs.count) > MOST_NAMES) return [];
  return kind === 'ids' ? ids : [...ids.map(keyOfId), ...blobs.blobs.map(({ key }) => key)];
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
