import { commandFor } from '../cli/command.js';
import { exportFolder, type ExportOptions } from '../folder/export.js';
import { importFolder, type ImportOptions } from '../folder/import.js';

export const importCommand = commandFor('import', {
  summary: 'Store every file of a folder, as one atomic write',
  operands: ['<folder>'],
  without: ['files', 'exported'],
  flags: { hidden: { form: 'flag', about: 'Also take files and folders whose names start with a dot' } },
  examples: ['import ./handbook --prefix handbook', 'import ./edited --delete --dry-run'],
  run: (invocation, { folder, ...options }: ImportOptions & { folder: string }) =>
    importFolder(invocation.executor(), folder, options, invocation.trace, invocation.progress),
});

export const exportCommand = commandFor('export', {
  summary: 'Write every object into a folder, which can be edited and imported again',
  operands: ['<folder>'],
  flags: { force: { form: 'flag', about: 'Replace and remove files that were edited, or that no export wrote' } },
  examples: ['export ./edited', 'export ./site --prefix handbook'],
  run: (invocation, { folder, ...options }: ExportOptions & { folder: string }) =>
    exportFolder(invocation.executor(), folder, options, invocation.trace, invocation.progress),
});
