import { isUtf8 } from 'node:buffer';
import { asBuffer, collect } from '../base/bytes.js';
import { hasCode, usage } from '../base/errors.js';
import { backOff } from '../base/waiting.js';
import { findSections } from '../document/header/sections.js';
import { idOf, parseId } from '../document/keys.js';
import { checkVersion } from '../operations/core/params.js';
import { readCommand, staleHead } from '../operations/core/preconditions.js';
import type { InputOf } from '../operations/table.js';
import type { Trace } from '../protocol/envelope.js';
import type { Executor } from './executor.js';

const NO_SUCH_VERSION = `sha256:${'0'.repeat(64)}`;

export type ApplyOptions = Pick<
  InputOf<'promote'>,
  | 'allow_empty'
  | 'strict'
  | 'shared'
  | 'claim'
  | 'local'
  | 'request_id'
  | 'message'
  | 'intent'
  | 'expected_version'
  | 'expected_revision'
> & {
  /** How often to start again on a stale head; by default, until the timeout. */
  retries?: number;
  /** Store the result even where the document's frontmatter is gone from it. */
  force?: boolean;
};

export async function readDocument(executor: Executor, id: string) {
  const { result, content = [] } = await executor.call('pull', { doc_key: parseId(id) });
  return { key: result.key, version: result.version, bytes: await collect(content) };
}

/** Stores a whole edited document, and words the receipt as an update. */
export async function storeEdit(executor: Executor, input: InputOf<'promote'>, trace?: Trace) {
  const outcome = await executor.call('promote', { allow_empty: false, ...input }, trace);
  const { key, version, revision, changed, merged, replayed, scope, made_invalid, warnings } = outcome.result;
  return {
    ...outcome,
    result: {
      doc: 'updated' as const,
      id: idOf(key),
      version,
      revision,
      changed,
      merged,
      replayed,
      scope,
      made_invalid,
      warnings,
    },
  };
}

/** The receipt of an earlier call with this request id. A write that expects no possible head can only be a replay. */
async function earlierOutcome(executor: Executor, input: Omit<InputOf<'promote'>, 'content'>, trace?: Trace) {
  try {
    return await storeEdit(executor, { ...input, content: '', expected_version: NO_SUCH_VERSION }, trace);
  } catch (error) {
    if (hasCode(error, 'STALE_HEAD')) return undefined;
    throw error;
  }
}

/** Whether a document has frontmatter with anything in it but comments. */
function hasFields(document: string): boolean {
  return /^\s*[^\s#]/m.test(findSections(document)?.header ?? '');
}

/** A filter that was meant for the body, such as `sed '1,/^---$/d'` or `pandoc`, leaves the header out. */
function refuseToDropHeader(key: string, before: Buffer, after: Uint8Array | string): void {
  const text = typeof after === 'string' ? after : asBuffer(after).toString();
  // Empty output, other encodings and a header that is not closed have refusals of their own.
  if (typeof after !== 'string' && !isUtf8(after)) return;
  if (text === '' || !findSections(text) || hasFields(text) || !hasFields(before.toString())) return;
  throw usage(`the output has none of the frontmatter of ${idOf(key)}; pass it through, or add --force to drop it`, {
    details: { reason: 'header_dropped' },
    help: readCommand(key),
  });
}

/** Reads, transforms and writes a document, and starts again for as long as the head moves in between. */
export async function applyTo(
  executor: Executor,
  id: string,
  transform: (document: Buffer) => Promise<Uint8Array | string> | Uint8Array | string,
  { retries = Infinity, force = false, ...options }: ApplyOptions,
  timeoutMs: number,
  trace?: Trace,
) {
  const deadline = retries === Infinity ? Date.now() + timeoutMs : Infinity;
  const { expected_version: expected } = options;
  if (expected !== undefined) checkVersion(expected, 'expected_version');
  const pinned = expected !== undefined || options.expected_revision !== undefined;
  const input = { intent: 'apply', ...options, doc_key: parseId(id) };
  // A transform may well refuse its own output, so a repeat must not run it again.
  const earlier = options.request_id === undefined ? undefined : await earlierOutcome(executor, input, trace);
  if (earlier) return earlier;
  for (let attempt = 0; ; attempt++) {
    const { key, version, bytes } = await readDocument(executor, id);
    // Under a claim, the store takes a head that has changed only in its claim for the version that was expected.
    const mayBeMet = options.claim !== undefined || executor.holdsClaim;
    if (expected !== undefined && expected !== version && !mayBeMet) throw staleHead(key, expected, version);
    const content = await transform(bytes);
    if (!force) refuseToDropHeader(key, bytes, content);
    try {
      return await storeEdit(executor, { ...input, content, expected_version: expected ?? version }, trace);
    } catch (error) {
      if (!hasCode(error, 'STALE_HEAD') || pinned || attempt >= retries || Date.now() >= deadline) throw error;
      await backOff(attempt, 20, 400);
    }
  }
}
