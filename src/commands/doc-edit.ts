import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { SheafError, toSheafError, usage } from '../base/errors.js';
import { operand } from '../base/shell.js';
import type { Command } from '../cli/command.js';
import { isTerminal, STDERR, STDIN, STDOUT, type Terminal } from '../cli/terminal.js';
import { editFlags } from './doc-apply.js';

/** The editor is a shell command, as it is for Git. Where stdout is not a terminal, it is kept for the receipt. */
async function runEditor({ env }: Terminal, path: string): Promise<void> {
  const editor = env.VISUAL || env.EDITOR || (isTerminal(STDIN) ? 'vi' : undefined);
  if (editor === undefined) throw usage('set VISUAL or EDITOR to the editor to open');
  const { spawnSync } = await import('node:child_process');
  const stdio = [STDIN, isTerminal(STDOUT) ? STDOUT : STDERR, STDERR];
  const { status, signal, error } = spawnSync('/bin/sh', ['-c', `${editor} "$@"`, 'sh', path], { stdio });
  if (status === 0) return;
  throw new SheafError(
    'RUNTIME',
    `the editor ended with ${error?.message ?? signal ?? `status ${status}`}, so nothing was stored`,
    {
      details: { reason: 'editor_failed', exit_code: status },
    },
  );
}

export const docEdit: Command = {
  name: 'doc edit',
  summary: 'Open a document in $VISUAL or $EDITOR, and merge if its head moves meanwhile',
  operands: ['<id>'],
  writes: true,
  get flags() {
    return editFlags();
  },
  examples: ['doc edit notes/fern', 'EDITOR=nano sheaf doc edit notes/fern'],
  async run(invocation) {
    const { id, ...options } = invocation.input as { id: string };
    const [{ readDocument, storeEdit }, { tmpdir }] = [await import('../client/apply.js'), await import('node:os')];
    const executor = await invocation.executor();
    const { key, version, bytes } = await readDocument(executor, id);
    const folder = mkdtempSync(join(tmpdir(), 'sheaf-edit-'));
    const path = join(folder, basename(key));
    let content = bytes;
    try {
      writeFileSync(path, bytes, { mode: 0o600 });
      await runEditor(invocation.terminal, path).finally(() => (content = readFileSync(path)));
      const input = { ...options, doc_key: key, content, expected_version: version, merge: true };
      const outcome = await storeEdit(executor, input, invocation.trace);
      rmSync(folder, { recursive: true });
      return outcome;
    } catch (error) {
      const { code, message, details } = toSheafError(error);
      if (content.equals(bytes)) {
        rmSync(folder, { recursive: true });
        throw error;
      }
      const storeAgain = ['promote', path, '--doc-key', key, '--expected-version', version, '--merge'];
      const help = code === 'STALE_HEAD' ? ['doc', 'diff', operand(key), '--from', version] : storeAgain;
      throw new SheafError(code, `${message}; your edit is kept in ${path}`, { details: { ...details, path }, help });
    }
  },
};
