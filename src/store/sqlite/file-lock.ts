import { linkSync, rmSync, writeFileSync } from 'node:fs';
import { codeOf } from '../../base/errors.js';
import { uniqueName } from '../../base/files.js';
import { obstacleTo, setOwnershipAt } from '../../base/ownership.js';
import { poll } from '../../base/waiting.js';
import { type Layout, noAccess, ownershipIn } from '../layout.js';
import { Connection } from './connection.js';
import { readOnlyBundle } from './database-file.js';

const TAKE = {
  exclusive: 'BEGIN EXCLUSIVE',
  shared: 'BEGIN; SELECT count(*) FROM sqlite_schema',
};

/** Closing any descriptor of a file drops the process's locks on it, so one that is there already is never opened. */
function ensureLockFile(layout: Pick<Layout, 'store'>, path: string): void {
  if (obstacleTo('write', path) === 'ENOENT' && !obstacleTo('write', layout.store)) {
    const temporary = `${path}.${uniqueName()}`;
    writeFileSync(temporary, '', { flag: 'wx', mode: 0o600 });
    try {
      setOwnershipAt(temporary, ownershipIn(layout, 'file'));
      linkSync(temporary, path);
    } catch (error) {
      // Another process has just made it, or this file system has no links and SQLite will make it.
      if (!['EEXIST', 'EPERM', 'ENOTSUP'].includes(codeOf(error) ?? '')) throw error;
    } finally {
      rmSync(temporary, { force: true });
    }
  }
  // SQLite would open it for reading alone, and then report a lock that keeps nobody out.
  const obstacle = obstacleTo('write', path);
  if (obstacle === 'EROFS') throw readOnlyBundle();
  if (obstacle && obstacle !== 'ENOENT') throw noAccess(path);
}

/** Locks an empty database, so that the lock dies with its process. Returns its release, or nothing in time. */
export async function lockFile(
  layout: Pick<Layout, 'store'>,
  name: string,
  kind: keyof typeof TAKE,
  timeoutMs: number,
): Promise<(() => void) | undefined> {
  const path = `${layout.store}/${name}.lock`;
  ensureLockFile(layout, path);
  const connection = new Connection(path, { fileMustExist: false, timeout: 0 });
  let taken = false;
  try {
    taken = await poll(timeoutMs, () => {
      connection.rollBack();
      return connection.attempt(`PRAGMA journal_mode = MEMORY; ${TAKE[kind]}`);
    });
  } finally {
    if (!taken) connection.close();
  }
  return taken ? () => connection.close() : undefined;
}
