import { FILE_HEADERS_ONLY, formatPatch, structuredPatch, type StructuredPatchHunk } from 'diff';
import { splitLines } from './text.js';

const CONTEXT = 3;
// The search for the shortest diff takes time that grows with the edited lines times all the lines.
const MAX_EDITED_LINES = 2000;
const MAX_STEPS = 200_000_000;

interface Side {
  name: string;
  text: string;
}

/** Empty where the texts are equal. Texts that differ in very many lines give one hunk that spans them all. */
export function unifiedDiff(a: Side, b: Side): string {
  if (a.text === b.text) return '';
  const isShort = a.text.length + b.text.length <= MAX_STEPS / MAX_EDITED_LINES;
  const lines = isShort ? 1 : splitLines(a.text).length + splitLines(b.text).length;
  const maxEditLength = Math.min(MAX_EDITED_LINES, MAX_STEPS / lines);
  const shortest = structuredPatch('', '', a.text, b.text, undefined, undefined, { context: CONTEXT, maxEditLength });
  // `patch` takes a space for the end of a name, unless a tab follows further on.
  const header = ({ name }: Side) => (name.includes(' ') ? ' ' : undefined);
  const names = { oldFileName: a.name, newFileName: b.name, oldHeader: header(a), newHeader: header(b) };
  const hunks = shortest?.hunks ?? [replacement(splitLines(a.text), splitLines(b.text))];
  return formatPatch({ ...names, hunks }, FILE_HEADERS_ONLY);
}

/** With Git's header, without which the creation or deletion of an empty file could not be told. An undefined text is absent. */
export function gitDiff(key: string, before: string | undefined, after: string | undefined): string {
  const side = (text: string | undefined, label: string) =>
    text === undefined ? { name: '/dev/null', text: '' } : { name: `${label}/${key}`, text };
  const quoted = (name: string) => (name.includes('"') ? `"${name.replaceAll('"', '\\"')}"` : name);
  return [
    `diff --git ${quoted(`a/${key}`)} ${quoted(`b/${key}`)}\n`,
    before === undefined ? 'new file mode 100644\n' : '',
    after === undefined ? 'deleted file mode 100644\n' : '',
    unifiedDiff(side(before, 'a'), side(after, 'b')),
  ].join('');
}

/** Replaces all that lies between the lines with which both texts start and end. */
function replacement(old: string[], added: string[]): StructuredPatchHunk {
  const shorter = Math.min(old.length, added.length);
  let [head, tail] = [0, 0];
  while (head < shorter && old[head] === added[head]) head++;
  while (head + tail < shorter && old.at(-1 - tail) === added.at(-1 - tail)) tail++;
  const before = old.slice(Math.max(0, head - CONTEXT), head);
  const after = old.slice(old.length - tail, old.length - tail + CONTEXT);
  const [from, to] = [old.slice(head, old.length - tail), added.slice(head, added.length - tail)];
  const marked = (lines: string[], sign: string) =>
    lines.map((line) => sign + (line.endsWith('\n') ? line.slice(0, -1) : `${line}\n\\ No newline at end of file`));
  return {
    oldStart: head - before.length + 1,
    oldLines: before.length + from.length + after.length,
    newStart: head - before.length + 1,
    newLines: before.length + to.length + after.length,
    lines: [...marked(before, ' '), ...marked(from, '-'), ...marked(to, '+'), ...marked(after, ' ')],
  };
}
