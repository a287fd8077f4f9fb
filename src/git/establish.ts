import { SheafError } from '../base/errors.js';
import { ROSTER_KEY } from '../document/keys.js';
import { findEnclosingRepository } from '../store/layout.js';
import { countOf } from '../store/queries/fragments.js';
import { branchTaken, landedCommit } from './catch-up.js';
import { isAncestor } from './reading.js';
import { absoluteRemote, checkRemote, DEFAULT_BRANCH, redact } from './remote-url.js';
import { GitRunner } from './runner.js';
import type { Session } from './session.js';
import { readSettings, saveSettings, type SyncSettings } from './settings.js';

export interface Establishment {
  url?: string;
  branch?: string;
  join?: boolean;
  yes?: boolean;
}

/** Ties the bundle to a branch. Nothing is saved until the remote has answered, and the sync that follows publishes. */
export async function establish(session: Session, wanted: Establishment): Promise<void> {
  const { host } = session;
  const current = await host.store.read(({ sql }) => readSettings(sql));
  const branch = wanted.branch ?? current.branch;
  const url =
    wanted.url === undefined
      ? (current.url ?? (await offerOrigin(session, wanted, branch)))
      : absoluteRemote(wanted.url, host.git.workingFolder);
  const remote = session.remote({ url, branch });
  if ((await remote.tip()) === undefined)
    return startOver(session, { url, branch, mode: wanted.join ? 'join' : 'create' });
  const tip = await remote.fetch();
  const continuous =
    current.commit === null ? await landedCommit(session, tip) : await isAncestor(session.git, current.commit, tip);
  if (!wanted.join && (!continuous || current.mode === 'pull'))
    throw branchTaken({ url, branch }, repeated(wanted, '--join'));
  if (!continuous) return startOver(session, { url, branch, mode: 'join' });
  await host.store.write(({ sql }) =>
    saveSettings(sql, { url, branch, mode: current.commit === null ? 'join' : 'shared' }),
  );
}

/** Readies a new bundle to take in a branch. */
export async function linkClone(session: Session, typedUrl: string, branch = DEFAULT_BRANCH): Promise<void> {
  const url = absoluteRemote(typedUrl, session.host.git.workingFolder);
  const remote = session.remote({ url, branch });
  if ((await remote.tip()) !== undefined) return startOver(session, { url, branch, mode: 'clone' });
  const other = await remote.defaultBranch();
  throw remote.missing(
    other === undefined
      ? ['clone', '--help']
      : ['clone', redact(url), session.host.store.layout.root, '--branch', other],
  );
}

function repeated({ url, branch, join, yes }: Establishment, flag: string): string[] {
  const given = [url && ['--url', redact(url)], branch && ['--branch', branch], join && '--join', yes && '--yes'];
  return ['sync', '--establish', ...given.flat().filter((word) => typeof word === 'string'), flag];
}

/** From an empty base every key is unpublished, and nothing on either side can look deleted. */
function startOver({ host }: Session, settings: Pick<SyncSettings, 'url' | 'branch' | 'mode'>): Promise<void> {
  return host.store.write(async ({ sql, state }) => {
    for (const table of ['sync_base', 'sync_outbox', 'sync_pending', 'sync_held', 'conflicts'])
      await sql.run(`DELETE FROM ${table}`);
    await sql.run('INSERT INTO sync_outbox SELECT key FROM heads');
    await sql.run('UPDATE state SET shared = 1');
    state.shared = 1;
    await saveSettings(sql, { ...settings, commit: null, rescan: [] });
  });
}

async function offerOrigin({ host }: Session, wanted: Establishment, branch: string): Promise<string> {
  const workTree = findEnclosingRepository(host.store.layout.root);
  const origin = await new GitRunner(workTree ?? host.store.layout.root, host.git, host.timeoutMs).run([
    'remote',
    'get-url',
    'origin',
  ]);
  if (workTree === undefined || origin.status !== 0) {
    throw new SheafError('NO_UPSTREAM', 'give the remote with --url: no enclosing repository has an origin to offer', {
      details: { reason: 'no_origin' },
      help: ['sync', '--help'],
    });
  }
  const url = absoluteRemote(checkRemote(origin.stdout.toString().trim()), workTree);
  if (wanted.yes) return url;
  const preview = await host.store.read(async ({ sql }) => ({
    url: redact(url),
    branch,
    objects: await countOf(sql, 'heads WHERE key <> ?', [ROSTER_KEY]),
    first_keys: (await sql.all<{ key: string }>('SELECT key FROM heads ORDER BY key LIMIT 10')).map(({ key }) => key),
  }));
  throw new SheafError(
    'FORBIDDEN',
    `this would publish ${preview.objects} objects to ${preview.url}, which may be public; confirm with --yes`,
    {
      details: { preview },
      help: repeated(wanted, '--yes'),
    },
  );
}
