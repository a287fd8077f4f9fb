import { commandFor } from '../cli/command.js';

export const list = commandFor('list', {
  examples: [
    'list --prefix notes/',
    "list --type Task --where status=open,blocked --where 'due<2030-01-01' --fields due --sort due",
  ],
});

export const search = commandFor('search', {
  operands: ['<words>...'],
  examples: ['search shade', `search '"likes shade"' 'fern*' --tag plant`],
  run: (invocation, { words, ...input }: { words: string[] }) =>
    invocation.call('search', { ...input, words: words.join(' ') }),
});

export const status = commandFor('status', { examples: ['status', 'status --check'] });
export const linkAdd = commandFor('link.add', {
  operands: ['<from>', '<to>'],
  examples: ["link add notes/fern notes/moss --text 'Grows beside'"],
});
export const linkShow = commandFor('link.show', { operands: ['<id>'], examples: ['link show notes/fern'] });
export const linkList = commandFor('link.list', {
  examples: ['link list --to notes/', 'sheaf link list --format dot --json | jq -r .graph'],
});
