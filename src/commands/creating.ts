import { usage } from '../base/errors.js';
import { type Command, commandOver } from '../cli/command.js';
import { cloneBundle, initBundle, migrateBundle } from '../client/creating.js';
import { CREATING_OPERATIONS, DATABASE } from '../operations/upkeep/creating.js';

export const init: Command = {
  name: 'init',
  summary: 'Make a bundle here, or in --dir; repeating it changes nothing',
  get flags() {
    return DATABASE;
  },
  writes: true,
  examples: ['init', 'init --dir ~/notes', 'init --database postgres://sheaf@db.example.com/team --schema handbook'],
  run(invocation, input: { database?: string; schema?: string }) {
    return initBundle(invocation.selectedFolder('init') ?? '.', input, invocation.timeoutMs, invocation.report);
  },
};

/** As Git names a clone: `git@host:team/notes.git` gives `notes`. */
function folderNamedAfter(url: string): string {
  const name = /([^/:@]+?)(?:\/?\.git)?\/*$/.exec(url)?.[1];
  if (name === undefined || /^\.+$/.test(name)) throw usage('name the folder to clone into');
  return name;
}

export const clone = commandOver('clone', () => CREATING_OPERATIONS.clone, {
  operands: ['<url>', '[folder]'],
  examples: ['clone git@example.com:team/notes.git', 'clone https://example.com/team/site.git . --branch main'],
  run(invocation, { folder, ...input }: { url: string; folder?: string }) {
    if (folder !== undefined && invocation.text('dir') !== undefined)
      throw usage('name the folder once, with or without --dir');
    if (folder === '') throw usage('the folder is empty text');
    const selected =
      folder === undefined || invocation.text('remote') !== undefined ? invocation.selectedFolder('clone') : undefined;
    return cloneBundle(
      folder ?? selected ?? folderNamedAfter(input.url),
      input,
      invocation.settings(),
      invocation.trace,
      invocation.report,
    );
  },
});

export const migrate = commandOver('migrate', () => CREATING_OPERATIONS.migrate, {
  examples: ['migrate --database postgres://sheaf@db.example.com/team'],
  run(invocation, input) {
    return migrateBundle(
      invocation.bundleFolder('migrate'),
      input,
      invocation.settings(),
      invocation.trace,
      invocation.report,
    );
  },
});
