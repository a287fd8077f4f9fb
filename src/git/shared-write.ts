import { hasCode, outcomeUnknown, SheafError, SystemFailure, toSheafError } from '../base/errors.js';
import { foldCase, sameObject } from '../document/keys.js';
import type { Outcome } from '../protocol/envelope.js';
import { readSettings } from '../store/queries/settings.js';
import { basesOf, pendingCommits, type SyncBase, unpublishedChanges, unsettledKeys } from '../store/queries/sharing.js';
import type { Change } from '../store/write/changes.js';
import type { Transaction } from '../store/write/transaction.js';
import { catchUp, ensureBase } from './catch-up.js';
import { buildCommit, type Outgoing } from './commit.js';
import { publicationRules, readOutgoing } from './outbox.js';
import { parsePayload, pushPending, recordLanded, recordSharedWrite, type SharedWrite } from './pending.js';
import { PushRetries } from './retrying.js';
import { inSession, type Session, type SyncHost } from './session.js';
import { publication } from './sync.js';
import { isUnder, ONLY_PULLS, type Upstream } from './upstream.js';

export interface SharedCall {
  requestId: string;
  /** The keys that the caller named. */
  namedKeys: readonly string[];
  /** Runs the write, or returns its first outcome where its request id has been seen. */
  run(transaction: Transaction): Promise<{ first: Outcome } | SharedWrite>;
  /**
   * Set for a claim, or a write under one. It first publishes the local changes of its own keys, and where those are
   * excluded from sync it is run with this. `check` may refuse it there.
   */
  runLocally?(check: (transaction: Transaction) => void): Promise<Outcome>;
}

type Plan =
  { first: Outcome } | { write: SharedWrite; outgoing: Outgoing[] } | { publishFirst: string[] } | { isLocal: true };

/**
 * A write that is compare-and-swap across all clones. It is rehearsed on the freshly fetched state, pushed as a commit
 * of its own, and only then taken in, like any other commit. The remote's refusal of a second push is the lock.
 */
export async function sharedWrite(host: SyncHost, call: SharedCall): Promise<{ outcome: Outcome; isRepeat?: boolean }> {
  const excluded = await writeIfExcluded(host, call, ({ consulted }) => consulted);
  if (excluded) return { outcome: excluded };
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
        if ('publishFirst' in plan) {
          await publishKeys(session, upstream, plan.publishFirst, retries);
          continue;
        }
        if ('isLocal' in plan) {
          const outcome = await writeIfExcluded(host, call, () => []);
          if (outcome) return { outcome };
          continue;
        }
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

/** Runs a claim's write on this clone alone, if all that it changes, and all the keys that `restsOn` names, are excluded from sync. */
async function writeIfExcluded(
  { store }: SyncHost,
  { runLocally }: SharedCall,
  restsOn: (transaction: Transaction) => readonly string[],
): Promise<Outcome | undefined> {
  const { exclude = [] } = runLocally ? await store.read(readSettings) : {};
  if (!runLocally || exclude.length === 0) return undefined;
  const notExcluded = new SheafError('CONFLICT', 'the write is about keys that are shared');
  try {
    return await runLocally((transaction) => {
      const keys = [...transaction.changes.map(({ key }) => key), ...restsOn(transaction)];
      if (!keys.every((key) => isUnder(exclude, key))) throw notExcluded;
    });
  } catch (error) {
    // A refusal may not hold once the branch has been fetched, and otherwise comes again then.
    if (error instanceof SystemFailure || !(error instanceof SheafError)) throw error;
    return undefined;
  }
}

/** Publishes the local changes of some keys, with the other halves of their moves, and of no others. */
async function publishKeys(
  session: Session,
  upstream: Upstream,
  keys: readonly string[],
  retries: PushRetries,
): Promise<void> {
  const { host } = session;
  const { outgoing } = await host.store.read((snapshot) => readOutgoing(snapshot, upstream, host.actor));
  const own = outgoing.filter(({ key, moved }) => keys.includes(key) || keys.includes(moved ?? ''));
  const missing = keys.find((key) => !own.some((change) => change.key === key));
  if (missing !== undefined)
    throw cannotShare(missing, 'it is in conflict with the branch, or held', ['conflict', 'list']);
  retries.beforePush();
  const commit = await commitAlone(session, upstream, own);
  const payload = publication(own);
  const result = await pushPending(session, upstream, commit, payload);
  await (result.outcome === 'landed'
    ? recordLanded(session, upstream, commit, payload)
    : retries.after(result, upstream.commit));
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
    const excluded = call.runLocally ? undefined : transaction.consulted.find((key) => isUnder(upstream.exclude, key));
    if (excluded !== undefined)
      throw cannotShare(excluded, 'sync.exclude covers it', ['config', 'get', 'sync.exclude']);
    const consulted = new Set(transaction.consulted.filter((key) => !isUnder(upstream.exclude, key)).map(foldCase));
    const key = unsettled.find((candidate) => consulted.has(foldCase(candidate)));
    if (key !== undefined)
      throw cannotShare(key, 'it has a local change that is not published, or is in conflict or held');
  };
  const write = await call.run(transaction).catch((error: unknown) => {
    // A precondition that failed against an unpublished head says nothing about the branch.
    if (!call.runLocally && hasCode(error, 'STALE_HEAD', 'ALREADY_EXISTS', 'NOT_FOUND', 'LAST_ADMIN'))
      refuseUnsettled();
    throw error;
  });
  if ('first' in write) return write;
  const keys = transaction.changes.map(({ key }) => key);
  if (call.runLocally) {
    if (keys.length > 0 && keys.every((key) => isUnder(upstream.exclude, key))) return { isLocal: true };
    // A draft that the write only reads, or whose links it rewrites, must not be published with it.
    const named = keys.filter((key) => call.namedKeys.some((name) => sameObject(name, key)));
    const own = new Set([...named, ...transaction.claimedKeys].filter((key) => !isUnder(upstream.exclude, key)));
    const publishFirst = unpublished.filter((key) => own.has(key));
    // What a backup holds unpublished is shown to a person first.
    if (publishFirst.length > 0 && !upstream.restored) return { publishFirst };
  }
  refuseUnsettled();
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
    time: new Date().toISOString(),
    message: authorship.message,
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
