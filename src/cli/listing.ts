import type { Warning } from '../base/errors.js';
import { atMostOne, invalid } from '../operations/core/params.js';
import { namesIn } from '../operations/finding/columns.js';
import type { OperationName } from '../operations/table.js';
import { toon } from '../output/format.js';
import { formatRows, type ListedRow, ROW_FORMATS, type RowFormat, type Rows } from '../output/rows.js';
import type { Outcome } from '../protocol/envelope.js';
import { type Command, type CommandAdditions, commandFor, type Flag } from './command.js';
import type { Invocation } from './invocation.js';
import { isTerminal, print, STDERR, STDOUT, type Terminal } from './terminal.js';

/** Where a receipt has its rows. */
export interface Listing {
  name: string;
  /** Those of a listing with no rows. The first is what `--format ids` prints. */
  columns: readonly string[];
}

export const FORMAT_FLAG: Flag = {
  form: 'text',
  about: 'Print the rows alone, with no receipt',
  choices: ROW_FORMATS,
};

/** A pipe would drop the notice of a cut, so on the command line these listings have no page unless one is asked for. */
export const ALL_ROWS_FLAG: Flag = { form: 'integer', about: 'The most rows to return; by default all' };

export function isRowFormat(format: unknown): format is RowFormat {
  return ROW_FORMATS.some((each) => each === format);
}

export function checkFormat(invocation: Invocation, format: string | undefined): RowFormat | undefined {
  if (format === undefined) return undefined;
  if (!isRowFormat(format)) throw invalid('format', `one of ${ROW_FORMATS.join(', ')}`);
  for (const other of ['json', 'envelope']) atMostOne({ format, [other]: invocation.has(other) }, 'format', other);
  return format;
}

export async function printRows({ terminal }: Invocation, format: RowFormat, rows: Rows): Promise<void> {
  for (const text of formatRows(format, rows, format === 'table' ? tableWidth(terminal) : undefined))
    await print(STDOUT, text);
}

/** On a listing that has `--by`, `--actor` looks like a filter. */
export function withActorAdvice(invocation: Invocation, { by }: { by?: unknown }, outcome: Outcome): Outcome {
  if (!invocation.has('actor') || by !== undefined) return outcome;
  const advice = { code: 'NOT_A_FILTER', message: "--actor says who is asking; --by lists one actor's changes" };
  const warnings = [...outcome.warnings, advice];
  return { ...outcome, warnings, result: { ...outcome.result, warnings } };
}

/** Runs a listing, and prints its rows where `--format` asks for them. */
export async function runListing(
  invocation: Invocation,
  operation: OperationName,
  { format: typed, ...input }: { format?: string; limit?: unknown; by?: unknown; fields?: string | readonly string[] },
  listing: Listing,
): Promise<Outcome | number> {
  const format = checkFormat(invocation, typed);
  const answer = await invocation.executor().run(operation, input, invocation.trace);
  const outcome = operation === 'changes' ? withActorAdvice(invocation, input, answer) : answer;
  if (format === undefined) return outcome;
  const result = outcome.result as Partial<Record<string, ListedRow[]>> & { count?: number };
  const rows = result[listing.name] ?? [];
  const columns = [...listing.columns, ...namesIn([input.fields ?? []].flat())];
  await printRows(invocation, format, { rows, columns });
  const isCutUnasked = input.limit === undefined && result.next_cursor !== undefined;
  const cut = {
    code: 'MORE_ROWS',
    message: `these are the first ${rows.length} of ${result.count} rows; --limit 0 gives all`,
  };
  const warnings = [...outcome.warnings, ...(isCutUnasked ? [cut] : []), ...otherRows(result, listing)];
  if (warnings.length > 0) await print(STDERR, toon({ warnings }));
  return 0;
}

/** A search has also found `related` documents and `blobs`, which a script must not take for matches. */
function otherRows(result: Partial<Record<string, ListedRow[]>>, { name }: Listing): Warning[] {
  const counts = ['related', 'blobs'].flatMap((other) => {
    const count = result[other]?.length ?? 0;
    return count > 0 ? `${count} in ${other}` : [];
  });
  if (name !== 'results' || counts.length === 0) return [];
  return [
    { code: 'OTHER_ROWS', message: `--format prints ${name} alone; leave it out to see ${counts.join(' and ')}` },
  ];
}

/** Undefined where nothing says how wide the reader's terminal is. */
function tableWidth(terminal: Terminal): number | undefined {
  const width = Number(terminal.env.COLUMNS) || (isTerminal(STDOUT) ? terminal.columns() || 80 : 0);
  return width > 0 ? Math.floor(width) : undefined;
}

interface ListingOptions extends Omit<CommandAdditions, 'run'> {
  listing: Listing;
  /** Its operation has no pages, and takes no limit. */
  whole?: true;
}

/** A command whose receipt has rows. It takes `--format`. */
export function listingCommand(
  operation: OperationName,
  { listing, whole, flags, ...additions }: ListingOptions,
): Command {
  return commandFor(operation, {
    ...additions,
    flags: { ...(!whole && { limit: ALL_ROWS_FLAG }), format: FORMAT_FLAG, ...flags },
    run: (invocation, input) => runListing(invocation, operation, whole ? input : { limit: 0, ...input }, listing),
  });
}
