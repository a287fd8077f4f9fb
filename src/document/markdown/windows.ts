import type { Token } from 'markdown-it';
import { splitLines } from '../text.js';

/** Parsing takes over a hundred times the memory of its text, so a long body is parsed this much at a time. */
const WINDOW = 128 * 1024;
/** Tried first, since the tokens of so little are collected young. It will do wherever it can end before a block. */
const SMALL_WINDOW = 16 * 1024;
/** As much of a line as is needed to open its block again. The head of a table is needed whole. */
const OPENING = 1024;

/** A stretch of a body, parsed as it is in the whole. */
export interface Window {
  /** The lines that opened the blocks which the stretch starts in, and then the stretch. */
  text: string;
  /** Where the stretch is in `text`. What follows it there is in the next window too. */
  start: number;
  end: number;
  /** Turns an offset in `text` into one in the body. */
  shift: number;
  /** The blocks that start before `end`. */
  blocks: Token[];
}

export function needsWindows(body: string): boolean {
  return body.length > WINDOW;
}

/** Parses a body, whose lines end in LF, piece by piece. A piece ends before a block or a table's row where it can. */
export function* windowsOf(body: string, parse: (text: string, shift: number) => Token[]): Generator<Window> {
  let reopening = '';
  let size = needsWindows(body) ? SMALL_WINDOW : WINDOW;
  for (let position = 0; position < body.length;) {
    const stop = windowEnd(body, position, size);
    const text = reopening + body.slice(position, stop);
    const start = reopening.length;
    const shift = position - start;
    const blocks = parse(text, shift);
    if (stop === body.length) {
      yield { text, start, end: text.length, shift, blocks };
      return;
    }
    const cut = cutOf(text, start, blocks);
    if (cut.end === text.length && size === SMALL_WINDOW) {
      size = WINDOW;
      continue;
    }
    yield { text, start, end: cut.end, shift, blocks: blocks.slice(0, cut.blocks) };
    reopening = cut.reopening;
    position = cut.end + shift;
    size = reopening.length > SMALL_WINDOW ? WINDOW : SMALL_WINDOW;
  }
}

/** After a whole line. A line that is longer than the window is cut before something that may be a link. */
function windowEnd(body: string, position: number, size: number): number {
  if (body.length - position <= size) return body.length;
  const stretch = body.slice(position, position + size);
  const bracket = Math.max(stretch.lastIndexOf(' ['), stretch.lastIndexOf(')['), stretch.lastIndexOf('|'));
  return position + (stretch.lastIndexOf('\n') + 1 || bracket + 1 || size);
}

/** A block that is open at the end of a window, with the number of its first line. */
interface OpenBlock {
  token: Token;
  line: number;
  /** Its place among the window's tokens. */
  index: number;
}

/** The last blocks may go on beyond the window. The outermost that does not fill most of it is left for the next. */
function cutOf(text: string, start: number, blocks: readonly Token[]) {
  const lines = splitLines(text);
  const offsetOf = ({ line }: OpenBlock) => lines.slice(0, line).join('').length;
  const opening = ({ token, line }: OpenBlock) =>
    token.type === 'table_open'
      ? lines.slice(line, line + 2).join('')
      : `${lines[line]?.slice(0, OPENING).trimEnd()}\n`;
  // Blocks that open on one line, as an item and its paragraph do, are opened again by that one line.
  const reopening = (opened: readonly OpenBlock[]) =>
    [...new Map(opened.map((block) => [block.line, opening(block)])).values()].join('').slice(0, WINDOW);

  const open = lastBlockWithParents(blocks);
  const left = open.find((block) => offsetOf(block) - start > (text.length - start) / 4);
  if (left) {
    const parents = open.filter(({ line }) => line < left.line);
    return { end: offsetOf(left), blocks: left.index, reopening: reopening(parents) };
  }
  const lastGoesOn = open.at(-1)?.token.map?.[1] === lines.length;
  return { end: text.length, blocks: blocks.length, reopening: reopening(lastGoesOn ? open : open.slice(0, -1)) };
}

/** These need no opening of their own: an item opens its list, and a table its parts. */
const IMPLIED = /^(?:inline|(?:bullet_list|ordered_list|thead|tbody|th|td)_open)$/;

function lastBlockWithParents(blocks: readonly Token[]): OpenBlock[] {
  const chain: OpenBlock[] = [];
  for (const [index, token] of blocks.entries()) {
    if (token.nesting < 0 || token.type === 'inline') continue;
    while ((chain.at(-1)?.token.level ?? -1) >= token.level) chain.pop();
    // A footnote has no line of its own, and starts with its first block.
    const line = (token.map ?? blocks[index + 1]?.map)?.[0];
    const isTableHead = token.type === 'tr_open' && line === chain.at(-1)?.line;
    if (line !== undefined && !isTableHead && !IMPLIED.test(token.type)) chain.push({ token, line, index });
  }
  return chain;
}
