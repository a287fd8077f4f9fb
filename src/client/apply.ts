import { collect } from '../base/digest.js';
import { hasCode } from '../base/errors.js';
import { backOff } from '../base/waiting.js';
import { idOf, parseId } from '../document/keys.js';
import { checkVersion } from '../operations/core/params.js';
import { staleHead } from '../operations/core/preconditions.js';
import type { InputOf } from '../operations/table.js';
import type { Trace } from '../protocol/envelope.js';
import type { Executor } from './executor.js';

const NO_SUCH_VERSION = `sha256:${'0'.repeat(64)}`;

export type ApplyOptions = Pick<
  InputOf<'promote'>,
  'allow_empty' | 'strict' | 'shared' | 'request_id' | 'intent' | 'expected_version' | 'expected_revision'
> & {
  /** How often to start again on a stale head; by default, until the timeout. */
  retries?: number;
};

export async function readDocument(executor: Executor, id: string) {
  const { result, content = [] } = await executor.call('pull', { doc_key: parseId(id) });
  return { key: result.key, version: result.version, bytes: await collect(content) };
}

/** Stores a whole edited document, and words the receipt as an update. */
export async function storeEdit(executor: Executor, input: InputOf<'promote'>, trace?: Trace) {
  const outcome = await executor.call('promote', { allow_empty: false, ...input }, trace);
  const { key, version, revision, changed, merged, replayed, warnings } = outcome.result;
  return {
    ...outcome,
    result: { doc: 'updated' as const, id: idOf(key), version, revision, changed, merged, replayed, warnings },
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

/** Reads, transforms and writes a document, and starts again for as long as the head moves in between. */
export async function applyTo(
  executor: Executor,
  id: string,
  transform: (document: Buffer) => Promise<Uint8Array | string> | Uint8Array | string,
  { retries = Infinity, ...options }: ApplyOptions,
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
    if (expected !== undefined && expected !== version) throw staleHead(key, expected, version);
    const content = await transform(bytes);
    try {
      return await storeEdit(executor, { ...input, content, expected_version: version }, trace);
    } catch (error) {
      if (!hasCode(error, 'STALE_HEAD') || pinned || attempt >= retries || Date.now() >= deadline) throw error;
      await backOff(attempt, 20, 400);
    }
  }
}
