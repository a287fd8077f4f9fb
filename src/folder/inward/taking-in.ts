import { isDeepStrictEqual } from 'node:util';
import type { FileEntry } from '../../store/folder-state.js';
import { HOLDS_TOKEN } from '../disk/contents.js';
import { headIn, type News } from '../news.js';
import { commitEntries, inStep } from '../record/record.js';
import { putOff, type Saving, withTrouble } from '../saving.js';
import { findHolds, surroundingsOf } from './holds.js';
import { isEdited, isNews, type Sighting, versionSeen } from './looking.js';
import { findRenames } from './renames.js';
import { send } from './sending.js';
import { unsteadyAmong } from './steadiness.js';
import type { Survey } from './survey.js';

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
  whole: Survey | undefined,
): Promise<boolean> {
  const { record, yes } = saving;
  const entries: FileEntry[] = [];
  const edits: Sighting[] = [];
  for (const sighting of sightings) {
    const verdict = judge(saving, sighting, news);
    if (verdict === 'edit') edits.push(sighting);
    else if (verdict && !isDeepStrictEqual(verdict, sighting.entry)) entries.push(verdict);
  }
  const before = record.notes().surroundings;
  const now = whole && surroundingsOf(record, whole);
  const renames = findRenames(record, edits);
  const changingRules = now?.ignoreFiles === before?.ignoreFiles ? undefined : whole?.ignoreFiles;
  const unsteady = saving.isWatching ? unsteadyAmong(record.root, edits, renames, changingRules) : new Set<string>();
  for (const path of unsteady) saving.unsteady.add(path);
  const steady = edits.filter(({ path }) => !unsteady.has(path));
  const holds = yes ? undefined : await findHolds(saving, steady, renames, now);
  const due = [];
  for (const edit of steady) {
    if (holds?.unmerged.has(edit.path))
      entries.push(putOff(edit, 'refused', 'Git has left it with a conflict; settle that, and run git add'));
    else if (holds?.held.has(edit.path)) entries.push(withTrouble(edit, 'held', holds.held.get(edit.path)));
    else due.push(edit);
  }

  // What has happened around the folder is forgotten only once every file that it may have changed has been dealt with.
  const notes = now && unsteady.size === 0 && !isDeepStrictEqual(now, before) ? { surroundings: now } : undefined;
  commitEntries(record, entries, due.length === 0 ? notes : undefined);
  if (due.length > 0)
    commitEntries(record, await send(saving, { edits: due, renames, news, doubt: holds?.doubt }), {
      ...notes,
      sent: undefined,
    });
  return due.length > 0;
}
