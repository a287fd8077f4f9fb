import MarkdownIt from 'markdown-it';
import footnote from 'markdown-it-footnote';
import type { Env, Token } from 'markdown-it';

export interface MarkdownLink {
  destination: string;
  text: string;
}

let renderer: InstanceType<typeof MarkdownIt> | undefined;
let linkReader: InstanceType<typeof MarkdownIt> | undefined;

/** CommonMark with tables and footnotes. Raw HTML is escaped, and links that could run script are left as text. */
export function renderHtml(body: string): string {
  renderer ??= new MarkdownIt({ html: false }).use(footnote);
  return renderer.render(body);
}

function createLinkReader(): InstanceType<typeof MarkdownIt> {
  const reader = new MarkdownIt({ html: true }).use(footnote);
  reader.normalizeLink = (destination) => destination;
  // Block structure is all that most of a body needs: `readLinks` parses inline text only where a link can be.
  reader.core.ruler.enableOnly(['normalize', 'block']);
  return reader;
}

/** The links and images of a body, in order, and the destinations of all its reference definitions. */
export function readLinks(body: string): { links: MarkdownLink[]; definitions: string[] } {
  const reader = (linkReader ??= createLinkReader());
  const env: Env = {};
  const links: MarkdownLink[] = [];
  for (const block of reader.parse(body, env)) {
    if (block.type !== 'inline' || !block.content.includes('[')) continue;
    const tokens: Token[] = [];
    reader.inline.parse(block.content, reader, env, tokens);
    collect(tokens, links);
  }
  return { links, definitions: Object.values(env.references ?? {}).map(({ href }) => href) };
}

function collect(tokens: readonly Token[], links: MarkdownLink[]): void {
  let open: MarkdownLink | undefined;
  for (const token of tokens) {
    if (token.type === 'link_open') links.push((open = { destination: String(token.attrGet('href')), text: '' }));
    else if (token.type === 'link_close') open = undefined;
    else if (open) open.text += plainText(token);
    if (token.type === 'image') links.push({ destination: String(token.attrGet('src')), text: plainText(token) });
  }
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
