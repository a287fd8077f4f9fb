import { SheafError } from '../../base/errors.js';
import { randomText } from '../../base/random.js';
import type { Assignment } from '../../document/header/fields.js';
import { bodyOf } from '../../document/header/sections.js';
import { idOf, parseId } from '../../document/keys.js';
import { defaultsOf, type Kind } from '../../document/kinds/kind.js';
import { missingSections } from '../../document/kinds/standing.js';
import { composeDocument } from '../../document/patch.js';
import { decodeDocument, lineEnding } from '../../document/text.js';
import { kindsOf, type StoredKind } from '../../store/queries/kinds.js';
import type { Snapshot } from '../../store/snapshot.js';
import type { Transaction } from '../../store/write/transaction.js';
import { inScope, outOfScope } from '../core/caller.js';
import { stageText } from '../core/headers.js';
import { defineWrite } from '../core/operation.js';
import { id, line, required, text } from '../core/params.js';
import { readCommand } from '../core/preconditions.js';
import { assignmentsOf, checkBody, FIELDS, storeDocument } from '../documents/write.js';
import { kindOfType } from './kinds.js';
import { typedByKind } from './typed-set.js';

const MOST_SLUG_CHARACTERS = 40;

/** Letters and digits of any script, in lower case, with dashes between. */
export function slugOf(title: string): string {
  const words =
    title
      .normalize('NFC')
      .toLowerCase()
      .replace(/['’]/g, '')
      .match(/[\p{L}\p{N}\p{M}]+/gu) ?? [];
  return Array.from(words.join('-')).slice(0, MOST_SLUG_CHARACTERS).join('').replace(/-$/, '');
}

/** The random part keeps clones that make a document of one title from making one key. */
async function freshKey(transaction: Transaction, folder: string, title: string): Promise<string> {
  for (;;) {
    const key = parseId(folder + [slugOf(title), randomText(5)].filter(Boolean).join('-'));
    if (!(await transaction.head(key))) return key;
  }
}

/** The kind's body, with a heading for each section that it does not show itself. */
export async function templateOf(snapshot: Snapshot, stored: StoredKind & { kind: Kind }): Promise<string> {
  const body = bodyOf(decodeDocument(await snapshot.bytes(stored)));
  const eol = lineEnding(body);
  return (
    body +
    missingSections(stored.kind, body)
      .map((section) => `${eol}## ${section}${eol}`)
      .join('')
  );
}

const { description, tag, set, set_json, body, strict } = FIELDS;

export const newDocument = defineWrite({
  summary: "Create a document of a kind, from that kind's defaults and template",
  role: 'writer',
  params: {
    type: required(line('The type, which must have a kind')),
    title: required(text('The title')),
    id: id("The document's id; by default the kind's path, a slug of the title and a random suffix"),
    description,
    tag,
    set,
    set_json,
    body: { ...body, about: "The Markdown that follows the frontmatter; by default the kind's template" },
    strict,
  },
  async run(input, context) {
    const { transaction, caller, staging } = context;
    const stored = kindOfType(await kindsOf(transaction), input.type);
    const { kind } = stored;
    const folder = caller.scope.startsWith(kind.path) ? caller.scope : kind.path;
    const key = input.id ?? (await freshKey(transaction, folder, input.title));
    if (!inScope(caller, key)) {
      const refusal = outOfScope(caller);
      refusal.message += `, and a new ${kind.governs} goes to ${kind.path || 'the root'}; name its id with --id`;
      throw refusal;
    }
    checkBody(key, input.body);
    const head = await transaction.head(key);
    if (head)
      throw new SheafError('ALREADY_EXISTS', `${idOf(key)} already exists`, {
        details: { expected: null, actual: head.version },
        help: readCommand(key),
      });
    const typed = await typedByKind(transaction, input.set, () => ({ type: input.type }));
    const defaults = Object.entries(defaultsOf(kind)).map(([name, value]): Assignment => [[name], value]);
    const fields = [
      ...assignmentsOf({ type: input.type, title: input.title }),
      ...defaults,
      ...assignmentsOf({ ...input, set: typed.set }),
    ];
    const document = composeDocument(fields, input.body ?? (await templateOf(transaction, stored)));
    const content = await stageText(staging, typed.finish(document));
    return { doc: 'written' as const, ...(await storeDocument(context, key, undefined, { content })) };
  },
});
