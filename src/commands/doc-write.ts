import { usage } from '../base/errors.js';
import { commandFor, type CommandInput, type Flags } from '../cli/command.js';
import { isStdin, openInput, readText, stdinIsRedirected } from '../cli/inputs.js';
import type { Invocation } from '../cli/invocation.js';
import { atMostOne } from '../operations/core/params.js';

export const ALLOW_EMPTY: Flags = {
  allow_empty: { form: 'flag', about: 'Let empty input from stdin or a pipe replace content' },
};
const BODY_FILE: Flags = {
  body_file: { form: 'text', about: 'Read the body from a file; - is stdin' },
  ...ALLOW_EMPTY,
};

interface TextFiles {
  body_file?: string;
  append_file?: string;
}

/** The input, with the text of `--body-file` and `--append-file` in place of their paths. */
async function withFilesRead<Given extends CommandInput<'doc.update', TextFiles>>(
  { terminal }: Invocation,
  given: Given,
) {
  const { body_file, append_file, ...input } = given;
  atMostOne(given, 'body', 'body_file');
  atMostOne(given, 'append', 'append_file');
  if (isStdin(body_file) && isStdin(append_file)) throw usage('stdin can be only one of --body-file and --append-file');
  const appended = append_file === undefined ? {} : { append: await readText(openInput(terminal, append_file)) };
  if (body_file === undefined) return { ...input, ...appended };
  const source = openInput(terminal, body_file);
  // An empty pipe may be a failed command, so it needs the flag.
  return { allow_empty: !source.piped, ...input, ...appended, body: await readText(source) };
}

export const docWrite = commandFor('doc.write', {
  operands: ['<id>'],
  flags: BODY_FILE,
  examples: [
    "doc write notes/fern --title Fern --tag plant --body 'Likes shade.'",
    'date | sheaf doc write logs/today --type Log --body-file -',
    'sheaf doc write notes/fern --title Fern --tag plant --body Moved. --expected-version "$(sheaf doc read notes/fern --field head_version)"',
  ],
  async run(invocation, input: CommandInput<'doc.write', TextFiles>) {
    if (input.body === undefined && input.body_file === undefined && stdinIsRedirected()) {
      throw usage(
        "stdin is redirected, and is read only when asked for: add --body-file - to store it, or --body '' for no body",
      );
    }
    return invocation.call('doc.write', await withFilesRead(invocation, input));
  },
});

export const docUpdate = commandFor('doc.update', {
  operands: ['<id>'],
  flags: { ...BODY_FILE, append_file: { form: 'text', about: 'Read the text to append from a file; - is stdin' } },
  examples: [
    'doc update notes/fern --set status=potted --add-tag indoor',
    'doc update notes/fern --set-json \'care={"water":2}\' --unset status',
    "doc update notes/fern --append 'Repotted in spring.'",
  ],
  run: async (invocation, input: CommandInput<'doc.update', TextFiles>) =>
    invocation.call('doc.update', await withFilesRead(invocation, input)),
});
