import { usage } from '../../base/errors.js';
import { operand } from '../../base/shell.js';
import {
  type Assignment,
  type Fields,
  getOwn,
  isFields,
  itemsOf,
  textOf,
  type Value,
} from '../../document/header/fields.js';
import { splitSections } from '../../document/header/sections.js';
import { tagsIn } from '../../document/header/tags.js';
import { idOf, isFolderPage } from '../../document/keys.js';
import { DOCUMENT_TYPE } from '../../document/media-type.js';
import { composeDocument, patchDocument, startsWithFrontmatter } from '../../document/patch.js';
import { DocumentText, type HeaderReading } from '../../document/reading.js';
import { decodeDocument } from '../../document/text.js';
import type { Head } from '../../store/snapshot.js';
import type { Content } from '../../store/write/staging.js';
import { fieldsOfHead, readableFields, stageText } from '../core/headers.js';
import { notFound } from '../core/lookup.js';
import { defineWrite, type WriteContext } from '../core/operation.js';
import { flag, id, list, map, type Parsed, required, text } from '../core/params.js';
import {
  allowEmpty,
  checkMayReplace,
  checkMerge,
  editedContent,
  emptyInput,
  force,
  MERGING,
} from '../core/preconditions.js';
import { typedByKind } from '../kinds/typed-set.js';

export const strict = flag('Refuse a document that has no type, rather than warn');

export const FIELDS = {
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
    return (typeof value === 'string' && /,|(?:^|\s)#/.test(value) ? tagsIn(value) : itemsOf(value)).map((tag) =>
      typeof tag === 'object' ? tag : textOf(tag),
    );
  return ['type', 'title', 'description'].includes(name) && typeof value !== 'object' ? textOf(value) : value;
}

export function assignmentsOf({
  type,
  title,
  description,
  tag,
  set,
  set_json,
}: Partial<Parsed<typeof FIELDS>>): [string, Value][] {
  const named = Object.entries({ type, title, description, tags: tag && [...new Set(tag)] }).flatMap(
    ([name, value]): [string, Value][] => (value === undefined ? [] : [[name, value]]),
  );
  const all = [...named, ...Object.entries(set ?? {}), ...Object.entries(set_json ?? {})];
  return all.map(([name, value]) => [name, asStored(name, value)]);
}

export function checkBody(key: string, body: string | undefined): void {
  if (body === undefined || !startsWithFrontmatter(body)) return;
  throw usage('the body starts with frontmatter of its own; store a whole document with promote', {
    help: ['promote', '-', '--doc-key', operand(key)],
  });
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

function refuseToDropFields(key: string, old: HeaderReading, fields: Fields, namesType: boolean): void {
  // Falling back to the default type loses the old one as surely as leaving a field out.
  const losesType = (old.fields.type ?? 'Note') !== 'Note' && !namesType;
  const dropped = [...new Set([...(losesType ? ['type'] : []), ...droppedFields(old.fields, fields)])].filter(
    // An `index` or a `log` that was given the default type by an earlier release loses nothing with it.
    (name) => name !== 'type' || losesType,
  );
  if (dropped.length === 0 && !old.fault) return;
  const lost = old.fault ? 'frontmatter that cannot be read' : `the fields ${dropped.join(', ')}`;
  throw usage(`this would drop ${lost}; change only what you name with doc update, or add --force`, {
    details: { dropped },
    help: ['doc', 'update', operand(idOf(key)), '--help'],
  });
}

function composed(input: Parsed<typeof FIELDS>): string {
  const defaults: Assignment[] = isFolderPage(idOf(input.id)) ? [] : [['type', 'Note']];
  return composeDocument([...defaults, ...assignmentsOf(input)], input.body ?? '');
}

export const docWrite = defineWrite({
  summary: 'Create a document from fields and a body, or replace one',
  role: 'writer',
  destructive: true,
  params: { ...FIELDS, ...MERGING, force },
  check: checkMerge,
  async prepare(input, staging) {
    checkBody(input.id, input.body);
    const content = await stageText(staging, composed(input));
    await staging.readAhead(content, { withBody: !input.merge });
    return content;
  },
  async run(input, context, prepared) {
    const { transaction, staging } = context;
    const { id: key, body = '', force } = input;
    const fields = await readableFields(transaction, prepared);
    const typed = await typedByKind(transaction, input.set, () => fields);
    const content = typed.changes
      ? await stageText(staging, typed.finish(composed({ ...input, set: typed.set })))
      : prepared;
    const head = await transaction.head(key);
    checkMayReplace(key, head, input);
    const edited = await editedContent(context, key, head, input, async (start) => {
      const guardsBody = body === '' && input.allow_empty === false;
      if (!start || (force && !guardsBody)) return content;
      const old = new DocumentText(await transaction.bytes(start));
      const header = old.readHeader();
      if (guardsBody && (old.body !== '' || header.fault)) throw emptyInput(key);
      const namesType = assignmentsOf(input).some(([name]) => name === 'type');
      if (!force) refuseToDropFields(key, header, fields, namesType);
      return content;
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
  source: () => 'patch',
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
    const head = await transaction.head(key);
    const typed = await typedByKind(transaction, input.set, () =>
      input.type === undefined && head ? fieldsOfHead(transaction, head) : { type: input.type ?? null },
    );
    const fields = [
      ...assignmentsOf({ ...input, set: typed.set }),
      ...(input.unset ?? []).map((name) => [name, undefined] as const),
    ];
    const edited = await editedContent(context, key, head, input, async (start) => {
      if (!start) throw await notFound(transaction, caller, key);
      const old = decodeDocument(await transaction.bytes(start));
      if (body === '' && input.allow_empty === false && splitSections(old).body !== '') throw emptyInput(key);
      const patched = patchDocument(old, {
        fields,
        addTags: input.add_tag,
        removeTags: input.remove_tag,
        body,
        append,
      });
      const content = await stageText(context.staging, typed.finish(patched.text), patched.fields);
      return body === undefined && append === undefined ? { ...content, sameBodyAs: start.version } : content;
    });
    return { doc: 'updated' as const, ...(await storeDocument(context, key, head, edited)) };
  },
});
