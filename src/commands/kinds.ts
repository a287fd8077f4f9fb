import { statSync } from 'node:fs';
import { join } from 'node:path';
import { SheafError } from '../base/errors.js';
import { readFileChunks } from '../base/files.js';
import { commandFor, type CommandInput } from '../cli/command.js';
import { openInput, readText } from '../cli/inputs.js';
import { listingCommand } from '../cli/listing.js';
import { isDocumentKey } from '../document/keys.js';
import { RECIPE_NAMES } from '../document/kinds/recipes.js';
import { didYouMean } from '../document/kinds/violation.js';
import { listFolder } from '../folder/disk/listing.js';
import { isSwapFile } from '../folder/disk/names.js';
import type { SourceFile } from '../operations/core/byte-params.js';
import { atMostOne } from '../operations/core/params.js';

/** The documents in a file or a folder. */
function documentsAt(source: string): SourceFile[] {
  const stats = statSync(source, { throwIfNoEntry: false });
  if (!stats) {
    const guess = didYouMean(source, RECIPE_NAMES);
    throw new SheafError(
      'NOT_FOUND',
      `${source} is no file or folder, and none of the recipes ${RECIPE_NAMES.join(', ')}${guess}`,
      {
        details: { path: source },
        help: ['kind', 'add', '--help'],
      },
    );
  }
  if (!stats.isDirectory()) return [{ path: source, content: readFileChunks(source) }];
  const { paths, unreadable } = listFolder(source, { isEditors: isSwapFile });
  if (unreadable[0]) throw unreadable[0].error;
  return paths.filter(isDocumentKey).map((path) => ({ path, content: readFileChunks(join(source, path)) }));
}

export const kindCommands = [
  listingCommand('kind.list', {
    listing: { name: 'kinds', columns: ['type', 'id', 'path', 'valid', 'invalid', 'problem'] },
    whole: true,
    examples: ['kind list'],
  }),
  commandFor('kind.show', { operands: ['<type>'], examples: ['kind show Task'] }),
  commandFor('kind.add', {
    summary:
      'Install a built-in kind (tasks, decisions or notes), or those in a file or a folder; conventions are converted',
    operands: ['<source>'],
    without: ['recipe', 'files'],
    examples: ['kind add tasks', 'kind add ./kinds --force'],
    run(invocation, { source, ...input }: CommandInput<'kind.add', { source: string }>) {
      const recipe = RECIPE_NAMES.find((name) => name === source);
      return invocation.call('kind.add', { ...input, ...(recipe ? { recipe } : { files: documentsAt(source) }) });
    },
  }),
  commandFor('new', {
    operands: ['<type>', '<title>'],
    flags: { body_file: { form: 'text', about: 'Read the body from a file; - is stdin' } },
    examples: [
      "new Task 'Mix the glaze' --set priority=1",
      "new Task 'Fire the kiln' --id tasks/fire --set due=2031-04-09",
    ],
    async run(invocation, { body_file, ...input }: CommandInput<'new', { body_file?: string }>) {
      atMostOne({ body_file, ...input }, 'body', 'body_file');
      const body = body_file === undefined ? input.body : await readText(openInput(invocation.terminal, body_file));
      return invocation.call('new', { ...input, body });
    },
  }),
];
