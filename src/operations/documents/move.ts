import { SheafError, usage } from '../../base/errors.js';
import {
  folderOf,
  idOf,
  isDocumentKey,
  keyOfId,
  nameOf,
  parseFolder,
  parseKey,
  sameObject,
  usualSpelling,
} from '../../document/keys.js';
import { ROOT } from '../../document/links/link.js';
import { Relocation } from '../../document/links/relocation.js';
import { typeByExtension } from '../../document/media-type.js';
import { headsUnder, objectsUnder } from '../../store/queries/objects.js';
import { inScope, outOfScope } from '../core/caller.js';
import { notFound } from '../core/lookup.js';
import { defineWrite, type WriteContext } from '../core/operation.js';
import { id, type Parsed, parsedLine, required } from '../core/params.js';
import { checkExpectations, EXPECTATIONS } from '../core/preconditions.js';
import { relocate, type Relocated } from './relocate.js';

/** Moves one object, under the call's preconditions. */
async function moveObject(
  context: WriteContext,
  key: string,
  newKey: string,
  expectations: Parsed<typeof EXPECTATIONS>,
) {
  const { transaction, caller } = context;
  const head = await transaction.head(key);
  await checkExpectations(transaction, key, head, expectations);
  if (!head) throw await notFound(transaction, caller, key);
  const changed = !sameObject(head.key, newKey);
  const { arrivals, ...rewriting } = changed
    ? await relocate(context, new Relocation(head.key, newKey), [head])
    : { arrivals: [], rewritten: [], rewritten_fields: [] };
  const { version, revision } = arrivals[0] ?? head;
  return { from: nameOf(head.key), to: nameOf(newKey), version, revision, changed, ...rewriting };
}

export const docMove = defineWrite({
  summary: 'Rename a document, and rewrite the links to it and its own relative links',
  role: 'writer',
  destructive: true,
  params: { id: required(id("The document's id")), new_id: required(id('Its new id')), ...EXPECTATIONS },
  source: () => 'relink',
  async run(input, context) {
    return {
      doc: 'moved' as const,
      id: idOf(input.new_id),
      ...(await moveObject(context, input.id, input.new_id, input)),
    };
  },
});

/** A folder keeps its final `/`, and the root is empty. */
function parsePlace(value: string): string {
  return value.endsWith('/') || value === '.' ? parseFolder(value) : parseKey(value);
}

function isFolder(place: string): boolean {
  return place === '' || place.endsWith('/');
}

export interface MoveReceipt {
  from: string;
  to: string;
  /** How many documents and blobs. */
  moved: number;
  /** Of one document or blob. */
  version?: string;
  revision: number;
  changed: boolean;
  rewritten: Relocated['rewritten'];
  rewritten_fields: Relocated['rewritten_fields'];
}

export const move = defineWrite({
  summary: 'Move a document, a blob or a folder, and rewrite links so that each reaches what it did',
  role: 'writer',
  destructive: true,
  params: {
    from: required(parsedLine("A document's id, a blob's key, or a folder/", parsePlace)),
    to: required(parsedLine('Its new name, or the folder/ that it goes into', parsePlace)),
    ...EXPECTATIONS,
  },
  source: () => 'relink',
  async run(input, context): Promise<MoveReceipt> {
    const { transaction, caller } = context;
    const { from, to } = input;
    if (!inScope(caller, from) || !inScope(caller, to)) throw outOfScope(caller);
    if (isFolder(from)) return moveFolder(context, from, parseFolder(to), input);
    // A blob has no other name, and a document can also be named by its key.
    const head = (await transaction.head(from)) ?? (await transaction.head(keyOfId(from)));
    if (!head && (await objectsUnder(transaction, [`${from}/`], 1)).length > 0)
      return moveFolder(context, `${from}/`, parseFolder(to), input);
    const key = head?.key ?? (typeByExtension(from) === undefined ? keyOfId(from) : from);
    const { from: name, to: newName, ...rest } = await moveObject(context, key, newKeyOf(key, to), input);
    return { from: name, to: newName, moved: Number(rest.changed), ...rest };
  },
});

/** A document stays a document, and where the new name has no ending it keeps its own. */
function newKeyOf(key: string, to: string): string {
  if (isFolder(to)) return parseKey(to + key.slice(folderOf(key).length));
  if (!isDocumentKey(key) || isDocumentKey(to)) return to;
  return parseKey(to + usualSpelling(key).slice(key.lastIndexOf('.')));
}

async function moveFolder(
  context: WriteContext,
  from: string,
  to: string,
  input: Parsed<typeof EXPECTATIONS>,
): Promise<MoveReceipt> {
  const { transaction } = context;
  if (input.expected_version !== undefined || input.expected_revision !== undefined)
    throw usage('a folder has no version or revision to expect');
  if (from === '') throw usage('the root cannot move; name a folder in it');
  if (to !== from && to.startsWith(from)) throw usage(`${from} cannot move into itself`);
  const heads = await headsUnder(transaction, from);
  if (heads.length === 0)
    throw new SheafError('NOT_FOUND', `${from} holds nothing`, { details: { prefix: from }, help: ['list'] });
  const ends = { from, to: to || ROOT };
  if (to === from)
    return {
      ...ends,
      moved: 0,
      revision: transaction.state.revision,
      changed: false,
      rewritten: [],
      rewritten_fields: [],
    };
  const { arrivals, ...rewriting } = await relocate(context, new Relocation(from, to), heads);
  return { ...ends, moved: arrivals.length, revision: transaction.revision, changed: true, ...rewriting };
}
