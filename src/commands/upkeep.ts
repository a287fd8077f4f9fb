import { commandFor } from '../cli/command.js';

export const upkeepCommands = [
  commandFor('verify', { writes: false, examples: ['verify'] }),
  commandFor('reindex', { examples: ['reindex'] }),
  commandFor('backup', { examples: ['backup --out ../notes-backup'] }),
  commandFor('gc', {
    risky: true,
    examples: ['gc', 'gc --keep-days 90 --yes', 'gc --keep-days 7 --prefix logs/ --yes'],
  }),
  commandFor('purge', { risky: true, examples: ['purge --doc-key notes/secret.md --yes'] }),
];
