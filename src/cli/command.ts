import type { Operation } from '../operations/core/operation.js';
import type { Form } from '../operations/core/params.js';
import { type InputOf, type OperationName, OPERATIONS } from '../operations/table.js';
import type { Outcome } from '../protocol/envelope.js';
import type { Invocation } from './invocation.js';

export interface Flag {
  form: Form;
  about: string;
  required?: boolean;
  choices?: readonly string[];
}

/** By their names in `batch`: `body_file` is `--body-file`. */
export type Flags = Record<string, Flag>;

export interface Command {
  name: string;
  summary: string;
  /** As usage shows them: `<id>` is needed, `[folder]` is not, and `<words>...` takes the rest. */
  operands?: readonly string[];
  /** What an operand can be, for completion. */
  choices?: Record<string, readonly string[]>;
  flags?: Flags;
  /** What follows `sheaf`, or a whole line where it has `sheaf` in it. */
  examples: readonly string[];
  /** Whether it may write. A closed stdout is then an error, since the caller misses the receipt. */
  writes?: boolean;
  /** It can remove or publish something, so no hint runs it on a guess. */
  risky?: boolean;
  /**
   * Returns what to print, or an exit status where it has printed all that it has to. `input` has the flags and
   * operands that the command declares, and each command states their types.
   */
  run(invocation: Invocation, input: object): Promise<Outcome | number>;
}

/** The input of a command over an operation: what the operation takes, and the command's own flags and operands. */
export type CommandInput<Name extends OperationName, Own = object> = InputOf<Name> & Own;

/** All that the command line can run. */
export interface Catalogue {
  /** Under the headings that help shows. */
  groups: Record<string, readonly Command[]>;
  /** What bare `sheaf` runs. */
  summary: Command;
}

export const GLOBAL_FLAGS: Flags = {
  dir: { form: 'text', about: 'The bundle; by default SHEAF_DIR, or the nearest .sheaf/ at or above here' },
  remote: { form: 'text', about: 'The URL of a server to use in place of a local bundle; by default SHEAF_REMOTE' },
  actor: { form: 'text', about: 'Who is acting; by default SHEAF_ACTOR' },
  json: { form: 'flag', about: 'Print the receipt as one line of JSON; errors stay TOON' },
  envelope: { form: 'flag', about: 'Print one JSON envelope, on success and on failure' },
  timeout: { form: 'text', about: 'Seconds to wait for a lock, or for a silent Git or server (default 30)' },
  help: { form: 'flag', about: 'Show help' },
  version: { form: 'flag', about: 'Show the version' },
};

/** It stands for `--doc-key`, in each command that has that flag. */
export const KEY_OPERAND = '[doc-key]';

export function flagName(name: string): string {
  return name.replaceAll('_', '-');
}

export function operandName(operand: string): string {
  return operand.replace(/[<>[\].]/g, '').replaceAll('-', '_');
}

export interface CommandAdditions extends Partial<Omit<Command, 'examples'>> {
  examples: readonly string[];
  /** Inputs of the operation that are not flags, because the command supplies them. */
  without?: readonly string[];
}

/** The operation is looked up only when the command is run or described. */
export function commandOver(
  name: string,
  operation: () => Operation,
  additions: CommandAdditions & Pick<Command, 'run'>,
): Command {
  return new OperationCommand(name, operation, additions);
}

class OperationCommand implements Command {
  readonly examples: readonly string[];
  readonly risky: boolean | undefined;
  readonly run: Command['run'];

  constructor(
    readonly name: string,
    private readonly operation: () => Operation,
    private readonly additions: CommandAdditions & Pick<Command, 'run'>,
  ) {
    this.examples = additions.examples;
    this.risky = additions.risky;
    this.run = additions.run;
  }

  get operands(): readonly string[] {
    return [...(this.additions.operands ?? []), ...('doc_key' in this.operation().params ? [KEY_OPERAND] : [])];
  }

  get summary(): string {
    return this.additions.summary ?? this.operation().summary;
  }

  get choices(): Command['choices'] {
    const { params } = this.operation();
    return Object.fromEntries(this.operands.map((operand) => [operand, params[operandName(operand)]?.choices ?? []]));
  }

  get writes(): boolean {
    return this.additions.writes ?? this.operation().kind !== 'read';
  }

  get flags(): Flags {
    const hidden = [...(this.additions.operands ?? []).map(operandName), ...(this.additions.without ?? [])];
    const passed = Object.entries(this.operation().params).filter(([flag]) => !hidden.includes(flag));
    return { ...Object.fromEntries(passed), ...this.additions.flags };
  }
}

/** A command whose flags are an operation's inputs, and which by default just calls it. */
export function commandFor(name: OperationName, additions: CommandAdditions): Command {
  const run: Command['run'] = (invocation, input) => invocation.executor().run(name, input, invocation.trace);
  return commandOver(name.replace('.', ' '), () => OPERATIONS[name], { run, ...additions });
}
