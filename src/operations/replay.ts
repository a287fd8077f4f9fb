import { isFields } from '../document/fields.js';
import type { Outcome } from '../output/envelope.js';
import { SheafError } from '../output/errors.js';
import { versionOf } from '../store/digest.js';
import type { Row } from '../store/schema.js';
import type { Transaction } from '../store/transaction.js';
import type { Caller } from './access.js';
import type { Request } from './request.js';

export const REQUEST_LIFETIME_MS = 7 * 24 * 60 * 60 * 1000;

export type RequestRecord = Omit<Row<'requests'>, 'outcome'>;

/**
 * Equal for equal requests, through any interface. Staged content counts by its digest. What a client adds from its
 * own circumstances does not count: whether the bytes came from a pipe, and a folder's record of its last import.
 */
function fingerprint({ name, input }: Request): string {
  if (input.intent !== undefined) return versionOf(JSON.stringify([name, input.doc_key, input.intent]));
  const canonical = (_name: string, value: unknown) => {
    if (!isFields(value)) return value;
    const entries = Object.entries(value as Record<string, unknown>);
    if (
      entries.some(
        ([field, item]) => (field === 'inline' && typeof item === 'function') || (field === 'upload' && isUpload(item)),
      )
    )
      return value.version;
    return Object.fromEntries(entries.sort(([a], [b]) => (a < b ? -1 : 1)));
  };
  const given = Object.entries(input).filter(
    ([field, value]) => value !== false && !['request_id', 'allow_empty', 'exported'].includes(field),
  );
  return versionOf(JSON.stringify([name, Object.fromEntries(given)], canonical));
}

function isUpload(value: unknown): boolean {
  return typeof (value as { place?: unknown } | null)?.place === 'function';
}

export function recordOf(caller: Caller, id: string, request: Request): RequestRecord {
  return { caller: caller.identity, id, fingerprint: fingerprint(request), created_at: Date.now() };
}

/** The outcome of the first call with this request id, if there was one. */
export async function firstOutcome(
  transaction: Transaction,
  { caller, id, fingerprint }: RequestRecord,
): Promise<Outcome | undefined> {
  const first = await transaction.request(caller, id);
  if (!first) return undefined;
  if (first.fingerprint === fingerprint) return JSON.parse(first.outcome) as Outcome;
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
