import { SheafError } from '../../base/errors.js';
import { uniqueName } from '../../base/files.js';
import { shellCommand } from '../../base/shell.js';
import type { FileOutcome } from '../../operations/folders/folder-intake.js';
import { bytesAgain, readContents } from '../disk/contents.js';
import { Disk } from '../disk/disk.js';
import { mayBeEdited, noteReplaced, retire, whereIs } from '../outward/finishing.js';
import { planFor } from '../outward/following.js';
import { place } from '../outward/placing.js';
import type { ReplacedFile } from '../record/record.js';
import { callSave, type Saving } from '../saving.js';
import { isEdited, sight } from './looking.js';

/** An overlap leaves a file as its editor saved it, so the late edit goes back in place of what Sheaf wrote. */
async function putBack(saving: Saving, { path, base }: ReplacedFile, version: string): Promise<void> {
  const { executor, record } = saving;
  const sighting = sight(new Disk(record.root), path, record.entry(path));
  const isFree = sighting.obstacle === undefined && !isEdited(sighting) && !sighting.entry?.trouble;
  if (isFree && (await place(executor, record, [planFor(sighting, version, base)])).done.length > 0) return;
  const read = shellCommand(['sheaf', 'pull', '--doc-key', record.prefix + path, '--at', version, '--out', '-']);
  saving.warnings.push({
    code: 'EDIT_SET_ASIDE',
    message: `${path} was saved twice while it was being replaced, and the edits overlap; the other one is kept: ${read}`,
  });
}

async function takeOne(saving: Saving, old: ReplacedFile): Promise<void> {
  const { record } = saving;
  const { path, base } = old;
  const file = whereIs(record, old);
  const { version, bytes, holdsToken } = readContents(file);
  let outcome: FileOutcome['outcome'] | undefined = holdsToken ? 'refused' : undefined;
  if (version !== base && !holdsToken) {
    // A large file is read a second time. If it has changed again, the next round has more to do.
    const content =
      bytes ??
      bytesAgain(file, version, () => {
        throw new SheafError('TRANSIENT', `${path} is still being written`);
      });
    const input = { files: [{ path, content }], bases: { [path]: base }, on_conflict: 'set_aside' as const };
    outcome = (await callSave(saving, input)).get(path)?.outcome;
  }
  if (outcome === 'conflict') await putBack(saving, old, version);
  const isStranded = outcome === 'refused' || outcome === 'held';
  if (isStranded)
    saving.warnings.push({
      code: 'EDIT_SET_ASIDE',
      message: `${path} was saved while it was being replaced; that edit cannot be stored, and is in ${file}`,
    });
  const others = (record.notes().replaced ?? []).filter((each) => each.file !== old.file);
  const kept = isStranded
    ? undefined
    : retire(record, { ...old, base: version, since: Date.now() }, old.inAttic ? old.file : uniqueName());
  noteReplaced(record, kept ? [...others, kept] : others);
}

/** Merges what programs have written to files after Sheaf replaced them. Returns the paths that this is about. */
export async function takeLateEdits(saving: Saving): Promise<string[]> {
  const { record } = saving;
  if (saving.dryRun) return [];
  const late = (record.notes().replaced ?? []).filter((old) => mayBeEdited(record, old));
  for (const old of late) await takeOne(saving, old);
  return late.map(({ path }) => path);
}
