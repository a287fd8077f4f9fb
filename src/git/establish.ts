import { SheafError } from '../base/errors.js';
import { findEnclosingRepository } from '../store/layout.js';
import { addAuditEvent } from '../store/queries/audit.js';
import { blobKeys, countObjects, objectsUnder } from '../store/queries/objects.js';
import { DEFAULT_BRANCH, readSettings, saveSettings, type SyncSettings } from '../store/queries/settings.js';
import { allBases, startFromEmptyBase } from '../store/queries/sharing.js';
import type { Transaction } from '../store/write/transaction.js';
import { branchTaken, landedCommit } from './catch-up.js';
import { isAncestor } from './reading.js';
import { absoluteRemote, checkRemote, redact } from './remote-url.js';
import { previewOf, type RewriteChoice, takeRewrittenBranch } from './rewritten.js';
import { GitRunner } from './runner.js';
import type { Session, SyncHost } from './session.js';
import { isUnder, readUpstream } from './upstream.js';

export interface Establishment extends RewriteChoice {
  url?: string;
  branch?: string;
  join?: boolean;
  yes?: boolean;
  /** The bundle takes in whatever is put into a folder, so it may hold files that nobody chose to store. */
  hasWorkingFolder?: boolean;
}

/** Ties the bundle to a branch. Nothing is saved until the remote has answered, and the sync that follows publishes. */
export async function establish(session: Session, wanted: Establishment): Promise<void> {
  const { host } = session;
  const current = await host.store.read(readSettings);
  const branch = wanted.branch ?? current.branch;
  const given = wanted.url === undefined ? undefined : absoluteRemote(wanted.url, host.git.workingFolder);
  const url = given ?? current.url ?? (await offerOrigin(session, wanted, branch));
  const isNewRemote = !isSameRemote(url, current.url) || current.mode === 'pull';
  if (wanted.hasWorkingFolder && isNewRemote && !wanted.yes) await refuseToPublishBlobs(session, url, branch);
  const remote = session.remote({ url, branch });

  if ((await remote.tip()) === undefined) {
    const wasDeleted = current.commit !== null && isSameRemote(url, current.url) && branch === current.branch;
    if (wasDeleted && !wanted.keep) await refuseToRepublish(session, url, branch);
    return startOver(session, { url, branch, mode: wanted.join ? 'join' : 'create' });
  }
  const tip = await remote.fetch();
  const isContinuous =
    current.commit === null
      ? (await landedCommit(session, tip)) !== undefined
      : await isAncestor(session.git, current.commit, tip);
  if (!wanted.join && (!isContinuous || current.mode === 'pull')) throw branchTaken({ url, branch });
  if (isContinuous) {
    const mode = current.commit === null ? 'join' : 'shared';
    return host.store.write(async (transaction) => {
      await saveSettings(transaction, { url, branch, mode });
      await auditSharing(transaction, host, { url, branch });
    });
  }
  if (current.commit === null) return startOver(session, { url, branch, mode: 'join' });
  return takeRewrittenBranch(session, { ...current, url, branch, mode: 'shared' }, tip, wanted);
}

/** Takes in the bundle's own branch if it was rewritten, and changes nothing about publishing. */
export async function followBranch(session: Session, choice: RewriteChoice): Promise<void> {
  const upstream = await session.host.store.read(readUpstream);
  if (upstream.commit === null) return;
  const tip = await session.remote(upstream).fetch();
  if (!(await isAncestor(session.git, upstream.commit, tip))) await takeRewrittenBranch(session, upstream, tip, choice);
}

/** Readies a new bundle to take in a branch. */
export async function linkClone(session: Session, typedUrl: string, branch = DEFAULT_BRANCH): Promise<void> {
  const url = absoluteRemote(typedUrl, session.host.git.workingFolder);
  const remote = session.remote({ url, branch });
  if ((await remote.tip()) !== undefined) return startOver(session, { url, branch, mode: 'clone' });
  const other = await remote.defaultBranch();
  const { root } = session.host.store.layout;
  throw remote.missing(other === undefined ? ['clone', '--help'] : ['clone', redact(url), root, '--branch', other]);
}

function isSameRemote(url: string, other: string | null): boolean {
  const place = (text: string) => redact(text).replace(/^file:\/\/|(?:\.git)?\/*$/g, '');
  return other !== null && place(url) === place(other);
}

function startOver({ host }: Session, settings: Pick<SyncSettings, 'url' | 'branch' | 'mode'>): Promise<void> {
  return host.store.write(async (transaction) => {
    await startFromEmptyBase(transaction);
    await saveSettings(transaction, { ...settings, commit: null, rescan: [] });
    await auditSharing(transaction, host, settings);
  });
}

function auditSharing(
  transaction: Transaction,
  { actor }: SyncHost,
  { url, branch }: Pick<SyncSettings, 'url' | 'branch'>,
) {
  return addAuditEvent(transaction, { actor, action: 'sync establish', subject: redact(url ?? ''), detail: branch });
}

/** A branch may have been deleted because of what it held. */
async function refuseToRepublish({ host }: Session, url: string, branch: string): Promise<void> {
  const keys = (await host.store.read(allBases)).map(({ key }) => key).sort();
  if (keys.length === 0) return;
  throw new SheafError(
    'FORBIDDEN',
    `the branch ${branch} was deleted, perhaps on purpose; add --keep to publish its ${keys.length} objects again`,
    {
      details: { reason: 'branch_missing', preview: { url: redact(url), branch, missing: previewOf(keys) } },
      help: ['sync', '--help'],
    },
  );
}

async function refuseToPublishBlobs({ host }: Session, url: string, branch: string): Promise<void> {
  const { exclude } = await host.store.read(readSettings);
  const keys = (await host.store.read(blobKeys)).filter((key) => !isUnder(exclude, key)).sort();
  if (keys.length === 0) return;
  throw new SheafError(
    'FORBIDDEN',
    `this would publish the working folder's files that are no documents, such as ${keys[0]} (${keys.length} in all); confirm with --yes`,
    {
      details: { reason: 'would_share', preview: { url: redact(url), branch, blobs: previewOf(keys) } },
      help: ['blobs'],
    },
  );
}

async function offerOrigin({ host }: Session, wanted: Establishment, branch: string): Promise<string> {
  const { root } = host.store.layout;
  const workTree = findEnclosingRepository(root);
  const origin = await new GitRunner(workTree ?? root, host.git, host.timeoutMs).run(['remote', 'get-url', 'origin']);
  if (workTree === undefined || origin.status !== 0) {
    throw new SheafError('NO_UPSTREAM', 'give the remote with --url: no enclosing repository has an origin to offer', {
      details: { reason: 'no_origin' },
      help: ['sync', '--help'],
    });
  }
  const url = absoluteRemote(checkRemote(origin.stdout.toString().trim()), workTree);
  if (wanted.yes) return url;
  const preview = await host.store.read(async (snapshot) => ({
    url: redact(url),
    branch,
    objects: await countObjects(snapshot),
    first_keys: (await objectsUnder(snapshot, [], 10)).map(({ key }) => key),
  }));
  throw new SheafError(
    'FORBIDDEN',
    `this would publish ${preview.objects} objects to ${preview.url}, which may be public; confirm with --yes`,
    {
      details: { preview },
      help: ['sync', '--help'],
    },
  );
}
