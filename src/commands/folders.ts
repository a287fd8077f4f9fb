import { commandFor } from '../cli/command.js';

export const importFolder = commandFor('import', {
  summary: 'Store every file of a folder, as one atomic write',
  operands: ['<folder>'],
  without: ['files', 'exported'],
  flags: { hidden: { form: 'flag', about: 'Also take files and folders whose names start with a dot' } },
  examples: ['import ./handbook --prefix handbook', 'import ./edited --delete --dry-run'],
  async run(invocation) {
    const { folder, ...options } = invocation.input as { folder: string };
    const executor = await invocation.executor();
    return (await import('../folder/import.js')).importFolder(
      executor,
      folder,
      options,
      invocation.trace,
      invocation.progress,
    );
  },
});

export const exportFolder = commandFor('export', {
  summary: 'Write every object into a folder, which can be edited and imported again',
  operands: ['<folder>'],
  flags: { force: { form: 'flag', about: 'Replace and remove files that were edited, or that no export wrote' } },
  examples: ['export ./edited', 'export ./site --prefix handbook'],
  async run(invocation) {
    const { folder, ...options } = invocation.input as { folder: string };
    const executor = await invocation.executor();
    return (await import('../folder/export.js')).exportFolder(
      executor,
      folder,
      options,
      invocation.trace,
      invocation.progress,
    );
  },
});
