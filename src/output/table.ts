import stringWidth from 'string-width';
import { slices } from '../base/collections.js';
import { lazily } from '../base/waiting.js';
import { inertLine } from './inert.js';

const GAP = '  ';
/** A column is never cut to less than this. Where that leaves too little room, the last columns go. */
const LEAST_WIDTH = 6;
/** Of the room, where the other columns need the rest. */
const FIRST_COLUMN_SHARE = 0.6;
const MOST_CHARACTERS = 2000;

/** Bare text for a scalar, JSON for a list or a map, and nothing for no value. */
export function cellText(value: unknown): string {
  if (value === null || value === undefined) return '';
  return typeof value === 'string' ? value : JSON.stringify(value);
}

function tableText(value: unknown): string {
  const isPlainList = Array.isArray(value) && value.every((item) => typeof item !== 'object');
  const text = isPlainList ? value.join(', ') : cellText(value);
  return inertLine(text.length > MOST_CHARACTERS ? `${text.slice(0, MOST_CHARACTERS)}…` : text).toWellFormed();
}

function widthOf(text: string): number {
  return /^[ -~]*$/.test(text) ? text.length : stringWidth(text);
}

const segmenter = lazily(() => new Intl.Segmenter());

function cutTo(width: number, text: string): string {
  if (widthOf(text) <= width) return text;
  if (/^[ -~]*$/.test(text.slice(0, width))) return `${text.slice(0, width - 1)}…`;
  let kept = '';
  let used = 1;
  for (const { segment } of segmenter().segment(text)) {
    used += widthOf(segment);
    if (used > width) break;
    kept += segment;
  }
  return `${kept}…`;
}

/** The widest columns give way first. The first names the row, so it is cut last. */
function fitted(wanted: readonly number[], room: number): number[] {
  const total = (widths: readonly number[]) => widths.reduce((sum, width) => sum + width + GAP.length, -GAP.length);
  const [first = 0, ...others] = wanted;
  const firstShare = Math.min(first, Math.floor(room * FIRST_COLUMN_SHARE));
  const cappedAt = (most: number) => [firstShare, ...others.map((width) => Math.min(width, most))];
  let most = Math.max(0, ...others);
  while (most > LEAST_WIDTH && total(cappedAt(most)) > room) most--;
  const widths = cappedAt(most);
  while (widths.length > 1 && total(widths) > room) widths.pop();
  return widths.with(0, Math.max(1, Math.min(first, (widths[0] ?? 0) + room - total(widths))));
}

/** Columns for people, without the versions. */
export function* tableLines(names: readonly string[], rows: readonly unknown[][], room: number): Generator<string> {
  const isShown = (_cell: unknown, at: number) => names[at] !== 'version';
  const lines = [names.map((name) => name.toUpperCase()), ...rows].map((cells) => cells.filter(isShown).map(tableText));
  const wanted = names
    .filter(isShown)
    .map((_name, at) => lines.reduce((most, cells) => Math.max(most, widthOf(cells[at] ?? '')), 0));
  const widths = fitted(wanted, room);
  const lineOf = (cells: readonly string[]) => {
    const padded = widths.map((width, at) => {
      const text = cutTo(width, cells[at] ?? '');
      return text + ' '.repeat(width - widthOf(text));
    });
    return `${padded.join(GAP).trimEnd()}\n`;
  };
  for (const some of slices(lines, 500)) yield some.map(lineOf).join('');
}
