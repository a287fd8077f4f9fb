import { existsSync } from 'node:fs';
import type { FileEntry } from '../../store/folder-state.js';
import { Disk, reasonOf } from '../disk/disk.js';
import { isHiddenPath } from '../disk/names.js';
import { isEdited, sight, type Sighting, versionSeen } from '../inward/looking.js';
import { pathsAmong } from '../inward/survey.js';
import { headIn, type News } from '../news.js';
import { commitEntries, type FolderRecord, inStep } from '../record/record.js';
import { putOff, type Saving, withTrouble } from '../saving.js';
import { discardReplaced } from './finishing.js';
import { place, type Planned } from './placing.js';

/** The paths whose heads are not what their files last had, but for those whose files have an edit to keep. */
function dueHeads(record: FolderRecord, news: News) {
  const known = new Map((news.whole ? record.entries() : record.troubled()).map((entry) => [entry.path, entry]));
  return [...new Set([...known.keys(), ...news.heads.keys()])].flatMap((path) => {
    const entry = known.get(path) ?? (news.whole ? undefined : record.entry(path));
    const version = headIn(news, path);
    if (version === undefined || isHiddenPath(path)) return [];
    const isDue = entry?.trouble ? entry.trouble === 'behind' : version !== (entry?.base ?? null);
    return isDue ? { path, entry, version } : [];
  });
}

/** What it takes to give the file of a sighting a version. */
export function planFor(sighting: Sighting, version: string | null, base = version): Planned {
  const { path, spelling, file } = sighting;
  return { path, spelling, was: versionSeen(sighting), version, base, stats: file?.stats };
}

/** Brings unedited files up to their heads. Returns the paths that turned out to be edited, and so are still behind. */
export async function follow(saving: Saving, news: News): Promise<string[]> {
  const { executor, record, settings, tally } = saving;
  const disk = new Disk(record.root);
  const isThere = existsSync(record.root);
  const isFirst = record.notes().revision === undefined;
  const entries: FileEntry[] = [];
  const plans: Planned[] = [];
  const edited: string[] = [];
  const behind = ({ path, spelling }: { path: string; spelling: string }, reason: string | null = null) =>
    entries.push({ ...(record.entry(path) ?? inStep(path, spelling, null)), trouble: 'behind', reason });

  // After a dry run, the heads that it would have written are still the old ones.
  const rehearsed = new Set(saving.dryRun ? Object.values<string[]>({ ...saving.diff }).flat() : []);
  for (const { path, entry, version } of dueHeads(record, news)) {
    if (rehearsed.has(record.prefix + path)) {
      if (entry?.trouble === 'behind') tally.written++;
      continue;
    }
    const sighting = sight(disk, path, entry);
    if (sighting.file) sighting.file.bytes = undefined;
    if (entry && version === entry.base) entries.push({ ...entry, trouble: null, reason: null });
    else if (!isThere) behind(sighting, 'the folder is gone');
    else if (sighting.obstacle !== undefined) entries.push(putOff(sighting, 'unusable', sighting.obstacle));
    else if (versionSeen(sighting) === version)
      entries.push(inStep(path, sighting.spelling, version, sighting.file?.stamp));
    else if (!isEdited(sighting)) plans.push(planFor(sighting, version));
    else if (!entry && !isFirst && pathsAmong(record, [path]).size === 0)
      entries.push(withTrouble(sighting, 'held', 'its key has been stored, and the file there is one that is ignored'));
    else {
      behind(sighting);
      edited.push(path);
    }
  }

  const { store, revision } = news;
  const notesIfAllDone = entries.length === 0 ? { store, revision } : undefined;
  const { done, declined, failed } = saving.dryRun
    ? { done: plans, declined: [], failed: [] }
    : await place(executor, record, plans, { progress: settings.progress, notesIfAllDone });
  for (const { version } of done) tally[version === null ? 'removed' : 'written']++;
  for (const placement of declined) behind(placement);
  for (const { placement, error } of failed) behind(placement, `it cannot be written: ${reasonOf(error)}`);
  if (news.purged.size > 0 && !saving.dryRun) discardReplaced(record, ({ path }) => news.purged.has(path));
  commitEntries(record, entries, revision === record.notes().revision ? undefined : { store, revision });
  return [...edited, ...declined.map(({ path }) => path)];
}
