import { commandFor, type CommandInput, type Flags } from '../cli/command.js';
import type { Invocation } from '../cli/invocation.js';
import { listingCommand } from '../cli/listing.js';
import { takeClaim } from '../client/working.js';

export const WAIT_FLAG: Flags = {
  wait: { form: 'flag', about: 'Wait until there is something to take; with --timeout, for at most that long' },
};

export function takeFor(invocation: Invocation, { wait, ...input }: CommandInput<'claim.take', { wait?: true }>) {
  const patienceMs = invocation.has('timeout') ? invocation.timeoutMs : Infinity;
  return takeClaim(invocation.executor(), input, invocation.trace, wait ? Date.now() + patienceMs : 0);
}

export const claimCommands = [
  commandFor('claim.take', {
    operands: ['[id]'],
    flags: WAIT_FLAG,
    examples: ['claim take --type Task --lease 30m', 'claim take notes/fern'],
    run: takeFor,
  }),
  commandFor('claim.renew', { operands: ['<claim>'], examples: ['claim renew "$SHEAF_CLAIM" --lease 1h'] }),
  commandFor('claim.release', { operands: ['<claim>'], examples: ['claim release "$SHEAF_CLAIM" --set status=done'] }),
  listingCommand('claim.list', {
    listing: { name: 'claims', columns: ['id', 'title', 'by', 'claim', 'until', 'expired'] },
    examples: ['claim list', 'claim list --by nightly --format table'],
  }),
];
