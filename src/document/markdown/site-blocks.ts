import type { StateBlock } from 'markdown-it';

function lineAt({ src, bMarks, tShift, eMarks }: StateBlock, line: number): string {
  return src.slice((bMarks[line] ?? 0) + (tShift[line] ?? 0), eMarks[line]);
}

function indentAt({ sCount }: StateBlock, line: number): number {
  return sCount[line] ?? 0;
}

/** The rules are asked about every line, so they look at its first character before anything else. */
function opensWith(state: StateBlock, line: number, characters: string): boolean {
  const first = state.src.charAt((state.bMarks[line] ?? 0) + (state.tShift[line] ?? 0));
  return characters.includes(first) && indentAt(state, line) - state.blkIndent < 4;
}

const ADMONITION = /^(?:(?:!!!|\?\?\?\+?) ?(?=\w)|===[!+]{0,2} +(?="))/;

/** MkDocs' `!!! note`, `??? note` and `=== "Tab"`. What is indented below them is Markdown, and not code. */
export function takeAdmonition(state: StateBlock, line: number, endLine: number, silent: boolean): boolean {
  if (!opensWith(state, line, '!?=') || !ADMONITION.test(lineAt(state, line))) return false;
  const bodyLine = state.skipEmptyLines(line + 1);
  const bodyIndent = indentAt(state, line) + 4;
  if (bodyLine >= endLine || indentAt(state, bodyLine) < bodyIndent) return false;
  if (silent) return true;

  const label = lineAt(state, line).replace(ADMONITION, '').trim();
  const map = [line, line + 1];
  const opening = state.push('admonition_open', 'div', 1);
  opening.attrSet('class', 'admonition');
  Object.assign(state.push('paragraph_open', 'p', 1), { map, attrs: [['class', 'admonition-title']] });
  Object.assign(state.push('inline', '', 0), {
    map,
    content: /^[\w -]*"(.+)"$/.exec(label)?.[1] ?? label,
    children: [],
  });
  state.push('paragraph_close', 'p', -1);
  const { blkIndent } = state;
  state.blkIndent = bodyIndent;
  state.md.block.tokenize(state, bodyLine, endLine);
  state.blkIndent = blkIndent;
  state.push('admonition_close', 'div', -1);
  opening.map = [line, state.line];
  return true;
}

const CODE_NAME = String.raw`(?:highlight|code|code-?block|code-toggle|mermaid)`;
const CODE_OPENING = new RegExp(String.raw`^\{(?:%-?|\{[<%]) *${CODE_NAME}[ >%]`);
const CODE_CLOSING = new RegExp(String.raw`\{(?:%-? *end|\{[<%] *\/ ?)${CODE_NAME} *(?:-?%|[>%]\})\}\s*$`);

/** Code between Jekyll's `{% highlight %}` tags or Hugo's shortcodes for it. A tag that is never closed holds nothing. */
export function takeTemplateCode(state: StateBlock, line: number, endLine: number, silent: boolean): boolean {
  if (!opensWith(state, line, '{') || !CODE_OPENING.test(lineAt(state, line))) return false;
  let last = line;
  while (!CODE_CLOSING.test(lineAt(state, last))) {
    last++;
    if (last >= endLine || CODE_OPENING.test(lineAt(state, last))) return false;
  }
  if (silent) return true;
  const content = state.getLines(line, last + 1, state.blkIndent, true);
  Object.assign(state.push('code_block', 'code', 0), { content, map: [line, last + 1] });
  state.line = last + 1;
  return true;
}
