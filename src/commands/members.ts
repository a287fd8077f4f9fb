import { commandFor } from '../cli/command.js';
import { listingCommand } from '../cli/listing.js';

export const memberCommands = [
  listingCommand('member.list', {
    listing: { name: 'members', columns: ['name', 'role'] },
    whole: true,
    examples: ['member list'],
  }),
  commandFor('member.add', {
    operands: ['<name>'],
    examples: ['member add ops --role admin', 'member add nightly --role writer'],
  }),
  commandFor('member.set-role', { operands: ['<name>', '<role>'], examples: ['member set-role nightly reader'] }),
  commandFor('member.remove', { risky: true, operands: ['<name>'], examples: ['member remove nightly'] }),
  listingCommand('member.history', {
    listing: { name: 'versions', columns: ['version', 'revision'] },
    examples: ['member history'],
  }),
  commandFor('whoami', { examples: ['whoami', 'whoami --actor nightly'] }),
  commandFor('token.create', {
    operands: ['<member>'],
    examples: ['token create nightly --name docs-site --role reader --prefix handbook --expires-in 7d'],
  }),
  listingCommand('token.list', {
    listing: { name: 'tokens', columns: ['id', 'member', 'role', 'prefix'] },
    whole: true,
    examples: ['token list'],
  }),
  commandFor('token.revoke', { risky: true, operands: ['<id>'], examples: ['token revoke 3fa85f645717'] }),
];
