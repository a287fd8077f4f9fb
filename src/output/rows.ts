import { stringify } from 'csv-stringify/sync';
import { slices } from '../base/collections.js';
import { jsonLine } from '../protocol/json.js';
import { inertJson, inertLine, inertLines } from './inert.js';
import { cellText, tableLines } from './table.js';

export const ROW_FORMATS = ['table', 'csv', 'jsonl', 'ids'] as const;
export type RowFormat = (typeof ROW_FORMATS)[number];

export type ListedRow = Record<string, unknown>;

export interface Rows {
  rows: readonly ListedRow[];
  /** The columns that there are even with no rows. The first names a row. */
  columns: readonly string[];
}

const ROWS_PER_PIECE = 500;

/** The rows as text, piece by piece. A table is made to fit `width`. */
export function* formatRows(format: RowFormat, { rows, columns }: Rows, width = Infinity): Generator<string> {
  const names = new Set<string>(rows.length === 0 ? columns : []);
  if (format === 'table' || format === 'csv') for (const row of rows) for (const name in row) names.add(name);
  const cellsOf = (row: ListedRow) => [...names].map((name): unknown => (Object.hasOwn(row, name) ? row[name] : null));
  if (format === 'table') {
    yield* tableLines([...names], rows.map(cellsOf), width);
    return;
  }
  if (format === 'csv') yield csvLines([[...names]]);
  for (const some of slices(rows, ROWS_PER_PIECE)) {
    if (format === 'csv') yield csvLines(some.map(cellsOf));
    else if (format === 'jsonl') yield some.map((row) => inertJson(jsonLine(row))).join('');
    else yield some.map((row) => `${inertLine(cellText(row[columns[0] ?? '']))}\n`).join('');
  }
}

/** A spreadsheet runs text that starts so, also after white space. A plain number is safe. */
const FORMULA = /^(?![+-]?\d*\.?\d+$)(?:[\t\r]|\s*[=+\-@＝＋－＠])/;

function csvLines(rows: readonly unknown[][]): string {
  const safe = (value: unknown) => {
    const text = inertLines(cellText(value));
    return typeof value !== 'number' && FORMULA.test(text) ? `'${text}` : text;
  };
  // Where the separator is a semicolon or a tab, a spreadsheet would start a new cell, and so a formula, in unquoted text.
  return stringify(
    rows.map((cells) => cells.map(safe)),
    { quoted_match: /[;\t\r]/ },
  );
}
