import { lstatSync, readdirSync, renameSync, rmdirSync, type Stats, statSync } from 'node:fs';
import type { Chunks } from '../base/bytes.js';
import { hasCode, SheafError, usage } from '../base/errors.js';
import { createFile, uniqueName } from '../base/files.js';
import type { Progress } from '../base/progress.js';
import { trackUnfinished } from '../base/unfinished-files.js';
import type { Executor } from '../client/executor.js';
import { finishPlacing } from './aftermath.js';
import { Disk, putUnlessTaken, statsAt } from './disk.js';
import { waitingName } from './names.js';
import type { FolderRecord, Placement } from './record.js';
import { looksAlike } from './stamps.js';

const FILES_AT_ONCE = 32;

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
  progress?: Progress,
): Promise<Placed> {
  const placed: Placed = { done: [], declined: [], failed: [] };
  // What goes may be in the way of what comes.
  for (const some of [plans.filter(({ version }) => version === null), plans.filter(({ version }) => version !== null)])
    if (some.length > 0) await placeTogether(executor, record, some, placed, progress);
  return placed;
}

async function placeTogether(
  executor: Executor,
  record: FolderRecord,
  plans: readonly Planned[],
  placed: Placed,
  progress?: Progress,
): Promise<void> {
  const disk = new Disk(record.root);
  const owner = statSync(record.root);
  const sharedTag = uniqueName();
  const ready: Ready[] = [];
  const cleanUps: (() => void)[] = [];
  const prepare = async (plan: Planned, tag: string): Promise<Ready> => {
    if (plan.version === null) return { plan, tag };
    const content = await contentOf(executor, record.prefix + plan.path, plan.version);
    const file = `${disk.root}/${waitingName(plan.spelling, tag, 'new')}`;
    disk.makeFoldersFor(plan.spelling, owner);
    cleanUps.push(trackUnfinished(file));
    await createFile(file, content, { durable: true, mode: 0o666, like: plan.stats, owner });
    return { plan, tag, written: lstatSync(file) };
  };
  const queue = plans.entries();
  const writeMore = async () => {
    for (const [index, plan] of queue) {
      try {
        ready.push(await prepare(plan, `${sharedTag}-${index}`));
        progress?.('Writing', ready.length, plans.length);
      } catch (error) {
        placed.failed.push({ placement: plan, error });
      }
    }
  };
  await Promise.all(Array.from({ length: Math.min(FILES_AT_ONCE, plans.length) }, writeMore));
  try {
    if (ready.length > 0) swapAll(record, disk, ready, placed);
  } finally {
    // While the steps stand in the record, a file that still waits is the proof that its step did not take place.
    if (!record.notes().placing) for (const cleanUp of cleanUps) cleanUp();
  }
}

/** It never waits, so that no signal can come between a swap and its record. */
function swapAll(record: FolderRecord, disk: Disk, ready: readonly Ready[], placed: Placed): void {
  const steps = ready.map(({ plan: { path, spelling, was, version, base }, tag }) => ({
    path,
    spelling,
    was,
    version,
    base,
    tag,
  }));
  record.commit({ notes: { placing: steps } });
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
  finishPlacing(record, steps, swapped);
}
