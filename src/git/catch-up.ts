import { SheafError } from '../base/errors.js';
import { dropPendingCommits, pendingCommits, unsettledKeys } from '../store/queries/sharing.js';
import { gatherIncoming } from './incoming.js';
import { integrate } from './integrate.js';
import { parsePayload, type Payload, recordLanded } from './pending.js';
import { hasCommit, isAncestor } from './reading.js';
import { redact } from './remote-url.js';
import type { Session } from './session.js';
import { readUpstream, type Upstream } from './upstream.js';

export function branchTaken({ url, branch }: { url: string; branch: string }): SheafError {
  return new SheafError(
    'ALREADY_EXISTS',
    `${redact(url)} has a branch ${branch} that this bundle did not make; --join merges with it, and publishes this bundle there`,
    {
      details: { url: redact(url), branch },
      help: ['sync', '--help'],
    },
  );
}

/** Makes sure that the base commit is in the private repository, which a backup or another machine lacks. */
export async function ensureBase(session: Session, upstream: Upstream): Promise<void> {
  if (upstream.commit && !(await hasCommit(session.git, upstream.commit))) await session.remote(upstream).fetch();
}

/** The tip of the branch, fetched if it is new. Undefined where the branch is still to be made. */
export async function fetchTip(session: Session, upstream: Upstream): Promise<string | undefined> {
  const remote = session.remote(upstream);
  const publishes = session.mayPublish && upstream.mode === 'shared';
  session.host.progress('Fetching');
  const advertised = await remote.tip();
  if (advertised === undefined) {
    if (upstream.commit === null && upstream.mode !== 'clone') return undefined;
    // Where that would publish anything again, it only shows what.
    throw remote.missing(publishes ? ['sync', '--establish'] : ['sync', '--help']);
  }
  if (advertised === upstream.commit) return advertised;
  const tip = await remote.fetch();
  if (upstream.commit === null || (await isAncestor(session.git, upstream.commit, tip))) return tip;
  throw new SheafError(
    'CONFLICT',
    `the branch ${upstream.branch} was rewound or replaced, so nothing was changed; --join shows how it differs, and merges with it`,
    {
      details: { reason: 'branch_rewritten', expected: upstream.commit, actual: tip },
      help: ['sync', publishes ? '--establish' : '--pull-only', '--join'],
    },
  );
}

export async function landedCommit(
  session: Session,
  tip: string,
): Promise<{ commit: string; payload: Payload } | undefined> {
  const pending = await session.host.store.read(pendingCommits);
  for (const { commit_id: commit, payload } of pending) {
    if (await isAncestor(session.git, commit, tip)) return { commit, payload: parsePayload(payload) };
  }
  return undefined;
}

/** Fetches, settles pushes whose end was not seen, and takes in what is new. Returns the settings as they then are. */
export async function catchUp(session: Session): Promise<Upstream> {
  const { host, done } = session;
  const currentUpstream = () => host.store.read(readUpstream);
  let upstream = await currentUpstream();
  const tip = await fetchTip(session, upstream);
  if (tip === undefined) return upstream;
  const landed = tip === upstream.commit ? undefined : await landedCommit(session, tip);
  if (landed) {
    await recordLanded(session, upstream, landed.commit, landed.payload);
    upstream = await currentUpstream();
  }
  if (upstream.mode === 'create') throw branchTaken(upstream);
  if (tip === upstream.commit) {
    const unsettled = await host.store.read(unsettledKeys);
    if (unsettled.length + upstream.rescan.length === 0) return upstream;
    await ensureBase(session, upstream);
  }
  const incoming = await gatherIncoming(session, upstream, tip);
  host.progress('Merging');
  const { pulled, merged } = await host.store.write(async (transaction) => {
    // While the branch stands still, a push that has not been heard of may yet land.
    if (tip !== upstream.commit) await dropPendingCommits(transaction);
    return integrate(transaction, host, upstream, incoming);
  });
  done.pulled += pulled;
  done.merged += merged;
  return currentUpstream();
}
