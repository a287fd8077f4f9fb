import { usage } from '../output/errors.js';
import { type Fields, getOwn, itemsOf, pathOf, textOf, type Value, withValue } from './fields.js';
import { parseHeader } from './frontmatter.js';
import { findSections, joinSections, splitSections } from './sections.js';
import { setField } from './splice.js';
import { lineEnding } from './text.js';
import { inlinePair } from './yaml-text.js';

export interface Patch {
  /** Fields by dotted name, in order. An undefined value removes the field. */
  fields?: (readonly [name: string, value: Value | undefined])[];
  addTags?: readonly string[];
  removeTags?: readonly string[];
  body?: string;
  append?: string;
}

/** Changes only the bytes of what the patch names. */
export function patchDocument(
  text: string,
  { fields = [], addTags = [], removeTags = [], body, append }: Patch,
): string {
  const sections = splitSections(text);
  const eol = lineEnding(text);
  let { header } = sections;
  for (const [name, value] of fields)
    header = setField(header, fieldPath(parseHeader(header).fields, name), value, eol);
  if (addTags.length + removeTags.length > 0) header = editTags(header, addTags, removeTags, eol);
  const newBody = appended(body ?? sections.body, append ?? '', eol);
  // New fences follow the old text's line ending, whatever the new body uses.
  const fences = sections.open === '' && header !== '' ? { open: `---${eol}`, close: `---${eol}` } : {};
  return joinSections({ ...sections, ...fences, header, body: newBody });
}

/** A new document with these fields and this body. */
export function composeDocument(assignments: NonNullable<Patch['fields']>, body: string): string {
  const fields = assignments.reduce<Fields>((all, [name, value]) => withValue(all, fieldPath(all, name), value), {});
  const eol = lineEnding(body);
  const header = Object.entries(fields).map(([name, value]) => inlinePair(name, value, false) + eol);
  return joinSections({ bom: '', open: '', header: header.join(''), close: '', body });
}

function fieldPath(fields: Fields, name: string): string[] {
  const path = name.split('.', 66).length > 65 ? [''] : pathOf(fields, name);
  if (path.includes('')) throw usage(`${JSON.stringify(name.slice(0, 100))} is not a field name`);
  return path;
}

function editTags(header: string, add: readonly string[], remove: readonly string[], eol: string): string {
  const before = itemsOf(getOwn(parseHeader(header).fields, 'tags'));
  const kept = before.filter((tag) => !remove.includes(textOf(tag)));
  const added = [...new Set(add)].filter((tag) => !kept.some((present) => textOf(present) === tag));
  if (kept.length === before.length && added.length === 0) return header;
  return setField(header, ['tags'], [...kept, ...added], eol);
}

/** The addition starts on a line of its own, and takes the document's line endings. */
function appended(body: string, addition: string, eol: string): string {
  if (addition === '') return body;
  const lines = addition.replace(/\r?\n/g, eol);
  return body + (body === '' || body.endsWith('\n') ? '' : eol) + lines;
}

/** Whether text meant as a body is a whole document. A body that opens with a horizontal rule is not. */
export function startsWithFrontmatter(body: string): boolean {
  const header = findSections(body)?.header ?? '';
  return /^(?:[ \t]*(?:#.*)?\r?\n)*[ \t]*(?:\{|["']?[^\s:#][^\s:]*:(?:\s|$))/.test(header.slice(0, 4096));
}
