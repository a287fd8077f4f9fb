import { readdirSync, renameSync, rmdirSync, type Stats, statSync } from 'node:fs';
import type { Chunks } from '../../base/bytes.js';
import { hasCode, SheafError, usage } from '../../base/errors.js';
import { createFile, flushFile, flushFileSystem, uniqueName } from '../../base/files.js';
import type { Progress } from '../../base/progress.js';
import { trackUnfinished } from '../../base/unfinished-files.js';
import { eachInParallel } from '../../base/waiting.js';
import type { Executor } from '../../client/executor.js';
import { Disk, putUnlessTaken, statsAt } from '../disk/disk.js';
import { waitingName } from '../disk/names.js';
import { looksAlike } from '../disk/stamps.js';
import type { FolderRecord, Notes, Placement } from '../record/record.js';
import { finishPlacing } from './finishing.js';

const FILES_AT_ONCE = 32;
/** From this many on, flushing the whole disk is quicker than flushing each. */
const FILES_FLUSHED_TOGETHER = 500;

/** A placement, and the file that it was decided on. */
export interface Planned extends Placement {
  stats: Stats | undefined;
}

export interface Placed {
  done: Placement[];
  /** Their paths changed meanwhile, and are left as they are. */
  declined: Placement[];
  failed: { placement: Placement; error: unknown }[];
}

/** A plan whose new file, if it has one, is on disk beside its path. */
interface Ready {
  plan: Planned;
  tag: string;
  written?: Stats;
}

async function contentOf(executor: Executor, key: string, version: string): Promise<Chunks> {
  const { content = [] } = await executor.call('pull', { doc_key: key, at: version }).catch((error: unknown) => {
    throw hasCode(error, 'NOT_FOUND') ? new SheafError('TRANSIENT', `${key} was erased meanwhile`) : error;
  });
  return content;
}

/** Moves the old file aside, so that a write to it which comes late can still be found, and puts the new one in its place. */
function swap(disk: Disk, { spelling, stats, version }: Planned, tag: string): boolean {
  const at = (path: string) => `${disk.root}/${path}`;
  const target = at(spelling);
  if (stats) {
    if (!looksAlike(stats, statsAt(target))) return false;
    renameSync(target, at(waitingName(spelling, tag, 'old')));
  }
  if (version === null) return true;
  const file = at(waitingName(spelling, tag, 'new'));
  if (putUnlessTaken(file, target)) return true;
  if (!statsAt(target)?.isDirectory()) return false;
  if (disk.filesIn(spelling).length > 0) throw usage('a folder with other files is in its place');
  for (const inner of readdirSync(target, { recursive: true }).map(String).sort().reverse())
    rmdirSync(`${target}/${inner}`);
  rmdirSync(target);
  return putUnlessTaken(file, target);
}

/**
 * Gives paths new bytes, or removes their files, and records that. No byte that was saved to one of them meanwhile is
 * lost: the path is declined, or the old file is listed in the record's `replaced`.
 */
export async function place(
  executor: Executor,
  record: FolderRecord,
  plans: readonly Planned[],
  { progress, notesIfAllDone }: { progress?: Progress; notesIfAllDone?: Notes } = {},
): Promise<Placed> {
  const placed: Placed = { done: [], declined: [], failed: [] };
  // What goes may be in the way of what comes.
  for (const some of [
    plans.filter(({ version }) => version === null),
    plans.filter(({ version }) => version !== null),
  ]) {
    if (some.length === 0) continue;
    const disk = new Disk(record.root);
    const { ready, forget } = await writeNewFiles(executor, record, disk, some, { placed, progress });
    try {
      const steps = ready.map(({ plan: { path, spelling, was, version, base }, tag }) => ({
        path,
        spelling,
        was,
        version,
        base,
        tag,
      }));
      if (steps.length === 0) continue;
      // From here on nothing waits, so that no signal can come between a swap and its record.
      record.commit({ notes: { placing: steps } });
      const swapped = swapAll(disk, ready, placed);
      finishPlacing(record, steps, swapped, placed.done.length === plans.length ? notesIfAllDone : undefined);
    } finally {
      // While the steps stand in the record, a file that still waits is the proof that its step did not take place.
      if (!record.notes().placing) forget();
    }
  }
  return placed;
}

/** Writes each new file beside its path, durably. `forget` removes those that are still there. */
async function writeNewFiles(
  executor: Executor,
  { root, prefix }: FolderRecord,
  disk: Disk,
  plans: readonly Planned[],
  { placed, progress }: { placed: Placed; progress?: Progress },
) {
  const owner = statSync(root);
  const sharedTag = uniqueName();
  const ready = new Set<Ready>();
  const cleanUps: (() => void)[] = [];
  const fileOf = ({ plan, tag }: Ready) => `${root}/${waitingName(plan.spelling, tag, 'new')}`;
  await eachInParallel(plans, FILES_AT_ONCE, async (plan, index) => {
    const next: Ready = { plan, tag: `${sharedTag}-${index}` };
    try {
      if (plan.version !== null) {
        const content = await contentOf(executor, prefix + plan.path, plan.version);
        disk.makeFoldersFor(plan.spelling, owner);
        cleanUps.push(trackUnfinished(fileOf(next)));
        next.written = await createFile(fileOf(next), content, {
          durable: false,
          mode: 0o666,
          like: plan.stats,
          owner,
        });
      }
      ready.add(next);
      progress?.('Writing', ready.size, plans.length);
    } catch (error) {
      placed.failed.push({ placement: plan, error });
    }
  });

  const written = [...ready].filter((each) => each.written);
  const isOneDisk = written.every((each) => each.written?.dev === owner.dev);
  const isFlushed = written.length >= FILES_FLUSHED_TOGETHER && isOneDisk && (await flushFileSystem(root));
  await eachInParallel(isFlushed ? [] : written, FILES_AT_ONCE, (each) =>
    flushFile(fileOf(each)).catch((error: unknown) => {
      ready.delete(each);
      placed.failed.push({ placement: each.plan, error });
    }),
  );
  return { ready: [...ready], forget: () => cleanUps.forEach((cleanUp) => cleanUp()) };
}

/** Returns each path that was swapped, with its new file as that was written. */
function swapAll(disk: Disk, ready: readonly Ready[], placed: Placed): Map<string, Stats | undefined> {
  const swapped = new Map<string, Stats | undefined>();
  for (const { plan, tag, written } of ready) {
    try {
      const isDone = swap(disk, plan, tag);
      (isDone ? placed.done : placed.declined).push(plan);
      if (isDone) swapped.set(plan.path, written);
    } catch (error) {
      placed.failed.push({ placement: plan, error });
    }
  }
  return swapped;
}
