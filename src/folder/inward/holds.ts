import { existsSync } from 'node:fs';
import { statsAt } from '../disk/disk.js';
import { isAsLateAs, logSince, reflogSize, WorkTree } from '../disk/git-activity.js';
import type { Listing } from '../disk/listing.js';
import { isHiddenPath } from '../disk/names.js';
import { identityOf } from '../disk/stamps.js';
import type { FolderRecord } from '../record/record.js';
import type { Saving } from '../saving.js';
import { isGone, type Sighting } from './looking.js';

const MOST_DELETIONS_UNASKED = 20;

/** What lies around a folder's files, by which a save tells a person's edits from accidents. */
export interface Surroundings {
  /** The size of Git's log of `HEAD`. Undefined outside a repository. */
  reflog?: number;
  /** Changes with any ignore file. */
  ignoreFiles: string;
  /** The identities of the folder and of its bundle. */
  root?: string;
  home?: string;
}

export function surroundingsOf(record: FolderRecord, { ignoreFiles }: Listing): Surroundings {
  const stats = statsAt(record.root);
  const surroundings = {
    reflog: reflogSize(record.root),
    ignoreFiles: ignoreFiles.map(({ path, stats }) => `${path} ${stats.size} ${stats.ctimeMs}`).join('\n'),
    root: stats ? identityOf(stats) : record.notes().surroundings?.root,
    home: record.home,
  };
  // As they will be read back.
  return JSON.parse(JSON.stringify(surroundings)) as Surroundings;
}

/** What is held back of a save's edits. */
export interface Holds {
  /** Until a person agrees, each with its reason. */
  held: Map<string, string>;
  /** Until they change again. */
  unmerged: Set<string>;
  /** The store knows which files return to earlier versions, and is asked to hold `several` of those, or `any`. */
  doubt: 'several' | 'any' | undefined;
}

/** `now` is known only where the whole folder has been looked at. */
export async function findHolds(
  { record, settings }: Saving,
  edits: readonly Sighting[],
  renames: ReadonlyMap<string, string>,
  now: Surroundings | undefined,
): Promise<Holds> {
  const held = new Map<string, string>();
  const hold = (some: readonly Sighting[], reason: string | undefined) => {
    if (reason !== undefined) for (const { path } of some) held.set(path, reason);
  };
  const renamed = new Set(renames.values());
  const gone = edits.filter((sighting) => isGone(sighting) && !renamed.has(sighting.path));
  if (gone.length > 0) hold(gone, reasonToHoldDeletions(record, gone.length));

  const before = record.notes().surroundings;
  const isInGit = edits.length > 0 && existsSync(record.root) && reflogSize(record.root) !== undefined;
  const tree = new WorkTree(record.root, settings);
  if (isInGit) {
    const log = logSince(record.root, before?.reflog);
    for (const [some, reason] of await gitsEdits(tree, log, edits)) hold(some, reason);
    const hasOtherRules =
      before && now && before.ignoreFiles !== now.ignoreFiles && log.some(({ command }) => command !== 'commit');
    if (hasOtherRules)
      hold(
        edits.filter(({ entry, path }) => !entry && !renames.has(path)),
        'Git has changed the ignore files, which may have excluded it',
      );
  }
  // An edit of a held file holds what it was made on. A file that comes back is a new case.
  for (const edit of edits)
    if (edit.entry?.trouble === 'held' && (edit.entry.seen !== null || !edit.file))
      hold([edit], edit.entry.reason ?? undefined);
  for (const [to, from] of renames) {
    const shared = held.get(to) ?? held.get(from);
    if (shared !== undefined) for (const path of [to, from]) held.set(path, shared);
  }

  const hasMarkers = isInGit && edits.some(({ file }) => file?.bytes?.includes('<<<<<<< ') ?? file !== undefined);
  const isOtherFolder = before && now && before.root !== now.root && before.home === now.home;
  const doubt = isOtherFolder ? 'any' : undefined;
  return {
    held,
    unmerged: hasMarkers ? await tree.unmerged() : new Set(),
    doubt: doubt ?? (isInGit ? 'several' : undefined),
  };
}

/** The edits that Git has made, with why that is thought. Git is run only where its log or its index shows that it may have. */
async function gitsEdits(
  tree: WorkTree,
  log: ReturnType<typeof logSince>,
  edits: readonly Sighting[],
): Promise<[Sighting[], string][]> {
  const entriesOf = (wanted: string) => log.filter(({ command }) => command === wanted);
  const switched = await tree.changedBy(entriesOf('checkout'));
  const found: [Sighting[], string][] = [
    [edits.filter(({ path }) => switched.has(path)), 'it changed with the Git branch'],
  ];

  const [reset] = entriesOf('reset');
  const indexTime = tree.indexTime();
  const files = edits.filter(
    ({ file, entry }) =>
      file && (reset ? isAsLateAs(reset, file.stats) : entry?.base && file.stats.ctimeMs <= indexTime),
  );
  // `git restore` leaves no trace in the log, and one file that is restored is a person's wish.
  const least = reset ? 1 : 2;
  if (files.length >= least && (reset || log.length === 0)) {
    const committed = await tree.asCommitted();
    const restored = files.filter(({ path }) => committed.has(path));
    if (restored.length >= least)
      found.push([restored, 'it went back to its last commit, as after git reset, stash or restore']);
  }
  const dropped = edits.some(isGone) ? await tree.changedBy(entriesOf('reset')) : new Set();
  return [...found, [edits.filter((edit) => isGone(edit) && dropped.has(edit.path)), 'it vanished with a git reset']];
}

function reasonToHoldDeletions(record: FolderRecord, count: number): string | undefined {
  if (!existsSync(record.root)) return 'the folder is gone';
  const present = record
    .entries()
    .filter(({ path, base, seen }) => base !== null && seen !== null && !isHiddenPath(path));
  if (count >= present.length) return "all the folder's files are gone";
  return count > MOST_DELETIONS_UNASKED && count > present.length / 10 ? `${count} files vanished at once` : undefined;
}
