import { createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff';
import { splitLines } from './text.js';

// The search for the shortest diff takes time that grows with the square of this.
const MAX_EDITED_LINES = 4000;

interface Side {
  name: string;
  text: string;
}

/** Empty where the texts are equal. Texts that differ almost everywhere give one hunk that replaces the whole. */
export function unifiedDiff(a: Side, b: Side): string {
  if (a.text === b.text) return '';
  const options = { context: 3, maxEditLength: MAX_EDITED_LINES, headerOptions: FILE_HEADERS_ONLY };
  return createTwoFilesPatch(a.name, b.name, a.text, b.text, undefined, undefined, options) ?? replacement(a, b);
}

function replacement(a: Side, b: Side): string {
  const [old, added] = [splitLines(a.text), splitLines(b.text)];
  const range = ({ length }: string[]) => `${Math.min(1, length)},${length}`;
  const marked = (lines: string[], sign: string) =>
    lines.map((line) => sign + line + (line.endsWith('\n') ? '' : '\n\\ No newline at end of file\n')).join('');
  return `--- ${a.name}\n+++ ${b.name}\n@@ -${range(old)} +${range(added)} @@\n${marked(old, '-')}${marked(added, '+')}`;
}
