import { lineEnd, lineStart } from '../text.js';
import { blockReader, inlineTokens, plainText } from './parser.js';

/** A heading is looked for by its lines, since the parser takes longer to load than a search takes. */
const HEADING_OR_FENCE =
  /^ {0,3}(?:#{1,6}(?:[ \t]+(?<hashed>.*))?|(?<fence>`{3,}(?!.*`)|~{3,})(?<info>.*)|(?<underline>=+|-+)[ \t]*)$/gm;
/** Blank lines and comments may stand before a heading that opens a body. */
const OPENING_HEADING =
  /^(?:[ \t]*\r?\n|<!--(?:(?!-->)[^])*-->)*(?: {0,3}#{1,6}[ \t]+(.*)| {0,3}([^\s>*+#<|`-].*)\r?\n {0,3}(?:=+|-+)[ \t]*(?:\r?\n|$))/;
const MAX_OPENING = 4096;
const MAX_HEADING = 500;

/** Without its markup, its closing marks, and attributes of its own, such as `{#id}`. */
function headingText(written: string): string {
  const text = written
    .slice(0, MAX_HEADING)
    .trim()
    .replace(/(?:^|\s)#+$|\s\{:?\s?[#.][\w-][^{}]*\}$/, '')
    .trim();
  // Copied, since a slice would keep the whole document in memory.
  if (!/[\\`*_~[<&]/.test(text)) return Buffer.from(text).toString();
  return inlineTokens(blockReader(), text, {}).map(plainText).join('').trim();
}

/** The heading with which a body opens, if it has any text. */
export function openingHeading(body: string): string | undefined {
  const [, hashed, underlined] = OPENING_HEADING.exec(body.slice(0, MAX_OPENING)) ?? [];
  return headingText(hashed ?? underlined ?? '') || undefined;
}

/** The heading of the section that an offset is in. */
export function headingAt(body: string, offset: number): string | undefined {
  let heading = '';
  let openFence: string | undefined;
  // The next line may be the underline of this one.
  const end = lineEnd(body, lineEnd(body, offset));
  for (const { groups = {}, index } of body.slice(0, end).matchAll(HEADING_OR_FENCE)) {
    const { hashed = '', fence, info, underline } = groups;
    if (index > offset && underline === undefined) break;
    if (openFence !== undefined) {
      if (fence?.startsWith(openFence) && info?.trim() === '') openFence = undefined;
    } else if (fence !== undefined) openFence = fence;
    else if (underline === undefined) heading = hashed;
    else if (index > 0) {
      const above = body.slice(lineStart(body, index - 1), index);
      if (/^ {0,3}[^\s>*+#<|`-]/.test(above)) heading = above;
    }
  }
  return headingText(heading) || undefined;
}
