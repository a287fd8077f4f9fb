import { hasCode } from '../base/errors.js';
import type { Command } from '../cli/command.js';

/** What bare `sheaf` prints. */
export const summary: Command = {
  name: '',
  summary: 'Show a short summary of the bundle, and next steps',
  examples: [],
  async run(invocation) {
    try {
      const outcome = await invocation.call('status', { limit: 1 });
      const { first, ...counts } = outcome.result;
      const next = [
        counts.conflicts > 0 && 'sheaf conflict list',
        first.malformed.length + first.invalid.length + first.unresolved_links.length > 0 && 'sheaf status',
        ...(counts.docs > 0
          ? ['sheaf list', 'sheaf search <words>']
          : ['sheaf import <folder>', 'sheaf doc write <id> --body <text>']),
        'sheaf --help',
      ];
      return {
        ...outcome,
        result: {
          bundle: invocation.ran?.origin.bundle,
          revision: outcome.revision,
          ...counts,
          next: next.filter(Boolean),
        },
      };
    } catch (error) {
      const { dir, remote } = invocation.selection();
      if (!hasCode(error, 'NOT_FOUND') || (dir ?? remote) !== undefined) throw error;
      return { result: { bundle: null, next: ['sheaf init', 'sheaf clone <url>', 'sheaf --help'] }, warnings: [] };
    }
  },
};
