import { usage } from '../base/errors.js';
import { type Command, commandFor, type Flags } from '../cli/command.js';
import { checkout, type CheckoutOptions, detach } from '../folder/checkout.js';
import { exportFolder, type ExportOptions } from '../folder/export.js';
import { importFolder, type ImportOptions } from '../folder/import.js';
import { saveFolder, type SaveOptions } from '../folder/save.js';

const NO_IGNORE: Flags = { no_ignore: { form: 'flag', about: 'Also take what .gitignore and .sheafignore exclude' } };

export const importCommand = commandFor('import', {
  summary: 'Store every file of a folder, as one atomic write',
  operands: ['<folder>'],
  without: ['files', 'exported'],
  flags: { hidden: { form: 'flag', about: 'Also take files and folders whose names start with a dot' }, ...NO_IGNORE },
  examples: ['import ./handbook --prefix handbook', 'import ./edited --delete --dry-run'],
  run: (invocation, { folder, ...options }: ImportOptions & { folder: string }) =>
    importFolder(invocation.folderCall(), folder, options),
});

export const exportCommand = commandFor('export', {
  summary: 'Write every object into a folder, which can be edited and saved',
  operands: ['<folder>'],
  flags: {
    force: {
      form: 'flag',
      about: 'Replace and remove files that were edited, or that no export wrote; a copy of each is kept',
    },
  },
  examples: ['export ./edited', 'export ./site --prefix handbook'],
  run: (invocation, { folder, ...options }: ExportOptions & { folder: string }) =>
    exportFolder(invocation.folderCall(), folder, options),
});

export const checkoutCommand: Command = {
  name: 'checkout',
  summary:
    "Keep the bundle's objects as plain files in a folder, by default its own; run it again to bring back held files",
  operands: ['[folder]'],
  flags: {
    prefix: { form: 'text', about: 'The folder of keys that the files stand for' },
    yes: { form: 'flag', about: "Agree to take the folder's own files into a bundle that is shared" },
    ...NO_IGNORE,
    detach: { form: 'flag', about: 'End the working folder, and leave its files' },
  },
  examples: ['checkout', 'checkout ~/notes --prefix notes', 'checkout --detach'],
  writes: true,
  risky: true,
  run(invocation, { folder, detach: ends, ...options }: CheckoutOptions & { folder?: string; detach?: true }) {
    invocation.selectedFolder('checkout');
    if (!ends) return checkout(invocation.folderCall(), folder, options);
    if (Object.keys(options).length > 0) throw usage('--detach goes with no other flag of checkout');
    return detach(invocation.folderCall(), folder);
  },
};

export const saveCommand: Command = {
  name: 'save',
  summary: 'Store the edits in the working folder or an exported one, and bring its other files up to date',
  operands: ['[folder]'],
  flags: {
    dry_run: { form: 'flag', about: 'Report what would happen, and change nothing' },
    yes: { form: 'flag', about: 'Also take in the changes that are held, such as many deletions' },
    message: { form: 'text', about: 'Why the edits were made; log shows it' },
    ...NO_IGNORE,
  },
  examples: ['save', 'save ./edited --dry-run'],
  writes: true,
  risky: true,
  run: (invocation, { folder, ...options }: SaveOptions & { folder?: string }) =>
    saveFolder(invocation.folderCall(), folder, options),
};
