import { usage } from '../../base/errors.js';
import { lineEnding } from '../text.js';

/** A document cut at its fences. Joined in this order, the parts are the document. */
export interface Sections {
  bom: string;
  /** The opening fence with its line ending, or empty where there is no frontmatter. */
  open: string;
  header: string;
  close: string;
  body: string;
}

const OPENING_FENCE = /^---[ \t]*\r?\n/;
const CLOSING_FENCE = /(?<=\n)(?:---|\.\.\.)[ \t]*(?:\r?\n|$)/;

/** Undefined where a header opens and never closes. */
export function findSections(text: string): Sections | undefined {
  const bom = text.startsWith('\ufeff') ? '\ufeff' : '';
  const rest = text.slice(bom.length);
  const open = OPENING_FENCE.exec(rest)?.[0];
  if (open === undefined) return { bom, open: '', header: '', close: '', body: rest };
  const close = CLOSING_FENCE.exec(rest);
  if (!close) return undefined;
  const header = rest.slice(open.length, close.index);
  return { bom, open, header, close: close[0], body: rest.slice(close.index + close[0].length) };
}

export function splitSections(text: string): Sections {
  const sections = findSections(text);
  if (sections) return sections;
  throw usage('the frontmatter header that opens on line 1 is not closed; end it with a line of ---', {
    details: { line: 1 },
  });
}

/** Adds the fences, or the line ending after the last one, where the parts have come to need them. */
export function joinSections({ bom, open, header, close, body }: Sections): string {
  const eol = lineEnding(open || body);
  if (open === '') return header === '' ? bom + body : `${bom}---${eol}${header}---${eol}${body}`;
  return bom + open + header + close + (body !== '' && !close.endsWith('\n') ? eol : '') + body;
}
