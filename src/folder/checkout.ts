import { existsSync, mkdirSync, realpathSync, rmSync, statSync } from 'node:fs';
import { relative } from 'node:path';
import { hasCode, SheafError, usage } from '../base/errors.js';
import { uniqueName } from '../base/files.js';
import { parseFolder } from '../document/keys.js';
import { previewOf } from '../git/rewritten.js';
import { onlyLocal } from '../operations/core/request.js';
import { type FileEntry, FolderState, withFolderLock } from '../store/folder-state.js';
import type { Layout } from '../store/layout.js';
import { statsAt } from './disk/disk.js';
import { RECORD_NAME } from './disk/names.js';
import { identityOf } from './disk/stamps.js';
import { FolderExecutor } from './executor.js';
import { lookAt, versionSeen } from './inward/looking.js';
import { filesOf } from './inward/sending.js';
import { readNews, storeAndRevision } from './news.js';
import { ExportedFolder } from './record/exported-folder.js';
import { ImportMemory } from './record/import-memory.js';
import { existingFolder, type FolderCall, workingFolderOf } from './record/local-state.js';
import { commitEntries, inStep, RecordInMemory } from './record/record.js';
import { isInside, type Place, realPathOf, WORKING_LOCK } from './record/working-folder.js';
import { bringInStep } from './rounds.js';
import { requireFullWriter, saveWhole } from './save.js';
import { callSave, type Saving, startSaving } from './saving.js';

export interface CheckoutOptions {
  /** The folder of keys that the working folder stands for. */
  prefix?: string;
  /** Agree to take the folder's own files into a bundle that is shared. */
  yes?: boolean;
  /** Also take what ignore files exclude, now and at each later save. */
  no_ignore?: boolean;
}

function localBundleOf({ executor }: FolderCall): FolderExecutor {
  if (executor instanceof FolderExecutor) return executor;
  throw onlyLocal('checkout');
}

function checkFolder(layout: Layout, root: string): void {
  const bundle = realpathSync(layout.root);
  if (isInside(`${bundle}/.sheaf`, root)) throw usage('the working folder cannot be inside .sheaf');
  if (root !== bundle && existsSync(`${root}/.sheaf/store`))
    throw new SheafError('CONFLICT', `${root} is another bundle's folder`, {
      details: { path: root },
      help: ['checkout', '--help'],
    });
}

/** What is known of the files already, from an export or an earlier import, so that their edits merge. */
function firstEntries(
  call: FolderCall,
  root: string,
  where: { store: string; prefix: string; revision: number },
): FileEntry[] {
  const exported = ExportedFolder.open(call, root);
  if (!exported) {
    // Only an export's record makes a missing file a deletion.
    const taken = [...new ImportMemory(call, root, where).versions].filter(([path]) => statsAt(`${root}/${path}`));
    return taken.map(([path, version]) => inStep(path, path, version));
  }
  const { sent, placing, replaced } = exported.notes();
  if (exported.store === where.store && exported.prefix === where.prefix && !sent && !placing && !replaced)
    return exported.entries().flatMap(({ path, base }) => (base === null ? [] : inStep(path, path, base)));
  throw new SheafError('CONFLICT', `${root} holds an export of another bundle or prefix, or one that was cut short`, {
    details: { reason: 'other_export', prefix: exported.prefix },
    help: ['checkout', '--help'],
  });
}

/** The next sync would publish the files, and nobody has said so yet. */
async function refuseToShareUnasked(call: FolderCall, record: RecordInMemory): Promise<void> {
  const saving = startSaving({ ...call, executor: localBundleOf(call).plain, record, dryRun: true, trace: undefined });
  await bringInStep(saving, 'all', { forced: true });
  const keys = [...saving.diff.added, ...saving.diff.changed].sort();
  if (keys.length === 0) return;
  throw new SheafError(
    'FORBIDDEN',
    `this bundle is shared, so its next sync would publish ${keys[0]} (${keys.length} in all); list what must stay private in .sheafignore, and confirm with --yes`,
    {
      details: { reason: 'would_share', preview: previewOf(keys) },
      help: ['checkout', '--help'],
    },
  );
}

async function attach(
  call: FolderCall,
  folder: string,
  owner: string,
  { prefix = '', yes, no_ignore: noIgnore }: CheckoutOptions,
) {
  const { layout, plain } = localBundleOf(call);
  checkFolder(layout, realPathOf(folder));
  if (!existsSync(folder)) mkdirSync(folder, { recursive: true });
  const root = existingFolder(folder);
  const { store, revision, shared } = await storeAndRevision(plain);
  const bundle = realpathSync(layout.root);
  const path = isInside(bundle, root) ? relative(bundle, root) : root;
  const place: Place = {
    path,
    prefix,
    id: `work-${uniqueName()}`,
    owner,
    noIgnore,
    home: identityOf(statSync(layout.store)),
  };
  const first = {
    set: firstEntries(call, root, { store, prefix, revision }),
    notes: { store, place },
  };
  if (shared && !yes) {
    const rehearsal = new RecordInMemory(root, prefix, place.id, noIgnore);
    rehearsal.commit(first);
    await refuseToShareUnasked(call, rehearsal);
  }
  await withFolderLock(layout, WORKING_LOCK, call.settings.timeoutMs, () => {
    if (!workingFolderOf(call)) FolderState.create(layout, call.settings.timeoutMs, first);
    return Promise.resolve();
  });
  rmSync(`${root}/${RECORD_NAME}`, { force: true });
}

/** Stores the bytes of held files beside their keys, and leaves the files to be brought up to their heads. A purged key's file stays held. */
function releaseHeld(saving: Saving): Promise<{ key: string; version: string }[]> {
  const { record } = saving;
  return record.exclusive(async () => {
    const held = record.troubled().filter(({ trouble }) => trouble === 'held');
    const sightings = lookAt(record, new Map(held.map(({ path, spelling }) => [path, spelling]))).filter(
      ({ obstacle, file }) => obstacle === undefined && !file?.holdsToken,
    );
    if (sightings.length === 0) return [];
    mkdirSync(record.root, { recursive: true });
    const input = {
      files: filesOf(record.root, sightings),
      gone: sightings.filter(({ file }) => !file).map(({ path }) => path),
      only_set_aside: true,
    };
    const stillHeld = await callSave(saving, input);
    const released = sightings.filter(({ path }) => !stillHeld.has(path));
    commitEntries(
      record,
      released.map((each) => ({
        ...inStep(each.path, each.spelling, versionSeen(each), each.file?.stamp),
        trouble: 'behind',
      })),
    );
    return released.flatMap(({ path, file }) => (file ? { key: record.prefix + path, version: file.version } : []));
  });
}

/** Makes a folder the working folder. For the one that is so already, it brings back the files that are held. */
export async function checkout(call: FolderCall, folder: string | undefined, options: CheckoutOptions) {
  const executor = localBundleOf(call);
  if (folder === '') throw usage('the folder is empty text');
  const owner = await requireFullWriter(executor.plain);
  const prefix = options.prefix === undefined ? undefined : parseFolder(options.prefix);
  const before = executor.keeper();
  if (!before) await attach(call, folder ?? executor.layout.root, owner, { ...options, prefix });
  const keeper = executor.keeper();
  if (!keeper) throw new SheafError('TRANSIENT', 'the working folder was detached meanwhile');
  const { folder: record } = keeper;
  const differs =
    (folder !== undefined && realPathOf(folder) !== record.root) ||
    (prefix ?? record.prefix) !== record.prefix ||
    (options.no_ignore && !record.noIgnore);
  if (differs)
    throw new SheafError(
      'ALREADY_EXISTS',
      `the working folder is ${record.root}${record.prefix && `, for ${record.prefix}`}; end that first, with checkout --detach`,
      {
        details: { root: record.root, prefix: record.prefix },
        help: ['status'],
      },
    );
  const saving = startSaving({ ...call, executor: before ? keeper.owner : keeper.adopter, record, retries: true });
  if (before) await bringInStep(saving, 'all', { forced: false });
  const setAside = before ? await releaseHeld(saving) : [];
  return saveWhole(saving, true, {
    checkout: before ? ('exists' as const) : ('created' as const),
    root: record.root,
    prefix: record.prefix,
    set_aside: setAside.length > 0 ? setAside : undefined,
  });
}

/** Saves one last time. With no folder, a conflict then has nothing left to settle, and the bytes of its sides stay readable. */
async function windUp(call: FolderCall): Promise<void> {
  const keeper = localBundleOf(call).keeper();
  if (!keeper) return;
  const saving = startSaving({ ...call, executor: keeper.owner, record: keeper.folder });
  await bringInStep(saving, 'all', { forced: true });
  const conflicted = [...(await readNews(keeper.owner, keeper.folder)).conflicts.keys()];
  if (conflicted.length > 0) await callSave(saving, { files: [], conflicted });
}

/** Ends a working folder, and leaves its files as they are. It works where the folder's state is damaged, too. */
export async function detach(call: FolderCall, folder?: string) {
  const { layout, plain } = localBundleOf(call);
  if (folder !== undefined && realPathOf(folder) !== workingFolderOf(call)?.root)
    throw usage(`${folder} is not the working folder`);
  await requireFullWriter(plain);
  const changed = existsSync(layout.folderState);
  await windUp(call).catch((error: unknown) => {
    if (!hasCode(error, 'INTEGRITY_MISMATCH')) throw error;
  });
  await withFolderLock(layout, WORKING_LOCK, call.settings.timeoutMs, () => {
    FolderState.remove(layout);
    rmSync(layout.attic, { recursive: true, force: true });
    return Promise.resolve();
  });
  const { revision } = await storeAndRevision(plain);
  return { result: { checkout: 'detached' as const, changed, revision }, revision, warnings: [] };
}
