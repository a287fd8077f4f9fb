import type { Diff, Outcome } from '../protocol/envelope.js';
import type { KeptRequest } from '../store/queries/requests.js';
import { saveSettings } from '../store/queries/settings.js';
import {
  addPendingCommit,
  advanceBase,
  dropPendingCommit,
  dropPendingCommits,
  type SyncBase,
} from '../store/queries/sharing.js';
import type { Authorship } from '../store/write/changes.js';
import { gatherIncoming } from './incoming.js';
import { integrate } from './integrate.js';
import type { PushResult } from './remote.js';
import type { Session } from './session.js';
import type { Upstream } from './upstream.js';

/** A sync's commit: heads that the store has already. */
interface Publication {
  kind: 'sync';
  bases: SyncBase[];
  gone: string[];
}

/** A `--shared` write's commit, which the store takes only once the branch has. */
export interface SharedWrite {
  kind: 'write';
  authorship: Authorship;
  request: Omit<KeptRequest, 'outcome'>;
  /** As rehearsed, so its revisions are provisional. */
  outcome: Outcome & { revision: number; diff: Diff };
}

export type Payload = Publication | SharedWrite;

export function parsePayload(json: string): Payload {
  return JSON.parse(json) as Payload;
}

/** Notes a commit before pushing it, so that a crash or a lost reply can be settled later. */
export async function pushPending(
  session: Session,
  upstream: Upstream,
  commit: string,
  payload: Payload,
): Promise<PushResult> {
  const { store } = session.host;
  const pending = { commit_id: commit, parent: upstream.commit, payload: JSON.stringify(payload) };
  await store.write((transaction) => addPendingCommit(transaction, pending));
  const forget = () => store.write((transaction) => dropPendingCommit(transaction, commit));
  session.host.progress('Pushing');
  const result = await session
    .remote(upstream)
    .push(commit, upstream.commit === null)
    .catch(async (error: unknown) => {
      await forget();
      throw error;
    });
  if (result.outcome === 'raced' || result.outcome === 'locked') await forget();
  return result;
}

/** Records that a pending commit is on the branch. The others had the same parent, so they can no longer land. */
export async function recordLanded(
  session: Session,
  upstream: Upstream,
  commit: string,
  payload: Payload,
): Promise<void> {
  if (payload.kind === 'write') {
    await recordSharedWrite(session, upstream, commit, payload);
    return;
  }
  await session.host.store.write(async (transaction) => {
    await dropPendingCommits(transaction);
    await advanceBase(transaction, payload.bases, payload.gone);
    await saveSettings(transaction, { commit, mode: 'shared' });
  });
  session.done.pushed += payload.bases.length + payload.gone.length;
}

/** Takes in a `--shared` write that is on the branch, and returns its outcome with the revision that it got here. */
export async function recordSharedWrite(
  session: Session,
  upstream: Upstream,
  commit: string,
  write: SharedWrite,
): Promise<Outcome> {
  const incoming = await gatherIncoming(session, upstream, commit);
  return session.host.store.write(async (transaction) => {
    const { state } = transaction;
    const rehearsed = { ...write.outcome, prev_revision: state.revision };
    await dropPendingCommits(transaction);
    await integrate(transaction, session.host, upstream, incoming, write.authorship);
    const outcome = JSON.stringify(rehearsed, (name, value: unknown) =>
      name === 'revision' && value === rehearsed.revision ? state.revision : value,
    );
    transaction.addRequest({ ...write.request, outcome });
    return JSON.parse(outcome) as Outcome;
  });
}
