import type { Env, Token } from 'markdown-it';
import { lazily } from '../../base/waiting.js';
import type { LocatedLink } from '../links/link.js';
import { templateLinks } from '../links/templates.js';
import { htmlLinks, LINK_ATTRIBUTES } from './html-links.js';
import { createBlockReader, envFor, normalised, parsedWindows, tokensIn, wikilinkOf } from './parser.js';
import { mayHoldLinks } from './prose.js';
import type { Window } from './windows.js';

/** A reader that gives, in place of each Markdown destination, its offset; and that notes where each HTML tag starts. */
const locator = lazily(() => {
  const reader = createBlockReader();
  const { parseLinkDestination } = reader.helpers;
  reader.helpers = {
    ...reader.helpers,
    parseLinkDestination: (text, start, end) => ({ ...parseLinkDestination(text, start, end), str: String(start) }),
  };
  reader.inline.State = class extends reader.inline.State {
    override push(type: string, tag: string, nesting: Token['nesting']): Token {
      const token = super.push(type, tag, nesting);
      if (type === 'html_inline') token.meta = { offset: this.pos };
      return token;
    }
  };
  return reader;
});

/** Where the destinations of a body's links are written, in order. That of a link by reference is in its definition. */
export function locateLinks(body: string): LocatedLink[] {
  const source = normalised(body);
  const env = envFor(body);
  const found: LocatedLink[] = [];
  const addMarkdown = (start: number) => {
    const end = locator().helpers.parseLinkDestination(source, start, source.length).pos;
    const bracket = source[start] === '<' ? 1 : 0;
    found.push({ syntax: 'markdown', start: start + bracket, written: body.slice(start + bracket, end - bracket) });
  };
  const noteDefinition = (label: string, shift: number) => {
    const definition = env.references?.[label];
    if (!definition?.href) return;
    addMarkdown(Number(definition.href) + shift);
    // A link that uses the definition has no destination of its own.
    definition.href = '';
  };
  for (const window of parsedWindows(locator(), source, env, noteDefinition)) {
    for (const link of linksInWindow(window, env)) {
      const { syntax, start, written } = link;
      if (start < window.start || start >= window.end) continue;
      if (syntax === 'markdown') addMarkdown(start + window.shift);
      else if (body.startsWith(written, start + window.shift)) found.push({ ...link, start: start + window.shift });
    }
  }
  return withoutOverlaps(found.sort((a, b) => a.start - b.start));
}

/** A template's tag may stand inside a destination of another kind. No text is rewritten twice. */
function withoutOverlaps(links: readonly LocatedLink[]): LocatedLink[] {
  let end = 0;
  return links.filter(({ start, written }) => {
    if (start < end) return false;
    end = start + written.length;
    return true;
  });
}

/**
 * What stands before a destination, in a block's text and in the body. Only the body has indents and `>` in it.
 * A `srcset` may go on in a new line after its quote or a comma.
 */
const OPENER = String.raw`\[(?=\[)|\{[{%]|${LINK_ATTRIBUTES}[ \t]*=|[,"][ \t]*\n[ \t>]*`;
const OPENER_IN_BLOCK = new RegExp(String.raw`\]\([ \t\n]*|${OPENER}`, 'gi');
const OPENER_IN_BODY = new RegExp(String.raw`\]\([ \t]*(?:\n[ \t>]*)?|${OPENER}`, 'gi');

/** A block's text has lost its indents and markers, but none of its openers, so it is walked in step with the window's. */
function* linksInWindow({ text, blocks }: Window, env: Env): Generator<LocatedLink> {
  const opener = new RegExp(OPENER_IN_BODY);
  let line = 0;
  let lineStart = 0;
  for (const block of blocks) {
    for (; block.map && line < block.map[0]; line++) {
      lineStart = text.indexOf('\n', lineStart) + 1;
      opener.lastIndex = lineStart;
    }
    if (!mayHoldLinks(block) && !(block.type === 'inline' && block.content.includes(']('))) continue;
    const links = [...linksInBlock(block, env), ...templateLinks(block.content)].sort((a, b) => b.start - a.start);
    const ends = Array.from(block.content.matchAll(OPENER_IN_BLOCK), (match) => match.index + match[0].length);
    for (const [at, end] of ends.entries()) {
      if (!opener.test(text)) break;
      // Each link belongs to the last opener before it.
      for (let link = links.at(-1); link && link.start < (ends[at + 1] ?? Infinity); link = links.at(-1)) {
        links.pop();
        yield { ...link, start: link.start - end + opener.lastIndex };
      }
    }
  }
}

/** With offsets in the block's text. A Markdown link has only its start. */
function linksInBlock(block: Token, env: Env): LocatedLink[] {
  return tokensIn(locator(), block, env).flatMap((token): LocatedLink[] => {
    const wikilink = wikilinkOf(token);
    if (wikilink) return [{ syntax: wikilink.syntax, start: wikilink.start, written: wikilink.destination }];
    if (token.type.startsWith('html_')) {
      const offset = Number(token.meta?.offset ?? 0);
      return htmlLinks(token.content).map(({ start, written }) => ({ syntax: 'html', start: offset + start, written }));
    }
    const start = Number(token.attrGet('href') ?? token.attrGet('src'));
    return start > 0 ? [{ syntax: 'markdown', start, written: '' }] : [];
  });
}
