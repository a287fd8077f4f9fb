import { commandFor, type CommandInput } from '../cli/command.js';
import { writeOutput } from '../cli/outputs.js';
import { print, STDOUT } from '../cli/terminal.js';
import { textOf } from '../document/header/fields.js';
import { atMostOne } from '../operations/core/params.js';

const PARTS = { out: 'whole', body_out: 'body', rendered_out: 'rendered' } as const;

export const docRead = commandFor('doc.read', {
  operands: ['<id>'],
  without: ['part'],
  flags: {
    out: { form: 'text', about: 'Write the exact bytes to a file; - is stdout' },
    body_out: { form: 'text', about: 'Write the body to a file; - is stdout' },
    rendered_out: { form: 'text', about: 'Write the body as HTML to a file; - is stdout' },
  },
  examples: [
    'doc read notes/fern',
    'sheaf doc read notes/fern --out - | sha256sum',
    'doc read notes/fern --field title',
  ],
  async run(invocation, input: CommandInput<'doc.read', Partial<Record<keyof typeof PARTS, string>>>) {
    const mode = atMostOne(input, 'out', 'body_out', 'rendered_out', 'field');
    if (mode === undefined) return invocation.call('doc.read', input);
    if (mode === 'field') {
      const { value = null } = (await invocation.call('doc.read', input)).result;
      return print(STDOUT, `${textOf(value)}\n`).then(() => 0);
    }
    const outcome = await invocation.call('doc.read', { ...input, [mode]: undefined, part: PARTS[mode] });
    await writeOutput(input[mode] ?? '-', outcome.content ?? []);
    return outcome;
  },
});
