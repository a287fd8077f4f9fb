import type { LinkSyntax, LocatedLink } from './link.js';

const ARGUMENT = String.raw`(?:["\x60](?<quoted>[^"\x60\n{}]+)["\x60]|(?<bare>[\w./#-]+)(?=\s|[>%]\}))`;
const TAG_END = String.raw`(?<bare>[^\s%{}"'](?:[^\n%{}]{0,1024}?[^\s%{}])??) {0,8}-?%\}`;

/** A post is named like a page in a wikilink: by its file's name, wherever that is. */
const TAGS: [LinkSyntax, RegExp][] = [
  ['hugo', new RegExp(String.raw`\{\{[<%]\s*(?:rel)?ref\s+(?:path=)?${ARGUMENT}`, 'dg')],
  // With no space after its `<`, the shortcode is an HTML tag, and its `src` is read as such.
  ['hugo', new RegExp(String.raw`\{\{(?:<\s|%)\s*figure(?=\s)[^{}]*?\ssrc=${ARGUMENT}`, 'dg')],
  ['jekyll', new RegExp(String.raw`\{%-?\s*link\s+${TAG_END}`, 'dg')],
  ['wiki', new RegExp(String.raw`\{%-?\s*post_url\s+${TAG_END}`, 'dg')],
];
/** Text that is only shown: a code span, or what Jekyll leaves raw. A shortcode's own backticks open no span. */
const SHOWN_OR_SHORTCODE = /`+[^`]*`+|\{%-?\s*raw\s*-?%\}[^]*?(?:\{%-?\s*endraw\s*-?%\}|$)|\{\{[<%][^{}]*\}\}/g;

export function mayHoldTemplates(text: string): boolean {
  return text.includes('{{') || text.includes('{%');
}

/** The paths in the Hugo shortcodes and Jekyll tags of a block's text. Both are filled in before Markdown is read. */
export function templateLinks(text: string): LocatedLink[] {
  if (!mayHoldTemplates(text)) return [];
  const live = text.replace(SHOWN_OR_SHORTCODE, (part) => (part.startsWith('{{') ? part : ' '.repeat(part.length)));
  return TAGS.flatMap(([syntax, tag]) =>
    Array.from(live.matchAll(tag), ({ indices }) => {
      const [start, end] = indices?.groups?.quoted ?? indices?.groups?.bare ?? [0, 0];
      const isUnquoted = syntax === 'hugo' && !indices?.groups?.quoted;
      return { syntax, start, written: text.slice(start, end), isUnquoted };
    }),
  );
}
