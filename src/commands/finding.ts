import { usage } from '../base/errors.js';
import { commandFor, type CommandInput } from '../cli/command.js';
import { ALL_ROWS_FLAG, FORMAT_FLAG, isRowFormat, listingCommand, runListing } from '../cli/listing.js';
import { TEXT_OUT_FLAG, writeText } from '../cli/outputs.js';
import { invalid } from '../operations/core/params.js';
import { ROW_FORMATS } from '../output/rows.js';

const DOCUMENTS = { name: 'docs', columns: ['id', 'type', 'title', 'version'] };
const GROUPS = { name: 'groups', columns: ['value', 'count'] };
const RESULTS = { name: 'results', columns: ['id', 'title', 'heading', 'snippet', 'version'] };
const EDGES = { name: 'edges', columns: ['from', 'to', 'text'] };
const DRAWINGS = ['mermaid', 'dot'] as const;

export const list = commandFor('list', {
  flags: { limit: ALL_ROWS_FLAG, format: FORMAT_FLAG },
  examples: [
    'list --prefix notes/',
    "list --type Task --where status=open,blocked --where 'due<2030-01-01' --fields due --sort due,title",
    'list --group-by type --format table',
    'list --deleted',
  ],
  run: (invocation, input: CommandInput<'list'>) =>
    runListing(invocation, 'list', { limit: 0, ...input }, input.group_by === undefined ? DOCUMENTS : GROUPS),
});

export const tags = listingCommand('tags', {
  listing: { name: 'tags', columns: ['tag', 'count'] },
  examples: ['tags', 'tags --prefix notes/ --format table'],
});

export const search = commandFor('search', {
  operands: ['<words>...'],
  flags: { format: FORMAT_FLAG },
  examples: ['search shade', 'search which plants like the shade', `search '"likes shade"' 'fern*' --tag plant`],
  run(invocation, { words, ...flags }: { words: string[]; format?: string }) {
    const input = { ...flags, words: words.join(' ') };
    return runListing(invocation, 'search', input, RESULTS);
  },
});

export const status = commandFor('status', { examples: ['status', 'status --check'] });
export const linkAdd = commandFor('link.add', {
  operands: ['<from>', '<to>'],
  examples: ["link add notes/fern notes/moss --text 'Grows beside'"],
});
export const linkShow = commandFor('link.show', { operands: ['<id>'], examples: ['link show notes/fern'] });

export const linkList = commandFor('link.list', {
  flags: {
    limit: ALL_ROWS_FLAG,
    format: {
      form: 'text',
      about: 'Print the rows alone, or also draw the links, in graph',
      choices: [...ROW_FORMATS, ...DRAWINGS],
    },
    out: TEXT_OUT_FLAG,
  },
  examples: ['link list --to notes/', 'link list --format dot --out links.dot'],
  async run(
    invocation,
    { out, format, ...flags }: Omit<CommandInput<'link.list'>, 'format'> & { out?: string; format?: string },
  ) {
    const input = { limit: 0, ...flags };
    const drawing = DRAWINGS.find((each) => each === format);
    if (!drawing && out !== undefined) throw usage('--out is for a drawing; add --format mermaid or --format dot');
    if (!drawing && format !== undefined && !isRowFormat(format))
      throw invalid('format', `one of ${[...ROW_FORMATS, ...DRAWINGS].join(', ')}`);
    if (!drawing) return runListing(invocation, 'link.list', { ...input, format }, EDGES);
    const outcome = await invocation.call('link.list', { ...input, format: drawing });
    if (out === undefined) return outcome;
    const { count, graph = '', next_cursor } = outcome.result;
    await writeText(out, graph);
    return { ...outcome, result: { count, next_cursor } };
  },
});
