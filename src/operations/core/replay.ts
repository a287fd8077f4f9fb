import { versionOf } from '../../base/digest.js';
import { SheafError } from '../../base/errors.js';
import { isFields } from '../../document/header/fields.js';
import { nameOf } from '../../document/keys.js';
import type { Diff, Outcome } from '../../protocol/envelope.js';
import { type KeptRequest, rewriteQuotingOutcomes } from '../../store/queries/requests.js';
import type { Content } from '../../store/write/staging.js';
import type { Transaction } from '../../store/write/transaction.js';
import type { Caller } from './caller.js';
import { type OperationRequest, requestIdOf } from './request.js';

type Asked = Pick<OperationRequest, 'name' | 'input'>;

export type RequestRecord = Omit<KeptRequest, 'outcome'>;

/**
 * Equal for equal requests, through any interface. Staged content counts by its digest. What a client adds from its
 * own circumstances does not count: whether the bytes came from a pipe, and a folder's record of its last import.
 */
function fingerprint({ name, input }: Asked): string {
  if (input.intent !== undefined) return versionOf(JSON.stringify([name, input.doc_key, input.intent]));
  const given = Object.entries(input).filter(
    ([field, value]) => value !== false && !['request_id', 'allow_empty', 'exported'].includes(field),
  );
  return versionOf(JSON.stringify([name, Object.fromEntries(given)], canonical));
}

function canonical(_name: string, value: unknown): unknown {
  if (!isFields(value)) return value;
  if (isStaged(value)) return value.version;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Only staged content holds functions, so no field of a user's can pass for it. */
function isStaged({ inline, upload }: Partial<Content>): boolean {
  return typeof (inline ?? upload?.place) === 'function';
}

export function recordOf(caller: Caller, id: string, request: Asked): RequestRecord {
  return { caller: caller.identity, id, fingerprint: fingerprint(request), created_at: Date.now() };
}

/** The outcome of the first call with this request id, if there was one, with the bundle's revision as it is now. */
export async function firstOutcome(
  transaction: Transaction,
  { caller, id, fingerprint }: RequestRecord,
): Promise<Outcome | undefined> {
  const first = await transaction.request(caller, id);
  if (!first) return undefined;
  if (first.fingerprint === fingerprint)
    return { ...(JSON.parse(first.outcome) as Outcome), revision: transaction.state.revision };
  throw new SheafError('CONFLICT', `the request id ${id} was used for a different request`, {
    details: { request_id: id },
  });
}

export function remember(
  transaction: Transaction,
  record: RequestRecord,
  outcome: Outcome,
  secret: readonly string[] = [],
): void {
  const result = { ...outcome.result, ...Object.fromEntries(secret.map((name) => [name, null])) };
  transaction.addRequest({ ...record, outcome: JSON.stringify({ ...outcome, result }) });
}

export function replayed(first: Outcome): Outcome {
  return { ...first, result: { ...first.result, replayed: true } };
}

/** For a task, which has its own transactions: does the work unless its request id says that it was done. */
export async function onceOnly<Result extends object>(
  transaction: Transaction,
  caller: Caller,
  request: Asked,
  work: () => Promise<Result>,
): Promise<Result> {
  const id = requestIdOf(request);
  if (id === undefined) return work();
  const record = recordOf(caller, id, request);
  const first = await firstOutcome(transaction, record);
  if (first) return replayed(first).result as Result;
  const result = await work();
  remember(transaction, record, { result, warnings: [] });
  return result;
}

/**
 * Takes out of kept receipts whatever may quote these keys' text: the reads of an atomic batch, and warnings. The
 * request ids stay, so that a late repeat does not write the text again.
 */
export async function forgetTextOf(transaction: Transaction, keys: readonly string[]): Promise<void> {
  const names = [...new Set(keys.flatMap((key) => [key, nameOf(key)]))].map((name) => JSON.stringify(name));
  const isAbout = (result: object) => names.some((name) => JSON.stringify(result).includes(name));
  const wrote = (diff?: Diff) => diff && diff.added.length + diff.changed.length + diff.deleted.length > 0;
  const namesAKey = (warning: unknown) =>
    keys.some((key) => JSON.stringify(warning).includes(JSON.stringify(key).slice(1, -1)));
  const withoutWarnings = (name: string, value: unknown) =>
    name === 'warnings' && Array.isArray(value) ? value.filter((warning) => !namesAKey(warning)) : value;
  await rewriteQuotingOutcomes(transaction, (json) => {
    const outcome = JSON.parse(json) as Outcome<{ results?: object[]; diffs?: Diff[] }>;
    const { result } = outcome;
    result.results &&= result.results.map((own, at) =>
      !wrote(result.diffs?.[at]) && isAbout(own) ? { purged: true } : own,
    );
    return JSON.stringify(outcome, withoutWarnings);
  });
}
