import { usage } from '../base/errors.js';
import { commandFor, type CommandInput } from '../cli/command.js';
import { openInput } from '../cli/inputs.js';
import { ALLOW_EMPTY } from './doc-write.js';

export const sharingCommands = [
  commandFor('sync', {
    flags: {
      status: { form: 'flag', about: 'Show what is unpublished, incoming and in conflict, and change nothing' },
    },
    examples: ['sync --establish --url git@example.com:team/notes.git', 'sync', 'sync --status'],
    risky: true,
    run(invocation, { status, ...input }: CommandInput<'sync', { status?: true }>) {
      if (status && Object.keys(input).length > 0) throw usage('--status goes with no other flag of sync');
      return status ? invocation.call('sync.status', {}) : invocation.call('sync', input);
    },
  }),
  commandFor('conflict.list', { examples: ['conflict list'] }),
  commandFor('conflict.show', { operands: ['<key>'], examples: ['conflict show notes/fern.md'] }),
  commandFor('conflict.resolve', {
    operands: ['<key>'],
    without: ['content'],
    flags: { file: { form: 'text', about: 'Store this file in place of both sides; - is stdin' }, ...ALLOW_EMPTY },
    examples: ['conflict resolve notes/fern.md --theirs', 'conflict resolve notes/fern.md --file merged.md'],
    run(invocation, { file, ...input }: CommandInput<'conflict.resolve', { file?: string }>) {
      const source = file === undefined ? undefined : openInput(invocation.terminal, file);
      return invocation.call('conflict.resolve', { allow_empty: !source?.piped, ...input, content: source?.content });
    },
  }),
  commandFor('config.get', { operands: ['[name]'], examples: ['config get', 'config get sync.url'] }),
  commandFor('config.set', {
    operands: ['<name>', '<value>'],
    examples: ['config set sync.exclude drafts/,scratch/', 'config set sync.max_bytes 10485760'],
  }),
];
