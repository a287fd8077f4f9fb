import { existsSync, type Stats } from 'node:fs';
import { platform } from 'node:os';
import { Disk, statsAt } from '../disk/disk.js';
import { listFolder, type Listing, listOnly } from '../disk/listing.js';
import { BAD_NAME, isHiddenPath, isScratchFile } from '../disk/names.js';
import { matchesStamp } from '../disk/stamps.js';
import type { FolderRecord } from '../record/record.js';
import type { Paths } from './looking.js';

/** A look at a whole folder, by names and stamps alone. */
export interface Survey extends Listing {
  /** The paths that are new, or whose stamps do not vouch for them. */
  suspects: Paths;
}

const intakeOf = ({ noIgnore }: FolderRecord) => ({ isEditors: isScratchFile, no_ignore: noIgnore });

export function survey(record: FolderRecord): Survey {
  const { root } = record;
  const { spellings, numbers } = record.stamps();
  const suspects: Paths = new Map();
  spellings.forEach((spelling, index) => {
    const isVouchedFor = matchesStamp(numbers, statsIfReadable(`${root}/${spelling}`), index * 4);
    if (!isVouchedFor && !isHiddenPath(spelling)) suspects.set(spelling.normalize('NFC'), spelling);
  });
  const known = new Set(spellings);
  const listing = listFolder(root, { ...intakeOf(record), isKnown: (spelling) => known.has(spelling) });
  for (const spelling of listing.paths) {
    const path = spelling.normalize('NFC');
    const twin = suspects.get(path) ?? (path.normalize('NFD') === path ? undefined : record.entry(path)?.spelling);
    const isTwin = twin !== undefined && platform() !== 'darwin' && existsSync(`${root}/${twin}`);
    if (isTwin)
      listing.skipped.push({ path: spelling, reason: `${BAD_NAME}: another file has it in another Unicode form` });
    else suspects.set(path, spelling);
  }
  return { ...listing, suspects };
}

function statsIfReadable(path: string): Stats | undefined {
  try {
    return statsAt(path);
  } catch {
    // The closer look that follows names the cause.
    return undefined;
  }
}

/** Those among some paths that are tracked, or that have a file which may be taken in. */
export function pathsAmong(record: FolderRecord, wanted: Iterable<string>): Paths {
  const disk = new Disk(record.root);
  const paths: Paths = new Map();
  const untracked = [];
  for (const path of wanted) {
    if (isHiddenPath(path)) continue;
    if (record.entry(path)) paths.set(path, undefined);
    else if (mayExist(disk, path)) untracked.push(path);
  }
  if (untracked.length === 0) return paths;
  for (const spelling of listOnly(record.root, untracked, intakeOf(record)).paths)
    paths.set(spelling.normalize('NFC'), spelling);
  return paths;
}

function mayExist(disk: Disk, path: string): boolean {
  try {
    return disk.stats(disk.locate(path)) !== undefined;
  } catch {
    // The listing that follows passes over what cannot be read.
    return true;
  }
}
