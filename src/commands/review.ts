import { commandFor, type CommandInput } from '../cli/command.js';
import type { Invocation } from '../cli/invocation.js';
import { ALL_ROWS_FLAG, checkFormat, FORMAT_FLAG, listingCommand, printRows, withActorAdvice } from '../cli/listing.js';
import { TEXT_OUT_FLAG, usesColour, writeDiff } from '../cli/outputs.js';
import { isTerminal, print, STDERR, STDOUT } from '../cli/terminal.js';
import { checkInteger } from '../operations/core/params.js';
import type { InputOf } from '../operations/table.js';
import { toon } from '../output/format.js';
import { type LogEntry, shownLogEntry } from '../output/review.js';

const COLUMNS = ['revision', 'timestamp', 'actor', 'command', 'message', 'keys'];
const REVISIONS_PER_CALL = 5000;

/** The log, a page at a time, up to its limit. */
async function* pagesOfLog(invocation: Invocation, { limit = 0, cursor, ...input }: InputOf<'log'>) {
  let left = checkInteger(limit, 'limit') || Infinity;
  do {
    const page = await invocation.call('log', { ...input, cursor, limit: Math.min(left, REVISIONS_PER_CALL) });
    yield page;
    left -= page.result.revisions.length;
    cursor = page.result.next_cursor;
  } while (cursor !== undefined && left > 0);
}

export const log = commandFor('log', {
  flags: { limit: ALL_ROWS_FLAG, format: FORMAT_FLAG },
  examples: ['log --limit 20', 'log --by nightly --since today --patch --format table'],
  async run(invocation, { format: typed, ...input }: CommandInput<'log', { format?: string }>) {
    const format = checkFormat(invocation, typed);
    // A table needs all its rows to find its widths, and CSV to find its columns.
    const readsLikeGit = format === 'table' && (input.patch || isTerminal(STDOUT));
    const streams = readsLikeGit || format === 'jsonl' || format === 'ids';
    const kept: LogEntry[][] = [];
    let last;
    for await (const page of pagesOfLog(invocation, input)) {
      const { revisions } = page.result;
      if (readsLikeGit)
        await print(STDOUT, revisions.map((entry) => shownLogEntry(entry, usesColour(invocation.terminal))).join(''));
      else if (streams) await printRows(invocation, format, { rows: revisions, columns: COLUMNS });
      else kept.push(revisions);
      last = page;
    }
    if (!last) return 0;
    const revisions = kept.flat();
    const outcome = withActorAdvice(invocation, input, { ...last, result: { ...last.result, revisions } });
    if (format === undefined) return outcome;
    if (!streams) await printRows(invocation, format, { rows: revisions, columns: COLUMNS });
    if (outcome.warnings.length > 0) await print(STDERR, toon({ warnings: outcome.warnings }));
    return 0;
  },
});

export const diff = commandFor('diff', {
  without: ['cursor'],
  flags: { out: TEXT_OUT_FLAG },
  examples: ['diff --since yesterday --out -', 'diff --since 12 --until 15 --prefix notes/ --out notes.patch'],
  async run(invocation, { out, ...input }: CommandInput<'diff', { out?: string }>) {
    const first = await invocation.call('diff', input);
    const { since, until } = first.result;
    let count = 0;
    async function* pieces() {
      for (
        let page = first.result;
        ;
        page = (await invocation.call('diff', { ...input, cursor: page.next_cursor })).result
      ) {
        count += page.count;
        yield page.diff;
        if (page.next_cursor === undefined) return;
      }
    }
    let text: string | undefined;
    if (out === undefined) for await (const piece of pieces()) text = (text ?? '') + piece;
    else await writeDiff(invocation.terminal, out, pieces());
    return { ...first, result: { since, until, count, diff: text, warnings: first.result.warnings } };
  },
});

export const audit = listingCommand('audit', {
  listing: { name: 'events', columns: ['timestamp', 'actor', 'action', 'subject', 'detail'] },
  examples: ['audit --since 7d', 'audit --member nightly --format table'],
});
