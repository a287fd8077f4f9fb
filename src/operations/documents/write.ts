import { usage } from '../../base/errors.js';
import { operand, shellCommand } from '../../base/shell.js';
import { readLeniently } from '../../document/analysis.js';
import { type Fields, getOwn, isFields, itemsOf, textOf, type Value } from '../../document/header/fields.js';
import { splitSections } from '../../document/header/sections.js';
import { idOf, isFolderPage, typedId } from '../../document/keys.js';
import { DOCUMENT_TYPE } from '../../document/media-type.js';
import { composeDocument, patchDocument, startsWithFrontmatter } from '../../document/patch.js';
import { decodeDocument, documentTooLarge, MAX_DOCUMENT_BYTES } from '../../document/text.js';
import { untypedWarning } from '../../store/document-warnings.js';
import type { Head } from '../../store/snapshot.js';
import type { Content } from '../../store/write/staging.js';
import { notFound } from '../core/lookup.js';
import { defineWrite, type WriteContext } from '../core/operation.js';
import { flag, id, list, map, type Parsed, required, text } from '../core/params.js';
import {
  allowEmpty,
  checkCreateOnly,
  checkMerge,
  editedContent,
  emptyInput,
  force,
  MERGING,
} from '../core/preconditions.js';

export const strict = flag('Refuse a document that has no type, rather than warn');

const FIELDS = {
  id: required(id("The document's id: its key without .md")),
  type: text('The type field'),
  title: text('The title field'),
  description: text('The description field'),
  tag: list('A tag; together they replace the tags field'),
  set: map('Sets a field; a dotted name reaches into a map'),
  set_json: map('Sets a field to a JSON value'),
  body: text('The Markdown that follows the frontmatter'),
  allow_empty: allowEmpty,
  strict,
};

/** Titles and tags are text, however they look. */
function asStored(name: string, value: Value): Value {
  if (name === 'tags' && value !== null)
    return itemsOf(value).map((tag) => (typeof tag === 'object' ? tag : textOf(tag)));
  return ['type', 'title', 'description'].includes(name) && typeof value !== 'object' ? textOf(value) : value;
}

function assignments({ type, title, description, tag, set, set_json }: Parsed<typeof FIELDS>): [string, Value][] {
  const named = Object.entries({ type, title, description, tags: tag && [...new Set(tag)] }).filter(
    ([, value]) => value !== undefined,
  );
  const all = [...named, ...Object.entries(set ?? {}), ...Object.entries(set_json ?? {})] as [string, Value][];
  return all.map(([name, value]) => [name, asStored(name, value)]);
}

function checkBody(key: string, body: string | undefined): void {
  if (body === undefined || !startsWithFrontmatter(body)) return;
  throw usage('the body starts with frontmatter of its own; store a whole document with promote', {
    help: shellCommand(['sheaf', 'promote', '-', '--doc-key', key]),
  });
}

/** The checks that every document passes on its way in, unless it comes by import or sync. */
export async function checkDocument(
  { warn }: WriteContext,
  key: string,
  text: string,
  isStrict = false,
): Promise<Fields> {
  const { fields } = (await import('../../document/header/frontmatter.js')).parseText(text);
  if ((getOwn(fields, 'type') ?? '') !== '' || isFolderPage(idOf(key))) return fields;
  if (isStrict) throw usage(`${untypedWarning(key).message}, which --strict refuses`);
  warn(untypedWarning(key));
  return fields;
}

export function stageText({ staging }: WriteContext, document: string): Promise<Content> {
  return staging.add(Buffer.from(document), { bytes: MAX_DOCUMENT_BYTES, error: documentTooLarge });
}

export async function storeDocument(
  { transaction }: WriteContext,
  key: string,
  before: Head | undefined,
  { content, merged }: { content: Content; merged?: true },
) {
  const { version, revision } = await transaction.put(key, content, DOCUMENT_TYPE);
  return { id: idOf(key), version, revision, changed: version !== before?.version, merged };
}

function droppedFields(old: Fields, kept: Fields, prefix = ''): string[] {
  return Object.entries(old).flatMap(([name, value]) => {
    const replacement = getOwn(kept, name);
    if (replacement === undefined) return [prefix + name];
    return isFields(value) && isFields(replacement) ? droppedFields(value, replacement, `${prefix}${name}.`) : [];
  });
}

export const docWrite = defineWrite({
  summary: 'Create a document from fields and a body, or replace one',
  role: 'writer',
  destructive: true,
  params: { ...FIELDS, ...MERGING, force },
  check: checkMerge,
  async run(input, context) {
    const { id: key, body = '' } = input;
    checkBody(key, body);
    const given = assignments(input);
    const document = composeDocument([['type', 'Note'], ...given], body);
    const fields = await checkDocument(context, key, document, input.strict);
    const head = await context.transaction.head(key);
    checkCreateOnly(key, head, input);
    const edited = await editedContent(context, key, head, input, async (start) => {
      const guardsBody = body === '' && input.allow_empty === false;
      if (!start || (input.force && !guardsBody)) return stageText(context, document);
      const old = readLeniently(await context.transaction.bytes(start));
      if (guardsBody && (old.body !== '' || old.problem)) throw emptyInput(key);
      // Falling back to the default type loses the old one as surely as leaving a field out.
      const losesType = (old.fields.type ?? 'Note') !== 'Note' && !given.some(([name]) => name === 'type');
      const dropped = [...(losesType ? ['type'] : []), ...droppedFields(old.fields, fields)];
      if (input.force || (dropped.length === 0 && !old.problem)) return stageText(context, document);
      const lost = old.problem ? 'frontmatter that cannot be read' : `the fields ${dropped.join(', ')}`;
      throw usage(`this would drop ${lost}; change only what you name with doc update, or add --force`, {
        details: { dropped },
        help: ['doc', 'update', operand(typedId(key)), '--help'],
      });
    });
    return { doc: 'written' as const, ...(await storeDocument(context, key, head, edited)) };
  },
});

const PATCHES = {
  unset: list('Removes a field'),
  add_tag: list('Adds a tag, unless it is there'),
  remove_tag: list('Removes a tag'),
  append: text('Text to add to the body, from a new line'),
};

export const docUpdate = defineWrite({
  summary: 'Change the named fields or the body of a document, and no other byte',
  role: 'writer',
  destructive: true,
  params: { ...FIELDS, ...PATCHES, ...MERGING },
  check(input) {
    checkMerge(input);
    const changes = ['type', 'title', 'description', 'tag', 'set', 'set_json', 'body', ...Object.keys(PATCHES)];
    if (!changes.some((name) => name in input))
      throw usage('there is nothing to change: name a field, a tag, a body or text to append');
  },
  async run(input, context) {
    const { transaction, caller } = context;
    const { id: key, body, append } = input;
    checkBody(key, body);
    const fields = [...assignments(input), ...(input.unset ?? []).map((name) => [name, undefined] as const)];
    const head = await transaction.head(key);
    const edited = await editedContent(context, key, head, input, async (start) => {
      if (!start) throw await notFound(transaction, caller, key);
      const old = decodeDocument(await transaction.bytes(start));
      if (body === '' && input.allow_empty === false && splitSections(old).body !== '') throw emptyInput(key);
      const document = patchDocument(old, {
        fields,
        addTags: input.add_tag,
        removeTags: input.remove_tag,
        body,
        append,
      });
      await checkDocument(context, key, document, input.strict);
      const content = await stageText(context, document);
      return body === undefined && append === undefined ? { ...content, sameBodyAs: start.version } : content;
    });
    return { doc: 'updated' as const, ...(await storeDocument(context, key, head, edited)) };
  },
});
