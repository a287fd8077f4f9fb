import { SheafError } from '../../base/errors.js';
import { mergeHeaders } from './header.js';
import { type Merged, mergeLines, trivialMerge } from './lines.js';
import { joinSections, type Sections, splitSections } from '../header/sections.js';
import { decodeDocument, lineEnding } from '../text.js';

function sectionsOf(bytes: Buffer): Sections {
  return splitSections(decodeDocument(bytes));
}

/** Merges frontmatter field by field and the body line by line. A header that both sides changed must be readable. */
export function mergeDocuments(baseBytes: Buffer, ourBytes: Buffer, theirBytes: Buffer): Merged {
  try {
    const [base, ours, theirs] = [sectionsOf(baseBytes), sectionsOf(ourBytes), sectionsOf(theirBytes)];
    const changed = (part: 'bom' | 'open' | 'close') =>
      trivialMerge(base[part], ours[part], theirs[part])?.value ?? ours[part];
    const header = mergeHeaders([base.header, ours.header, theirs.header], lineEnding(changed('open') || ours.body));
    const body = mergeLines(base.body, ours.body, theirs.body);
    if ('conflicts' in header || 'conflicts' in body) {
      return { conflicts: [header, body].flatMap((part) => ('conflicts' in part ? part.conflicts : [])) };
    }
    const [bom, open, close] = [changed('bom'), changed('open'), changed('close')];
    const text = joinSections({ bom, open, close, header: header.text, body: body.text });
    return splitSections(text).body === body.text ? { text } : { conflicts: ['the frontmatter fences'] };
  } catch (error) {
    if (error instanceof SheafError) return { conflicts: [error.message] };
    throw error;
  }
}
