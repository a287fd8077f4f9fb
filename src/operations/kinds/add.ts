import { repeatsIn } from '../../base/collections.js';
import { SheafError, usage } from '../../base/errors.js';
import { bodyOf } from '../../document/header/sections.js';
import { idOf, parseId } from '../../document/keys.js';
import { CONVENTION_TYPE, kindFromConvention } from '../../document/kinds/conventions.js';
import { KIND_TYPE, KINDS_FOLDER } from '../../document/kinds/kind.js';
import { RECIPE_NAMES, RECIPES } from '../../document/kinds/recipes.js';
import { DOCUMENT_TYPE } from '../../document/media-type.js';
import { labelOf } from '../../document/reading.js';
import { decodeDocument, MAX_DOCUMENT_BYTES } from '../../document/text.js';
import { type Kinds, kindsOf } from '../../store/queries/kinds.js';
import type { Content } from '../../store/write/staging.js';
import type { Transaction } from '../../store/write/transaction.js';
import { files, type StagedFile } from '../core/byte-params.js';
import { readHeader, stageText } from '../core/headers.js';
import { defineWrite, type WriteContext } from '../core/operation.js';
import { atMostOne, choice, flag } from '../core/params.js';
import { readCommand } from '../core/preconditions.js';
import { slugOf } from './new.js';

/** A kind that is to be installed. */
interface Arrival {
  path: string;
  governs: string;
  content: Content;
  /** What it had as a convention, and has no longer. */
  lost: string[];
}

/** Undefined for a file that is neither a kind nor a convention. */
async function arrivalOf(
  { transaction, staging }: WriteContext,
  { path, content }: StagedFile,
): Promise<Arrival | undefined> {
  if (content.size > MAX_DOCUMENT_BYTES) return undefined;
  const { fields, fault } = await readHeader(transaction, content);
  const type = labelOf(fields, 'type');
  const isDeclaration = type === KIND_TYPE || type === CONVENTION_TYPE;
  if (fault && (isDeclaration || (await transaction.bytes(content)).includes('governs')))
    throw usage(`${path}: ${fault.message}`, { details: { path } });
  if (!isDeclaration) return undefined;
  const governs = labelOf(fields, 'governs');
  if (governs === null)
    throw usage(`${path} must say which type it governs, as in governs: Task`, { details: { path } });
  if (type === KIND_TYPE) return { path, governs, content, lost: [] };
  const { text, lost } = kindFromConvention(fields, bodyOf(decodeDocument(await transaction.bytes(content))));
  return { path, governs, content: await stageText(staging, text), lost };
}

async function install(transaction: Transaction, kinds: Kinds, { governs, content }: Arrival, force: boolean) {
  const earlier = kinds.of(governs) ?? kinds.all.find(({ header }) => labelOf(header, 'governs') === governs);
  const key = earlier?.key ?? parseId(KINDS_FOLDER + (slugOf(governs) || 'kind'));
  const head = await transaction.head(key);
  if (head && head.version !== content.version && (!force || !earlier)) {
    const way = earlier ? '--force replaces it, and history keeps it' : 'move that away first';
    throw new SheafError(
      'ALREADY_EXISTS',
      `${idOf(key)} is there already, and differs from this kind for ${governs}; ${way}`,
      {
        details: { key, expected: null, actual: head.version },
        help: readCommand(key),
      },
    );
  }
  const { version } = await transaction.put(key, content, DOCUMENT_TYPE);
  const change = head?.version === version ? 'unchanged' : 'replaced';
  return { type: governs, id: idOf(key), action: head ? change : 'added' };
}

export const kindAdd = defineWrite({
  summary: 'Install a built-in kind, or those in some files; conventions are converted',
  role: 'admin',
  wholeStore: true,
  destructive: true,
  params: {
    recipe: choice('A built-in kind', RECIPE_NAMES),
    files: files('Documents of the type Kind or Convention; others are passed over'),
    force: flag('Replace a kind that is there already, and differs'),
  },
  check(input) {
    if (!atMostOne(input, 'recipe', 'files')) throw usage(`name a recipe (${RECIPE_NAMES.join(', ')}), or give files`);
  },
  async run({ recipe, files: given = [], force = false }, context) {
    const { transaction, staging, warn } = context;
    const sources = recipe ? [{ path: recipe, content: await stageText(staging, RECIPES[recipe]) }] : given;
    const arrivals = [];
    for (const source of sources) arrivals.push((await arrivalOf(context, source)) ?? []);
    const found = arrivals.flat();
    if (found.length === 0)
      throw usage(`there is no document of the type ${KIND_TYPE} or ${CONVENTION_TYPE} in what was given`);
    const [twice] = repeatsIn(found.map(({ governs }) => governs));
    if (twice !== undefined) throw usage(`two of the files govern ${twice}, and a type has one kind`);

    const before = await kindsOf(transaction);
    const kinds = [];
    for (const arrival of found) kinds.push(await install(transaction, before, arrival, force));
    const not_carried = found.flatMap(({ path, lost }) => lost.map((what) => ({ path, what })));
    if (not_carried.length > 0)
      warn({ code: 'NOT_CARRIED', message: 'some parts of a convention have no equal in a kind; see not_carried' });
    const changed = kinds.some(({ action }) => action !== 'unchanged');
    return {
      kinds,
      not_carried: not_carried.length > 0 ? not_carried : undefined,
      changed,
      revision: changed ? transaction.revision : transaction.state.revision,
    };
  },
});
