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

/** The headings of a body in order, as they are written. `start` is where the first line of one starts. */
function* writtenHeadings(body: string): Generator<{ written: string; level: number; start: number }> {
  let openFence: string | undefined;
  for (const { groups = {}, index, 0: line } of body.matchAll(HEADING_OR_FENCE)) {
    const { hashed = '', fence, info, underline } = groups;
    if (openFence !== undefined) {
      if (fence?.startsWith(openFence) && info?.trim() === '') openFence = undefined;
    } else if (fence !== undefined) openFence = fence;
    else if (underline === undefined) yield { written: hashed, level: /#+/.exec(line)?.[0].length ?? 1, start: index };
    else if (index > 0) {
      const start = lineStart(body, index - 1);
      const above = body.slice(start, index);
      if (/^ {0,3}[^\s>*+#<|`-]/.test(above)) yield { written: above, level: underline.startsWith('=') ? 1 : 2, start };
    }
  }
}

export function* headingsIn(body: string): Generator<{ text: string; level: number; start: number }> {
  for (const { written, level, start } of writtenHeadings(body)) yield { text: headingText(written), level, start };
}

/** The heading of the section that an offset is in. */
export function headingAt(body: string, offset: number): string | undefined {
  let heading = '';
  // The next line may be the underline of this one.
  for (const { written, start } of writtenHeadings(body.slice(0, lineEnd(body, lineEnd(body, offset)))))
    if (start <= offset) heading = written;
  return headingText(heading) || undefined;
}
