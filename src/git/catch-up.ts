import { SheafError } from '../base/errors.js';
import { countOf } from '../store/queries/fragments.js';
import type { Row } from '../store/schema.js';
import { gatherIncoming } from './incoming.js';
import { integrate } from './integrate.js';
import { type Payload, recordLanded } from './pending.js';
import { hasCommit, isAncestor } from './reading.js';
import { redact } from './remote-url.js';
import type { Session } from './session.js';
import { type Link, readLink } from './settings.js';

export function branchTaken({ url, branch }: { url: string; branch: string }, help: readonly string[]): SheafError {
  return new SheafError(
    'ALREADY_EXISTS',
    `${redact(url)} has a branch ${branch} that this bundle did not make; --join merges with it`,
    {
      details: { url: redact(url), branch },
      help,
    },
  );
}

/** Makes sure that the base commit is in the private repository, which a backup or another machine lacks. */
export async function ensureBase(session: Session, link: Link): Promise<void> {
  if (link.commit && !(await hasCommit(session.git, link.commit))) await session.remote(link).fetch();
}

/** The tip of the branch, fetched if it is new. Undefined where the branch is still to be made. */
export async function fetchTip(session: Session, link: Link): Promise<string | undefined> {
  const remote = session.remote(link);
  session.host.progress('Fetching');
  const advertised = await remote.tip();
  if (advertised === undefined) {
    if (link.commit === null && link.mode !== 'clone') return undefined;
    throw remote.missing(['sync', '--establish']);
  }
  if (advertised === link.commit) return advertised;
  const tip = await remote.fetch();
  if (link.commit === null || (await isAncestor(session.git, link.commit, tip))) return tip;
  throw new SheafError(
    'CONFLICT',
    `the branch ${link.branch} was rewound or replaced, so nothing was changed; --join merges with it from an empty base`,
    {
      details: { reason: 'branch_rewritten', expected: link.commit, actual: tip },
      help: ['sync', '--establish', '--join'],
    },
  );
}

export async function landedCommit(
  session: Session,
  tip: string,
): Promise<{ commit: string; payload: Payload } | undefined> {
  const pending = await session.host.store.read(({ sql }) =>
    sql.all<Row<'sync_pending'>>('SELECT * FROM sync_pending'),
  );
  for (const { commit_id: commit, payload } of pending) {
    if (await isAncestor(session.git, commit, tip)) return { commit, payload: JSON.parse(payload) as Payload };
  }
  return undefined;
}

/** Fetches, settles pushes whose end was not seen, and takes in what is new. Returns the link as it then is. */
export async function catchUp(session: Session): Promise<Link> {
  const { host, done } = session;
  const currentLink = () => host.store.read(({ sql }) => readLink(sql));
  let link = await currentLink();
  const tip = await fetchTip(session, link);
  if (tip === undefined) return link;
  const landed = tip === link.commit ? undefined : await landedCommit(session, tip);
  if (landed) {
    await recordLanded(session, link, landed.commit, landed.payload);
    link = await currentLink();
  }
  if (link.mode === 'create') throw branchTaken(link, ['sync', '--establish', '--join']);
  if (tip === link.commit) {
    const unsettled = await host.store.read(
      async ({ sql }) => (await countOf(sql, 'conflicts')) + (await countOf(sql, 'sync_held')),
    );
    if (unsettled + link.rescan.length === 0) return link;
    await ensureBase(session, link);
  }
  const incoming = await gatherIncoming(session, link, tip);
  host.progress('Merging');
  const { pulled, merged } = await host.store.write(async (transaction) => {
    // While the branch stands still, a push that has not been heard of may yet land.
    if (tip !== link.commit) await transaction.sql.run('DELETE FROM sync_pending');
    return integrate(transaction, host, link, incoming);
  });
  done.pulled += pulled;
  done.merged += merged;
  return currentLink();
}
