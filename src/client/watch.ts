import { groupBy } from '../base/collections.js';
import { sleep } from '../base/waiting.js';
import type { InputOf } from '../operations/table.js';
import type { ChangeRow } from '../store/queries/log.js';
import type { Executor } from './executor.js';

const POLL_MS = 100;

export interface RevisionChanges {
  changes: ChangeRow[];
  revision: number;
}

/** Each revision after `since`, as it comes. Every poll is a call of its own, so a revoked token ends the watch. */
export async function* watchChanges(
  executor: Pick<Executor, 'call'>,
  { since, prefix, by }: Pick<InputOf<'changes'>, 'since' | 'prefix' | 'by'>,
  signal?: AbortSignal,
): AsyncGenerator<RevisionChanges> {
  for (let last = since; !signal?.aborted;) {
    const { result } = await executor.call('changes', { since: last, prefix, by, limit: 2000 });
    const revisions = groupBy(result.changes, ({ revision }) => revision);
    for (const [revision, changes] of revisions) if (!signal?.aborted) yield { changes, revision };
    last = result.revision;
    if (result.next_cursor === undefined) await sleep(POLL_MS);
  }
}
