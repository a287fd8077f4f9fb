import MarkdownIt, { type Env, type Token } from 'markdown-it';
import footnote from 'markdown-it-footnote';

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

let renderer: Parser | undefined;
let linkReader: Parser | undefined;
let locator: Parser | undefined;

/** CommonMark with tables and footnotes. Raw HTML is escaped, and links that could run script are left as text. */
export function renderHtml(body: string): string {
  renderer ??= new MarkdownIt({ html: false }).use(footnote);
  return renderer.render(body);
}

function createLinkReader(): Parser {
  const reader = new MarkdownIt({ html: true }).use(footnote);
  reader.normalizeLink = (destination) => destination;
  reader.validateLink = () => true;
  // The links in an inline footnote then count as those of its paragraph.
  reader.inline.ruler.disable('footnote_inline');
  // Block structure is all that most of a body needs: inline text is parsed only where a link can be.
  reader.core.ruler.enableOnly(['normalize', 'block']);
  return reader;
}

/** The links and images of a body, in order. */
export function readLinks(body: string): MarkdownLink[] {
  const reader = (linkReader ??= createLinkReader());
  const env: Env = {};
  return reader.parse(body, env).flatMap((block) => linksIn(reader, block, env));
}

function linksIn(reader: Parser, block: Token, env: Env): MarkdownLink[] {
  if (block.type !== 'inline' || !block.content.includes('[')) return [];
  const tokens: Token[] = [];
  reader.inline.parse(block.content, reader, env, tokens);
  const links: MarkdownLink[] = [];
  let open: MarkdownLink | undefined;
  for (const token of tokens) {
    if (token.type === 'link_open') links.push((open = { destination: String(token.attrGet('href')), text: '' }));
    else if (token.type === 'link_close') open = undefined;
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
  return (linkReader ??= createLinkReader()).utils.unescapeAll(written);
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
export function locateDestinations(body: string): WrittenDestination[] {
  const reader = (locator ??= createLocator());
  // The parser would drop each CR, and so shift the offsets.
  const source = body.replaceAll('\r\n', ' \n').replaceAll('\r', '\n').replaceAll('\0', '\ufffd');
  const env: Env = {};
  const blocks = reader.parse(source, env);
  const starts: number[] = [];
  for (const definition of Object.values(env.references ?? {})) {
    starts.push(Number(definition.href));
    // A link that uses the definition has no destination of its own.
    definition.href = '';
  }
  // A block's text has lost its indents and markers, but none of its `](`, so the two are walked in step.
  const opener = /\]\([ \t]*(?:\n[ \t>]*)?/g;
  let [line, lineStart] = [0, 0];
  for (const block of blocks) {
    while (block.map && line < block.map[0]) {
      opener.lastIndex = lineStart = source.indexOf('\n', lineStart) + 1;
      line++;
    }
    if (block.type !== 'inline' || !block.content.includes('](')) continue;
    const offsets = new Set(linksIn(reader, block, env).map(({ destination }) => Number(destination)));
    for (const { index, 0: text } of block.content.matchAll(/\]\([ \t\n]*/g))
      if (opener.test(source) && offsets.has(index + text.length)) starts.push(opener.lastIndex);
  }
  return starts
    .sort((a, b) => a - b)
    .map((start) => {
      const end = reader.helpers.parseLinkDestination(source, start, source.length).pos;
      const bracket = source[start] === '<' ? 1 : 0;
      return { start: start + bracket, written: body.slice(start + bracket, end - bracket) };
    });
}
