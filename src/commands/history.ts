import { commandFor, type CommandInput } from '../cli/command.js';
import { print, STDOUT } from '../cli/terminal.js';
import { watchChanges } from '../client/watch.js';
import { atMostOne } from '../operations/core/params.js';
import { jsonLine } from '../protocol/json.js';

export const docHistory = commandFor('doc.history', { operands: ['<id>'], examples: ['doc history notes/fern'] });
export const docDiff = commandFor('doc.diff', {
  operands: ['<id>'],
  examples: ['doc diff notes/fern', 'doc diff notes/fern --from 1'],
});
export const history = commandFor('history', { examples: ['history --doc-key img/map.png'] });
export const restore = commandFor('restore', { risky: true, examples: ['restore --doc-key notes/fern.md --to 1'] });
export const revert = commandFor('revert', { risky: true, operands: ['<revision>'], examples: ['revert 12'] });

export const changes = commandFor('changes', {
  flags: { watch: { form: 'flag', about: 'Keep running, and print one line of JSON for each revision as it comes' } },
  examples: ['changes --since 0', 'changes --since 12 --prefix tasks/ --watch'],
  async run(invocation, { watch, ...input }: CommandInput<'changes', { watch?: true }>) {
    if (!watch) return invocation.call('changes', input);
    for (const paging of ['limit', 'cursor'] as const) atMostOne({ watch, ...input }, 'watch', paging);
    const stop = new AbortController();
    void invocation.terminal.stopRequested().then(() => stop.abort());
    for await (const revision of watchChanges(invocation.executor(), input.since, input.prefix, stop.signal)) {
      await print(STDOUT, jsonLine(revision));
    }
    return 0;
  },
});
