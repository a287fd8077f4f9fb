import type { Warning } from '../base/errors.js';
import type { Settings } from '../client/connect.js';
import type { Executor } from '../client/executor.js';
import type { InputOf } from '../operations/table.js';
import type { Diff, Trace } from '../protocol/envelope.js';
import type { FileEntry } from '../store/folder-state.js';
import { type Sighting, versionSeen } from './inward/looking.js';
import { type FolderRecord, inStep } from './record/record.js';

const NOTHING_DONE = { added: 0, updated: 0, deleted: 0, moved: 0, merged: 0, written: 0, removed: 0 };

/** One save of one folder: what it works on, what it was asked, and what it has done so far. */
export interface Saving {
  executor: Executor;
  record: FolderRecord;
  settings: Pick<Settings, 'git' | 'timeoutMs' | 'progress'>;
  /** Take in what would be held. */
  yes?: boolean;
  /** The record must then be a copy. */
  dryRun?: boolean;
  /** Try again the edits that the store has refused. */
  retries?: boolean;
  /** Leave the files that are still being written, as `watch` does. Its caller names every path that has changed. */
  isWatching?: boolean;
  message?: string;
  /** That of the first write. */
  trace?: Trace;
  tally: typeof NOTHING_DONE;
  diff: Diff;
  warnings: Warning[];
  /** The paths that were left because they are still being written. */
  unsteady: Set<string>;
}

export function startSaving(given: Omit<Saving, 'tally' | 'diff' | 'warnings' | 'unsteady'>): Saving {
  return {
    ...given,
    tally: { ...NOTHING_DONE },
    diff: { added: [], changed: [], deleted: [] },
    warnings: [],
    unsteady: new Set(),
  };
}

/** Calls `save` on the store, and notes what that did. */
export async function callSave(saving: Saving, input: Omit<InputOf<'save'>, 'prefix' | 'folder'>, trace?: Trace) {
  const { executor, record, tally } = saving;
  const given = { ...input, prefix: record.prefix, folder: record.id, dry_run: saving.dryRun, message: saving.message };
  const { result, warnings, diff } = await executor.call('save', given, trace);
  for (const count of ['added', 'updated', 'deleted', 'moved', 'merged'] as const) tally[count] += result[count];
  for (const part of ['added', 'changed', 'deleted'] as const)
    saving.diff[part] = saving.diff[part].concat(diff?.[part] ?? []);
  saving.warnings.push(...warnings);
  return new Map(result.files.map((outcome) => [outcome.path, outcome]));
}

/** The entry for a file as it was seen, which is out of step with its head. */
export function withTrouble(
  sighting: Sighting,
  trouble: FileEntry['trouble'],
  reason: string | null = null,
): FileEntry {
  const { path, spelling, entry, file } = sighting;
  return {
    path,
    spelling,
    base: entry?.base ?? null,
    seen: versionSeen(sighting),
    stamp: file?.stamp ?? null,
    trouble,
    reason,
  };
}

/** The entry for a path whose state the record does not take note of, so that the next look finds it anew. */
export function putOff(
  { path, spelling, entry }: Sighting,
  trouble: FileEntry['trouble'],
  reason: string | null,
): FileEntry {
  return { ...inStep(path, spelling, entry?.base ?? null), trouble, reason };
}
