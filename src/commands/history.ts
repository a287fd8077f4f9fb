import { commandFor } from '../cli/command.js';
import { print, STDOUT } from '../cli/terminal.js';
import { atMostOne } from '../operations/core/params.js';
import { jsonLine } from '../protocol/json.js';

export const docHistory = commandFor('doc.history', { operands: ['<id>'], examples: ['doc history notes/fern'] });
export const docDiff = commandFor('doc.diff', {
  operands: ['<id>'],
  examples: ['doc diff notes/fern', 'doc diff notes/fern --from 1'],
});
export const history = commandFor('history', { examples: ['history --doc-key img/map.png'] });
export const restore = commandFor('restore', { examples: ['restore --doc-key notes/fern.md --to 1'] });
export const revert = commandFor('revert', { operands: ['<revision>'], examples: ['revert 12'] });

export const changes = commandFor('changes', {
  flags: { watch: { form: 'flag', about: 'Keep running, and print one line of JSON for each revision as it comes' } },
  examples: ['changes --since 0', 'changes --since 12 --prefix tasks/ --watch'],
  async run(invocation) {
    const { watch, ...input } = invocation.input;
    if (!watch) return invocation.call('changes', input);
    for (const paging of ['limit', 'cursor']) atMostOne(invocation.input, 'watch', paging);
    const { watchChanges } = await import('../client/watch.js');
    const stop = new AbortController();
    void invocation.terminal.stopRequested().then(() => stop.abort());
    for await (const revision of watchChanges(
      await invocation.executor(),
      input.since,
      invocation.text('prefix'),
      stop.signal,
    )) {
      await print(STDOUT, jsonLine(revision));
    }
    return 0;
  },
});
