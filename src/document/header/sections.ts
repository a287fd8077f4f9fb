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

const OPENING_FENCE = /^(?:---|\+\+\+)[ \t]*\r?\n/;
const CLOSING_YAML = /(?<=\n)(?:---|\.\.\.)[ \t]*(?:\r?\n|$)/;
const CLOSING_TOML = /(?<=\n)\+\+\+[ \t]*(?:\r?\n|$)/;
const BLANK_SECOND_LINE = /^.*\r?\n[ \t]*\r?\n/;
/** No line of YAML starts so. */
const CODE_FENCE = /^(?:```|~~~)/m;

export function isToml({ open }: Pick<Sections, 'open'>): boolean {
  return open.startsWith('+');
}

/** Undefined where a header opens and never closes. */
export function findSections(text: string): Sections | undefined {
  const bom = text.startsWith('\ufeff') ? '\ufeff' : '';
  const rest = text.slice(bom.length);
  const headless = { bom, open: '', header: '', close: '', body: rest };
  const open = OPENING_FENCE.exec(rest)?.[0];
  if (open === undefined) return headless;
  const close = (isToml({ open }) ? CLOSING_TOML : CLOSING_YAML).exec(rest);
  // With a blank line below it, the first line is a horizontal rule, unless a header follows and is closed.
  const mayBeRule = BLANK_SECOND_LINE.test(rest);
  if (!close) return mayBeRule ? headless : undefined;
  const header = rest.slice(open.length, close.index);
  if (mayBeRule && !isToml({ open }) && CODE_FENCE.test(header)) return headless;
  return { bom, open, header, close: close[0], body: rest.slice(close.index + close[0].length) };
}

export function splitSections(text: string): Sections {
  const sections = findSections(text);
  if (sections) return sections;
  const fence = /^\ufeff?\+/.test(text) ? '+++' : '---';
  throw usage(`the frontmatter header that opens on line 1 is not closed; end it with a line of ${fence}`, {
    details: { line: 1 },
  });
}

/** Where a header never closes, all of the text. */
export function bodyOf(text: string): string {
  return findSections(text)?.body ?? text;
}

/** Adds the fences, or the line ending after the last one, where the parts have come to need them. */
export function joinSections({ bom, open, header, close, body }: Sections): string {
  const eol = lineEnding(open || body);
  if (open !== '') return bom + open + header + close + (body !== '' && !close.endsWith('\n') ? eol : '') + body;
  // A body that opens with a rule may be taken for a header, unless one stands before it.
  const needsFences = header !== '' || findSections(body)?.open !== '';
  return needsFences ? `${bom}---${eol}${header}---${eol}${body}` : bom + body;
}

const FOREIGN_HEADERS: [start: RegExp, description: string][] = [
  [/^(?:\{\s*"[^"\n]*"\s*:|;;;[ \t]*\r?\n)/, 'a JSON header'],
  [/^---[ \t]*(?:json|toml|ya?ml|js|javascript)[ \t]*\r?\n/i, 'a header whose first fence names a language'],
  [/^(?:---|\+\+\+)[ \t]*\r(?!\n)/, 'a header whose lines end in CR alone'],
  [/^\s+(?:---|\+\+\+)[ \t]*\r?\n[\w-]+ *[:=]/, 'a header that has white space before its first fence'],
];

/** Describes what other tools take for a header at the start of a text in which Sheaf finds none. */
export function foreignHeaderIn(body: string): string | undefined {
  return FOREIGN_HEADERS.find(([start]) => start.test(body))?.[1];
}
