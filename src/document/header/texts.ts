import { mapTexts, type Path } from './fields.js';
import { spliceFields } from './splice.js';
import { type ParsedHeader, type Replacement, type Syntax, withReplacements } from './syntax.js';

/** Replaces parts of a header's text values, each within its own scalar, which keeps its folding and quotes where it can. */
export function replaceInTexts(
  syntax: Syntax,
  source: string,
  parsed: ParsedHeader,
  replacementsIn: (text: string, path: Path) => Replacement[],
  eol: string,
): string {
  const scalars = new Map(parsed.texts().map((scalar) => [JSON.stringify(scalar.path), scalar]));
  const newTexts = new Map<string, string>();
  const edits: Replacement[] = [];
  mapTexts(parsed.fields, (text, path) => {
    const replacements = replacementsIn(text, path);
    if (replacements.length === 0) return text;
    const wanted = withReplacements(text, replacements);
    newTexts.set(JSON.stringify(path), wanted);
    const scalar = scalars.get(JSON.stringify(path));
    if (scalar) {
      const written = source.slice(scalar.start, scalar.end);
      const edited = withReplacements(written, placedIn(written, text, replacements));
      edits.push({ start: scalar.start, end: scalar.end, text: scalar.respell(edited, wanted) });
    }
    return wanted;
  });
  // What is left to change is each alias whose anchor stayed as it was.
  const edited = withReplacements(source, edits);
  const reread = syntax.parse(edited);
  const wanted = mapTexts(reread.fields, (text, path) => newTexts.get(JSON.stringify(path)) ?? text);
  return spliceFields(syntax, edited, wanted, { eol, parsed: reread }).header;
}

/** Finds the replaced parts of a text in its source, where quotes and line breaks have shifted them. */
function placedIn(written: string, text: string, replacements: readonly Replacement[]): Replacement[] {
  const placed: Replacement[] = [];
  let inText = 0;
  let inWritten = 0;
  for (const { start, end, text: replacement } of replacements) {
    const part = text.slice(start, end);
    // The same words may also stand earlier in the text, where they are to stay.
    for (let skipped = text.slice(inText, start).split(part).length; skipped > 0; skipped--) {
      const found = written.indexOf(part, inWritten);
      if (found < 0) return placed;
      inWritten = found + part.length;
    }
    inText = end;
    placed.push({ start: inWritten - part.length, end: inWritten, text: replacement });
  }
  return placed;
}
