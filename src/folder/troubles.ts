import { SheafError, type Warning } from '../base/errors.js';
import { operand } from '../base/shell.js';
import { compareText } from '../document/header/ordering.js';
import { WAS_PURGED } from '../operations/folders/folder-intake.js';
import type { FileEntry } from '../store/folder-state.js';
import { HOLDS_TOKEN } from './disk/contents.js';
import { reasonOf } from './disk/disk.js';
import type { Skipped } from './disk/listing.js';
import { BAD_NAME } from './disk/names.js';
import type { Survey } from './inward/survey.js';
import type { FolderRecord } from './record/record.js';

const MOST_NAMED = 100;
const MOST_WARNINGS = 10;

interface Trouble {
  key: string;
  reason: string;
}

/** What keeps a folder and its store apart, for people and programs to act on. */
export function troublesOf(record: FolderRecord, scope = '') {
  const troubled = record
    .troubled()
    // A file that is behind for no reason was being edited, and the next look takes that in.
    .filter(
      ({ path, trouble, reason }) =>
        (record.prefix + path).startsWith(scope) && (trouble !== 'behind' || reason !== null),
    )
    .sort((a, b) => compareText(a.path, b.path));
  const rowsOf = (entries: readonly FileEntry[]): Trouble[] =>
    entries.map(({ path, reason }) => ({ key: record.prefix + path, reason: reason ?? '' }));
  const those = (...kinds: FileEntry['trouble'][]) => troubled.filter(({ trouble }) => kinds.includes(trouble));
  // A token that is kept in a file of its own was never meant to be a key.
  const isPassedOver = ({ base, reason }: FileEntry) => base === null && reason === HOLDS_TOKEN;
  return {
    conflicts: those('conflict').map(({ path }) => ({ key: record.prefix + path })),
    held: rowsOf(those('held')),
    left: rowsOf(those('refused', 'unusable', 'behind').filter((entry) => !isPassedOver(entry))),
    tokens: troubled.filter(isPassedOver).map(({ path }) => ({ path, reason: HOLDS_TOKEN })),
  };
}

export type Troubles = ReturnType<typeof troublesOf>;

const inAll = ({ length }: readonly unknown[]) => (length > 1 ? ` (${length} in all)` : '');

function conflictMessage({ conflicts }: Troubles): string {
  return `${conflicts[0]?.key} was changed in the folder and in the store, and the two do not merge${inAll(conflicts)}`;
}

function heldMessage({ held }: Troubles): string {
  return `${held[0]?.key} is held, since ${held[0]?.reason}${inAll(held)}`;
}

export function warningsOfLeftFiles({ left }: Troubles): Warning[] {
  const warnings = left
    .slice(0, MOST_WARNINGS)
    .map(({ key, reason }) => ({ code: 'FILE_LEFT', message: `${key} is not in step with its file: ${reason}` }));
  const more = left.length - MOST_WARNINGS;
  return more > 0 ? [...warnings, { code: 'MORE_WARNINGS', message: `${more} more files are not in step` }] : warnings;
}

/** What a command that only saves in passing has to say. */
export function warningsOf(troubles: Troubles): Warning[] {
  const warnings = warningsOfLeftFiles(troubles);
  if (troubles.held.length > 0)
    warnings.unshift({ code: 'FOLDER_HELD', message: `${heldMessage(troubles)}; see sheaf save --dry-run` });
  if (troubles.conflicts.length > 0)
    warnings.unshift({ code: 'FOLDER_CONFLICT', message: `${conflictMessage(troubles)}; see sheaf conflict list` });
  return warnings;
}

/** A folder that cannot be listed may hold new files. */
export function warningsOfSurvey(whole: Survey | undefined): Warning[] {
  const unreadable = (whole?.unreadable ?? []).map(({ path, error }) => ({
    code: 'SKIPPED',
    message: `no new file is taken from ${JSON.stringify(path || '.')}: ${reasonOf(error)}`,
  }));
  return [...unreadable, ...warningsOfBadNames(whole?.skipped ?? [])].slice(0, MOST_WARNINGS);
}

export function warningsOfBadNames(skipped: readonly Skipped[]): Warning[] {
  return skipped
    .filter(({ reason }) => reason.startsWith(BAD_NAME))
    .map(({ path, reason }) => ({ code: 'SKIPPED', message: `${JSON.stringify(path)} was skipped: ${reason}` }));
}

/** The `folder` of `status` and `sync --status`. */
export function folderStatus(record: FolderRecord, files: number) {
  const { conflicts, held, left } = troublesOf(record);
  return {
    root: record.root,
    prefix: record.prefix,
    files,
    conflicts: conflicts.length,
    held: held.length,
    left: left.length,
    first: [...held.slice(0, MOST_WARNINGS), ...left.slice(0, MOST_WARNINGS)],
  };
}

/** How `save` and `checkout` end where a person has something to decide. `completed` is what they did with the other files. */
export function failureFor(troubles: Troubles, completed: object, isWorkingFolder: boolean): SheafError | undefined {
  const { conflicts, held } = troubles;
  const details = { conflicts: conflicts.slice(0, MOST_NAMED), completed };
  if (held.length > 0) {
    const restoring = `${isWorkingFolder ? 'checkout' : 'export --force'} brings the files back from their heads, and keeps what they hold now`;
    const back = held[0]?.reason === WAS_PURGED ? 'removing the file ends the hold' : restoring;
    return new SheafError('FORBIDDEN', `${heldMessage(troubles)}; save --yes takes such changes in, and ${back}`, {
      details: { reason: 'held', preview: { count: held.length, held: held.slice(0, MOST_NAMED) }, ...details },
      help: ['save', '--help'],
    });
  }
  const [first] = conflicts;
  if (!first) return undefined;
  return new SheafError(
    'CONFLICT',
    `${conflictMessage(troubles)}; the file is left as it is, and all others are in step`,
    {
      details: { count: conflicts.length, ...details },
      help: ['conflict', 'show', operand(first.key)],
    },
  );
}
