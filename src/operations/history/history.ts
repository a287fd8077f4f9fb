import { SheafError } from '../../base/errors.js';
import { unifiedDiff } from '../../document/diff.js';
import { idOf, nameOf } from '../../document/keys.js';
import { decodeDocument } from '../../document/text.js';
import { versionsSetAside } from '../../store/queries/folders.js';
import { changeAt, historyBefore } from '../../store/queries/history.js';
import type { Snapshot } from '../../store/snapshot.js';
import { inScope } from '../core/caller.js';
import { notFound, stateAt } from '../core/lookup.js';
import { defineRead, type ReadContext } from '../core/operation.js';
import { cutPage, pageSize, PAGING, placeOf } from '../core/paging.js';
import { id, type Parsed, point, required } from '../core/params.js';
import { docKey } from '../objects/objects.js';

export function noLongerKept(key: string, revision: number): SheafError {
  return new SheafError('NOT_FOUND', `history no longer has ${nameOf(key)} as it was before revision ${revision}`, {
    details: { key, revision },
    help: ['history', '--doc-key', key],
  });
}

/** A page of a key's history, newest first. */
export async function historyPage(snapshot: Snapshot, key: string, input: Parsed<typeof PAGING>) {
  const [before] = placeOf<[number]>(input, Number.MAX_SAFE_INTEGER);
  const { rows, count } = await historyBefore(snapshot, key, before, pageSize(input) + 1);
  return { count, ...cutPage(rows, pageSize(input), (last) => [last.revision]) };
}

async function versionsOf({ snapshot, caller }: ReadContext, key: string, input: Parsed<typeof PAGING>) {
  const { count, rows, next_cursor } = await historyPage(snapshot, key, input);
  const aside = input.cursor === undefined ? await versionsSetAside(snapshot, key, pageSize(input)) : [];
  if (count + aside.length === 0) throw await notFound(snapshot, caller, key);
  const versions = rows.map((row) => ({
    ...row,
    moved: row.moved !== null && inScope(caller, row.moved) ? nameOf(row.moved) : null,
  }));
  return { count, versions, set_aside: aside.length > 0 ? aside : undefined, next_cursor };
}

export const history = defineRead({
  summary: 'List the versions of a document or a blob, newest first',
  role: 'reader',
  params: { doc_key: docKey, ...PAGING },
  run: async (input, context) => ({ key: input.doc_key, ...(await versionsOf(context, input.doc_key, input)) }),
});

export const docHistory = defineRead({
  summary: 'List the versions of a document, newest first',
  role: 'reader',
  params: { id: required(id("The document's id")), ...PAGING },
  run: async (input, context) => ({ id: idOf(input.id), ...(await versionsOf(context, input.id, input)) }),
});

async function stateOrDeletionAt(snapshot: Snapshot, key: string, at: string | number) {
  const past = typeof at === 'number' && at <= snapshot.state.revision;
  const change = past ? await changeAt(snapshot, key, at) : undefined;
  return change?.action === 'deleted' ? change : stateAt(snapshot, key, at);
}

/** Undefined where the key was absent. A state that `gc` has dropped must not pass for that. */
async function stateBefore(snapshot: Snapshot, key: string, revision: number) {
  const before = await changeAt(snapshot, key, revision - 1);
  if (before || (await changeAt(snapshot, key, revision))?.action !== 'updated') return before;
  throw noLongerKept(key, revision);
}

export const docDiff = defineRead({
  summary: 'Show a unified diff between two states of a document; by default, of its last change',
  role: 'reader',
  params: {
    id: required(id("The document's id")),
    from: point('The older state: a version or a revision; by default the one before the newer'),
    to: point('The newer state; by default the latest'),
  },
  async run({ id: key, from, to }, { snapshot, caller }) {
    const last = to === undefined ? await changeAt(snapshot, key) : undefined;
    const newer = to === undefined ? last : await stateOrDeletionAt(snapshot, key, to);
    if (!newer || last?.action === 'purged') throw await notFound(snapshot, caller, key);
    const older = await (from === undefined
      ? stateBefore(snapshot, key, newer.revision)
      : stateOrDeletionAt(snapshot, key, from));
    const side = async (version: string | null | undefined, label: string) =>
      version
        ? { version, name: `${label}/${key}`, text: decodeDocument(await snapshot.bytes({ version, key })) }
        : { version: null, name: '/dev/null', text: '' };
    const [a, b] = [await side(older?.version, 'a'), await side(newer.version, 'b')];
    return { id: idOf(key), from: a.version, to: b.version, diff: unifiedDiff(a, b) };
  },
});
