import { memoised } from '../base/collections.js';
import { SheafError } from '../base/errors.js';
import { foldersOf } from '../document/keys.js';
import type { FileEntry } from '../store/folder-state.js';
import { type Barrier, Disk } from './disk/disk.js';
import type { Skipped } from './disk/listing.js';
import { isEdited, sight, type Sighting, versionSeen } from './inward/looking.js';
import { planFor } from './outward/following.js';
import type { Planned } from './outward/placing.js';
import { type FolderRecord, inStep } from './record/record.js';

/** What an export has to do. With any `conflicts` it must do none of it, since a file that is not its own would be lost. */
export interface ExportPlan {
  placements: Planned[];
  /** Links and special files that are in the way. */
  links: string[];
  /** Files that are to be replaced or removed, although no export wrote their bytes. */
  foreign: Sighting[];
  /** The entries of paths that are right already. */
  inStep: FileEntry[];
  conflicts: Skipped[];
}

/** An export writes wherever it is told to, so only a file or a link on the way stops it. */
class Destination extends Disk {
  override barrier(spelling: string): Barrier | undefined {
    const folder = foldersOf(spelling).find((each) => !this.isFolderOrAbsent(each));
    return folder === undefined ? undefined : { folder, kind: this.stats(folder)?.isFile() ? 'file' : 'symbolic link' };
  }

  private readonly isFolderOrAbsent = memoised(
    (folder: string) => folder,
    (folder) => this.stats(folder)?.isDirectory() !== false,
  );
}

export function planExport(record: FolderRecord, wanted: ReadonlyMap<string, string>, force: boolean): ExportPlan {
  const plan: ExportPlan = { placements: [], links: [], foreign: [], inStep: [], conflicts: [] };
  const disk = new Destination(record.root);
  const leaving = new Set<string>();
  const look = (path: string, spelling?: string) => {
    const sighting = sight(disk, path, record.entry(path), spelling);
    if (sighting.file) sighting.file.bytes = undefined;
    return sighting;
  };
  const replace = (sighting: Sighting, version: string | null) => {
    if (sighting.file && isEdited(sighting)) plan.foreign.push(sighting);
    if (version === null) leaving.add(sighting.spelling);
    plan.placements.push(planFor(sighting, version));
  };
  /** Makes way where something that is no folder, or no file, is at a place that needs one. */
  const clear = (spelling: string) => {
    const sighting = look(spelling.normalize('NFC'), spelling);
    if (sighting.file) return replace(sighting, null);
    if (disk.stats(spelling)?.isFile())
      throw new SheafError('FORBIDDEN', `${spelling} cannot be replaced: ${sighting.obstacle}`);
    plan.links.push(spelling);
    leaving.add(spelling);
  };

  /** Why a file must not be written. */
  function objection(sighting: Sighting): string | undefined {
    const { spelling, obstacle, file, entry } = sighting;
    const blocker = disk.barrier(spelling)?.folder ?? (obstacle === undefined ? undefined : spelling);
    if (blocker !== undefined && force && !leaving.has(blocker)) clear(blocker);
    if (blocker === spelling && !force) return `${obstacle}; --force replaces it`;
    if (blocker !== undefined)
      return leaving.has(blocker) ? undefined : `${blocker} is a file or a link, not a folder; --force replaces it`;
    if (!file && disk.stats(spelling)?.isDirectory())
      return disk.filesIn(spelling).every((each) => leaving.has(each))
        ? undefined
        : 'a folder with other files is in its place; move that away';
    // A file that is gone is written again, since only `save` and `import --delete` take that for an edit.
    if (force || !file || !isEdited(sighting)) return undefined;
    return entry?.base
      ? 'it was edited; save takes the edit in, and --force replaces it'
      : 'no export wrote it; --force replaces it';
  }

  for (const { path, base } of record.entries()) {
    if (wanted.has(path)) continue;
    const sighting = look(path);
    if (!sighting.file || base === null) plan.inStep.push(inStep(path, path, null));
    else if (force || !isEdited(sighting)) replace(sighting, null);
    else plan.conflicts.push({ path, reason: 'it was edited, and its key is gone; --force removes it' });
  }
  for (const [path, version] of wanted) {
    const sighting = look(path);
    if (versionSeen(sighting) === version) plan.inStep.push(inStep(path, sighting.spelling, version));
    else {
      const reason = objection(sighting);
      if (reason === undefined) replace(sighting, version);
      else plan.conflicts.push({ path: sighting.spelling, reason });
    }
  }
  return plan;
}
