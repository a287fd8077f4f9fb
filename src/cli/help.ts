import yargs, { type Argv } from 'yargs';
import { type Command, flagName, type Flags, GLOBAL_FLAGS } from './command.js';
import { matchCommand, PARSER_CONFIGURATION } from './parse.js';

const WIDTH = 100;
const ABOUT = 'Markdown documents and blobs in SQLite, shared through Git, with compare-and-swap on every write.';

export function usageOf({ name, operands = [] }: Command): string {
  return ['sheaf', name, ...operands].join(' ');
}

export function exampleLines({ examples }: Command): string[] {
  return examples.map((example) => (/(?:^|[ (])sheaf /.test(example) ? example : `sheaf ${example}`));
}

/** What a flag's help adds to its description. */
export function flagNote({ form, required, choices }: Flags[string]): string {
  const notes = [
    required && 'needed',
    choices?.join(' | '),
    form === 'map' && 'name=value',
    (form === 'list' || form === 'map') && 'repeatable',
  ];
  return notes.filter(Boolean).join(', ');
}

function program(args: readonly string[] = []): Argv {
  return yargs(args)
    .scriptName('sheaf')
    .locale('en')
    .help(false)
    .version(false)
    .exitProcess(false)
    .wrap(WIDTH)
    .parserConfiguration(PARSER_CONFIGURATION);
}

function withFlags(builder: Argv, flags: Flags, group: string): Argv {
  for (const [name, flag] of Object.entries(flags)) {
    const note = flagNote(flag);
    builder.option(flagName(name), {
      type: flag.form === 'flag' ? 'boolean' : 'string',
      describe: note ? `${flag.about} (${note})` : flag.about,
      group,
    });
  }
  return builder;
}

/** Examples are not given to yargs, which would fold them so that they cannot be pasted. */
function withExamples(help: string, lines: readonly string[]): string {
  return `${help}\n\nExamples:\n${lines.map((line) => `  ${line}\n`).join('')}`;
}

export async function commandHelp(command: Command): Promise<string> {
  const builder = withFlags(
    program().usage(`${usageOf(command)}\n\n${command.summary}.`),
    command.flags ?? {},
    'Flags:',
  );
  return withExamples(
    await withFlags(builder, GLOBAL_FLAGS, 'Flags of every command:').getHelp(),
    exampleLines(command),
  );
}

/** The help of `sheaf` itself, or of a family such as `sheaf doc`. */
export async function overviewHelp(commands: readonly Command[], family?: string): Promise<string> {
  const shown = commands.filter(({ name }) => family === undefined || name.startsWith(`${family} `));
  const width = Math.max(...shown.map(({ name }) => name.length));
  const list = shown.map(({ name, summary }) => `  ${name.padEnd(width)}  ${summary}\n`).join('');
  const flags = await withFlags(program(), GLOBAL_FLAGS, 'Flags of every command:').getHelp();
  const examples = (family ? shown : commands.slice(0, 4)).flatMap((command) => exampleLines(command).slice(0, 1));
  return withExamples(
    `sheaf ${family ? `${family} ` : ''}<command> [flags]\n\n${ABOUT}\n\nCommands:\n${list}\n${flags}`,
    examples,
  );
}

/** What could stand where the last word is being typed. */
export async function completions(commands: readonly Command[], args: readonly string[]): Promise<string[]> {
  const [previous = '', current = ''] = ['', '', ...args].slice(-2);
  const { command, words } = matchCommand(commands, args.slice(0, -1));
  const flags = { ...command?.flags, ...GLOBAL_FLAGS };
  const awaited = previous.startsWith('--') ? flags[previous.slice(2).replaceAll('-', '_')] : undefined;
  if (awaited && awaited.form !== 'flag') return [...(awaited.choices ?? [])];
  const builder = program();
  if (current.startsWith('-')) withFlags(builder, flags, 'Flags:');
  else if (!command) {
    const paths = commands
      .map(({ name }) => name.split(' '))
      .filter((path) => words.every((word, at) => path[at] === word));
    for (const next of new Set(paths.flatMap((path) => path[words.length] ?? []))) builder.command(next, next);
  }
  // Under zsh, yargs puts a description after each candidate.
  return (await builder.getCompletion([current]))
    .map((line) => line.replace(/:.*/s, ''))
    .filter((word) => word.startsWith(current));
}
