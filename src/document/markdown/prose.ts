import type { Token } from 'markdown-it';
import { PairSet } from '../../base/collections.js';
import { lazily } from '../../base/waiting.js';
import type { WrittenLink } from '../links/link.js';
import { htmlLinks } from './html-links.js';
import {
  blockReader,
  inlineTokens,
  MAX_LINKS,
  normalised,
  parsedWindows,
  plainText,
  tooManyLinks,
  unescapeDestination,
  wikilinkOf,
} from './parser.js';

/** What the text of a body says about the rest of the bundle. */
export interface Prose {
  /** In order, each once. */
  links: WrittenLink[];
  /** Each `#tag`, once. */
  tags: string[];
}

const MAX_TAGS = 10_000;
const MAX_TAG_LENGTH = 256;

/** These tell quickly where there is nothing to find. */
const MAY_HOLD_LINK = /\][(:]|\[\[|(?:href|src)\s*=/i;
const MAY_HOLD_TAG = /(?<![^\s*_~|>])#[^\s#]/;

export function mayHoldTags(text: string): boolean {
  return MAY_HOLD_TAG.test(text);
}

export function mayHoldLinks({ type, content }: Token): boolean {
  return (type === 'inline' && content.includes('[')) || (isText(type) && /(?:href|src)\s*=/i.test(content));
}

function isText(type: string): boolean {
  return type === 'inline' || type === 'html_block';
}

export function readProse(body: string): Prose {
  const hasTags = mayHoldTags(body);
  if (!hasTags && !MAY_HOLD_LINK.test(body)) return { links: [], tags: [] };
  const reader = blockReader();
  const env = {};
  const links: WrittenLink[] = [];
  const tags = new Set<string>();
  const found = { markdown: new PairSet(), html: new PairSet(), wiki: new PairSet(), embed: new PairSet() };
  for (const { blocks } of parsedWindows(reader, normalised(body), env)) {
    for (const block of blocks) {
      const isTagged = hasTags && block.type === 'inline' && mayHoldTags(block.content);
      if (!isTagged && !mayHoldLinks(block)) continue;
      const tokens = block.type === 'inline' ? inlineTokens(reader, block.content, env) : [block];
      for (const link of linksAmong(tokens)) if (found[link.syntax].add(link.destination, link.text)) links.push(link);
      if (isTagged) for (const tag of tagsAmong(tokens)) if (tags.size < MAX_TAGS) tags.add(tag);
    }
    if (links.length > MAX_LINKS) throw tooManyLinks();
  }
  return { links, tags: [...tags] };
}

type BodyLink = WrittenLink & { syntax: 'markdown' | 'html' | 'wiki' | 'embed' };

function linksAmong(tokens: readonly Token[]): BodyLink[] {
  const links: BodyLink[] = [];
  let open: BodyLink | undefined;
  for (const token of tokens) {
    if (token.type === 'link_open') {
      open = { syntax: 'markdown', destination: String(token.attrGet('href')), text: '' };
      links.push(open);
    } else if (token.type === 'link_close') open = undefined;
    else if (open) open.text += plainText(token);
    const wikilink = wikilinkOf(token);
    if (wikilink) links.push({ syntax: wikilink.syntax, destination: wikilink.destination, text: wikilink.text });
    else if (token.type === 'image')
      links.push({ syntax: 'markdown', destination: String(token.attrGet('src')), text: plainText(token) });
    else if (token.type.startsWith('html_')) {
      for (const { written, text } of htmlLinks(token.content))
        links.push({ syntax: 'html', destination: unescapeDestination('html', written), text });
    }
  }
  return links;
}

/** After white space, or at the start of a line, a cell or an emphasis. It is more than a number. */
const tagPatterns = lazily(() => {
  const letter = String.raw`\p{L}\p{Extended_Pictographic}`;
  return {
    tag: new RegExp(String.raw`(?<!\S)#([${letter}\p{N}\p{M}\u200d_/-]+)`, 'gu'),
    letter: new RegExp(`[${letter}]`, 'u'),
  };
});
const ASCII_PATTERNS = { tag: /(?<!\S)#([\w/-]+)/g, letter: /[a-z]/i };

function tagsAmong(tokens: readonly Token[]): string[] {
  const tags = [];
  let isInLink = false;
  for (const [at, { type, content }] of tokens.entries()) {
    if (type === 'link_open' || type === 'link_close') isInLink = type === 'link_open';
    if (type !== 'text' || isInLink || !content.includes('#')) continue;
    const before = tokens[at - 1];
    const startsWord = !before || before.nesting === 1 || before.type.endsWith('break');
    // Unicode classes are slow to compile, and ASCII text never needs them.
    const patterns = /[^ -~]/.test(content) ? tagPatterns() : ASCII_PATTERNS;
    for (const { 1: written = '', index } of content.matchAll(patterns.tag)) {
      const tag = written.replace(/(?<!\/)\/+$/, '');
      if ((index > 0 || startsWord) && tag.length <= MAX_TAG_LENGTH && patterns.letter.test(tag)) tags.push(tag);
    }
  }
  return tags;
}
