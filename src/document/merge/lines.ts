import { lineEnding, splitLines } from '../text.js';
import { combineEdits, isInsertion, meetingEdits } from './combine.js';
import { type Edit, editsOf, isBlank, nonBlank, sameItems } from './edits.js';
import { mapSides, type Merged, type Sides, trivialMerge } from './sides.js';

/** Merges a body line by line. Entries that both sides appended are all kept, theirs first. */
export function mergeLines(texts: Sides<string>): Merged {
  const trivial = trivialMerge(texts);
  if (trivial) return { text: trivial.value };

  // A last line is the same line whether or not it has its ending yet.
  const eol = lineEnding(texts.base.includes('\n') ? texts.base : texts.theirs);
  const lines = mapSides(texts, (text) => splitLines(endsOpen(text) ? text + eol : text));
  const merged = mergeBody(lines);
  if ('conflictsAt' in merged) return { conflicts: merged.conflictsAt.map((at) => `body line ${at + 1}`) };

  const text = merged.items.join('');
  return { text: staysOpen(texts, lines, merged.items.at(-1)) ? text.slice(0, -eol.length) : text };
}

/**
 * Blank lines are all alike, so nothing says which one went with a paragraph. Where the other lines merge by
 * themselves, a second try ties each blank line to the line above it, and counts only if it gives those same lines.
 */
function mergeBody(lines: Sides<string[]>): ReturnType<typeof combineEdits> {
  const byLines = mergeItems(lines);
  if ('items' in byLines) return byLines;
  const withoutBlanks = mergeItems(mapSides(lines, nonBlank));
  if ('conflictsAt' in withoutBlanks) return byLines;
  const tied = mergeItems(mapSides(lines, withBlanksTied));
  if ('conflictsAt' in tied) return byLines;
  const items = tied.items.flatMap(splitLines);
  return sameItems(nonBlank(items), withoutBlanks.items) ? { items } : byLines;
}

function mergeItems({ base, ...sides }: Sides<string[]>): ReturnType<typeof combineEdits> {
  const ours = editsOf(base, sides.ours);
  const theirs = editsOf(base, sides.theirs);

  const ourEntry = asAppendedEntry(base, ours.at(-1));
  const theirEntry = asAppendedEntry(base, theirs.at(-1));
  if (ourEntry && theirEntry) {
    ours.splice(-1, 1, ourEntry);
    theirs.splice(-1, 1, theirEntry);
  }
  for (const [a, b] of meetingEdits(ours, theirs))
    if (orphans(base, a, b) || orphans(base, b, a)) return { conflictsAt: [Math.max(a.start, b.start)] };
  return combineEdits(base, ours, theirs, (a, b) =>
    a === ourEntry && b === theirEntry ? bothEntries(b.items, a.items) : undefined,
  );
}

function withBlanksTied(lines: readonly string[]): string[] {
  const items: string[] = [];
  for (const line of lines) items.push(isBlank(line) ? (items.pop() ?? '') + line : line);
  return items;
}

const isHeading = (line: string) => /^#{1,6}\s/.test(line);
const indentOf = (line: string) => line.search(/\S/);

/** Whether one edit takes away the heading, or the list item, that the other adds lines to the end of. */
function orphans(base: readonly string[], removal: Edit, addition: Edit): boolean {
  const added = addition.items.find((line) => !isBlank(line));
  if (added === undefined || !isInsertion(addition) || addition.start !== removal.end) return false;
  const isParent = (line: string) =>
    (isHeading(line) && !isHeading(added)) || (!isBlank(line) && indentOf(line) < indentOf(added));
  return base.slice(removal.start, removal.end).some(isParent) && !removal.items.some(isParent);
}

function endsOpen(text: string): boolean {
  return text !== '' && !text.endsWith('\n');
}

/** The last line ends as it does on the side that it came from. */
function staysOpen(texts: Sides<string>, lines: Sides<string[]>, lastLine: string | undefined): boolean {
  const open = mapSides(texts, endsOpen);
  const isLast = mapSides(lines, (side) => side.at(-1) === lastLine);
  if (isLast.ours && isLast.theirs) return trivialMerge(open)?.value === true;
  return (isLast.ours && open.ours) || (isLast.theirs && open.theirs);
}

/**
 * An entry that ends as the log did could also have gone in above the log's last lines. It counts as appended if it
 * has a line that the log never had. Nothing says where a mere repeat was put.
 */
function asAppendedEntry(base: readonly string[], edit: Edit | undefined): Edit | undefined {
  if (edit?.end !== base.length) return undefined;
  if (isInsertion(edit)) return edit;
  const lastLines = base.slice(edit.start);
  if (!startsWith(edit.items, lastLines)) return undefined;
  const entry = edit.items.slice(lastLines.length);
  const known = new Set(base);
  return entry.some((line) => !known.has(line)) ? { start: edit.end, end: edit.end, items: entry } : undefined;
}

function startsWith(lines: readonly string[], start: readonly string[]): boolean {
  return sameItems(lines.slice(0, start.length), start);
}

function bothEntries(first: readonly string[], second: readonly string[]): readonly string[] {
  if (startsWith(first, second)) return first;
  return startsWith(second, first) ? second : first.concat(second);
}
