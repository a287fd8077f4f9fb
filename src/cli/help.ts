import yargs, { type Argv } from 'yargs';
import { type Command, flagName, type Flags, GLOBAL_FLAGS } from './command.js';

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

function program(): Argv {
  return yargs([]).scriptName('sheaf').locale('en').help(false).version(false).exitProcess(false).wrap(WIDTH);
}

function withFlags(builder: Argv, flags: Flags, group: string): Argv {
  for (const [name, flag] of Object.entries(flags)) {
    const note = flagNote(flag);
    const value = flag.form === 'flag' ? '' : ` <${flag.form === 'integer' ? 'n' : 'value'}>`;
    builder.option(flagName(name) + value, { describe: note ? `${flag.about} (${note})` : flag.about, group });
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
export async function overviewHelp(groups: Record<string, readonly Command[]>, family?: string): Promise<string> {
  const all = Object.values(groups).flat();
  const members = all.filter(({ name }) => name.startsWith(`${family} `));
  const width = Math.max(...all.map(({ name }) => name.length));
  const lists = Object.entries(family === undefined ? groups : { Commands: members }).map(([heading, commands]) =>
    [`${heading}:`, ...commands.map(({ name, summary }) => `  ${name.padEnd(width)}  ${summary}`)].join('\n'),
  );
  const flags = await withFlags(program(), GLOBAL_FLAGS, 'Flags of every command:').getHelp();
  const usage = `${family === undefined ? 'sheaf' : `sheaf ${family}`} <command> [flags]`;
  const examples = (family ? members : all.slice(0, 4)).flatMap((command) => exampleLines(command).slice(0, 1));
  return withExamples([usage, ABOUT, ...lists, flags].join('\n\n'), examples);
}
