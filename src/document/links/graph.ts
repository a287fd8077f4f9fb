export interface Edge {
  from: string;
  to: string;
}

// Mermaid reads a label as Markdown, so what would start a list, an emphasis or a link is syntax too.
const MERMAID_SYNTAX = /[^\w ./,\u0080-\uffff-]|^-|\b_|_\b|\.(?= |$)|(?<=www)\./g;

/** Draws links. Nodes are numbered, and titles appear only inside quotes, escaped, so that they stay text. */
export function drawGraph(
  format: 'mermaid' | 'dot',
  edges: readonly Edge[],
  titles: ReadonlyMap<string, string | null>,
): string {
  const names = [...new Set(edges.flatMap(({ from, to }) => [from, to]))];
  const nodes = new Map(names.map((name, at) => [name, `n${at}`]));
  const label = (name: string) => (titles.get(name)?.trim() || name).replace(/\s+/g, ' ');
  const arrows = (arrow: string) => [
    ...new Set(edges.map(({ from, to }) => `${nodes.get(from)} ${arrow} ${nodes.get(to)}`)),
  ];
  if (format === 'mermaid') {
    const escaped = (name: string) => label(name).replace(MERMAID_SYNTAX, (symbol) => `#${symbol.charCodeAt(0)};`);
    const lines = [...names.map((name) => `${nodes.get(name)}["${escaped(name)}"]`), ...arrows('-->')];
    return `flowchart LR\n${lines.map((line) => `  ${line}\n`).join('')}`;
  }
  const escaped = (name: string) => label(name).replace(/["\\]/g, '\\$&').replaceAll('&', '&amp;');
  const lines = [...names.map((name) => `${nodes.get(name)} [label="${escaped(name)}"]`), ...arrows('->')];
  return `digraph links {\n${lines.map((line) => `  ${line};\n`).join('')}}\n`;
}
