import { sleep } from '../base/waiting.js';
import type { ChangeRow } from '../operations/history/history.js';
import type { Executor } from './executor.js';

const POLL_MS = 100;

export interface RevisionChanges {
  changes: ChangeRow[];
  revision: number;
}

/** Each revision after `since`, as it comes. Every poll is a call of its own, so a revoked token ends the watch. */
export async function* watchChanges(
  executor: Pick<Executor, 'call'>,
  since: unknown,
  prefix?: string,
  signal?: AbortSignal,
): AsyncGenerator<RevisionChanges> {
  for (let last = since; !signal?.aborted;) {
    const { result } = await executor.call('changes', { since: last, prefix, limit: 2000 });
    const revisions = new Map<number, ChangeRow[]>();
    for (const change of result.changes)
      if (!revisions.get(change.revision)?.push(change)) revisions.set(change.revision, [change]);
    for (const [revision, changes] of revisions) if (!signal?.aborted) yield { changes, revision };
    last = result.revision;
    if (result.next_cursor === undefined) await sleep(POLL_MS);
  }
}
