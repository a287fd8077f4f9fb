import Slugger from 'github-slugger';
import type { StateCore, StateInline, Token } from 'markdown-it';
import { type Parser, plainText } from './parser.js';

/** What GitHub adds to Markdown when it shows it: bare URLs, `~struck~` text, alerts, task lists and the ids of headings. */
export function gitHubMarkdown(parser: Parser): void {
  parser.set({ linkify: true });
  // A guess at a bare host name would make a link of `README.md`.
  parser.linkify.set({ fuzzyLink: false }).add('www.', {
    validate: (text, start) =>
      /^[\w-]+(?:\.[\w-]+)+(?:[:/?#][^\s<]*[^\s<?!.,:;*_~'")])?/.exec(text.slice(start, start + 2048))?.[0].length ?? 0,
    normalize(match) {
      match.url = `http://${match.url}`;
    },
  });
  parser.inline.ruler.after('strikethrough', 'lone_tilde', takeLoneTilde);
  parser.inline.ruler2.after('strikethrough', 'lone_tilde', strikeBetweenTildes);
  parser.core.ruler.after('block', 'alerts', markAlerts);
  parser.core.ruler.after('inline', 'tasks', markTasks);
  parser.core.ruler.push('heading_ids', nameHeadings);
  parser.renderer.rules.checkbox = (tokens, at) =>
    `<input type="checkbox" class="task-list-item-checkbox" disabled${tokens[at]?.info === ' ' ? '' : ' checked'}>`;
}

/** The mark by which the parser pairs single tildes. It is no character's code, so one never closes `~~`. */
const LONE_TILDE = -1;

function takeLoneTilde(state: StateInline, silent: boolean): boolean {
  if (silent || state.src[state.pos] !== '~') return false;
  const { length, can_open: open, can_close: close } = state.scanDelims(state.pos, true);
  if (length > 1) return false;
  state.push('text', '', 0).content = '~';
  state.delimiters.push({ marker: LONE_TILDE, length: 0, token: state.tokens.length - 1, end: -1, open, close });
  state.pos++;
  return true;
}

function strikeBetweenTildes({ tokens, delimiters, tokens_meta: nested }: StateInline): void {
  for (const marks of [delimiters, ...nested.map((inner) => inner?.delimiters ?? [])]) {
    for (const { marker, token, end } of marks) {
      const [opening, closing] = [tokens[token], tokens[marks[end]?.token ?? -1]];
      if (marker !== LONE_TILDE || !opening || !closing) continue;
      Object.assign(opening, { type: 's_open', tag: 's', nesting: 1, content: '' });
      Object.assign(closing, { type: 's_close', tag: 's', nesting: -1, content: '' });
    }
  }
}

const ALERT = /^\[!(note|tip|important|warning|caution)\][+-]?(?:[ \t]+(.*))?(?:\n|$)/i;

/** A quotation that opens with `[!NOTE]`. As in Obsidian, a title may follow on that line. */
function markAlerts(state: StateCore): void {
  const token = (type: string, tag: string, nesting: Token['nesting'], more: Partial<Token> = {}) =>
    Object.assign(new state.Token(type, tag, nesting), { block: true }, more);
  const tokens: Token[] = [];
  const quotations: Token[] = [];
  for (const [at, each] of state.tokens.entries()) {
    tokens.push(each);
    if (each.type === 'blockquote_close') each.tag = quotations.pop()?.tag ?? each.tag;
    if (each.type !== 'blockquote_open') continue;
    quotations.push(each);
    const [opening, text, closing] = state.tokens.slice(at + 1, at + 4);
    const [marker, name = '', ownTitle] = (opening?.type === 'paragraph_open' && ALERT.exec(text?.content ?? '')) || [];
    if (marker === undefined || !opening || !text || !closing) continue;
    const kind = name.toLowerCase();
    each.tag = 'div';
    each.attrSet('class', `markdown-alert markdown-alert-${kind}`);
    text.content = text.content.slice(marker.length);
    opening.hidden = text.content === '';
    closing.hidden = opening.hidden;
    tokens.push(
      token('paragraph_open', 'p', 1, { attrs: [['class', 'markdown-alert-title']] }),
      token('inline', '', 0, { content: ownTitle || kind.charAt(0).toUpperCase() + kind.slice(1), children: [] }),
      token('paragraph_close', 'p', -1),
    );
  }
  state.tokens = tokens;
}

function markTasks(state: StateCore): void {
  const { tokens } = state;
  for (const [at, item] of tokens.entries()) {
    if (item.type !== 'list_item_open' || tokens[at + 1]?.type !== 'paragraph_open') continue;
    const { content = '', children } = tokens[at + 2] ?? {};
    const [box, tick = ''] = /^\[([ xX])\](?=\s)/.exec(content) ?? [];
    const first = children?.[0];
    if (box === undefined || !first?.content.startsWith(box)) continue;
    first.content = first.content.slice(box.length);
    children?.unshift(Object.assign(new state.Token('checkbox', 'input', 0), { info: tick }));
    item.attrSet('class', 'task-list-item');
  }
}

function nameHeadings({ tokens }: StateCore): void {
  const slugger = new Slugger();
  for (const [at, heading] of tokens.entries()) {
    const text = heading.type === 'heading_open' ? tokens[at + 1] : undefined;
    const id = text && slugger.slug(plainText(text));
    if (id) heading.attrSet('id', id);
  }
}
