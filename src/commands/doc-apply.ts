import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { collect } from '../base/bytes.js';
import { versionOf } from '../base/digest.js';
import { codeOf, SheafError } from '../base/errors.js';
import { settled } from '../base/waiting.js';
import type { Command, Flags } from '../cli/command.js';
import { applyTo } from '../client/apply.js';
import { DOCUMENT_LIMIT } from '../document/text.js';
import { checkInteger, flag, integer } from '../operations/core/params.js';
import { OPERATIONS } from '../operations/table.js';

/** The flags of `promote` that an edit of a whole document passes on. */
export function editFlags(...more: string[]): Flags {
  const names = ['strict', 'request_id', 'message', 'shared', 'claim', 'local', ...more];
  const passed = Object.entries(OPERATIONS.promote.params).filter(([name]) => names.includes(name));
  return {
    allow_empty: { form: 'flag', about: 'Let an empty result replace the document' },
    ...Object.fromEntries(passed),
  };
}

async function filter([program = '', ...args]: readonly string[], document: Buffer): Promise<Buffer> {
  const child = spawn(program, args, { stdio: ['pipe', 'pipe', 'inherit'] });
  const ended = settled(once(child, 'close') as Promise<[number | null, string | null]>);
  // A filter need not read all of its input; its exit status says how it did.
  child.stdin.on('error', () => undefined).end(document);
  try {
    const output = await collect(child.stdout, DOCUMENT_LIMIT);
    const [exit_code, signal] = await ended;
    if (exit_code === 0) return output;
    throw new SheafError('RUNTIME', `${program} ended with ${signal ?? `status ${exit_code}`}, so nothing was stored`, {
      details: { reason: 'filter_failed', exit_code, signal },
    });
  } catch (error) {
    child.kill();
    if (codeOf(error) !== 'ENOENT') throw error;
    throw new SheafError('RUNTIME', `there is no command ${program}, so nothing was stored`, {
      details: { reason: 'filter_failed' },
    });
  }
}

export const docApply: Command = {
  name: 'doc apply',
  summary: 'Pipe a document through a command and store its output; on a stale head, run it again',
  operands: ['<id>', '<command>...'],
  writes: true,
  get flags() {
    return {
      retries: integer('How often to run it again; by default until --timeout'),
      force: flag('Store the output even if the frontmatter is gone from it'),
      ...editFlags('expected_version', 'expected_revision'),
    };
  },
  examples: ["doc apply notes/fern -- sed 's/shade/sun/'", 'doc apply notes/fern --retries 3 -- tr -s " "'],
  run(invocation, { id, command, retries, ...options }: { id: string; command: string[]; retries?: string }) {
    const settings = {
      ...options,
      intent: versionOf(JSON.stringify(command)),
      retries: retries === undefined ? undefined : checkInteger(retries, 'retries'),
    };
    return applyTo(
      invocation.executor(),
      id,
      (document) => filter(command, document),
      settings,
      invocation.timeoutMs,
      invocation.trace,
    );
  },
};
