import { usage } from '../../base/errors.js';
import { nearest } from '../../base/suggest.js';
import type { Staging } from '../../store/write/staging.js';
import type { Arriving } from './byte-params.js';
import { type Caller, inScope, outOfScope, requireRole } from './caller.js';
import type { Operation } from './operation.js';
import { type Form, parseInput } from './params.js';

const ARRIVING: readonly Form[] = ['bytes', 'files', 'requests'];

/** A call whose input has been checked. */
export interface Request {
  name: string;
  operation: Operation;
  input: Record<string, unknown>;
}

export function findOperation(table: Readonly<Record<string, Operation>>, name: unknown): Operation {
  if (typeof name !== 'string') throw usage('the request needs an op, such as doc.read');
  const operation = Object.hasOwn(table, name) ? table[name] : undefined;
  if (operation) return operation;
  const guess = nearest(name, Object.keys(table));
  throw usage(`unknown op ${name.slice(0, 100)}${guess ? `; did you mean ${guess}?` : ''}`, {
    details: { op: name.slice(0, 100) },
  });
}

export function parseRequest(table: Readonly<Record<string, Operation>>, name: string, given: unknown): Request {
  const operation = findOperation(table, name);
  const input = parseInput(operation.params, given);
  operation.check?.(input);
  return { name, operation, input };
}

/** The keys that a request names. */
export function keysOf({ operation, input }: Request): string[] {
  return Object.keys(input).flatMap((name) => (operation.params[name]?.scoped ? [input[name] as string] : []));
}

export function authorise(caller: Caller, request: Request): void {
  requireRole(caller, request.operation.role);
  if (caller.scope === '') return;
  if (request.operation.wholeStore || !keysOf(request).every((key) => inScope(caller, key))) throw outOfScope(caller);
}

export function arrivingInputs({ operation, input }: Request): string[] {
  return Object.keys(input).filter((name) => ARRIVING.includes(operation.params[name]?.form ?? 'text'));
}

/** Takes in all the bytes of a request. */
export async function stageRequest(request: Request, staging: Staging): Promise<Request> {
  const input = { ...request.input };
  for (const name of arrivingInputs(request))
    input[name] = await (input[name] as Arriving<unknown>).stage(staging, input);
  return { ...request, input };
}
