import { SheafError, toSheafError } from '../../base/errors.js';
import type { SourceFile } from '../../operations/core/byte-params.js';
import type { FileOutcome } from '../../operations/folders/folder-intake.js';
import { startTrace } from '../../protocol/envelope.js';
import type { FileEntry } from '../../store/folder-state.js';
import { bytesAgain } from '../disk/contents.js';
import type { News } from '../news.js';
import { commitEntries, type FolderRecord, inStep } from '../record/record.js';
import { callSave, putOff, type Saving, withTrouble } from '../saving.js';
import type { Holds } from './holds.js';
import { type Sighting, versionSeen } from './looking.js';

interface Parcel {
  edits: readonly Sighting[];
  /** Each new path's old one. */
  renames: ReadonlyMap<string, string>;
  news: News;
  doubt: Holds['doubt'];
}

const KEPT_CHANGING = 'it changed while it was being read';
const NO_SPACE = "there is no space for it on the bundle's disk";

/** The files of some sightings, as they were when they were seen. It tells `onChange` of one that no longer is, and fails. */
export function* filesOf(
  root: string,
  sightings: readonly Sighting[],
  onChange: (sighting: Sighting) => void = () => undefined,
): Generator<SourceFile> {
  for (const sighting of sightings) {
    const { path, spelling, file } = sighting;
    const changed = () => {
      onChange(sighting);
      throw new SheafError('TRANSIENT', `${path} changed while it was being read`);
    };
    if (file) yield { path, content: file.bytes ?? bytesAgain(`${root}/${spelling}`, file.version, changed) };
  }
}

function entryAfter(sighting: Sighting, { outcome, reason }: Partial<FileOutcome> = {}): FileEntry {
  if (outcome === 'conflict' || outcome === 'held' || outcome === 'refused')
    return withTrouble(sighting, outcome, reason);
  const entry = inStep(sighting.path, sighting.spelling, versionSeen(sighting), sighting.file?.stamp);
  return outcome === undefined ? entry : { ...entry, trouble: 'behind' };
}

async function sendOnce(
  saving: Saving,
  { edits, renames, news, doubt }: Parcel,
  onChange: (sighting: Sighting) => void,
) {
  const { record, settings } = saving;
  const trace = saving.trace ?? startTrace();
  saving.trace = undefined;
  record.commit({
    notes: { sent: { trace: trace.id, versions: edits.map((edit) => [edit.path, versionSeen(edit)]) } },
  });
  settings.progress?.('Storing');
  const input = {
    files: filesOf(record.root, edits, onChange),
    gone: edits.filter(({ file }) => !file).map(({ path }) => path),
    bases: Object.fromEntries(edits.flatMap(({ path, entry }) => (entry?.base ? [[path, entry.base]] : []))),
    moves: Object.fromEntries(renames),
    conflicted: edits.map(({ path }) => path).filter((path) => news.conflicts.has(path)),
    seen: record.notes().revision ?? 0,
    doubt,
    yes: saving.yes,
  };
  const outcomes = await callSave(saving, input, trace);
  return edits.map((edit) => entryAfter(edit, outcomes.get(edit.path)));
}

/** The files that are at least half as large as the largest. */
function largestOf(edits: readonly Sighting[]): Sighting[] {
  const largest = edits.reduce((most, { file }) => Math.max(most, file?.stats.size ?? 0), 0);
  return edits.filter(({ file }) => file && file.stats.size >= largest / 2);
}

/** Sends edits to the store as one write, and returns their new entries. A file that keeps the rest from landing is left out. */
export async function send(saving: Saving, parcel: Parcel): Promise<FileEntry[]> {
  const leftOut: FileEntry[] = [];
  for (let { edits } = parcel; edits.length > 0;) {
    const changed: Sighting[] = [];
    try {
      return leftOut.concat(await sendOnce(saving, { ...parcel, edits }, (sighting) => changed.push(sighting)));
    } catch (error) {
      const isFull = toSheafError(error).details.reason === 'disk_full';
      const culprits = isFull ? largestOf(edits) : changed;
      if (culprits.length === 0) throw error;
      // Half a rename would be a deletion.
      const paths = new Set(culprits.flatMap(({ path }) => [path, parcel.renames.get(path)]));
      for (const edit of edits)
        if (paths.has(edit.path)) leftOut.push(putOff(edit, 'refused', isFull ? NO_SPACE : KEPT_CHANGING));
      edits = edits.filter(({ path }) => !paths.has(path));
    }
  }
  return leftOut;
}

/** Completes the record after a process died while it was sending edits. Those that did not land are found again. */
export function recoverSending(record: FolderRecord, news: News): void {
  const { sent } = record.notes();
  if (!sent) return;
  const entries = sent.versions
    .filter(([path]) => news.landed.has(path))
    .map(([path, version]) => ({
      ...inStep(path, record.entry(path)?.spelling ?? path, version),
      trouble: 'behind' as const,
    }));
  commitEntries(record, entries, { sent: undefined });
}
