import { lineEnding, splitLines } from '../text.js';
import { combineEdits, isInsertion } from './combine.js';
import { type Edit, editsOf, sameItems } from './edits.js';
import { mapSides, type Merged, type Sides, trivialMerge } from './sides.js';

/** Merges a body line by line. Entries that both sides appended are all kept, theirs first. */
export function mergeLines(texts: Sides<string>): Merged {
  const trivial = trivialMerge(texts);
  if (trivial) return { text: trivial.value };

  // A last line is the same line whether or not it has its ending yet.
  const eol = lineEnding(texts.base.includes('\n') ? texts.base : texts.theirs);
  const lines = mapSides(texts, (text) => splitLines(endsOpen(text) ? text + eol : text));
  const { base } = lines;
  const ours = editsOf(base, lines.ours);
  const theirs = editsOf(base, lines.theirs);

  const ourEntry = asAppendedEntry(base, ours.at(-1));
  const theirEntry = asAppendedEntry(base, theirs.at(-1));
  if (ourEntry && theirEntry) {
    ours.splice(-1, 1, ourEntry);
    theirs.splice(-1, 1, theirEntry);
  }
  const merged = combineEdits(base, ours, theirs, (a, b) =>
    a === ourEntry && b === theirEntry ? bothEntries(b.items, a.items) : undefined,
  );
  if ('conflictsAt' in merged) return { conflicts: merged.conflictsAt.map((at) => `body line ${at + 1}`) };

  const text = merged.items.join('');
  return { text: staysOpen(texts, lines, merged.items.at(-1)) ? text.slice(0, -eol.length) : text };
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
