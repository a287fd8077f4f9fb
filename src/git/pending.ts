import type { Diff, Outcome } from '../protocol/envelope.js';
import type { Row } from '../store/schema.js';
import type { Authorship } from '../store/write/transaction.js';
import { gatherIncoming } from './incoming.js';
import { integrate } from './integrate.js';
import { advanceBase } from './outbox.js';
import type { PushResult } from './remote.js';
import type { Session } from './session.js';
import { type Link, saveSettings } from './settings.js';

/** A sync's commit: heads that the store has already. */
interface Publication {
  kind: 'sync';
  bases: Row<'sync_base'>[];
  gone: string[];
}

/** A `--shared` write's commit, which the store takes only once the branch has. */
export interface SharedWrite {
  kind: 'write';
  authorship: Authorship;
  request: Omit<Row<'requests'>, 'outcome'>;
  /** As rehearsed, so its revisions are provisional. */
  outcome: Outcome & { revision: number; diff: Diff };
}

export type Payload = Publication | SharedWrite;

/** Notes a commit before pushing it, so that a crash or a lost reply can be settled later. */
export async function pushPending(session: Session, link: Link, commit: string, payload: Payload): Promise<PushResult> {
  const { store } = session.host;
  await store.write(({ sql }) =>
    sql.upsert('sync_pending', [{ commit_id: commit, parent: link.commit, payload: JSON.stringify(payload) }]),
  );
  const forget = () => store.write(({ sql }) => sql.run('DELETE FROM sync_pending WHERE commit_id = ?', [commit]));
  session.host.progress('Pushing');
  const result = await session
    .remote(link)
    .push(commit, link.commit === null)
    .catch(async (error: unknown) => {
      await forget();
      throw error;
    });
  if (result.outcome === 'raced' || result.outcome === 'locked') await forget();
  return result;
}

/** Records that a pending commit is on the branch. The others had the same parent, so they can no longer land. */
export async function recordLanded(session: Session, link: Link, commit: string, payload: Payload): Promise<void> {
  if (payload.kind === 'write') return void (await recordSharedWrite(session, link, commit, payload));
  await session.host.store.write(async ({ sql }) => {
    await sql.run('DELETE FROM sync_pending');
    await advanceBase(sql, payload.bases, payload.gone);
    await saveSettings(sql, { commit, mode: 'shared' });
  });
  session.done.pushed += payload.bases.length + payload.gone.length;
}

/** Takes in a `--shared` write that is on the branch, and returns its outcome with the revision that it got here. */
export async function recordSharedWrite(
  session: Session,
  link: Link,
  commit: string,
  write: SharedWrite,
): Promise<Outcome> {
  const incoming = await gatherIncoming(session, link, commit);
  return session.host.store.write(async (transaction) => {
    const { sql, state } = transaction;
    const rehearsed = { ...write.outcome, prev_revision: state.revision };
    await sql.run('DELETE FROM sync_pending');
    await integrate(transaction, session.host, link, incoming, write.authorship);
    const outcome = JSON.stringify(rehearsed, (name, value: unknown) =>
      name === 'revision' && value === rehearsed.revision ? state.revision : value,
    );
    transaction.addRequest({ ...write.request, outcome });
    return JSON.parse(outcome) as Outcome;
  });
}
