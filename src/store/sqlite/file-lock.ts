import { poll } from '../../base/waiting.js';
import { Connection } from './connection.js';

const TAKE = {
  exclusive: 'BEGIN EXCLUSIVE',
  shared: 'BEGIN; SELECT count(*) FROM sqlite_schema',
};

/** Locks an empty database, so that the lock dies with its process. Returns its release, or nothing in time. */
export async function lockFile(
  path: string,
  kind: keyof typeof TAKE,
  timeoutMs: number,
): Promise<(() => void) | undefined> {
  const connection = new Connection(path, { fileMustExist: false, timeout: 0 });
  const release = () => void connection.database.close();
  let taken = false;
  try {
    taken = await poll(timeoutMs, () => {
      connection.rollBack();
      return connection.attempt(`PRAGMA journal_mode = MEMORY; ${TAKE[kind]}`);
    });
  } finally {
    if (!taken) release();
  }
  return taken ? release : undefined;
}
