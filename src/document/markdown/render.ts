import { slug } from 'github-slugger';
import { overLimit } from '../../base/errors.js';
import { lazily } from '../../base/waiting.js';
import { fileName } from '../keys.js';
import { targetOf } from '../links/link.js';
import { isReached, type LinkResolver, type Reach } from '../links/resolver.js';
import { urlFrom } from '../links/spelling.js';
import type { Wikilink } from '../links/wikilinks.js';
import { typeByExtension } from '../media-type.js';
import { moveFootnotesToEnd } from './footnotes.js';
import { gitHubMarkdown } from './github.js';
import { createParser, envFor, wikilinkOf } from './parser.js';
import { safeHtml } from './safe-html.js';

/** The renderer holds a few hundred bytes for each element, all at once. */
const MAX_MARKS = 500_000;
/** Each of these can start an element. */
const MARK = /\n|\||[*_`~]+|[[<>&\\]/g;

const renderer = lazily(() => {
  const parser = createParser().use(gitHubMarkdown);
  parser.core.ruler.at('footnote_tail', moveFootnotesToEnd);
  const { rules } = parser.renderer;
  rules.html_block = (tokens, at) => safeHtml(tokens[at]?.content ?? '');
  rules.html_inline = rules.html_block;
  rules.wikilink = (tokens, at) => String(tokens[at]?.info);
  return parser;
});

/** The body of the document at a key, as GitHub would show it, with its wikilinks resolved. It holds no script. */
export async function renderHtml(key: string, body: string, resolver: LinkResolver): Promise<string> {
  checkSize(body);
  const parser = renderer();
  const env = envFor(body);
  const blocks = parser.parse(body, env);
  const wikilinks = blocks
    .flatMap(({ children }) => children ?? [])
    .flatMap((token) => {
      const wikilink = wikilinkOf(token);
      const target = wikilink && targetOf(key, wikilink);
      return wikilink ? { token, wikilink, sought: target && { ...target, source: key } } : [];
    });
  await resolver.load(wikilinks.flatMap(({ sought }) => sought ?? []));
  for (const { token, wikilink, sought } of wikilinks)
    token.info = wikilinkHtml(key, wikilink, sought && resolver.reach(sought));
  return parser.renderer.render(blocks, parser.options, env);
}

/** `reach` is undefined for a place in the same document. An embed shows a picture, and links to anything else. */
function wikilinkHtml(key: string, { syntax, heading, text }: Wikilink, reach: Reach | undefined): string {
  const { escapeHtml } = renderer().utils;
  if (reach && !isReached(reach)) return `<span class="wikilink missing">${escapeHtml(text)}</span>`;
  const path = reach ? urlFrom(key, reach.to) : '';
  if (reach && syntax === 'embed' && typeByExtension(reach.to)?.startsWith('image/')) {
    const [size, width, height] = /^(\d+)(?:x(\d+))?$/.exec(text) ?? [];
    const sizes = (width ? ` width="${width}"` : '') + (height ? ` height="${height}"` : '');
    return `<img src="${escapeHtml(path)}" alt="${escapeHtml(size ? fileName(reach.to) : text)}"${sizes}>`;
  }
  const anchor = heading === '' ? '' : `#${encodeURIComponent(slug(heading))}`;
  return `<a href="${escapeHtml(path + anchor)}" class="wikilink">${escapeHtml(text)}</a>`;
}

function checkSize(body: string): void {
  const marks = new RegExp(MARK);
  for (let count = 1; marks.test(body); count++) {
    if (count <= MAX_MARKS) continue;
    const message = 'the body is over the limit for rendering, of 500,000 lines, table cells and inline marks';
    throw overLimit(`${message}; read its Markdown instead`, 'render_marks', MAX_MARKS);
  }
}
