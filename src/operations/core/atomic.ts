import { overLimit, type SheafError, toSheafError, usage, type Warning } from '../../base/errors.js';
import { isFields } from '../../document/header/fields.js';
import type { Diff, Outcome } from '../../protocol/envelope.js';
import type { Snapshot } from '../../store/snapshot.js';
import type { Staging } from '../../store/write/staging.js';
import { BatchClock } from './batch-clock.js';
import type { Arriving } from './byte-params.js';
import { withContent } from './json-forms.js';
import { defineRead, defineWrite, type Operation, type ReadContext, type WriteContext } from './operation.js';
import { invalid, param, required } from './params.js';
import { authorise, type OperationRequest, parseRequest, runWrite, stageRequest } from './request.js';

const MAX_REQUESTS = 100_000;
const MAX_READ_BYTES = 64 * 1024 * 1024;
/** Each holds up all other writers for as long as it takes. */
const MAX_SCANS_BESIDE_WRITES = 100;

type Table = Readonly<Record<string, Operation>>;

/** A request of a batch: `op`, beside that operation's input. */
export type BatchRequest = { op: string } & Record<string, unknown>;

/** Says which request of the batch a failure belongs to. */
export function numbered(error: unknown, index: number): SheafError {
  const failure = toSheafError(error);
  failure.details.index = index;
  return failure;
}

export function checkBatchLength(requests: number): void {
  if (requests <= MAX_REQUESTS) return;
  throw overLimit('an atomic batch is over the limit of 100,000 requests', 'batch_requests', MAX_REQUESTS);
}

/** A request of a batch whose input has been checked. In JSON, as for a request id, it is its name and input alone. */
type Member = OperationRequest & { toJSON(): object };

function parseMember(table: Table, given: unknown): OperationRequest {
  if (!isFields(given)) throw usage('the request must be an object');
  const { op, ...input } = given;
  if (typeof op !== 'string') throw usage('the request needs an op, such as doc.read');
  const request = parseRequest(table, op, input);
  const { operation, name } = request;
  if (operation.kind === 'task' || operation.localOnly || (operation.kind === 'write' && !operation.params.shared))
    throw usage(`${name} cannot be part of an atomic batch`);
  const stray = ['request_id', 'shared', 'local', 'message', 'dry_run'].find((field) => request.input[field]);
  if (stray) throw usage(`${stray} cannot be given to one request of an atomic batch`);
  return request;
}

async function stageMembers(table: Table, requests: readonly unknown[], staging: Staging): Promise<Member[]> {
  const members: Member[] = [];
  for (const [index, given] of requests.entries()) {
    try {
      const member = await stageRequest(parseMember(table, given), staging);
      members.push({ ...member, toJSON: () => ({ name: member.name, input: member.input }) });
    } catch (error) {
      throw numbered(error, index);
    }
  }
  return members;
}

/** Runs the requests in turn. With no transaction, they must all be reads. */
async function runMembers(
  members: readonly Member[],
  snapshot: Snapshot,
  { caller, cancellation }: ReadContext | WriteContext,
  writing?: WriteContext,
) {
  for (const [index, member] of members.entries()) {
    try {
      authorise(caller, member);
    } catch (error) {
      throw numbered(error, index);
    }
  }
  const results: object[] = [];
  const diffs: Diff[] = [];
  const clock = new BatchClock({ isLimited: caller.token !== null, writes: writing !== undefined }, cancellation);
  let readBytes = 0;
  for (const [index, member] of members.entries()) {
    const { operation } = member;
    const outcome: Outcome = { result: {}, warnings: [] };
    const warn = (warning: Warning) => void outcome.warnings.push(warning);
    const attach: ReadContext['attach'] = (extras) => Object.assign(outcome, extras);
    try {
      if (operation.kind === 'read')
        outcome.result = await clock.run('read', () => operation.run(member.input, { snapshot, caller, warn, attach }));
      else if (operation.kind === 'write' && writing)
        outcome.result = await clock.run('write', () => runWrite(operation, member, { ...writing, warn }, index));
      const { result, warnings, retargeted } = await withContent(outcome);
      if (operation.kind === 'read') readBytes += Buffer.byteLength(JSON.stringify(result));
      if (readBytes > MAX_READ_BYTES) throw tooMuchRead();
      results.push({ ...result, ...(retargeted && { retargeted }), ...(warnings.length > 0 && { warnings }) });
      diffs.push(writing?.transaction.takeStep() ?? { added: [], changed: [], deleted: [] });
    } catch (error) {
      throw numbered(error, index);
    }
  }
  return { count: results.length, results, diffs };
}

function tooMuchRead(): SheafError {
  const message = 'the reads of an atomic batch are over the limit of 64 MiB of results; make them without --atomic';
  return overLimit(message, 'batch_result_bytes', MAX_READ_BYTES);
}

function checkScans(members: readonly Member[]): void {
  const writes = members.some(({ operation }) => operation.kind === 'write');
  if (!writes || members.filter(({ operation }) => operation.scans).length <= MAX_SCANS_BESIDE_WRITES) return;
  const message = 'an atomic batch that writes is over the limit of 100 listings and searches';
  throw overLimit(message, 'batch_scans', MAX_SCANS_BESIDE_WRITES);
}

/** The operation that runs others from the table as one write, or in one snapshot where none of them writes. */
export function atomicBatch(table: Table) {
  const requests = param<readonly BatchRequest[], Arriving<Member[]>>(
    'requests',
    'The requests, each with its op',
    (value, name) => {
      if (!Array.isArray(value)) throw invalid(name, 'a list of requests');
      checkBatchLength(value.length);
      return { stage: (staging) => stageMembers(table, value, staging) };
    },
  );
  const description = {
    summary: 'Run several requests as one revision: all of them land, or none does',
    // Each request needs its own role too.
    role: 'reader',
    slow: true,
    params: { requests: required(requests) },
  } as const;
  const ofReads = defineRead({
    ...description,
    run: async (input, context) => ({
      ...(await runMembers(input.requests, context.snapshot, context)),
      revision: context.snapshot.state.revision,
    }),
  });
  const isRead = (given: unknown) =>
    isFields(given) &&
    typeof given.op === 'string' &&
    Object.hasOwn(table, given.op) &&
    table[given.op]?.kind === 'read';
  return defineWrite({
    ...description,
    destructive: true,
    asRead: (given) =>
      !given.shared && Array.isArray(given.requests) && given.requests.every(isRead) ? ofReads : undefined,
    prepare: (input) => Promise.resolve(checkScans(input.requests)),
    async run(input, context) {
      const { transaction } = context;
      const receipt = await runMembers(input.requests, transaction, context, context);
      return {
        ...receipt,
        revision: transaction.changes.length > 0 ? transaction.revision : transaction.state.revision,
      };
    },
  });
}
