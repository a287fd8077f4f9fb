import { commandFor, type CommandInput } from '../cli/command.js';
import { openInput } from '../cli/inputs.js';
import { listingCommand } from '../cli/listing.js';
import { isStdout, writeOutput } from '../cli/outputs.js';
import { isDocumentKey } from '../document/keys.js';
import { documentTooLarge, MAX_DOCUMENT_BYTES } from '../document/text.js';
import { ALLOW_EMPTY } from './doc-write.js';

export const promote = commandFor('promote', {
  operands: ['<file>'],
  without: ['content', 'intent'],
  flags: ALLOW_EMPTY,
  examples: [
    'promote map.png --doc-key img/map.png',
    'sheaf doc read notes/fern --out - | sheaf promote - --doc-key notes/copy.md',
  ],
  run(invocation, { file, ...input }: CommandInput<'promote', { file: string }>) {
    const { content: source, piped, size = 0 } = openInput(invocation.terminal, file);
    if (size > MAX_DOCUMENT_BYTES && isDocumentKey(input.doc_key)) throw documentTooLarge();
    const content = source instanceof Uint8Array ? source : invocation.counted('Storing', source, size);
    return invocation.call('promote', { allow_empty: !piped, ...input, content });
  },
});

export const pull = commandFor('pull', {
  flags: { out: { form: 'text', about: 'The file to write; - is stdout', required: true } },
  examples: ['pull --doc-key img/map.png --out copy.png', 'sheaf pull --doc-key img/map.png --out - | wc -c'],
  async run(invocation, { out, ...input }: CommandInput<'pull', { out: string }>) {
    const outcome = await invocation.call('pull', input);
    const { content = [], result } = outcome;
    // Progress would be drawn over whatever the reader of a pipe shows.
    await writeOutput(out, isStdout(out) ? content : invocation.counted('Writing', content, result.size_bytes));
    return outcome;
  },
});

export const deleteObject = commandFor('delete', {
  risky: true,
  examples: ['delete --doc-key notes/copy.md', 'delete --prefix drafts/ --dry-run'],
});
export const docDelete = commandFor('doc.delete', {
  risky: true,
  operands: ['<id>'],
  examples: ['doc delete logs/today'],
});
export const docMove = commandFor('doc.move', {
  operands: ['<id>', '<new-id>'],
  examples: ['doc move notes/moss plants/moss'],
});
export const move = commandFor('move', {
  operands: ['<from>', '<to>'],
  examples: ['move img/map.png maps/', 'move plants/ garden/plants/'],
});
export const blobs = listingCommand('blobs', {
  listing: { name: 'blobs', columns: ['key', 'size_bytes', 'content_type', 'version'] },
  examples: ['blobs --prefix img/'],
});
