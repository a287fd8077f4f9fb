import { expectToHash } from '../../base/digest.js';
import { codeOf } from '../../base/errors.js';
import type { FileEntry } from '../../store/folder-state.js';
import { type Contents, readContents } from '../disk/contents.js';
import { Disk, reasonOf } from '../disk/disk.js';
import { matchesStamp } from '../disk/stamps.js';
import type { FolderRecord } from '../record/record.js';

/** Up to this many bytes of edited files stay in memory, so that they need not be read again to be sent. */
const BYTES_KEPT = 64 * 1024 * 1024;

/** What is at a path now, beside what the record says of it. */
export interface Sighting {
  path: string;
  spelling: string;
  entry: FileEntry | undefined;
  /** Undefined where there is no file, or an obstacle. */
  file?: Contents;
  /** Why the path can be neither taken in nor written. It is never taken for a deletion. */
  obstacle?: string;
}

/** Paths to look at, each with its spelling on disk where that is known. */
export type Paths = Map<string, string | undefined>;

/** Finds out what is at a path. It reads a file only if no stamp vouches for it, in its entry or from an `earlier` look. */
export function sight(
  disk: Disk,
  path: string,
  entry: FileEntry | undefined,
  likely?: string,
  earlier?: Contents,
): Sighting {
  const sighting = { path, spelling: likely ?? entry?.spelling ?? path, entry };
  try {
    sighting.spelling = disk.locate(path, sighting.spelling);
    const barrier = disk.barrier(sighting.spelling);
    if (barrier?.kind === 'file') return sighting;
    if (barrier) return { ...sighting, obstacle: `it is behind the ${barrier.kind} ${barrier.folder}` };
    const stats = disk.stats(sighting.spelling);
    if (!stats || stats.isDirectory()) return sighting;
    if (!stats.isFile())
      return { ...sighting, obstacle: stats.isSymbolicLink() ? 'it is a symbolic link' : 'it is not a regular file' };
    if (matchesStamp(earlier?.stamp, stats)) return { ...sighting, file: earlier };
    const { seen, stamp, trouble } = entry ?? {};
    if (seen && stamp && trouble !== 'refused' && matchesStamp(stamp, stats))
      return { ...sighting, file: { version: seen, holdsToken: false, stats, stamp } };
    return { ...sighting, file: readContents(`${disk.root}/${sighting.spelling}`) };
  } catch (error) {
    return codeOf(error) === 'ENOENT' ? sighting : { ...sighting, obstacle: `it cannot be read: ${reasonOf(error)}` };
  }
}

export function lookAt(record: FolderRecord, paths: Paths, earlier: readonly Sighting[] = []): Sighting[] {
  const disk = new Disk(record.root);
  const known = new Map(earlier.map(({ path, file }) => [path, file]));
  let kept = 0;
  expectToHash(paths.size * 1024);
  return [...paths].map(([path, spelling]) => {
    const sighting = sight(disk, path, record.entry(path), spelling, known.get(path));
    const { file } = sighting;
    if (file?.bytes && isEdited(sighting)) kept += file.bytes.length;
    if (file && (kept > BYTES_KEPT || !isEdited(sighting))) file.bytes = undefined;
    return sighting;
  });
}

export function versionSeen({ file }: Sighting): string | null {
  return file?.version ?? null;
}

/** Whether the path holds something else than it had when it was last in step with the store. */
export function isEdited(sighting: Sighting): boolean {
  return sighting.obstacle === undefined && versionSeen(sighting) !== (sighting.entry?.base ?? null);
}

export function isGone(sighting: Sighting): boolean {
  return isEdited(sighting) && !sighting.file;
}

/** Whether the record has yet to hear of what was seen. */
export function isNews(sighting: Sighting): boolean {
  const { entry, obstacle } = sighting;
  if (obstacle !== undefined) return entry?.reason !== obstacle;
  return versionSeen(sighting) !== (entry?.seen ?? null) || entry?.trouble === 'unusable';
}
