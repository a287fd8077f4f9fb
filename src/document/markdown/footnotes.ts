import type { StateCore, Token } from 'markdown-it';

/** What the footnote plugin notes about each footnote that is used. */
interface Footnote {
  label?: string;
  count?: number;
  /** The text of a footnote that is written inline. */
  content?: string;
  tokens?: Token[];
}

/** Stands in for the plugin's own step, which copies the whole document once for each footnote. */
export function moveFootnotesToEnd(state: StateCore): void {
  const footnotes = state.env.footnotes as { list?: Footnote[] } | undefined;
  if (!footnotes) return;
  const { text, definitions } = takeDefinitions(state.tokens);
  state.tokens = text;
  if (!footnotes.list) return;

  const token = (type: string, nesting: Token['nesting'], more: Partial<Token> = {}) =>
    Object.assign(new state.Token(type, '', nesting), more);
  const paragraph = (content: string, children: Token[]) => [
    token('paragraph_open', 1, { tag: 'p', block: true }),
    token('inline', 0, { content, children }),
    token('paragraph_close', -1, { tag: 'p', block: true }),
  ];
  const items = footnotes.list.flatMap(({ label, count, content = '', tokens }, id) => {
    const blocks = tokens ? paragraph(content, tokens) : (definitions.get(label) ?? []);
    const backLinks = Array.from({ length: count || 1 }, (_, subId) =>
      token('footnote_anchor', 0, { meta: { id, subId, label } }),
    );
    const split = blocks.at(-1)?.type === 'paragraph_close' ? -1 : blocks.length;
    const opening = token('footnote_open', 1, { meta: { id, label } });
    return [opening, ...blocks.slice(0, split), ...backLinks, ...blocks.slice(split), token('footnote_close', -1)];
  });
  state.tokens = [...text, token('footnote_block_open', 1), ...items, token('footnote_block_close', -1)];
}

function takeDefinitions(tokens: readonly Token[]) {
  const text: Token[] = [];
  const definitions = new Map<unknown, Token[]>();
  const open: Token[][] = [];
  for (const token of tokens) {
    if (token.type === 'footnote_reference_open') {
      const blocks: Token[] = [];
      definitions.set(token.meta?.label, blocks);
      open.push(blocks);
    } else if (token.type === 'footnote_reference_close') open.pop();
    else (open.at(-1) ?? text).push(token);
  }
  return { text, definitions };
}
