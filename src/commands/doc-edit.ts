import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { SheafError, toSheafError, usage } from '../base/errors.js';
import { operand } from '../base/shell.js';
import type { Command } from '../cli/command.js';
import { isTerminal, STDERR, STDIN, STDOUT, type Terminal } from '../cli/terminal.js';
import { readDocument, storeEdit } from '../client/apply.js';
import { editFlags } from './doc-apply.js';

/** The editor is a shell command, as it is for Git. Where stdout is not a terminal, it is kept for the receipt. */
function runEditor({ env }: Terminal, path: string): void {
  const editor = env.VISUAL || env.EDITOR || (isTerminal(STDIN) ? 'vi' : undefined);
  if (editor === undefined) throw usage('set VISUAL or EDITOR to the editor to open');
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
  async run(invocation, { id, ...options }: { id: string }) {
    const executor = invocation.executor();
    const { key, version, bytes } = await readDocument(executor, id);
    const folder = mkdtempSync(join(tmpdir(), 'sheaf-edit-'));
    const path = join(folder, basename(key));
    let content = bytes;
    try {
      writeFileSync(path, bytes, { mode: 0o600 });
      try {
        runEditor(invocation.terminal, path);
      } finally {
        content = readFileSync(path);
      }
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
      // The hint must not store an emptied file, or one that the editor gave up on.
      const isSafeToStore = code !== 'STALE_HEAD' && content.length > 0 && details.reason !== 'editor_failed';
      const help = isSafeToStore ? storeAgain : ['doc', 'diff', operand(key), '--from', version];
      throw new SheafError(code, `${message}; your edit is kept in ${path}`, { details: { ...details, path }, help });
    }
  },
};
