import { type SheafError, toSheafError, usage } from '../../base/errors.js';
import { isFields } from '../../document/header/fields.js';
import type { Diff, Outcome } from '../../protocol/envelope.js';
import type { Arriving } from './byte-params.js';
import { withContent } from './json-forms.js';
import { defineWrite, type Operation } from './operation.js';
import { invalid, param, required } from './params.js';
import { authorise, parseRequest, type Request, stageRequest } from './request.js';

/** A request of a batch: `op`, beside that operation's input. */
export type BatchRequest = { op: string } & Record<string, unknown>;

/** Says which request of the batch a failure belongs to. */
export function numbered(error: unknown, index: number): SheafError {
  const failure = toSheafError(error);
  failure.details.index = index;
  return failure;
}

function parseMember(table: Readonly<Record<string, Operation>>, given: unknown): Request {
  if (!isFields(given)) throw usage('the request must be an object');
  const { op, ...input } = given;
  const request = parseRequest(table, op as string, input);
  const { operation, name } = request;
  if (operation.kind === 'task' || operation.localOnly || (operation.kind === 'write' && !operation.params.shared))
    throw usage(`${name} cannot be part of an atomic batch`);
  const stray = ['request_id', 'shared', 'dry_run'].find((field) => request.input[field]);
  if (stray) throw usage(`${stray} cannot be given to one request of an atomic batch`);
  return request;
}

/** The operation that runs others from the table as one write. */
export function atomicBatch(table: Readonly<Record<string, Operation>>) {
  const requests = param<readonly BatchRequest[], Arriving<Omit<Request, 'operation'>[]>>(
    'requests',
    'The requests, each with its op',
    (value, name) => {
      if (!Array.isArray(value)) throw invalid(name, 'a list of requests');
      return {
        async stage(staging) {
          const staged = [];
          for (const [index, given] of value.entries()) {
            try {
              const { name, input } = await stageRequest(parseMember(table, given), staging);
              staged.push({ name, input });
            } catch (error) {
              throw numbered(error, index);
            }
          }
          return staged;
        },
      };
    },
  );
  return defineWrite({
    summary: 'Run several requests as one revision: all of them land, or none does',
    // Each request needs its own role too.
    role: 'reader',
    destructive: true,
    slow: true,
    params: { requests: required(requests) },
    async run(input, context) {
      const { transaction, caller } = context;
      const results: object[] = [];
      const diffs: Diff[] = [];
      for (const [index, { name, input: own }] of input.requests.entries()) {
        const operation = table[name] as Exclude<Operation, { kind: 'task' }>;
        const outcome: Outcome = { result: {}, warnings: [] };
        const warn = (warning: Outcome['warnings'][number]) => void outcome.warnings.push(warning);
        try {
          authorise(caller, { name, operation, input: own });
          const attach = (extras: object) => void Object.assign(outcome, extras);
          outcome.result = await operation.run(own, { ...context, snapshot: transaction, warn, attach });
          diffs.push(transaction.takeStep());
          const { result, warnings, retargeted } = await withContent(outcome);
          results.push({ ...result, ...(retargeted && { retargeted }), ...(warnings.length > 0 && { warnings }) });
        } catch (error) {
          throw numbered(error, index);
        }
      }
      return {
        count: results.length,
        results,
        diffs,
        revision: transaction.changes.length > 0 ? transaction.revision : transaction.state.revision,
      };
    },
  });
}
