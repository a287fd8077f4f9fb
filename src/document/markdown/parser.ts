import MarkdownIt, { type Env, type StateInline, type Token } from 'markdown-it';
import footnote from 'markdown-it-footnote';
import { overLimit, type SheafError } from '../../base/errors.js';
import { lazily } from '../../base/waiting.js';
import { type Wikilink, wikilinkAt } from '../links/wikilinks.js';
import { inPieces } from '../text.js';
import { withoutVerbatimText } from './html-links.js';
import { takeAdmonition, takeTemplateCode } from './site-blocks.js';
import { needsWindows, type Window, windowsOf } from './windows.js';

export type Parser = InstanceType<typeof MarkdownIt>;

export const MAX_LINKS = 1_000_000;

/** The one Markdown that Sheaf reads: CommonMark with tables, footnotes, raw HTML, wikilinks and site generators' blocks. */
export function createParser(): Parser {
  const parser = new MarkdownIt({ html: true }).use(footnote);
  parser.inline.ruler.before('link', 'wikilink', takeWikilink);
  const mayInterrupt = { alt: ['paragraph', 'reference', 'blockquote', 'list'] };
  parser.block.ruler.after('fence', 'admonition', takeAdmonition, mayInterrupt);
  parser.block.ruler.after('fence', 'template_code', takeTemplateCode, mayInterrupt);
  return parser;
}

/** What the parser needs to know of a whole body, whichever part of it is being read. */
export function envFor(body: string): Env {
  return { hasShortcodes: body.includes('{{<') };
}

const TOML_PAIR_BELOW = /[ \t]*\n[ \t]*[\w.-]+ *=/y;

/** Any of Hugo's shortcodes may hold TOML, in which `[[menu.main]]` opens a table. */
function isTomlTable({ src, env }: StateInline, { end }: Wikilink): boolean {
  TOML_PAIR_BELOW.lastIndex = end;
  return env.hasShortcodes === true && TOML_PAIR_BELOW.test(src);
}

function takeWikilink(state: StateInline, silent: boolean): boolean {
  const { src, pos } = state;
  // Inside the text of a Markdown link, which is what a silent call is about, brackets are only text.
  if (silent || state.linkLevel > 0 || !src.startsWith('[[', src[pos] === '!' ? pos + 1 : pos)) return false;
  const wikilink = wikilinkAt(src, pos);
  if (!wikilink || wikilink.end > state.posMax || isTomlTable(state, wikilink)) return false;
  Object.assign(state.push('wikilink', '', 0), { content: wikilink.text, meta: wikilink });
  state.pos = wikilink.end;
  return true;
}

export function wikilinkOf({ type, meta }: Token): Wikilink | undefined {
  return type === 'wikilink' ? (meta as unknown as Wikilink) : undefined;
}

/** A parser that reads only blocks, and leaves destinations as they are. */
export function createBlockReader(): Parser {
  const reader = createParser();
  reader.normalizeLink = (destination) => destination;
  reader.validateLink = () => true;
  // The links in an inline footnote then count as those of its paragraph.
  reader.inline.ruler.disable('footnote_inline');
  // Block structure is all that most of a body needs: inline text is parsed only where a link or a tag can be.
  reader.core.ruler.enableOnly(['block']);
  return reader;
}

export const blockReader = lazily(createBlockReader);

export function inlineTokens(reader: Parser, text: string, env: Env): Token[] {
  const tokens: Token[] = [];
  reader.inline.parse(text, reader, env, tokens);
  return tokens;
}

/** The parts of a block. Many tools read Markdown inside HTML, so there its tokens follow the block itself. */
export function tokensIn(reader: Parser, block: Token, env: Env): Token[] {
  if (block.type === 'inline') return inlineTokens(reader, block.content, env);
  if (!block.content.includes('[')) return [block];
  const markdown = inlineTokens(reader, withoutVerbatimText(block.content), env);
  return [block, ...markdown.filter(({ type }) => type !== 'html_inline')];
}

export function plainText({ type, content, children }: Token): string {
  if (children) return children.map(plainText).join('');
  if (type === 'softbreak' || type === 'hardbreak') return ' ';
  return type === 'html_inline' ? '' : content;
}

/** A destination with its entities resolved, and in Markdown its backslash escapes. */
export function unescapeDestination(syntax: 'markdown' | 'html', written: string): string {
  if (!/[&\\]/.test(written)) return written;
  return blockReader().utils.unescapeAll(syntax === 'html' ? written.replaceAll('\\', '\\\\') : written);
}

/** The body as the parser wants it, with every character at its old offset. */
export function normalised(body: string): string {
  if (!/[\r\0]/.test(body)) return body;
  return inPieces(body, (piece) => piece.replaceAll('\r\n', ' \n').replaceAll('\r', '\n').replaceAll('\0', '\ufffd'));
}

export function tooManyLinks(): SheafError {
  return overLimit('the document is over the limit of 1,000,000 links', 'links', MAX_LINKS);
}

/**
 * The windows of a body. A link may come before its definition, so `env` has them all by the first window.
 * `onDefinition` hears of each as soon as it is read, with the shift of its window.
 */
export function* parsedWindows(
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
