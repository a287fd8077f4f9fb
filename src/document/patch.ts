import { SheafError } from '../base/errors.js';
import { type Assignment, type Fields, getOwn, itemsOf, textOf, withValues } from './header/fields.js';
import { parseHeader } from './header/frontmatter.js';
import { findSections, joinSections, splitSections } from './header/sections.js';
import { spliceFields } from './header/splice.js';
import { inlinePair } from './header/yaml-text.js';
import { lineEnding } from './text.js';

export interface Patch {
  fields?: readonly Assignment[];
  addTags?: readonly string[];
  removeTags?: readonly string[];
  body?: string;
  append?: string;
}

/** Changes only the bytes of what the patch names. The fields are those that the new text reads as. */
export function patchDocument(text: string, patch: Patch): { text: string; fields: Fields } {
  const { fields = [], addTags = [], removeTags = [], append = '' } = patch;
  const sections = splitSections(text);
  const eol = lineEnding(text);
  const parsed = parseHeader(sections.header);
  const wanted = withTags(withValues(parsed.fields, fields), addTags, removeTags);
  const { header, fields: patched } = spliceFields(sections.header, wanted, eol, parsed);
  const body = appended(patch.body ?? sections.body, append, eol);
  // A body that opens with a rule would be taken for a header, unless one stands before it.
  const needsFences = sections.open === '' && (header !== '' || findSections(body)?.open !== '');
  const fences = needsFences ? { open: `---${eol}`, close: `---${eol}` } : {};
  return { text: joinSections({ ...sections, ...fences, header, body }), fields: patched };
}

/** A new document with these fields and this body. */
export function composeDocument(assignments: readonly Assignment[], body: string): string {
  const eol = lineEnding(body);
  const header = Object.entries(withValues({}, assignments)).map((pair) => inlinePair(...pair, false) + eol);
  return joinSections({ bom: '', open: '', header: header.join(''), close: '', body });
}

function withTags(fields: Fields, add: readonly string[], remove: readonly string[]): Fields {
  const before = itemsOf(getOwn(fields, 'tags'));
  const unwanted = new Set(remove);
  const kept = before.filter((tag) => !unwanted.has(textOf(tag)));
  const present = new Set(kept.map(textOf));
  const added = [...new Set(add)].filter((tag) => !present.has(tag));
  return kept.length === before.length && added.length === 0 ? fields : { ...fields, tags: [...kept, ...added] };
}

/** The addition starts on a line of its own, and takes the document's line endings. */
function appended(body: string, addition: string, eol: string): string {
  if (addition === '') return body;
  const lines = eol === '\n' ? addition.replaceAll('\r\n', eol) : addition.replace(/\r?\n/g, eol);
  return body + (body === '' || body.endsWith('\n') ? '' : eol) + lines;
}

/** Whether text meant as a body is a whole document. A body that opens with a horizontal rule is not. */
export function startsWithFrontmatter(body: string): boolean {
  const header = findSections(body)?.header ?? '';
  try {
    return header !== '' && parseHeader(header).root !== null;
  } catch (error) {
    if (!(error instanceof SheafError)) throw error;
    // Broken YAML is still a header where its first line is a field.
    return /^[\w-]+:(?:\s|$)/.test(header);
  }
}
