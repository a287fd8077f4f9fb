import { rmSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { sleep } from '../base/waiting.js';
import { statsAt } from './disk/disk.js';
import { reflogSize, waitForGit } from './disk/git-activity.js';
import { isUnfinishedFile } from './disk/names.js';
import { identityOf, matchesStamp } from './disk/stamps.js';
import { surroundingsOf } from './inward/holds.js';
import { takeLateEdits } from './inward/late-edits.js';
import { isEdited, isGone, isNews, lookAt, type Paths, type Sighting } from './inward/looking.js';
import { recoverSending } from './inward/sending.js';
import { timeToWait } from './inward/steadiness.js';
import { pathsAmong, type Survey, survey } from './inward/survey.js';
import { takeIn } from './inward/taking-in.js';
import { type News, readNews } from './news.js';
import { discardReplaced, isExpired, mayBeEdited, recoverPlacing } from './outward/finishing.js';
import { follow } from './outward/following.js';
import type { FolderRecord } from './record/record.js';
import type { Saving } from './saving.js';

/** A save goes round again while files change under it. What is left after that waits for the next save. */
const MOST_ROUNDS = 5;
const LONGEST_WAIT_MS = 1000;
/** Stamps are renewed once reading their files again at each look would cost more than that does. */
const WORTH_RENEWING = { files: 20, bytes: 1024 * 1024 };

/** The whole folder, or some of its paths. */
export type Scope = 'all' | readonly string[];

interface Look {
  sightings: Sighting[];
  /** Set where the whole folder was looked at. */
  whole?: Survey;
}

const pathsOf = (sightings: readonly Sighting[]): Paths =>
  new Map(sightings.map(({ path, spelling }) => [path, spelling]));
const newEditsIn = (sightings: readonly Sighting[]) => sightings.filter((each) => isEdited(each) && isNews(each));

/** Only the whole folder tells a deletion or a new file from half a rename, and a person's edit from one of Git's. */
function needsWholeFolder({ record, isWatching }: Saving, sightings: readonly Sighting[]): boolean {
  const edits = newEditsIn(sightings);
  if (edits.length === 0) return false;
  const reflog = reflogSize(record.root);
  const known = record.notes().surroundings;
  const stats = statsAt(record.root);
  if (edits.some(isGone) || (stats && identityOf(stats)) !== known?.root) return true;
  if (isWatching) return reflog !== known?.reflog;
  return reflog !== undefined || edits.some(({ entry }) => !entry?.base);
}

/** `also` are paths to look at whether or not they are tracked. */
function lookAround(saving: Saving, scope: Scope, earlier?: Look, also: readonly string[] = []): Look {
  const { record } = saving;
  let sightings = earlier?.sightings ?? [];
  const named = also.map((path) => [path, undefined] as const);
  if (scope !== 'all') {
    sightings = lookAt(record, new Map([...named, ...pathsAmong(record, scope), ...pathsOf(sightings)]), sightings);
    if (earlier?.whole || !needsWholeFolder(saving, sightings)) return { sightings, whole: earlier?.whole };
  }
  const whole = survey(record);
  const troubled = record.troubled().map(({ path, spelling }) => [path, spelling] as const);
  return {
    sightings: lookAt(record, new Map([...named, ...troubled, ...pathsOf(sightings), ...whole.suspects]), sightings),
    whole,
  };
}

/** Looks, and looks again once an editor or Git that was in the middle of its work has had time to finish. */
async function steadyLook(saving: Saving, scope: Scope): Promise<Look> {
  let look = lookAround(saving, scope);
  const deadline = Date.now() + LONGEST_WAIT_MS;
  for (let edits = newEditsIn(look.sightings); edits.length > 0; edits = newEditsIn(look.sightings)) {
    const wasBusy = await waitForGit(saving.record.root);
    const waitMs = Math.min(timeToWait(saving, edits), deadline - Date.now());
    if (waitMs > 0) await sleep(waitMs + 1);
    else if (!wasBusy) break;
    // More files may have vanished meanwhile, and they must be counted together.
    look = lookAround(saving, wasBusy || edits.some(isGone) ? 'all' : [], look);
    if (Date.now() >= deadline) break;
  }
  return look;
}

function isWorthSaving({ record }: Saving, scope: Scope, { sightings, whole }: Look): boolean {
  const { sent, placing, revision, replaced = [], surroundings } = record.notes();
  if (sent || placing || revision === undefined) return true;
  if (sightings.some((each) => isNews(each) || each.entry?.trouble === 'behind')) return true;
  const inScope = replaced.filter(({ path }) => scope === 'all' || scope.includes(path));
  if (inScope.some((old) => mayBeEdited(record, old) || (whole && isExpired(old)))) return true;
  if (whole?.skipped.some(({ path }) => isUnfinishedFile(path))) return true;
  if (whole && !isDeepStrictEqual(surroundingsOf(record, whole), surroundings)) return true;
  const stale = sightings.flatMap(({ file, entry }) =>
    file && !entry?.trouble && !matchesStamp(entry?.stamp, file.stats) ? file : [],
  );
  const bytes = stale.reduce((sum, { stats }) => sum + stats.size, 0);
  return stale.length >= WORTH_RENEWING.files || bytes >= WORTH_RENEWING.bytes;
}

/** The news, once the record is fit to go by. `isAfresh` says that it was not, and has been emptied. */
async function recover({ executor, record }: Saving): Promise<{ news: News; isAfresh: boolean }> {
  recoverPlacing(record);
  let news = await readNews(executor, record);
  const { store = news.store, revision = 0, sent } = record.notes();
  // The store has been put back to an earlier state, and may lack the bytes that the files have.
  const isAfresh = store !== news.store || revision > news.revision;
  if (isAfresh)
    record.commit({
      drop: record.entries().map(({ path }) => path),
      notes: { store: news.store, revision: undefined, sent: undefined },
    });
  else recoverSending(record, news);
  if (isAfresh || sent) news = await readNews(executor, record);
  return { news, isAfresh };
}

/** Returns the last survey of the whole folder, if there was one. */
async function goRound(saving: Saving, first: Look): Promise<Survey | undefined> {
  const { executor, record } = saving;
  const interrupted = record.notes().sent?.versions.map(([path]) => path) ?? [];
  const recovered = await recover(saving);
  let { news } = recovered;
  const inConflict = record.troubled().flatMap(({ path, trouble }) => (trouble === 'conflict' ? path : []));
  let look = lookAround(saving, recovered.isAfresh ? 'all' : interrupted, first, [
    ...inConflict,
    ...news.conflicts.keys(),
  ]);
  let { whole } = look;
  for (let round = 1; round <= MOST_ROUNDS; round++) {
    const hasSent = await takeIn(saving, look.sightings, news, look.whole);
    if (hasSent) news = await readNews(executor, record);
    const edited = (await follow(saving, news)).filter((path) => !saving.unsteady.has(path));
    const again = [...edited, ...(await takeLateEdits(saving))];
    if (again.length === 0 || saving.dryRun) return whole;
    news = await readNews(executor, record);
    look = lookAround(saving, again);
    whole = look.whole ?? whole;
  }
  await follow(saving, news);
  return whole;
}

/** Removes what a killed process left, and the replaced files that nothing has written to for a while. */
function tidy(record: FolderRecord, whole: Survey | undefined): void {
  for (const { path } of whole?.skipped ?? [])
    if (isUnfinishedFile(path)) rmSync(`${record.root}/${path}`, { force: true });
  discardReplaced(record, (old) => isExpired(old) && !mayBeEdited(record, old));
}

/**
 * Takes in the edits within a scope, and brings all unedited files up to their heads. Unless it is `forced`, it takes
 * no lock and does nothing where the files are as the record says. Returns the survey, if the whole folder was looked at.
 */
export async function bringInStep(
  saving: Saving,
  scope: Scope,
  { forced }: { forced: boolean },
): Promise<Survey | undefined> {
  const look = await steadyLook(saving, scope);
  if (!forced && !isWorthSaving(saving, scope, look)) return look.whole;
  return saving.record.exclusive(async () => {
    const whole = await goRound(saving, look);
    if (!saving.dryRun) tidy(saving.record, whole);
    return whole;
  });
}
