import { asChunks } from '../base/bytes.js';
import { EXIT_STATUS, usage } from '../base/errors.js';
import { commandFor, type CommandInput } from '../cli/command.js';
import { openInput } from '../cli/inputs.js';
import { isTerminal, print, STDIN, STDOUT } from '../cli/terminal.js';
import { type Answer, runAtomicBatch, runBatch } from '../client/batch.js';
import { envelopeLine } from '../protocol/json.js';

const OUTPUT_CHARACTERS = 256 * 1024;

export const batch = commandFor('batch', {
  summary: 'Run one JSON request a line, and answer each with an envelope',
  operands: ['[file]'],
  without: ['requests'],
  flags: { atomic: { form: 'flag', about: 'Land all requests as one revision, or none' } },
  examples: [
    `echo '{"op":"doc.read","id":"notes/fern"}' | sheaf batch -`,
    'batch requests.jsonl --atomic --request-id nightly-42',
  ],
  async run(invocation, { file, atomic, ...options }: CommandInput<'batch', { file?: string; atomic?: true }>) {
    if (!atomic && Object.keys(options).length > 0)
      throw usage(
        '--request-id, --message, --shared, --claim and --local go with --atomic; without it, each request carries its own',
      );
    if (file === undefined && isTerminal(STDIN)) throw usage('name a file of requests, or - to type them');
    const executor = invocation.executor();
    const chunks = asChunks(openInput(invocation.terminal, file ?? '-').content);
    let lines = '';
    const answer: Answer = (envelope, more, idle) => {
      invocation.committed ||= envelope.prev_revision !== undefined && envelope.prev_revision !== envelope.revision;
      lines += envelopeLine(envelope);
      if (more && lines.length < OUTPUT_CHARACTERS) return;
      const ready = lines;
      lines = '';
      return print(STDOUT, ready, !idle);
    };
    const failure = await (atomic
      ? runAtomicBatch(executor, chunks, options, invocation.trace, answer)
      : runBatch(executor, chunks, answer));
    return failure ? EXIT_STATUS[failure] : 0;
  },
});
