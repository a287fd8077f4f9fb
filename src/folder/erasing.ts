import { unlinkSync } from 'node:fs';
import { discardReplaced, mayBeEdited } from './aftermath.js';
import { Disk } from './disk.js';
import { lookAt, type Sighting } from './looking.js';
import type { FolderRecord } from './record.js';
import { pathsOfKeys } from './scopes.js';
import { pathsAmong } from './survey.js';

function filesOfKeys(record: FolderRecord, keys: readonly string[]): Sighting[] {
  return lookAt(record, pathsAmong(record, pathsOfKeys(record, keys)));
}

export function isOnDisk(record: FolderRecord, keys: readonly string[]): boolean {
  return filesOfKeys(record, keys).some(({ file }) => file);
}

/** Removes the files of keys that have been purged, edited or not, and keeps no copy. */
export function eraseFiles(record: FolderRecord, keys: readonly string[]): Promise<void> {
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
