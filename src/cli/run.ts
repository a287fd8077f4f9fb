import { originOf } from '../client/executor.js';
import { COMMANDS } from '../commands/index.js';
import { summary } from '../commands/summary.js';
import { redact } from '../git/remote-url.js';
import { type Outcome, startTrace } from '../output/envelope.js';
import { codeOf, EXIT_STATUS, SheafError, toSheafError, usage } from '../output/errors.js';
import { type Format, render } from '../output/format.js';
import { operand, shellCommand } from '../output/shell.js';
import { nearest } from '../output/suggest.js';
import { Invocation } from './invocation.js';
import { isStdout } from './outputs.js';
import { checkFlags, inputOf, type Match, matchCommand, scan, type Scanned } from './parse.js';
import { OutputFailure, print, STDERR, STDOUT, type Terminal } from './terminal.js';

const BYTE_FLAGS = ['out', 'body_out', 'rendered_out'];
/** With no known command, these still say that stdout is for bytes. */
const STREAM_FLAGS = Object.fromEntries(
  [...BYTE_FLAGS, 'field'].map((name) => [name, { form: 'text' as const, about: '' }]),
);

function isFamily(word: string | undefined): boolean {
  return COMMANDS.some(({ name }) => name.startsWith(`${word} `));
}

function unknownCommand({ words, rest }: Match): SheafError {
  const [first = '', second] = words;
  if (isFamily(first) && second === undefined)
    return usage(`${first} needs a command after it`, { help: [first, '--help'] });
  const names = COMMANDS.map(({ name }) => name);
  const pair =
    second === undefined
      ? undefined
      : nearest(
          words.join(' '),
          names.filter((name) => name.includes(' ')),
        );
  const guess = isFamily(first)
    ? pair
    : (names.find((name) => name === `doc ${first}`) ??
      nearest(
        first,
        names.filter((name) => !name.includes(' ')),
      ) ??
      pair);
  const typed = isFamily(first) || (guess !== undefined && guess === pair) ? words : [first];
  return usage(`unknown command ${redact(typed.join(' '))}${guess ? `; did you mean ${guess}?` : ''}`, {
    details: { suggestion: guess },
    help: guess
      ? [...guess.split(' '), ...words.slice(typed.length), ...rest].map(redact)
      : [...(isFamily(first) ? [first] : []), '--help'],
  });
}

/** In the byte-stream modes stdout carries only the bytes, so receipts and errors go to stderr. */
function channelOf({ command }: Match, { values }: Scanned): number {
  const toStdout =
    command?.name !== 'backup' && BYTE_FLAGS.some((name) => values.get(name)?.some((path) => isStdout(String(path))));
  return toStdout || values.has('field') || command?.name === 'mcp' ? STDERR : STDOUT;
}

function formatOf({ values }: Scanned): Format {
  if (values.has('envelope')) return 'envelope';
  return values.has('json') ? 'json' : 'toon';
}

async function plainText(match: Match, { values }: Scanned): Promise<string | undefined> {
  const { command, words } = match;
  if (values.has('version') && words.length === 0) return `${SHEAF_VERSION}\n`;
  if (!values.has('help')) return undefined;
  if (!command && words.length > (isFamily(words[0]) ? 1 : 0)) throw unknownCommand(match);
  const help = await import('./help.js');
  return command ? help.commandHelp(command) : help.overviewHelp(COMMANDS, words[0]);
}

async function execute(match: Match, scanned: Scanned, invocation: Invocation): Promise<Outcome | number> {
  const text = await plainText(match, scanned);
  if (text !== undefined) return print(STDOUT, text).then(() => 0);
  const { command = match.words.length === 0 ? summary : undefined } = match;
  if (!command) throw unknownCommand(match);
  checkFlags(scanned, command.flags ?? {}, invocation.terminal.args);
  if (scanned.values.has('version'))
    throw usage(
      '--version shows the version of Sheaf, and goes with no command; did you mean --expected-version or --at?',
    );
  invocation.input = inputOf(scanned, command);
  return command.run(invocation);
}

/** Every error gets a next command, and that command reaches the same bundle when it is pasted. */
function withHelp(error: SheafError, { command }: Match, invocation: Invocation): SheafError {
  error.help ??= shellCommand(['sheaf', ...(command?.name.split(' ') ?? []), '--help']);
  if (/^sheaf (?!clone )(?!.*--(?:help|dir|remote)\b)/.test(error.help)) {
    const [dir, remote, actor] = ['dir', 'remote', 'actor'].map((name) => invocation.text(name));
    const selection = dir ? ['--dir', operand(dir)] : remote ? ['--remote', redact(remote)] : [];
    error.help = `${error.help} ${shellCommand([...selection, ...(actor ? ['--actor', actor] : [])])}`.trimEnd();
  }
  return error;
}

/** Runs one command line, and returns its exit status. This is the one place that picks a format and a channel. */
export async function run(terminal: Terminal, refusal?: SheafError): Promise<number> {
  const [first, ...others] = terminal.args;
  if (first === '--get-yargs-completions')
    return (await import('../commands/completion.js')).complete(COMMANDS, others);
  const match = matchCommand(COMMANDS, first === 'help' ? [...others, '--help'] : terminal.args);
  const scanned = scan(match.rest, match.command ? (match.command.flags ?? {}) : STREAM_FLAGS);
  const invocation = new Invocation(terminal, scanned, startTrace());
  const show = (channel: number, ending: Outcome | SheafError) =>
    print(
      channel,
      render(formatOf(scanned), match.words.join(' '), originOf(invocation.ran, ending), invocation.trace, ending),
    );
  invocation.announce = (outcome) => show(STDOUT, outcome);
  let ending: Outcome | SheafError | undefined;
  try {
    try {
      const result = refusal ? await Promise.reject(refusal) : await execute(match, scanned, invocation);
      if (typeof result === 'number') return result;
      ending = result;
    } catch (error) {
      if (error instanceof OutputFailure) throw error;
      ending = withHelp(toSheafError(error), match, invocation);
    }
    invocation.endProgress();
    await show(channelOf(match, scanned), ending);
    if (!(ending instanceof SheafError)) return 0;
    if (terminal.env.SHEAF_DEBUG === '1')
      await print(STDERR, `${redact((await import('node:util')).inspect(ending))}\n`);
    return EXIT_STATUS[ending.code];
  } catch (error) {
    const readerLeft = codeOf((error as Error).cause) === 'EPIPE' && !match.command?.writes;
    if (readerLeft && !(ending instanceof SheafError)) return 0;
    const committed =
      invocation.committed || (ending !== undefined && !(ending instanceof SheafError) && hasLanded(ending));
    const failure =
      ending instanceof SheafError
        ? ending
        : new SheafError('RUNTIME', (error as Error).message, { details: { reason: 'output', committed } });
    // Where stderr is gone too, the exit status is all that is left.
    await show(STDERR, withHelp(failure, match, invocation)).catch(() => undefined);
    return EXIT_STATUS[failure.code];
  } finally {
    await invocation.close();
  }
}

function hasLanded({ result, revision, prev_revision }: Outcome): boolean {
  const { changed, token, pushed } = result as { changed?: boolean; token?: string; pushed?: number };
  return (
    prev_revision !== undefined &&
    (revision !== prev_revision || changed === true || token !== undefined || (pushed ?? 0) > 0)
  );
}
