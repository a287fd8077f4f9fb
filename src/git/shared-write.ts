import { hasCode, outcomeUnknown, SheafError, toSheafError } from '../base/errors.js';
import { foldCase } from '../document/keys.js';
import type { Outcome } from '../protocol/envelope.js';
import type { Sql } from '../store/backend.js';
import type { Row } from '../store/schema.js';
import type { Change, Transaction } from '../store/write/transaction.js';
import { catchUp, ensureBase } from './catch-up.js';
import { buildCommit, type Outgoing } from './commit.js';
import { publicationRules, readUnpublished } from './outbox.js';
import { pushPending, recordSharedWrite, type SharedWrite } from './pending.js';
import { PushRetries } from './retrying.js';
import { inSession, type Session, type SyncHost } from './session.js';
import { isUnder, type Link } from './settings.js';
import { ONLY_PULLS } from './sync.js';

export interface SharedCall {
  requestId: string;
  /** Runs the write, or returns its first outcome where its request id has been seen. */
  run(transaction: Transaction): Promise<{ replay: Outcome } | SharedWrite>;
}

type Plan = { replay: Outcome } | { write: SharedWrite; outgoing: Outgoing[] };

/**
 * A write that is compare-and-swap across all clones. It is rehearsed on the freshly fetched state, pushed as a commit
 * of its own, and only then taken in, like any other commit. The remote's refusal of a second push is the lock.
 */
export function sharedWrite(host: SyncHost, call: SharedCall): Promise<Outcome> {
  return inSession(host, async (session) => {
    const retries = new PushRetries(host.timeoutMs);
    let [fetched, pushed] = [false, false];
    try {
      for (;;) {
        const link = await catchUp(session);
        fetched = true;
        if (link.mode === 'pull')
          throw new SheafError('NO_UPSTREAM', ONLY_PULLS, { help: ['sync', '--establish', '--join'] });
        const plan = await host.store.rehearse((transaction) => rehearse(transaction, link, call));
        if ('replay' in plan) return pushed ? plan.replay : replayed(plan.replay);
        if (plan.outgoing.length === 0) return await recordNoChange(host, plan.write);
        retries.beforePush();
        const commit = await commitAlone(session, link, plan.outgoing);
        pushed = true;
        const result = await pushPending(session, link, commit, plan.write);
        if (result.outcome === 'landed') return await recordSharedWrite(session, link, commit, plan.write);
        await retries.after(result, link.commit);
      }
    } catch (error) {
      const first = fetched ? undefined : await firstOutcome(host, call);
      if (first) return replayed(first);
      const failure = toSheafError(error);
      failure.details.completed = session.done;
      const open = await host.store.read(({ sql }) => isPending(sql, call.requestId)).catch(() => retries.inDoubt);
      throw open ? outcomeUnknown(failure, call.requestId) : failure;
    }
  });
}

function replayed(first: Outcome): Outcome {
  return { ...first, result: { ...first.result, replayed: true } };
}

/** A write that is already recorded here is settled, even while the remote cannot be reached. */
async function firstOutcome({ store }: SyncHost, call: SharedCall): Promise<Outcome | undefined> {
  // The caller has a failure of its own to report.
  const plan = await store.rehearse((transaction) => call.run(transaction)).catch(() => undefined);
  return plan && 'replay' in plan ? plan.replay : undefined;
}

async function isPending(sql: Sql, requestId: string): Promise<boolean> {
  const pending = await sql.all<Row<'sync_pending'>>('SELECT * FROM sync_pending');
  return pending.some(({ payload }) => (JSON.parse(payload) as Partial<SharedWrite>).request?.id === requestId);
}

async function rehearse(transaction: Transaction, link: Link, call: SharedCall): Promise<Plan> {
  const { sql } = transaction;
  const unsettled = [
    ...(await readUnpublished(sql)).map(({ key }) => key),
    ...(await sql.all<{ key: string }>('SELECT key FROM conflicts UNION SELECT path FROM sync_held')).map(
      ({ key }) => key,
    ),
  ];
  const objectionTo = await publicationRules(sql, link);
  const refuseUnsettled = () => {
    const excluded = transaction.consulted.find((key) => isUnder(link.exclude, key));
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
  if ('replay' in write) return { replay: { ...write.replay, revision: transaction.state.revision } };
  refuseUnsettled();
  const keys = transaction.changes.map(({ key }) => key);
  const bases = new Map(
    (await sql.all<Row<'sync_base'>>('SELECT * FROM sync_base WHERE key IN ?', [keys])).map((row) => [row.key, row]),
  );
  for (const { key, after } of transaction.changes) {
    const objection = objectionTo({ key, size: after?.size ?? null, path: bases.get(key)?.path ?? null });
    if (objection) throw cannotShare(key, objection.reason);
  }
  return { write, outgoing: transaction.changes.map((change) => outgoingOf(change, bases.get(change.key), write)) };
}

function outgoingOf(
  { key, before, after, content, moved }: Change,
  base: Row<'sync_base'> | undefined,
  { authorship }: SharedWrite,
): Outgoing {
  const [path, mode] = [base?.path ?? key, base?.mode ?? '100644'];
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

function cannotShare(key: string, reason: string, help = ['sync']): SheafError {
  return new SheafError('CONFLICT', `${key} cannot be written with --shared: ${reason}`, {
    details: { key },
    help,
  });
}

async function commitAlone(session: Session, link: Link, outgoing: Outgoing[]): Promise<string> {
  await ensureBase(session, link);
  const { commit, blocked } = await buildCommit(session, link.commit, outgoing);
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
