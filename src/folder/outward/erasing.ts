import { unlinkSync } from 'node:fs';
import { hasCode, messageOf, SystemFailure } from '../../base/errors.js';
import { isFields } from '../../document/header/fields.js';
import type { Call } from '../../operations/core/dispatch.js';
import { keysOf } from '../../operations/core/request.js';
import type { Outcome } from '../../protocol/envelope.js';
import { Disk } from '../disk/disk.js';
import { isEdited, lookAt, type Sighting } from '../inward/looking.js';
import { pathsAmong } from '../inward/survey.js';
import type { FolderRecord } from '../record/record.js';
import { pathsOfKeys } from '../scopes.js';
import { discardReplaced, mayBeEdited } from './finishing.js';

function filesOfKeys(record: FolderRecord, keys: readonly string[]): Sighting[] {
  return lookAt(record, pathsAmong(record, pathsOfKeys(record, keys)));
}

/** The files that a purge of these keys removes. */
export function filesToErase(record: FolderRecord, keys: readonly string[]): { path: string; edited: boolean }[] {
  return filesOfKeys(record, keys).flatMap((sighting) =>
    sighting.file ? { path: `${record.root}/${sighting.spelling}`, edited: isEdited(sighting) } : [],
  );
}

/** Removes the files of keys that have been purged, edited or not, and keeps no copy. */
function eraseFiles(record: FolderRecord, keys: readonly string[]): Promise<void> {
  return record.exclusive(() => {
    const found = filesOfKeys(record, keys).filter(({ obstacle }) => obstacle === undefined);
    for (const { spelling, file } of found) {
      if (!file) continue;
      unlinkSync(`${record.root}/${spelling}`);
      new Disk(record.root).prune(spelling);
    }
    record.commit({ drop: found.map(({ path }) => path) });
    // A replaced file may hold the same text under a name that the key had earlier.
    const paths = pathsOfKeys(record, keys);
    discardReplaced(record, (old) => paths.includes(old.path) || !mayBeEdited(record, old));
    return Promise.resolve();
  });
}

/** Runs a purge, whose preview and receipt then name the files that go with it. */
export async function purgeWithFiles(record: FolderRecord, call: Call): Promise<Outcome> {
  const keys = keysOf(call.request);
  const files = filesToErase(record, keys);
  const outcome = await call.run().catch((error: unknown) => {
    const [file] = files;
    if (!file || !hasCode(error, 'FORBIDDEN') || !isFields(error.details.preview)) throw error;
    error.details.preview.files = files;
    error.message += `; it also removes the file ${file.path}${file.edited ? ', which has an edit that is not stored' : ''}, so move that away if you want it`;
    throw error;
  });
  await eraseFiles(record, keys).catch((error: unknown) => {
    throw new SystemFailure('RUNTIME', `the key is erased, but its file could not be removed: ${messageOf(error)}`, {
      details: { completed: outcome.result, files },
      cause: error,
    });
  });
  return { ...outcome, result: { ...outcome.result, removed_files: files.map(({ path }) => path) } };
}
