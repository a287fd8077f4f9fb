import { isDeepStrictEqual } from 'node:util';
import type { FileEntry } from '../store/folder-state.js';
import { HOLDS_TOKEN } from './contents.js';
import { gitActivityIn, reflogSize } from './git-activity.js';
import { findHolds } from './holds.js';
import { isEdited, isNews, type Sighting, versionSeen } from './looking.js';
import { headIn, type News } from './news.js';
import { commitEntries, inStep } from './record.js';
import { findRenames } from './renames.js';
import { putOff, type Saving, withTrouble } from './saving.js';
import { send } from './sending.js';
import { unsteadyAmong } from './steadiness.js';

/** Whether an edit that has been seen before is worth another try. */
function isDueAgain({ yes, retries }: Saving, { path, entry }: Sighting, news: News): boolean {
  if (entry?.trouble === 'held') return yes === true;
  if (entry?.trouble === 'refused') return retries === true;
  return entry?.trouble !== 'conflict' || news.conflicts.get(path) !== false || headIn(news, path) !== undefined;
}

/** The entry that a sighting calls for, `edit` where the store must hear of it, and undefined where nothing is to be done. */
function judge(saving: Saving, sighting: Sighting, news: News): FileEntry | 'edit' | undefined {
  const { path, spelling, entry, file, obstacle } = sighting;
  if (obstacle !== undefined) return isNews(sighting) ? putOff(sighting, 'unusable', obstacle) : undefined;
  const version = versionSeen(sighting);
  const agreed = inStep(path, spelling, version, file?.stamp);
  if (!news.conflicts.has(path)) {
    if (headIn(news, path) === version) return agreed;
    // Its head may have moved while it had a trouble.
    if (!isEdited(sighting)) return entry?.trouble ? { ...agreed, trouble: 'behind' } : agreed;
  }
  if (!isNews(sighting) && !isDueAgain(saving, sighting, news)) return undefined;
  return file?.holdsToken ? withTrouble(sighting, 'refused', HOLDS_TOKEN) : 'edit';
}

/** Makes one revision of the edits among some sightings, and records what became of each. True if the store was called. */
export async function takeIn(
  saving: Saving,
  sightings: readonly Sighting[],
  news: News,
  isWhole: boolean,
): Promise<boolean> {
  const { record, settings, yes } = saving;
  const entries: FileEntry[] = [];
  const edits: Sighting[] = [];
  for (const sighting of sightings) {
    const verdict = judge(saving, sighting, news);
    if (verdict === 'edit') edits.push(sighting);
    else if (verdict && !isDeepStrictEqual(verdict, sighting.entry)) entries.push(verdict);
  }
  const { reflog } = record.notes();
  const renames = findRenames(record, edits);
  const unsteady = saving.isWatching ? unsteadyAmong(record.root, edits, renames) : new Set<string>();
  for (const path of unsteady) saving.unsteady.add(path);
  const steady = edits.filter(({ path }) => !unsteady.has(path));
  const git = steady.length > 0 && !yes ? await gitActivityIn(record.root, reflog, settings) : undefined;
  const holds = yes ? new Map<string, string>() : findHolds(record, steady, renames, git);
  for (const edit of steady) if (holds.has(edit.path)) entries.push(withTrouble(edit, 'held', holds.get(edit.path)));

  // What Git did is forgotten only once every file that it may have changed has been dealt with.
  const reflogNow = isWhole && unsteady.size === 0 ? (git?.reflog ?? reflogSize(record.root)) : reflog;
  const notes = reflogNow === reflog ? undefined : { reflog: reflogNow };
  const due = steady.filter(({ path }) => !holds.has(path));
  if (due.length === 0) commitEntries(record, entries, notes);
  else {
    commitEntries(record, entries);
    commitEntries(record, await send(saving, { edits: due, renames, news, git }), { ...notes, sent: undefined });
  }
  return due.length > 0;
}
