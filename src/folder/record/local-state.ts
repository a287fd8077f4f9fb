import { lstatSync, mkdirSync, realpathSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { codeOf, SheafError, usage } from '../../base/errors.js';
import { syncFolder, uniqueName } from '../../base/files.js';
import { obstacleTo, setOwnershipAt } from '../../base/ownership.js';
import type { Settings } from '../../client/connect.js';
import type { Executor } from '../../client/executor.js';
import type { Trace } from '../../protocol/envelope.js';
import { ensureFolder } from '../../store/layout.js';
import { FolderExecutor } from '../executor.js';
import type { WorkingFolder } from './working-folder.js';

/** What `import`, `export`, `save` and `checkout` work with. */
export interface FolderCall {
  executor: Executor;
  settings: Settings;
  trace?: Trace;
}

/**
 * Where this machine keeps something about folders: in a local bundle's store, and for a server under the user's home.
 * The folder is made if need be.
 */
export function localFolder({ executor, settings }: FolderCall, name: 'imports' | 'locks' | 'kept'): string {
  if (executor instanceof FolderExecutor) {
    const folder = `${executor.layout.store}/${name}`;
    ensureFolder(executor.layout, folder);
    return folder;
  }
  const folder = join(settings.stateHome || join(homedir(), '.local', 'state'), 'sheaf', name);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return folder;
}

/** Undefined where this user cannot write there, as in a backup on a read-only disk. */
export function localFolderIfWritable(...given: Parameters<typeof localFolder>): string | undefined {
  try {
    const folder = localFolder(...given);
    return obstacleTo('write', folder) ? undefined : folder;
  } catch (error) {
    if (['EACCES', 'EROFS', 'EPERM', 'ENOENT', 'ENOTDIR'].includes(codeOf(error) ?? '')) return undefined;
    throw error;
  }
}

/** Replaces a file all at once. It does not wait, so that it can be a step of `placing`. */
export function writeJson(path: string, value: unknown, { mode }: { mode: number }): void {
  const temporary = `${dirname(path)}/.sheaf-${uniqueName()}-0.new`;
  try {
    writeFileSync(temporary, `${JSON.stringify(value, null, 1)}\n`, { flag: 'wx', flush: true, mode });
    const { uid, gid } = statSync(dirname(path));
    const made = lstatSync(temporary);
    if (made.uid !== uid) setOwnershipAt(temporary, { uid, gid, mode: made.mode });
    renameSync(temporary, path);
    syncFolder(dirname(path));
  } finally {
    rmSync(temporary, { force: true });
  }
}

export function workingFolderOf({ executor }: FolderCall): WorkingFolder | undefined {
  return executor instanceof FolderExecutor ? executor.keeper()?.folder : undefined;
}

/** The real path of a folder that must be there. */
export function existingFolder(folder: string, otherwise = `${folder} is not a folder`): string {
  const stats = statSync(folder, { throwIfNoEntry: false });
  if (!stats) throw new SheafError('NOT_FOUND', `there is no folder ${folder}`, { details: { path: folder } });
  if (!stats.isDirectory()) throw usage(otherwise);
  return realpathSync(folder);
}
