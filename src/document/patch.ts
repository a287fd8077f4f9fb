import { SheafError, usage } from '../base/errors.js';
import { type Assignment, type Fields, pathOf, withValues } from './header/fields.js';
import { Header, syntaxOf } from './header/header.js';
import { findSections, foreignHeaderIn, joinSections, splitSections } from './header/sections.js';
import { withTags } from './header/tags.js';
import { YAML } from './header/yaml/syntax.js';
import { lineEnding } from './text.js';

export interface Patch {
  fields?: readonly Assignment[];
  addTags?: readonly string[];
  removeTags?: readonly string[];
  body?: string;
  append?: string;
}

/** Changes only the bytes of what the patch names. `fields` are those that the new text reads as, unless it has a fault. */
export function patchDocument(text: string, patch: Patch): { text: string; fields?: Fields } {
  const { fields = [], addTags = [], removeTags = [], append = '' } = patch;
  const sections = splitSections(text);
  const eol = lineEnding(text);
  const old = new Header(sections);
  const wanted = withTags(withValues(old.fields, fields), addTags, removeTags);
  const { header, fields: patched } = old.withFields(wanted, eol, mendedFields(old, patch));
  const body = appended(patch.body ?? sections.body, append, eol);
  const foreign = sections.open === '' && header !== '' ? foreignHeaderIn(body) : undefined;
  if (foreign) {
    throw usage(`the document starts with ${foreign}, which Sheaf cannot read; edit the whole document`, {
      details: { reason: 'unreadable_header' },
    });
  }
  return { text: joinSections({ ...sections, header, body }), fields: patched };
}

/** The faulty fields that a patch sets or removes whole. One that changes a part of such a field would lose the rest. */
function mendedFields(header: Header, { fields = [], addTags = [], removeTags = [] }: Patch): Set<string> {
  const mended = new Set<string>();
  const changesPartOf = (name: string) => {
    if (!header.isFaulty(name) || mended.has(name)) return;
    throw usage(`the field ${name} cannot be read, so set it whole or unset it: ${header.fault?.message}`, {
      details: { ...header.fault?.details, field: name },
    });
  };
  for (const [field] of fields) {
    const [name = '', ...inner] =
      typeof field === 'string' && !header.isFaulty(field) ? pathOf(header.fields, field) : [field].flat();
    if (inner.length > 0) changesPartOf(name);
    else mended.add(name);
  }
  if (addTags.length + removeTags.length > 0) changesPartOf('tags');
  return mended;
}

/** A new document with these fields and this body. */
export function composeDocument(assignments: readonly Assignment[], body: string): string {
  const eol = lineEnding(body);
  const header = Object.entries(withValues({}, assignments)).map((pair) => YAML.spellField(...pair) + eol);
  return joinSections({ bom: '', open: '', header: header.join(''), close: '', body });
}

/** The addition starts on a line of its own, and takes the document's line endings. */
function appended(body: string, addition: string, eol: string): string {
  if (addition === '') return body;
  const lines = eol === '\n' ? addition.replaceAll('\r\n', eol) : addition.replace(/\r?\n/g, eol);
  return body + (body === '' || body.endsWith('\n') ? '' : eol) + lines;
}

/** Whether text meant as a body is a whole document. A body that opens with a horizontal rule is not. */
export function startsWithFrontmatter(body: string): boolean {
  const sections = findSections(body);
  if (!sections?.header) return false;
  try {
    return Object.keys(syntaxOf(sections).parse(sections.header).fields).length > 0;
  } catch (error) {
    if (!(error instanceof SheafError)) throw error;
    // A faulty header is still one where its first line is a field.
    return /^[\w-]+(?::(?:\s|$)| *=)/.test(sections.header);
  }
}
