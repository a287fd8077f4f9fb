import { hasCode, SheafError, usage } from '../../base/errors.js';
import { operand } from '../../base/shell.js';
import { compareText } from '../../document/header/ordering.js';
import { foldCase, isDocumentKey, keyOfId, sameObject } from '../../document/keys.js';
import { defaultType } from '../../document/media-type.js';
import { decodeDocument } from '../../document/text.js';
import {
  closeConflict,
  type Conflict,
  conflictRecord,
  conflictRecords,
  conflictsUnder,
} from '../../store/queries/conflicts.js';
import { openFolderConflicts, saveFolderConflicts } from '../../store/queries/folders.js';
import { basesOf } from '../../store/queries/sharing.js';
import type { Snapshot } from '../../store/snapshot.js';
import type { Content } from '../../store/write/staging.js';
import type { Transaction } from '../../store/write/transaction.js';
import { bytes } from '../core/byte-params.js';
import { actorName, type Caller } from '../core/caller.js';
import { defineRead, defineUnsharedWrite, fence } from '../core/operation.js';
import { cutPage, pageSize, PAGING, placeOf } from '../core/paging.js';
import { atMostOne, checkVersion, flag, key, parsedLine, required } from '../core/params.js';
import { allowEmpty, checkExpectations, emptyInput, EXPECTATIONS } from '../core/preconditions.js';
import { reinstate } from '../history/undo.js';

const conflictKey = required(key("The key in conflict, or a document's id"));

/** `folder` is the id of the folder whose file is our side. With none, the other side is the branch's. */
type OpenConflict = Conflict & { folder?: string };

/** By key. Where a key has several, a folder's comes first. */
async function openConflicts(snapshot: Snapshot, { scope, workingFolder }: Caller): Promise<OpenConflict[]> {
  const [inFolders, ofSync] = await Promise.all([
    openFolderConflicts(snapshot, workingFolder, scope),
    conflictsUnder(snapshot, scope),
  ]);
  return [...inFolders, ...ofSync].sort((a, b) => compareText(a.key, b.key));
}

function described({ key, base, ours, theirs, folder }: OpenConflict) {
  return { key, base, ours, theirs, source: folder === undefined ? ('sync' as const) : ('folder' as const) };
}

export async function conflictRows(snapshot: Snapshot, caller: Caller) {
  return (await openConflicts(snapshot, caller)).map(described);
}

async function findConflict(snapshot: Snapshot, caller: Caller, key: string): Promise<OpenConflict> {
  const all = await openConflicts(snapshot, caller);
  const conflict = all.find((each) => each.key === key) ?? all.find((each) => sameObject(each.key, keyOfId(key)));
  if (conflict) return conflict;
  throw new SheafError('NOT_FOUND', `${key} is not in conflict`, { details: { key }, help: ['conflict', 'list'] });
}

export const conflictList = defineRead({
  summary: 'List the keys that changed on both sides, with the version of each side',
  role: 'reader',
  params: PAGING,
  async run(input, { snapshot, caller }) {
    const all = await conflictRows(snapshot, caller);
    const [after, passed] = placeOf<[string, number]>(input, '', 0);
    const rest = all.filter(({ key }) => compareText(key, after) >= 0);
    const start = Math.min(passed, rest.filter(({ key }) => key === after).length);
    const shown = rest.slice(0, start + pageSize(input));
    // One key can be in several conflicts, so the cursor says how many of those have been shown.
    const { rows, next_cursor } = cutPage(rest.slice(start), pageSize(input), ({ key }) => [
      key,
      shown.filter((row) => row.key === key).length,
    ]);
    return { count: all.length, conflicts: rows, next_cursor };
  },
});

export const conflictShow = defineRead({
  summary: 'Show the three sides of a conflict',
  role: 'reader',
  params: { key: conflictKey },
  async run(input, { snapshot, caller }) {
    const conflict = await findConflict(snapshot, caller, input.key);
    const textOf = async (version: string | null) => {
      if (version === null || !isDocumentKey(conflict.key) || (await snapshot.sizeOf(version)) === undefined)
        return null;
      try {
        return decodeDocument(await snapshot.bytes({ version }));
      } catch (error) {
        // A side that is not text is read with `pull --at`, like a blob's.
        if (hasCode(error, 'USAGE', 'UNSUPPORTED_MEDIA_TYPE')) return null;
        throw error;
      }
    };
    return {
      ...described(conflict),
      moved_from: (await conflictRecord(snapshot, conflict.key))?.moved_from ?? undefined,
      base_text: await textOf(conflict.base),
      ours_text: await textOf(conflict.ours),
      theirs_text: await textOf(conflict.theirs),
    };
  },
});

export const conflictResolve = defineUnsharedWrite({
  summary: 'Settle the conflict on one key; the next sync publishes the result',
  role: 'writer',
  destructive: true,
  params: {
    key: conflictKey,
    ours: flag("Keep this bundle's side; in a folder's conflict, the file"),
    theirs: flag("Take the branch's side; in a folder's conflict, the head"),
    content: bytes('Store these bytes in place of both sides'),
    expected_theirs: parsedLine(
      'Settle only if their side is this version, or none where they deleted it',
      (value, name) => (value === 'none' || value === 'null' ? null : checkVersion(value, name)),
    ),
    allow_empty: allowEmpty,
    claim: fence,
    ...EXPECTATIONS,
  },
  check(input) {
    if (!atMostOne(input, 'ours', 'theirs', 'content')) throw usage('choose one of --ours, --theirs and --file');
  },
  source: (input) => (input.content ? 'author' : 'store'),
  async run(input, { transaction, caller }) {
    const conflict = await findConflict(transaction, caller, input.key);
    const { key, folder } = conflict;
    const before = await transaction.head(key);
    await checkExpectations(transaction, key, before, input);
    if (input.content?.size === 0 && input.allow_empty === false) throw emptyInput(key);
    await (folder === undefined
      ? settleWithBranch(transaction, conflict, input, actorName(caller))
      : settleWithFile(transaction, { ...conflict, folder }, input));
    const after = await transaction.head(key);
    const revision = after?.revision ?? (before ? transaction.revision : transaction.state.revision);
    return { conflict: 'resolved' as const, key, version: after?.version ?? null, revision, changed: after !== before };
  },
});

interface Settlement {
  ours?: boolean;
  theirs?: boolean;
  content?: Content;
  expected_theirs?: string | null;
}

function checkTheirs({ key, theirs }: Conflict, expected: string | null): void {
  if (expected === theirs) return;
  throw new SheafError(
    'STALE_HEAD',
    `their side of ${key} has moved; look at it again, then add --expected-theirs ${theirs ?? 'none'}`,
    {
      details: { expected, actual: theirs, side: 'theirs' },
      help: ['conflict', 'show', operand(key)],
    },
  );
}

async function settleWithBranch(
  transaction: Transaction,
  conflict: Conflict,
  input: Settlement,
  actor: string,
): Promise<void> {
  const { key } = conflict;
  const before = await transaction.head(key);
  const row = await conflictRecord(transaction, key);
  const { expected_theirs: expected = row?.first_theirs ?? null, content } = input;
  checkTheirs(conflict, expected);
  const base = (await basesOf(transaction, [key])).get(key);
  // Whichever side is kept, the claim is the branch's, since that is the one which all clones go by.
  const { amend } = transaction;
  const size = base && (await transaction.sizeOf(base.version));
  const theirs = base && size !== undefined ? { ...base, size, fold: foldCase(key), revision: 0 } : undefined;
  transaction.state.has_claims = 1;
  transaction.amend = amend && ((own, offered) => amend(own, offered, theirs));
  // What comes from the branch is not the work of whoever settles the conflict alone.
  const credit = { others: (JSON.parse(row?.actors ?? '[]') as string[]).filter((other) => other !== actor) };
  if (content)
    await transaction.put(key, content, before?.content_type ?? base?.content_type ?? defaultType(key), credit);
  else if (input.theirs) await (base ? reinstate(transaction, base, credit) : transaction.remove(key, credit));
  else if (before) await transaction.put(key, before, before.content_type);
  await closeConflict(transaction, key);
  // To keep the key absent is to keep the move that took it away.
  const keepsMove = input.ours && !before;
  for (const other of keepsMove ? await conflictRecords(transaction) : [])
    if (other.moved_from === key) await closeConflict(transaction, other.key);
}

/** The folder's next save finds the row settled, and then brings the file up to the head. */
async function settleWithFile(
  transaction: Transaction,
  conflict: Required<OpenConflict>,
  input: Settlement,
): Promise<void> {
  const { folder, key, base, ours } = conflict;
  if (input.expected_theirs !== undefined) checkTheirs(conflict, input.expected_theirs);
  const content_type = (await transaction.head(key))?.content_type ?? defaultType(key);
  if (input.content) await transaction.put(key, input.content, content_type);
  else if (input.ours)
    await (ours === null ? transaction.remove(key) : reinstate(transaction, { key, version: ours, content_type }));
  await saveFolderConflicts(transaction, [{ folder, key, base, ours, settled: 1 }]);
}
