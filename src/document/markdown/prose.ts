import type { Env, Token } from 'markdown-it';
import { PairSet } from '../../base/collections.js';
import { lazily } from '../../base/waiting.js';
import type { LinkSyntax, WrittenLink } from '../links/link.js';
import { mayHoldTemplates, templateLinks } from '../links/templates.js';
import { htmlLinks, LINK_ATTRIBUTES } from './html-links.js';
import {
  blockReader,
  envFor,
  MAX_LINKS,
  normalised,
  parsedWindows,
  plainText,
  tokensIn,
  tooManyLinks,
  unescapeDestination,
  wikilinkOf,
} from './parser.js';

/** What the text of a body says about the rest of the bundle. */
export interface Prose {
  /** In order, each once. */
  links: WrittenLink[];
  /** The definitions that no link uses. They are no links, but a move keeps them right. */
  mentions: WrittenLink[];
  /** Each `#tag`, once. */
  tags: string[];
}

const MAX_TAGS = 10_000;
const MAX_TAG_LENGTH = 256;

/** These tell quickly where there is nothing to find. */
const MAY_HOLD_ADDRESS = new RegExp(String.raw`${LINK_ATTRIBUTES}\s*=`, 'i');
const MAY_HOLD_LINK = new RegExp(String.raw`\][(:]|\[\[|\{[{%]|${MAY_HOLD_ADDRESS.source}`, 'i');
const MAY_HOLD_TAG = /(?<![^\s*_~|>])#[^\s#]/;

export function mayHoldTags(text: string): boolean {
  return MAY_HOLD_TAG.test(text);
}

export function mayHoldLinks({ type, content }: Token): boolean {
  if (type !== 'inline' && type !== 'html_block') return false;
  return content.includes('[') || MAY_HOLD_ADDRESS.test(content) || mayHoldTemplates(content);
}

export const NO_PROSE: Prose = { links: [], mentions: [], tags: [] };

export function readProse(body: string): Prose {
  const hasTags = mayHoldTags(body);
  if (!hasTags && !MAY_HOLD_LINK.test(body)) return NO_PROSE;
  const reader = blockReader();
  const env = envFor(body);
  const links: WrittenLink[] = [];
  const tags = new Set<string>();
  const found: Partial<Record<LinkSyntax, PairSet>> = {};
  const add = (link: WrittenLink) => {
    found[link.syntax] ??= new PairSet();
    if (found[link.syntax]?.add(link.destination, link.text)) links.push(link);
  };
  for (const { blocks } of parsedWindows(reader, normalised(body), env)) {
    for (const block of blocks) {
      const isTagged = hasTags && block.type === 'inline' && mayHoldTags(block.content);
      if (!isTagged && !mayHoldLinks(block)) continue;
      const tokens = tokensIn(reader, block, env);
      for (const link of linksAmong(tokens)) add(link);
      for (const { syntax, written } of templateLinks(block.content)) add({ syntax, destination: written, text: '' });
      if (isTagged) for (const tag of tagsAmong(tokens)) if (tags.size < MAX_TAGS) tags.add(tag);
    }
    if (links.length > MAX_LINKS) throw tooManyLinks();
  }
  const mentions = unusedDefinitions(env, links);
  if (links.length + mentions.length > MAX_LINKS) throw tooManyLinks();
  return { links, mentions, tags: [...tags] };
}

function unusedDefinitions({ references }: Env, links: readonly WrittenLink[]): WrittenLink[] {
  if (!references) return [];
  const unused = new Set(Object.values(references).map(({ href }) => href));
  for (const { syntax, destination } of links) if (syntax === 'markdown') unused.delete(destination);
  return Array.from(unused, (destination) => ({ syntax: 'markdown', destination, text: '' }));
}

function linksAmong(tokens: readonly Token[]): WrittenLink[] {
  const links: WrittenLink[] = [];
  let open: WrittenLink | undefined;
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
/** An attribute list, such as `{ #id .wide }` or `{: #id }`, or a template's tag. */
const BRACED_SYNTAX = /\{(?:[:%{]|[ \t]*(?:[#.]|[\w-]+=))[^{}]*\}/g;

function tagsAmong(tokens: readonly Token[]): string[] {
  const tags = [];
  let isInLink = false;
  for (const [at, { type, content }] of tokens.entries()) {
    if (type === 'link_open' || type === 'link_close') isInLink = type === 'link_open';
    if (type !== 'text' || isInLink || !content.includes('#')) continue;
    const before = tokens[at - 1];
    const startsWord = !before || before.nesting === 1 || before.type.endsWith('break');
    const text = content.includes('{') ? content.replace(BRACED_SYNTAX, '{}') : content;
    // Unicode classes are slow to compile, and ASCII text never needs them.
    const patterns = /[^ -~]/.test(content) ? tagPatterns() : ASCII_PATTERNS;
    for (const { 1: written = '', index } of text.matchAll(patterns.tag)) {
      const tag = written.replace(/(?<!\/)\/+$/, '');
      if ((index > 0 || startsWord) && tag.length <= MAX_TAG_LENGTH && patterns.letter.test(tag)) tags.push(tag);
    }
  }
  return tags;
}
