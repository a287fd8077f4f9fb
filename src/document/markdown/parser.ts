import MarkdownIt, { type Env, type Token } from 'markdown-it';
import footnote from 'markdown-it-footnote';
import { PairSet } from '../../base/collections.js';
import { overLimit, type SheafError } from '../../base/errors.js';
import { inPieces } from '../text.js';
import { needsWindows, type Window, windowsOf } from './windows.js';

export interface MarkdownLink {
  destination: string;
  text: string;
}

/** A destination in a body: `written` is its text from `start` on, without any angle brackets. */
export interface WrittenDestination {
  start: number;
  written: string;
}

type Parser = InstanceType<typeof MarkdownIt>;

export const MAX_LINKS = 1_000_000;

let linkReader: Parser | undefined;
let locator: Parser | undefined;

function createLinkReader(): Parser {
  const reader = new MarkdownIt({ html: true }).use(footnote);
  reader.normalizeLink = (destination) => destination;
  reader.validateLink = () => true;
  // The links in an inline footnote then count as those of its paragraph.
  reader.inline.ruler.disable('footnote_inline');
  // Block structure is all that most of a body needs: inline text is parsed only where a link can be.
  reader.core.ruler.enableOnly(['block']);
  return reader;
}

/** The body as the parser wants it, with every character at its old offset. */
function normalised(body: string): string {
  if (!/[\r\0]/.test(body)) return body;
  return inPieces(body, (piece) => piece.replaceAll('\r\n', ' \n').replaceAll('\r', '\n').replaceAll('\0', '\ufffd'));
}

function tooManyLinks(): SheafError {
  return overLimit('the document is over the limit of 1,000,000 links', 'links', MAX_LINKS);
}

/**
 * The windows of a body. A link may come before its definition, so `env` has them all by the first window.
 * `onDefinition` hears of each as soon as it is read, with the shift of its window.
 */
function* parsedWindows(
  reader: Parser,
  source: string,
  env: Env,
  onDefinition?: (label: string, shift: number) => void,
): Generator<Window> {
  const parse = (text: string, shift: number) => {
    delete env.tableCellBudget;
    const blocks = reader.parse(text, env);
    for (const { type, meta } of blocks)
      if (type === 'reference_definition') onDefinition?.(String(meta?.label), shift);
    return blocks;
  };
  if (needsWindows(source) && source.includes(']:')) {
    let definitions = 0;
    for (const { blocks } of windowsOf(source, parse)) {
      definitions += blocks.filter(({ type }) =>
        /^(?:reference_definition|footnote_reference_open)$/.test(type),
      ).length;
      if (definitions > MAX_LINKS) throw tooManyLinks();
    }
  }
  yield* windowsOf(source, parse);
}

/** The links and images of a body, in order, each once. */
export function readLinks(body: string): MarkdownLink[] {
  linkReader ??= createLinkReader();
  const env: Env = {};
  const links: MarkdownLink[] = [];
  const found = new PairSet();
  for (const { blocks } of parsedWindows(linkReader, normalised(body), env)) {
    for (const block of blocks)
      for (const link of linksIn(linkReader, block, env)) if (found.add(link.destination, link.text)) links.push(link);
    if (links.length > MAX_LINKS) throw tooManyLinks();
  }
  return links;
}

function linksIn(reader: Parser, block: Token, env: Env): MarkdownLink[] {
  if (block.type !== 'inline' || !block.content.includes('[')) return [];
  const tokens: Token[] = [];
  reader.inline.parse(block.content, reader, env, tokens);
  const links: MarkdownLink[] = [];
  let open: MarkdownLink | undefined;
  for (const token of tokens) {
    if (token.type === 'link_open') {
      open = { destination: String(token.attrGet('href')), text: '' };
      links.push(open);
    } else if (token.type === 'link_close') open = undefined;
    else if (open) open.text += plainText(token);
    if (token.type === 'image') links.push({ destination: String(token.attrGet('src')), text: plainText(token) });
  }
  return links;
}

function plainText({ type, content, children }: Token): string {
  if (children) return children.map(plainText).join('');
  if (type === 'softbreak' || type === 'hardbreak') return ' ';
  return type === 'html_inline' ? '' : content;
}

/** A destination as written, with its backslash escapes and entities resolved. */
export function unescapeDestination(written: string): string {
  linkReader ??= createLinkReader();
  return linkReader.utils.unescapeAll(written);
}

/** A link reader that gives, in place of each destination, its offset in the text that was being parsed. */
function createLocator(): Parser {
  const reader = createLinkReader();
  const { parseLinkDestination } = reader.helpers;
  reader.helpers = {
    ...reader.helpers,
    parseLinkDestination: (text, start, end) => ({ ...parseLinkDestination(text, start, end), str: String(start) }),
  };
  return reader;
}

/** Where the destinations of inline links, images and reference definitions are written, in order. */
export function* locateDestinations(body: string): Generator<WrittenDestination> {
  locator ??= createLocator();
  const source = normalised(body);
  const env: Env = {};
  const starts: number[] = [];
  const noteDefinition = (label: string, shift: number) => {
    const definition = env.references?.[label];
    if (!definition?.href) return;
    starts.push(Number(definition.href) + shift);
    // A link that uses the definition has no destination of its own.
    definition.href = '';
  };
  for (const window of parsedWindows(locator, source, env, noteDefinition)) {
    for (const start of inlineDestinations(locator, window, env))
      if (start >= window.start && start < window.end) starts.push(start + window.shift);
  }
  for (const start of starts.sort((a, b) => a - b)) {
    const end = locator.helpers.parseLinkDestination(source, start, source.length).pos;
    const bracket = source[start] === '<' ? 1 : 0;
    yield { start: start + bracket, written: body.slice(start + bracket, end - bracket) };
  }
}

/** A block's text has lost its indents and markers, but none of its `](`, so it is walked in step with the window's. */
function* inlineDestinations(reader: Parser, { text, blocks }: Window, env: Env): Generator<number> {
  const opener = /\]\([ \t]*(?:\n[ \t>]*)?/g;
  let line = 0;
  let lineStart = 0;
  for (const block of blocks) {
    for (; block.map && line < block.map[0]; line++) {
      lineStart = text.indexOf('\n', lineStart) + 1;
      opener.lastIndex = lineStart;
    }
    if (block.type !== 'inline' || !block.content.includes('](')) continue;
    const offsets = new Set(linksIn(reader, block, env).map(({ destination }) => Number(destination)));
    for (const match of block.content.matchAll(/\]\([ \t\n]*/g))
      if (opener.test(text) && offsets.has(match.index + match[0].length)) yield opener.lastIndex;
  }
}
