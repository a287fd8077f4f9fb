import { SheafError } from '../../base/errors.js';
import { joinSections, splitSections } from '../header/sections.js';
import { decodeDocument, lineEnding } from '../text.js';
import { mergeHeaders } from './header.js';
import { mergeLines } from './lines.js';
import { mapSides, type Merged, type Sides, trivialMerge } from './sides.js';

/**
 * Gives what both sides meant, or conflicts: the header field by field, and the body line by line. A header that both
 * sides changed must be readable.
 */
export function mergeDocuments(documents: Sides<Buffer>): Merged {
  try {
    const sections = mapSides(documents, (bytes) => splitSections(decodeDocument(bytes)));
    const sidesOf = (part: keyof typeof sections.base) => mapSides(sections, (side) => side[part]);
    const mark = (part: 'bom' | 'open' | 'close') => trivialMerge(sidesOf(part))?.value ?? sections.ours[part];
    const fences = { bom: mark('bom'), open: mark('open'), close: mark('close') };
    const header = mergeHeaders(sidesOf('header'), lineEnding(fences.open || sections.ours.body));
    const body = mergeLines(sidesOf('body'));
    if ('conflicts' in header || 'conflicts' in body)
      return { conflicts: [header, body].flatMap((part) => ('conflicts' in part ? part.conflicts : [])) };

    const text = joinSections({ ...fences, header: header.text, body: body.text });
    const bodyStaysBody = splitSections(text).body.length === body.text.length;
    return bodyStaysBody ? { text } : { conflicts: ['the frontmatter fences'] };
  } catch (error) {
    if (error instanceof SheafError) return { conflicts: [error.message] };
    throw error;
  }
}
