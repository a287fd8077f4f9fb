import { hasCode, outcomeUnknown, SheafError, toSheafError } from '../base/errors.js';
import { foldCase } from '../document/keys.js';
import type { Outcome } from '../protocol/envelope.js';
import { basesOf, pendingCommits, type SyncBase, unpublishedChanges, unsettledKeys } from '../store/queries/sharing.js';
import type { Change, Transaction } from '../store/write/transaction.js';
import { catchUp, ensureBase } from './catch-up.js';
import { buildCommit, type Outgoing } from './commit.js';
import { publicationRules } from './outbox.js';
import { parsePayload, pushPending, recordSharedWrite, type SharedWrite } from './pending.js';
import { PushRetries } from './retrying.js';
import { inSession, type Session, type SyncHost } from './session.js';
import { isUnder, ONLY_PULLS, type Upstream } from './upstream.js';

export interface SharedCall {
  requestId: string;
  /** Runs the write, or returns its first outcome where its request id has been seen. */
  run(transaction: Transaction): Promise<{ first: Outcome } | SharedWrite>;
}

type Plan = { first: Outcome } | { write: SharedWrite; outgoing: Outgoing[] };

/**
 * A write that is compare-and-swap across all clones. It is rehearsed on the freshly fetched state, pushed as a commit
 * of its own, and only then taken in, like any other commit. The remote's refusal of a second push is the lock.
 */
export function sharedWrite(host: SyncHost, call: SharedCall): Promise<{ outcome: Outcome; isRepeat?: boolean }> {
  return inSession(host, { mayPublish: false }, async (session) => {
    const retries = new PushRetries(host.timeoutMs);
    let hasFetched = false;
    let hasPushed = false;
    try {
      for (;;) {
        const upstream = await catchUp(session);
        hasFetched = true;
        if (upstream.mode === 'pull') throw new SheafError('NO_UPSTREAM', ONLY_PULLS, { help: ['sync', '--help'] });
        const plan = await host.store.rehearse((transaction) => rehearse(transaction, upstream, call));
        // After a push of our own, this is that push: its reply was lost, and the fetch has shown that it landed.
        if ('first' in plan) return { outcome: plan.first, isRepeat: !hasPushed };
        if (plan.outgoing.length === 0) return { outcome: await recordNoChange(host, plan.write) };
        retries.beforePush();
        const commit = await commitAlone(session, upstream, plan.outgoing);
        hasPushed = true;
        const result = await pushPending(session, upstream, commit, plan.write);
        if (result.outcome === 'landed')
          return { outcome: await recordSharedWrite(session, upstream, commit, plan.write) };
        await retries.after(result, upstream.commit);
      }
    } catch (error) {
      const first = hasFetched ? undefined : await recordedOutcome(host, call);
      if (first) return { outcome: first, isRepeat: true };
      const failure = toSheafError(error);
      failure.details.completed = session.done;
      const isOpen = await isPending(host, call.requestId).catch(() => retries.inDoubt);
      throw isOpen ? outcomeUnknown(failure, call.requestId) : failure;
    }
  });
}

/** A write that is already recorded here is settled, even while the remote cannot be reached. */
async function recordedOutcome({ store }: SyncHost, call: SharedCall): Promise<Outcome | undefined> {
  // The caller has a failure of its own to report.
  const plan = await store.rehearse((transaction) => call.run(transaction)).catch(() => undefined);
  return plan && 'first' in plan ? plan.first : undefined;
}

async function isPending({ store }: SyncHost, requestId: string): Promise<boolean> {
  const payloads = (await store.read(pendingCommits)).map(({ payload }) => parsePayload(payload));
  return payloads.some((payload) => payload.kind === 'write' && payload.request.id === requestId);
}

async function rehearse(transaction: Transaction, upstream: Upstream, call: SharedCall): Promise<Plan> {
  const unpublished = (await unpublishedChanges(transaction)).map(({ key }) => key);
  const unsettled = [...unpublished, ...(await unsettledKeys(transaction))];
  const objectionTo = await publicationRules(transaction, upstream);
  const refuseUnsettled = () => {
    const excluded = transaction.consulted.find((key) => isUnder(upstream.exclude, key));
    if (excluded !== undefined)
      throw cannotShare(excluded, 'sync.exclude covers it', ['config', 'get', 'sync.exclude']);
    const consulted = new Set(transaction.consulted.map(foldCase));
    const key = unsettled.find((candidate) => consulted.has(foldCase(candidate)));
    if (key !== undefined)
      throw cannotShare(key, 'it has a local change that is not published, or is in conflict or held');
  };
  const write = await call.run(transaction).catch((error: unknown) => {
    // A precondition that failed against an unpublished head says nothing about the branch.
    if (hasCode(error, 'STALE_HEAD', 'ALREADY_EXISTS', 'NOT_FOUND', 'LAST_ADMIN')) refuseUnsettled();
    throw error;
  });
  if ('first' in write) return write;
  refuseUnsettled();
  const keys = transaction.changes.map(({ key }) => key);
  const bases = await basesOf(transaction, keys);
  for (const { key, after } of transaction.changes) {
    const objection = objectionTo({ key, size: after?.size ?? null, path: bases.get(key)?.path ?? null });
    if (objection) throw cannotShare(key, objection.reason);
  }
  return { write, outgoing: transaction.changes.map((change) => outgoingOf(change, bases.get(change.key), write)) };
}

function outgoingOf(
  { key, before, after, content, moved }: Change,
  base: SyncBase | undefined,
  { authorship }: SharedWrite,
): Outgoing {
  const path = base?.path ?? key;
  const mode = base?.mode ?? '100644';
  const retyped = before?.version === after?.version;
  return {
    key,
    path,
    mode,
    content,
    moved,
    retyped,
    type: after?.content_type,
    actor: authorship.actor,
    trace: authorship.trace_id,
  };
}

function cannotShare(key: string, reason: string, help = ['sync', '--status']): SheafError {
  return new SheafError('CONFLICT', `${key} cannot be written with --shared: ${reason}`, {
    details: { key },
    help,
  });
}

async function commitAlone(session: Session, upstream: Upstream, outgoing: Outgoing[]): Promise<string> {
  await ensureBase(session, upstream);
  const { commit, blocked } = await buildCommit(session, upstream.commit, outgoing);
  const [obstacle] = blocked;
  if (obstacle) throw cannotShare(obstacle[0], `it would replace ${obstacle[1]} on the branch`);
  return commit;
}

async function recordNoChange({ store }: SyncHost, { request, outcome }: SharedWrite): Promise<Outcome> {
  await store.write((transaction) =>
    Promise.resolve(transaction.addRequest({ ...request, outcome: JSON.stringify(outcome) })),
  );
  return outcome;
}
