import { inspect } from 'node:util';
import { codeOf, EXIT_STATUS, messageOf, SheafError, toSheafError, usage } from '../base/errors.js';
import { type Format, render } from '../output/format.js';
import { originOf, type Outcome, startTrace } from '../protocol/envelope.js';
import { complete } from './candidates.js';
import type { Catalogue } from './command.js';
import { commandHelp, overviewHelp } from './help.js';
import { Invocation } from './invocation.js';
import { isRowFormat } from './listing.js';
import { forCommandLine, isFamily, unknownCommand } from './mistakes.js';
import { isStdout } from './outputs.js';
import { checkFlags, inputOf, type Match, matchCommand, scan, type Scanned } from './parse.js';
import { withoutSecrets } from './secrets.js';
import { OutputFailure, print, STDERR, STDOUT, type Terminal } from './terminal.js';

type Ending = Outcome | SheafError;

const BYTE_FLAGS = ['out', 'body_out', 'rendered_out'];
/** With no known command, these still say that stdout is for bytes. */
const STREAM_FLAGS = Object.fromEntries(
  [...BYTE_FLAGS, 'field', 'format'].map((name) => [name, { form: 'text' as const, about: '' }]),
);

/** In the byte-stream modes stdout carries only the bytes, so receipts and errors go to stderr. */
function channelOf({ command, rest }: Match, { values }: Scanned, failed: boolean): number {
  if (command?.name === 'backup') return STDOUT;
  const paths = BYTE_FLAGS.flatMap((name) => values.get(name) ?? []);
  // A flag whose value is missing, as with an empty shell variable, takes the `--out` after it for that value.
  const swallowed = failed && rest.some((arg, at) => /^--(?:body-|rendered-)?out$/.test(arg) && rest[at + 1] === '-');
  const streams = swallowed || paths.some((path) => isStdout(String(path)));
  const printsRows = values.get('format')?.some(isRowFormat) === true;
  return streams || printsRows || values.has('field') || command?.name === 'mcp' ? STDERR : STDOUT;
}

function formatOf({ values }: Scanned): Format {
  if (values.has('envelope')) return 'envelope';
  return values.has('json') ? 'json' : 'toon';
}

async function plainText({ groups }: Catalogue, match: Match, { values }: Scanned): Promise<string | undefined> {
  const { command, words, rest } = match;
  if (values.has('version') && (words.length === 0 || rest.length === 1)) return `${SHEAF_VERSION}\n`;
  if (!values.has('help')) return undefined;
  const commands = Object.values(groups).flat();
  if (!command && words.length > (isFamily(commands, words[0]) ? 1 : 0))
    throw unknownCommand(commands, match, [...words, ...rest]);
  return command ? commandHelp(command) : overviewHelp(groups, words[0]);
}

async function execute(
  catalogue: Catalogue,
  match: Match,
  scanned: Scanned,
  invocation: Invocation,
): Promise<Outcome | number> {
  const text = await plainText(catalogue, match, scanned);
  if (text !== undefined) return print(STDOUT, text).then(() => 0);
  const { command = match.words.length === 0 ? catalogue.summary : undefined } = match;
  if (!command) throw unknownCommand(Object.values(catalogue.groups).flat(), match, invocation.terminal.args);
  checkFlags(scanned, command.flags ?? {}, invocation.terminal.args);
  if (scanned.values.has('version'))
    throw usage(
      '--version shows the version of Sheaf, and goes with no command; did you mean --expected-version or --at?',
    );
  return command.run(invocation, inputOf(scanned, command));
}

/** Runs one command line, and returns its exit status. This is the one place that picks a format and a channel. */
export async function run(catalogue: Catalogue, terminal: Terminal, refusal?: SheafError): Promise<number> {
  const commands = Object.values(catalogue.groups).flat();
  const [first, ...others] = terminal.args;
  if (first === '--get-yargs-completions') return complete(commands, { ...terminal, args: others });
  const match = matchCommand(commands, first === 'help' ? [...others, '--help'] : terminal.args);
  const scanned = scan(match.rest, match.command ? (match.command.flags ?? {}) : STREAM_FLAGS);
  const invocation = new Invocation(terminal, scanned, startTrace());
  const show = (channel: number, ending: Ending) => {
    invocation.endProgress();
    const shown = ending instanceof SheafError ? forCommandLine(ending, match.command, invocation) : ending;
    const origin = originOf(invocation.ran?.origin, ending);
    return print(channel, render(formatOf(scanned), match.words.join(' '), origin, invocation.trace, shown));
  };
  invocation.announce = (outcome) => show(STDOUT, outcome);
  let ending: Ending | undefined;
  try {
    const result = refusal ?? (await execute(catalogue, match, scanned, invocation).catch(asEnding));
    if (typeof result === 'number') return result;
    ending = result;
    await show(channelOf(match, scanned, ending instanceof SheafError), ending);
    if (!(ending instanceof SheafError)) return 0;
    if (terminal.env.SHEAF_DEBUG === '1') await print(STDERR, `${withoutSecrets(inspect(ending))}\n`);
    return EXIT_STATUS[ending.code];
  } catch (error) {
    const failure = undelivered(error, ending, match, invocation);
    if (!failure) return 0;
    // Where stderr is gone too, the exit status is all that is left.
    await show(STDERR, failure).catch(() => undefined);
    return EXIT_STATUS[failure.code];
  } finally {
    invocation.endProgress();
    await invocation.close();
  }
}

function asEnding(error: unknown): SheafError {
  if (error instanceof OutputFailure) throw error;
  return toSheafError(error);
}

/** What to report where output could not be written. Nothing, where a read's pipe was closed early, as by `head`. */
function undelivered(error: unknown, ending: Ending | undefined, { command }: Match, invocation: Invocation) {
  if (ending instanceof SheafError) return ending;
  if (error instanceof OutputFailure && codeOf(error.cause) === 'EPIPE' && !command?.writes) return undefined;
  const committed = invocation.committed || (ending !== undefined && hasLanded(ending));
  return new SheafError('RUNTIME', messageOf(error), { details: { reason: 'output', committed }, cause: error });
}

/** Writes such as `init` and `token create` change something without taking a revision. */
function hasLanded({ result, revision, prev_revision = revision }: Outcome): boolean {
  const { changed, token, pushed = 0 }: { changed?: boolean; token?: string; pushed?: number } = result;
  return revision !== prev_revision || changed === true || token !== undefined || pushed > 0;
}
