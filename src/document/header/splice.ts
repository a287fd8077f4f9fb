import { usage } from '../../base/errors.js';
import { type Fields, getOwn, sameValue } from './fields.js';
import { type ParsedHeader, parseIfValid, type Syntax, withReplacements } from './syntax.js';

/**
 * Makes a header read as these fields by splicing at the parser's offsets, so that what stays keeps its bytes.
 * The result is parsed again, and refused unless it reads as exactly those fields.
 */
export function spliceFields(
  syntax: Syntax,
  source: string,
  wanted: Fields,
  { eol, parsed = syntax.parse(source) }: { eol: string; parsed?: ParsedHeader },
): { header: string; fields: Fields } {
  if (sameValue(parsed.fields, wanted)) return { header: source, fields: parsed.fields };
  for (const replacements of parsed.splices(wanted, eol)) {
    const header = withReplacements(source, replacements);
    const fields = parseIfValid(syntax, header)?.fields;
    if (fields && sameValue(fields, wanted)) return { header, fields };
  }
  const names = Object.keys({ ...parsed.fields, ...wanted });
  const changed = names.filter((name) => !sameValue(getOwn(parsed.fields, name), getOwn(wanted, name)));
  const field = changed.join(', ').slice(0, 200);
  throw usage(`cannot change ${field} alone, as when a YAML anchor ties it to other fields; edit the whole document`, {
    details: { field },
  });
}
