import { mkdirSync, realpathSync, rmSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { SheafError, toSheafError, usage } from '../base/errors.js';
import { createFile, readFileChunks, syncFolder, uniqueName } from '../base/files.js';
import { operand } from '../base/shell.js';
import { foldersOf, parseKey } from '../document/keys.js';
import type { FileEntry } from '../store/folder-state.js';
import { statsAt } from './disk/disk.js';
import type { Skipped } from './disk/listing.js';
import { planExport } from './export-plan.js';
import type { Sighting } from './inward/looking.js';
import { mayBeEdited, whereIs } from './outward/finishing.js';
import { place, type Placed } from './outward/placing.js';
import { ExportedFolder, recoverExported } from './record/exported-folder.js';
import { type FolderCall, localFolder, workingFolderOf } from './record/local-state.js';
import { commitEntries, type FolderRecord } from './record/record.js';
import { isInside, realPathOf } from './record/working-folder.js';

export interface ExportOptions {
  /** The folder of keys to export; it is taken off their paths. */
  prefix?: string;
  /** Replace and remove files that were edited, or that no export wrote. A copy of each is kept. */
  force?: boolean;
}

const MOST_NAMED = 100;

/** Why the folder is not this export's to write in. `force` overrules only a record that is of something else. */
function checkDestination(
  call: FolderCall,
  folder: string,
  wanted: { store: string; prefix: string },
  force: boolean,
): void {
  const working = workingFolderOf(call);
  const root = realPathOf(folder);
  const isTracked = ({ spelling }: FileEntry) => isInside(root, `${working?.root}/${spelling}`);
  if (
    working &&
    (working.root === root ||
      ((isInside(working.root, root) || isInside(root, working.root)) && working.entries().some(isTracked)))
  )
    throw usage(`${folder} has files of the working folder, which is always up to date; export to another folder`, {
      help: ['save', '--dry-run'],
    });
  const record = ExportedFolder.open(call, folder);
  if (!record || (record.store === wanted.store && record.prefix === wanted.prefix)) return;
  // Its files would pass for new ones of this prefix at the next import, whatever flags were given now.
  const remain = record.entries().filter(({ path }) => statsAt(`${folder}/${path}`));
  if (remain.length === 0 || (force && record.store !== wanted.store)) return;
  const what = record.store === wanted.store ? `of ${record.prefix || 'the whole bundle'}` : 'of another bundle';
  const way = record.store === wanted.store ? '' : ', or add --force';
  throw new SheafError('CONFLICT', `${folder} holds an export ${what}; export to another folder${way}`, {
    details: { reason: 'other_export', prefix: record.prefix },
    help: ['export', '--help'],
  });
}

/** Copies the files that the export is about to replace, and whose bytes it did not write. */
async function keepCopies(call: FolderCall, root: string, files: readonly Sighting[]) {
  if (files.length === 0) return undefined;
  const folder = `${localFolder(call, 'kept')}/${uniqueName()}`;
  const kept = [];
  for (const { path, spelling } of files) {
    const copy = `${folder}/${path}`;
    mkdirSync(dirname(copy), { recursive: true });
    await createFile(copy, readFileChunks(`${root}/${spelling}`), { durable: true });
    kept.push({ path, copy });
  }
  for (const inner of new Set(['..', '', ...files.flatMap(({ path }) => foldersOf(path))]))
    syncFolder(`${folder}/${inner}`);
  return kept;
}

function refuseOverLateEdit(record: ExportedFolder, folder: string, completed?: object): void {
  const late = record.notes().replaced?.find((old) => mayBeEdited(record, old));
  if (!late) return;
  throw new SheafError(
    'CONFLICT',
    `${late.path} was saved while an export replaced it; that edit is in ${whereIs(record, late)}, and save merges it`,
    {
      details: { count: 1, files: [{ path: late.path, reason: 'it was edited' }], completed },
      help: ['save', operand(folder), '--dry-run'],
    },
  );
}

function failureOf({ declined, failed }: Placed): SheafError | undefined {
  if (failed[0]) return toSheafError(failed[0].error);
  if (!declined[0]) return undefined;
  const files = declined.slice(0, MOST_NAMED).map(({ path }) => ({ path, reason: 'it was edited' }));
  return new SheafError('CONFLICT', `${declined[0].path} was saved while the export ran, and is left as it is`, {
    details: { count: declined.length, files },
  });
}

export async function exportFolder(call: FolderCall, folder: string, { prefix: given, force = false }: ExportOptions) {
  if (folder === '') throw usage('the folder is empty text');
  if (statSync(folder, { throwIfNoEntry: false })?.isDirectory() === false) throw usage(`${folder} is not a folder`);
  const outcome = await call.executor.call('export', { prefix: given }, call.trace);
  const { store, prefix, revision, objects } = outcome.result;
  checkDestination(call, folder, outcome.result, force);
  // A server's word is not taken for where a file may go.
  const wanted = new Map(objects.map(({ key, version }) => [parseKey(key.slice(prefix.length)), version]));
  mkdirSync(folder, { recursive: true });
  const record = new ExportedFolder(call, realpathSync(folder), store, prefix);
  return record.exclusive(async () => {
    await recoverExported(call.executor, record);
    refuseOverLateEdit(record, folder);
    const plan = planExport(record, wanted, force);
    refuseOverConflicts(plan.conflicts, folder, record);
    const kept = await keepCopies(call, record.root, plan.foreign);
    for (const spelling of plan.links) rmSync(`${record.root}/${spelling}`, { force: true });
    const placed = await place(call.executor, record, plan.placements, call.settings);
    const failure = failureOf(placed);
    commitEntries(record, plan.inStep, failure ? {} : { revision });
    const removed = placed.done.filter(({ version }) => version === null).length + plan.links.length;
    const completed = { written: placed.done.filter(({ version }) => version !== null).length, removed, kept };
    if (failure) throw Object.assign(failure, { details: { ...failure.details, completed } });
    refuseOverLateEdit(record, folder, completed);
    return {
      ...outcome,
      result: { exported: objects.length, ...completed, revision, warnings: outcome.result.warnings },
    };
  });
}

function refuseOverConflicts(conflicts: readonly Skipped[], folder: string, record: FolderRecord): void {
  const [first] = conflicts;
  if (!first) return;
  throw new SheafError(
    'CONFLICT',
    `nothing was exported, because of ${first.path}: ${first.reason} (${conflicts.length} in all)`,
    {
      details: { count: conflicts.length, files: conflicts.slice(0, MOST_NAMED) },
      help: record.notes().store === undefined ? ['export', '--help'] : ['save', operand(folder), '--dry-run'],
    },
  );
}
