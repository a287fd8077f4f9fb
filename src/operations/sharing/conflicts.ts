import { hasCode, SheafError, usage } from '../../base/errors.js';
import { operand } from '../../base/shell.js';
import { compareText } from '../../document/header/ordering.js';
import { isDocumentKey, keyOfId, spellingsOf } from '../../document/keys.js';
import { defaultType } from '../../document/media-type.js';
import { decodeDocument } from '../../document/text.js';
import {
  closeConflict,
  type Conflict,
  conflictRecord,
  conflictRecords,
  conflictsOfKeys,
  conflictsUnder,
} from '../../store/queries/conflicts.js';
import { basesOf } from '../../store/queries/sharing.js';
import type { Snapshot } from '../../store/snapshot.js';
import { bytes } from '../core/byte-params.js';
import { defineRead, defineUnsharedWrite } from '../core/operation.js';
import { cutPage, pageSize, PAGING, placeOf } from '../core/paging.js';
import { atMostOne, checkVersion, flag, key, parsedLine, required } from '../core/params.js';
import { allowEmpty, checkExpectations, emptyInput, EXPECTATIONS } from '../core/preconditions.js';
import { reinstate } from '../history/undo.js';

const conflictKey = required(key("The key in conflict, or a document's id"));

async function findConflict(snapshot: Snapshot, key: string): Promise<Conflict> {
  const found = await conflictsOfKeys(snapshot, [key, ...spellingsOf(keyOfId(key))]);
  const conflict = found.find((candidate) => candidate.key === key) ?? found[0];
  if (conflict) return conflict;
  throw new SheafError('NOT_FOUND', `${key} is not in conflict`, { details: { key }, help: ['conflict', 'list'] });
}

export const conflictList = defineRead({
  summary: 'List the keys that changed on both sides, with the version of each side',
  role: 'reader',
  params: PAGING,
  async run(input, { snapshot, caller }) {
    const [after] = placeOf<[string]>(input, '');
    const all = await conflictsUnder(snapshot, caller.scope);
    const { rows, next_cursor } = cutPage(
      all.filter(({ key }) => compareText(key, after) > 0),
      pageSize(input),
      (last) => [last.key],
    );
    return { count: all.length, conflicts: rows, next_cursor };
  },
});

export const conflictShow = defineRead({
  summary: 'Show the three sides of a conflict',
  role: 'reader',
  params: { key: conflictKey },
  async run(input, { snapshot }) {
    const conflict = await findConflict(snapshot, input.key);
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
      ...conflict,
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
    ours: flag("Keep this bundle's side"),
    theirs: flag("Take the branch's side"),
    content: bytes('Store these bytes in place of both sides'),
    expected_theirs: parsedLine(
      'Settle only if their side is this version, or none where they deleted it',
      (value, name) => (value === 'none' || value === 'null' ? null : checkVersion(value, name)),
    ),
    allow_empty: allowEmpty,
    ...EXPECTATIONS,
  },
  check(input) {
    if (!atMostOne(input, 'ours', 'theirs', 'content')) throw usage('choose one of --ours, --theirs and --file');
  },
  source: (input) => (input.content ? 'author' : 'store'),
  async run(input, { transaction }) {
    const { key, theirs } = await findConflict(transaction, input.key);
    const before = await transaction.head(key);
    await checkExpectations(transaction, key, before, input);
    const row = await conflictRecord(transaction, key);
    const { expected_theirs: expected = row?.first_theirs ?? null, content } = input;
    if (expected !== theirs) {
      throw new SheafError(
        'STALE_HEAD',
        `their side of ${key} has moved; look at it again, then add --expected-theirs ${theirs ?? 'none'}`,
        {
          details: { expected, actual: theirs, side: 'theirs' },
          help: ['conflict', 'show', operand(key)],
        },
      );
    }
    const base = (await basesOf(transaction, [key])).get(key);
    if (content) {
      if (content.size === 0 && input.allow_empty === false) throw emptyInput(key);
      await transaction.put(key, content, before?.content_type ?? base?.content_type ?? defaultType(key));
    } else if (input.theirs) await (base ? reinstate(transaction, base) : transaction.remove(key));
    await closeConflict(transaction, key);
    // To keep the key absent is to keep the move that took it away.
    const keepsMove = input.ours && !before;
    for (const other of keepsMove ? await conflictRecords(transaction) : [])
      if (other.moved_from === key) await closeConflict(transaction, other.key);
    const after = await transaction.head(key);
    const revision = after?.revision ?? (before ? transaction.revision : transaction.state.revision);
    return { conflict: 'resolved' as const, key, version: after?.version ?? null, revision, changed: after !== before };
  },
});
