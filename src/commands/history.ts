import { usage } from '../base/errors.js';
import { commandFor, type CommandInput } from '../cli/command.js';
import { ALL_ROWS_FLAG, FORMAT_FLAG, listingCommand, runListing } from '../cli/listing.js';
import { TEXT_OUT_FLAG, writeDiff } from '../cli/outputs.js';
import { print, STDOUT } from '../cli/terminal.js';
import { watchChanges } from '../client/watch.js';
import { atMostOne, checkInteger } from '../operations/core/params.js';
import { jsonLine } from '../protocol/json.js';

const VERSIONS = { name: 'versions', columns: ['version', 'revision', 'action', 'actor', 'timestamp'] };
const CHANGES = { name: 'changes', columns: ['key', 'revision', 'action', 'version'] };

export const docHistory = listingCommand('doc.history', {
  listing: VERSIONS,
  operands: ['<id>'],
  examples: ['doc history notes/fern'],
});
export const docDiff = commandFor('doc.diff', {
  operands: ['<id>'],
  flags: { out: TEXT_OUT_FLAG },
  examples: ['doc diff notes/fern', 'doc diff notes/fern --from 1 --out -'],
  async run(invocation, { out, ...input }: CommandInput<'doc.diff', { out?: string }>) {
    const outcome = await invocation.call('doc.diff', input);
    if (out === undefined) return outcome;
    const { diff, ...result } = outcome.result;
    await writeDiff(invocation.terminal, out, [diff]);
    return { ...outcome, result };
  },
});
export const history = listingCommand('history', { listing: VERSIONS, examples: ['history img/map.png'] });
export const restore = commandFor('restore', { risky: true, examples: ['restore --doc-key notes/fern.md --to 1'] });

export const revert = commandFor('revert', {
  risky: true,
  operands: ['[revisions]...'],
  without: ['revision'],
  flags: { out: { ...TEXT_OUT_FLAG, about: 'With --dry-run: write the diff to a file; - is stdout' } },
  examples: [
    'revert 12',
    'revert 12 15 --message "Wrong source"',
    'revert --by nightly --since today --dry-run --out -',
  ],
  async run(invocation, { out, revisions, ...flags }: CommandInput<'revert', { out?: string }>) {
    if (out !== undefined && !flags.dry_run) throw usage('--out goes with --dry-run');
    const named = revisions?.length === 1 ? { revision: checkInteger(revisions[0], 'revision') } : { revisions };
    const outcome = await invocation.call('revert', { ...flags, ...named });
    if (out === undefined) return outcome;
    const { diff = '', ...result } = outcome.result;
    await writeDiff(invocation.terminal, out, [diff]);
    return { ...outcome, result };
  },
});

export const changes = commandFor('changes', {
  flags: {
    watch: { form: 'flag', about: 'Keep running, and print one line of JSON for each revision as it comes' },
    limit: ALL_ROWS_FLAG,
    format: FORMAT_FLAG,
  },
  examples: ['changes --since 0', 'changes --since 12 --prefix tasks/ --watch'],
  async run(invocation, { watch, ...input }: CommandInput<'changes', { watch?: true; format?: string }>) {
    if (!watch) return runListing(invocation, 'changes', { limit: 0, ...input }, CHANGES);
    for (const paging of ['until', 'limit', 'cursor', 'format'] as const)
      atMostOne({ watch, ...input }, 'watch', paging);
    const stop = new AbortController();
    void invocation.terminal.stopRequested().then(() => stop.abort());
    for await (const revision of watchChanges(invocation.executor(), input, stop.signal)) {
      await print(STDOUT, jsonLine(revision));
    }
    return 0;
  },
});
