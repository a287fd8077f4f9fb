import { SheafError, usage } from '../../base/errors.js';
import { operand } from '../../base/shell.js';
import { idOf, isDocumentKey, nameOf, ROSTER_KEY } from '../../document/keys.js';
import { changeAt, pastState } from '../../store/queries/history.js';
import { reconcileContent } from '../../store/reconciling.js';
import type { ContentReference, Head } from '../../store/snapshot.js';
import type { Content } from '../../store/write/staging.js';
import type { Transaction } from '../../store/write/transaction.js';
import { differOnlyInClaim } from '../claims/keeping.js';
import { readableFields } from './headers.js';
import type { WriteContext } from './operation.js';
import { flag, integer, type Parsed, version } from './params.js';

export const EXPECTATIONS = {
  expected_version: version('Write only if the head is this version'),
  expected_revision: integer('Write only if the key last changed at this revision'),
};

export const MERGING = {
  ...EXPECTATIONS,
  merge: flag('If the head has moved from the expected version, merge three-way with it'),
};

export const force = flag('Replace whatever is there');

export const allowEmpty = flag('Whether empty input may replace content. The CLI makes this false for stdin and pipes');

type Expectations = Parsed<typeof EXPECTATIONS>;

/** The command that shows a key's head. */
export function readCommand(key: string): string[] {
  if (key === ROSTER_KEY) return ['member', 'list'];
  return isDocumentKey(key) ? ['doc', 'read', operand(idOf(key))] : ['history', '--doc-key', key];
}

export function staleHead(key: string, expected: string | null, actual: string | null, more: object = {}): SheafError {
  return new SheafError(
    'STALE_HEAD',
    `${nameOf(key)} ${actual === null ? 'is absent, and not as expected' : 'changed since it was read'}`,
    {
      details: { expected, actual, ...more },
      help: actual === null ? ['list'] : readCommand(key),
    },
  );
}

async function meetsVersion(
  transaction: Transaction,
  head: Head | undefined,
  expected: string | undefined,
): Promise<boolean> {
  if (expected === undefined || expected === head?.version) return true;
  return head !== undefined && transaction.isUnderClaim && differOnlyInClaim(transaction, head, expected);
}

/** The compare of compare-and-swap, for every write. */
export async function checkExpectations(
  transaction: Transaction,
  key: string,
  head: Head | undefined,
  wanted: Expectations,
): Promise<void> {
  const { expected_version: expected, expected_revision } = wanted;
  const actual = head?.version ?? null;
  const versionHolds = await meetsVersion(transaction, head, expected);
  if (expected_revision === undefined) {
    if (!versionHolds) throw staleHead(key, expected ?? null, actual);
    return;
  }
  const actual_revision = head?.revision ?? (await changeAt(transaction, key))?.revision ?? null;
  if (versionHolds && expected_revision === (actual_revision ?? 0)) return;
  const then = expected ?? (await changeAt(transaction, key, expected_revision))?.version ?? null;
  throw staleHead(key, then, actual, { expected_revision, actual_revision });
}

/** Without a precondition or `force`, a whole-object write only creates. */
export function checkMayReplace(key: string, head: Head | undefined, input: Expectations & { force?: boolean }): void {
  if (!head || input.force || input.expected_version !== undefined || input.expected_revision !== undefined) return;
  throw new SheafError(
    'ALREADY_EXISTS',
    `${nameOf(key)} already exists; replace it with --expected-version or --force`,
    {
      details: { expected: null, actual: head.version },
      help: readCommand(key),
    },
  );
}

export function checkMerge({ merge, expected_version, expected_revision }: Parsed<typeof MERGING>): void {
  if (merge && (expected_version === undefined || expected_revision !== undefined)) {
    throw usage('--merge needs --expected-version, the version that the edit started from, and no --expected-revision');
  }
}

export function emptyInput(key: string): SheafError {
  return usage(
    `the input is empty, as when a command before it has failed; --allow-empty lets it replace ${nameOf(key)}`,
    {
      details: { reason: 'empty_input' },
      help: readCommand(key),
    },
  );
}

export function neverHad(key: string, at: string | number): SheafError {
  const state = typeof at === 'number' ? `nothing stored at revision ${at}` : `no version ${at} in its history`;
  return new SheafError('NOT_FOUND', `${nameOf(key)} has ${state}`, {
    details: { key, at },
    help: ['history', '--doc-key', key],
  });
}

/**
 * Checks the preconditions, and gives what `edit` makes of the version that the caller started from. That is the
 * head, unless the head has moved and the caller asked to merge with it.
 */
export async function editedContent(
  { transaction, staging }: WriteContext,
  key: string,
  head: Head | undefined,
  input: Parsed<typeof MERGING>,
  edit: (start: ContentReference | undefined) => Promise<Content>,
): Promise<{ content: Content; merged?: true }> {
  const { merge, expected_version: expected } = input;
  if (!merge || !head || expected === undefined || head.version === expected) {
    await checkExpectations(transaction, key, head, input);
    return { content: await edit(head) };
  }
  const base = await pastState(transaction, key, expected);
  if (!base) throw neverHad(key, expected);
  const ours = await edit(base);
  // A malformed edit would otherwise pass for an overlap, and be tried again for ever.
  await readableFields(transaction, ours);
  const result = await reconcileContent(transaction, staging, key, { base: expected, ours, theirs: head });
  if ('conflicts' in result) throw staleHead(key, expected, head.version, result);
  return { content: result.content ?? head, merged: true };
}
