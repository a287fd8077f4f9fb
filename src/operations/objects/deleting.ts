import { usage } from '../../base/errors.js';
import { idOf, nameOf } from '../../document/keys.js';
import { deletedKeys } from '../../store/queries/log.js';
import { headsUnder } from '../../store/queries/objects.js';
import { inScope, outOfScope } from '../core/caller.js';
import { defineWrite, type ReadContext, type WriteContext } from '../core/operation.js';
import { cutPage, pageSize, type PAGING, placeOf } from '../core/paging.js';
import { atMostOne, flag, id, invalid, type Parsed, prefix, required } from '../core/params.js';
import { checkExpectations, EXPECTATIONS } from '../core/preconditions.js';
import { docKey } from './objects.js';

async function removeKey({ transaction }: WriteContext, key: string, expectations: Parsed<typeof EXPECTATIONS>) {
  const head = await transaction.head(key);
  if (!head) return { deleted: false };
  await checkExpectations(transaction, key, head, expectations);
  return { deleted: await transaction.remove(key), previous_version: head.version, revision: transaction.revision };
}

async function removeAll({ transaction, caller }: WriteContext, start: string) {
  if (!inScope(caller, start)) throw outOfScope(caller);
  const keys = (await headsUnder(transaction, start)).map(({ key }) => key);
  const folder = `${start}/`;
  const beside = keys.find((key) => !key.startsWith(folder));
  if (beside !== undefined && keys.some((key) => key.startsWith(folder)))
    throw usage(`${start} is a folder, and also the start of ${beside}; name the folder as ${folder}`, {
      help: ['list', '--prefix', start],
    });
  await transaction.preload(keys);
  for (const key of keys) await transaction.remove(key);
  const deleted = keys.length > 0;
  return { prefix: start, deleted, count: keys.length, keys, revision: deleted ? transaction.revision : undefined };
}

export interface DeleteReceipt {
  deleted: boolean;
  key?: string;
  previous_version?: string;
  /** These three for a prefix. */
  prefix?: string;
  count?: number;
  keys?: string[];
  revision?: number;
  dry_run?: boolean;
}

export const deleteObject = defineWrite({
  summary: 'Delete a document, a blob, or all that has a prefix; history stays',
  role: 'writer',
  destructive: true,
  params: {
    doc_key: { ...docKey, required: false as const },
    prefix: prefix('In place of one key, all that start with this text, as one write'),
    dry_run: flag('Report what would be deleted, and write nothing'),
    ...EXPECTATIONS,
  },
  check(input) {
    for (const other of ['doc_key', 'expected_version', 'expected_revision'] as const)
      atMostOne(input, 'prefix', other);
    // An empty one, as from a variable that is not set, must not delete everything.
    if (input.prefix === '') throw invalid('prefix', 'the start of some keys, and not empty');
    if (input.prefix === undefined && input.doc_key === undefined) throw usage('name a key, or a --prefix');
  },
  async run(input, context): Promise<DeleteReceipt> {
    const { doc_key: key, prefix = '', dry_run } = input;
    const receipt =
      key === undefined ? await removeAll(context, prefix) : { key, ...(await removeKey(context, key, input)) };
    return dry_run ? { ...receipt, dry_run } : receipt;
  },
});

export const docDelete = defineWrite({
  summary: 'Delete a document; its history stays',
  role: 'writer',
  destructive: true,
  params: { id: required(id("The document's id")), ...EXPECTATIONS },
  run: async (input, context) => ({ id: idOf(input.id), ...(await removeKey(context, input.id, input)) }),
});

/** Documents and blobs, each with the `key` and `version` that `restore` takes. */
export async function listDeleted(
  { snapshot, caller }: ReadContext,
  input: Parsed<typeof PAGING> & { prefix?: string },
) {
  const [after] = placeOf<[string]>(input, '');
  const found = await deletedKeys(snapshot, [input.prefix, caller.scope], after, pageSize(input) + 1);
  const { rows, next_cursor } = cutPage(found.rows, pageSize(input), ({ key }) => [key]);
  return { count: found.count, docs: rows.map((row) => ({ id: nameOf(row.key), ...row })), next_cursor };
}
