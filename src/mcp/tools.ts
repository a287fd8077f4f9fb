import type { Tool } from '@modelcontextprotocol/server';
import { inputSchema } from '../operations/core/input-schema.js';
import { type OperationName, OPERATIONS } from '../operations/table.js';

/** What an agent needs to work with content. Managing members, tokens, sharing and history's end is left to people. */
const OFFERED: readonly OperationName[] = [
  'doc.read',
  'doc.write',
  'doc.update',
  'doc.delete',
  'doc.move',
  'doc.history',
  'doc.diff',
  'new',
  'kind.list',
  'kind.show',
  'claim.take',
  'claim.renew',
  'claim.release',
  'claim.list',
  'list',
  'tags',
  'search',
  'status',
  'link.show',
  'link.list',
  'link.add',
  'pull',
  'promote',
  'delete',
  'move',
  'blobs',
  'history',
  'changes',
  'log',
  'diff',
  'restore',
  'revert',
  'member.list',
  'whoami',
];

/** By tool name, which has no dot, since some clients refuse one. */
export function offeredOperations(readOnly: boolean): Map<string, OperationName> {
  return new Map(
    OFFERED.filter((name) => !readOnly || OPERATIONS[name].kind === 'read').map((name) => [
      name.replace('.', '_'),
      name,
    ]),
  );
}

export function describeTool(name: string, operationName: OperationName): Tool {
  const operation = OPERATIONS[operationName];
  const readOnlyHint = operation.kind === 'read';
  return {
    name,
    description: operation.summary,
    inputSchema: inputSchema(operation),
    annotations: {
      readOnlyHint,
      destructiveHint: operation.destructive === true,
      idempotentHint: readOnlyHint,
      openWorldHint: false,
    },
  };
}
