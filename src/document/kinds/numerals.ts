import { dottedName, type Fields, leavesOf, mapTexts } from '../header/fields.js';
import { syntaxOf } from '../header/header.js';
import { findSections, joinSections, type Sections, splitSections } from '../header/sections.js';
import { parseIfValid, withReplacements, type WrittenText } from '../header/syntax.js';

/** How YAML and TOML may write a number. */
const NUMERAL = /^[-+]?(?:0x[\da-f_]+|0o[0-7_]+|(?:\d[\d_]*\.?[\d_]*|\.\d+)(?:e[-+]?\d+)?)$/i;

/** A number that JavaScript would print in another way, such as `4.50`, is read as its text. Only the source tells it from text. */
export function mayHoldNumerals(fields: Fields): boolean {
  return leavesOf(fields).some(([, value]) => typeof value === 'string' && isNumeral(value));
}

function isNumeral(text: string): boolean {
  return NUMERAL.test(text) && String(Number(text)) !== text;
}

/** The text values of a document's header, by their paths as JSON. None where the header has a fault. */
function writtenTexts(sections: Sections): Map<string, WrittenText> | undefined {
  const parsed = parseIfValid(syntaxOf(sections), sections.header);
  return parsed && new Map(parsed.texts().map((text) => [JSON.stringify(text.path), text]));
}

/** The fields as a schema sees them, where every number is one. */
export function withNumbers(fields: Fields, document: string): Fields {
  const sections = findSections(document);
  const texts = sections && writtenTexts(sections);
  if (!texts) return fields;
  return mapTexts(fields, (text, path) => {
    const number = isNumeral(text) && !texts.has(JSON.stringify(path)) ? Number(text.replaceAll('_', '')) : NaN;
    return Number.isFinite(number) ? number : text;
  });
}

/** Takes the quotes off these fields' values, so that a `4.50` which was set is a number with all its digits. */
export function withNumeralsUnquoted(document: string, names: readonly string[]): string {
  const sections = splitSections(document);
  const edits = [...(writtenTexts(sections)?.values() ?? [])].flatMap(({ path, start, end }) => {
    const text = sections.header.slice(start + 1, end - 1);
    return names.includes(dottedName(path)) && isDecimal(text) ? { start, end, text } : [];
  });
  return joinSections({ ...sections, header: withReplacements(sections.header, edits) });
}

/** A number that every parser reads alike. */
export function isDecimal(text: string): boolean {
  return /^-?(?:0|[1-9]\d*)(?:\.\d+)?$/.test(text);
}
