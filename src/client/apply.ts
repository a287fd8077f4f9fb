import { idOf, parseId } from '../document/keys.js';
import type { InputOf } from '../operations/table.js';
import type { Trace } from '../output/envelope.js';
import { hasCode } from '../output/errors.js';
import { collect } from '../store/digest.js';
import { backOff } from '../store/waiting.js';
import type { Executor } from './executor.js';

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
  const pinned = options.expected_version !== undefined || options.expected_revision !== undefined;
  for (let attempt = 0; ; attempt++) {
    const { key, version, bytes } = await readDocument(executor, id);
    const content = await transform(bytes);
    try {
      const input = {
        intent: 'apply',
        ...options,
        doc_key: key,
        content,
        expected_version: options.expected_version ?? version,
      };
      const outcome = await storeEdit(executor, input, trace);
      return { ...outcome, result: { ...outcome.result, attempts: attempt + 1 } };
    } catch (error) {
      if (!hasCode(error, 'STALE_HEAD') || pinned || attempt >= retries || Date.now() >= deadline) throw error;
      await backOff(attempt, 20, 400);
    }
  }
}
