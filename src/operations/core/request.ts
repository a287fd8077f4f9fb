import { SheafError, usage } from '../../base/errors.js';
import { nearest } from '../../base/suggest.js';
import { type Fields, isFields } from '../../document/header/fields.js';
import type { Staging } from '../../store/write/staging.js';
import { claimedHead } from '../claims/holding.js';
import type { Arriving } from './byte-params.js';
import { type Caller, type HeldClaim, inScope, outOfScope, requireRole } from './caller.js';
import { fence, type Operation, type WriteContext, type WriteOperation } from './operation.js';
import { atMostOne, type Form, invalid, parseInput } from './params.js';

const ARRIVING: readonly Form[] = ['bytes', 'files', 'requests'];

/** A call whose input has been checked. */
export interface OperationRequest {
  name: string;
  operation: Operation;
  input: Record<string, unknown>;
  /** What a write's `prepare` gave. */
  prepared?: unknown;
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

export function parseRequest(
  table: Readonly<Record<string, Operation>>,
  name: string,
  given: unknown,
): OperationRequest {
  const operation = findOperation(table, name);
  if (!isFields(given)) throw usage('the request must be an object');
  const input = parseInput(operation.params, withoutNulls(operation, given));
  atMostOne(input, 'shared', 'local');
  operation.check?.(input);
  const asRead = operation.kind === 'write' ? operation.asRead?.(given) : undefined;
  return { name, operation: asRead ?? operation, input };
}

/**
 * Null counts as not given. A script that has lost its version must not write blindly, so a null precondition is
 * refused unless the write stays guarded: by the other precondition, or because it can only create.
 */
function withoutNulls({ params }: Operation, given: Fields): Fields {
  const isGiven = (name: string) => (given[name] ?? false) !== false;
  const onlyCreates = 'expected_version' in params && 'force' in params && !isGiven('force');
  const isGuarded = isGiven('expected_version') || isGiven('expected_revision') || onlyCreates;
  const nulls = Object.keys(given).filter((name) => given[name] === null && Object.hasOwn(params, name));
  const lost = nulls.find((name) => name === 'expected_theirs' || (name.startsWith('expected_') && !isGuarded));
  if (lost !== undefined) throw invalid(lost, 'what you read, not null; leave it out to write whatever the head is');
  return nulls.length === 0
    ? given
    : Object.fromEntries(Object.entries(given).filter(([name]) => !nulls.includes(name)));
}

/** The keys that a request names. */
export function keysOf({ operation, input }: OperationRequest): string[] {
  return Object.keys(input).flatMap((name) => (operation.params[name]?.scoped ? [String(input[name])] : []));
}

export function authorise(caller: Caller, request: OperationRequest): void {
  requireRole(caller, request.operation.role);
  // `--shared` takes in the branch first, which is a write even where the request itself stores nothing.
  if (request.input.shared) requireRole(caller, 'writer');
  if (caller.scope === '') return;
  if (request.operation.wholeStore || !keysOf(request).every((key) => inScope(caller, key))) throw outOfScope(caller);
}

function arrivingInputs({ operation, input }: OperationRequest): string[] {
  return Object.keys(input).filter((name) => ARRIVING.includes(operation.params[name]?.form ?? 'text'));
}

export function hasArrivingInputs(request: OperationRequest): boolean {
  return arrivingInputs(request).length > 0;
}

/** Does all that a request needs before a lock is taken: takes in its bytes, and lets a write prepare. */
export async function stageRequest(request: OperationRequest, staging: Staging): Promise<OperationRequest> {
  const { operation } = request;
  const input = { ...request.input };
  for (const name of arrivingInputs(request))
    input[name] = await (input[name] as Arriving<unknown>).stage(staging, input);
  const prepared = operation.kind === 'write' ? await operation.prepare?.(input, staging) : undefined;
  return { ...request, input, prepared };
}

/** Runs one request of a write, under its claim and through the admission step. Returns its receipt. */
export async function runWrite(
  operation: WriteOperation,
  { input, prepared }: OperationRequest,
  context: WriteContext,
  index?: number,
): Promise<object> {
  const { transaction, caller, admission, warn } = context;
  const { setsClaims } = operation;
  if (typeof input.claim === 'string' && !setsClaims) {
    await claimedHead(transaction, caller, input.claim);
    transaction.isUnderClaim = true;
  }
  const step = {
    source: operation.source?.(input) ?? 'author',
    strict: input.strict === true,
    setsClaims,
    index,
    warn,
  };
  return admission.step(step, () => operation.run(input, context, prepared));
}

/** The requests of an atomic batch that has been staged. */
export function membersOf({ input }: OperationRequest): OperationRequest[] {
  return Array.isArray(input.requests) ? (input.requests as OperationRequest[]) : [];
}

/** Whether a request takes, changes or rests on a claim. In a shared bundle it is then for all clones, unless it is `local`. */
export function concernsClaim(request: OperationRequest): boolean {
  const { operation, input } = request;
  if (operation.kind !== 'write') return false;
  return operation.setsClaims === true || input.claim !== undefined || membersOf(request).some(concernsClaim);
}

/** The input with a claim that the caller holds throughout, as in `SHEAF_CLAIM`, where the operation can be fenced by one. */
export function underClaim(operation: Operation, given: unknown, held: HeldClaim | undefined): unknown {
  if (!held || !isFields(given) || operation.params.claim !== fence) return given;
  return {
    ...(held.isLocal && 'local' in operation.params && !given.shared && { local: true }),
    ...given,
    claim: given.claim ?? held.claim,
  };
}

export function requestIdOf({ input }: Pick<OperationRequest, 'input'>): string | undefined {
  return typeof input.request_id === 'string' ? input.request_id : undefined;
}

export function onlyLocal(what: string): SheafError {
  return new SheafError('NOT_IMPLEMENTED', `${what} works on a local bundle only; run it where the bundle is`, {
    details: { capability: what },
  });
}

/** Refuses what uses the host's paths or runs Git, as a server or an MCP tool must. */
export function checkServable({ name, operation, input }: OperationRequest): void {
  if (operation.localOnly) throw onlyLocal(name.replace('.', ' '));
  if (input.shared) throw onlyLocal('--shared');
}
