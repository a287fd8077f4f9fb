import { usage } from '../base/errors.js';
import { commandFor, type CommandInput } from '../cli/command.js';
import { openInput } from '../cli/inputs.js';
import { listingCommand } from '../cli/listing.js';
import { TEXT_OUT_FLAG, writeText } from '../cli/outputs.js';
import type { Sides } from '../document/merge/sides.js';
import { ALLOW_EMPTY } from './doc-write.js';

/** Each side whole, under a line that names it. */
function sidesAsText(versions: Sides<string | null>, texts: Sides<string | null>): string {
  const sides = (['base', 'ours', 'theirs'] as const).map((side) => {
    const text = texts[side] ?? (versions[side] === null ? '(absent)' : '(no text: read it with pull --at)');
    return `==== ${side} ${versions[side] ?? 'none'}\n${text}${text === '' || text.endsWith('\n') ? '' : '\n'}`;
  });
  return sides.join('');
}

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
  listingCommand('conflict.list', {
    listing: { name: 'conflicts', columns: ['key', 'base', 'ours', 'theirs', 'source'] },
    examples: ['conflict list'],
  }),
  commandFor('conflict.show', {
    operands: ['<key>'],
    flags: { out: TEXT_OUT_FLAG },
    examples: ['conflict show notes/fern.md', 'conflict show notes/fern.md --out -'],
    async run(invocation, { out, ...input }: CommandInput<'conflict.show', { out?: string }>) {
      const outcome = await invocation.call('conflict.show', input);
      if (out === undefined) return outcome;
      const { base_text, ours_text, theirs_text, ...result } = outcome.result;
      await writeText(out, sidesAsText(result, { base: base_text, ours: ours_text, theirs: theirs_text }));
      return { ...outcome, result };
    },
  }),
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
