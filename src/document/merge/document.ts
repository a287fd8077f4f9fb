import { SheafError } from '../../base/errors.js';
import { syntaxOf } from '../header/header.js';
import { isToml, joinSections, type Sections, splitSections } from '../header/sections.js';
import { YAML } from '../header/yaml/syntax.js';
import { decodeDocument, lineEnding } from '../text.js';
import { mergeHeaders } from './header.js';
import { mergeLines } from './lines.js';
import { allSides, mapSides, type Merged, type Sides, trivialMerge } from './sides.js';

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
    const header = mergeHeaderSections(sections, lineEnding(fences.open || sections.ours.body));
    const body = mergeLines(sidesOf('body'));
    if ('conflicts' in header || 'conflicts' in body)
      return { conflicts: [header, body].flatMap((part) => ('conflicts' in part ? part.conflicts : [])) };

    // One side may have removed the fences of a header to which the other added a field.
    const { open, close } =
      fences.open === '' && header.text !== ''
        ? (allSides(sections).findLast((side) => side.open !== '') ?? fences)
        : fences;
    const text = joinSections({ ...fences, open, close, header: header.text, body: body.text });
    const bodyStaysBody = splitSections(text).body.length === body.text.length;
    return bodyStaysBody ? { text } : { conflicts: ['the frontmatter fences'] };
  } catch (error) {
    if (error instanceof SheafError) return { conflicts: [error.message] };
    throw error;
  }
}

function mergeHeaderSections(sections: Sides<Sections>, eol: string): Merged {
  const headers = mapSides(sections, ({ header }) => header);
  const syntaxes = new Set(
    allSides(sections)
      .filter(({ open }) => open !== '')
      .map(syntaxOf),
  );
  const [syntax = YAML] = syntaxes;
  const sameHeader = (a: Sections, b: Sections) => a.header === b.header && isToml(a) === isToml(b);
  const trivial = syntaxes.size > 1 ? trivialMerge(sections, sameHeader)?.value.header : trivialMerge(headers)?.value;
  if (trivial !== undefined) return { text: trivial };
  return syntaxes.size > 1
    ? { conflicts: ['the frontmatter, which is YAML on one side and TOML on another'] }
    : mergeHeaders(syntax, headers, eol);
}
