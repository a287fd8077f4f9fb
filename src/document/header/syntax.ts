import { SheafError, usage } from '../../base/errors.js';
import type { Fields, Path, Value } from './fields.js';

/** A stretch of a header's source. */
export interface Span {
  start: number;
  end: number;
}

export interface Replacement extends Span {
  text: string;
}

/** A text value as it is written, with its quotes. */
export interface WrittenText extends Span {
  path: Path;
  /** What to write in its place: `edited`, its own source after a change, where that reads as `wanted`. */
  respell(edited: string, wanted: string): string;
}

export interface ParsedHeader {
  fields: Fields;
  texts(): WrittenText[];
  /** Ways to make the source read as these fields, best first. The caller checks each. */
  splices(wanted: Fields, eol: string): Iterable<Replacement[]>;
}

/** The first line of a top-level field, known by its looks alone, so also in a header that does not parse. */
export interface FieldStart {
  offset: number;
  name: string;
  /** It is a TOML table, below which no top-level field can stand. */
  isTable?: boolean;
}

/** All that differs between YAML and TOML. Both start a comment with `#`. */
export interface Syntax {
  fence: string;
  /** A fault has `details.line`, unless the header is past a limit. */
  parse(source: string): ParsedHeader;
  fieldStarts(source: string): FieldStart[];
  /** A top-level field on one line, without the line's ending. */
  spellField(name: string, value: Value): string;
  comments(source: string): string[];
}

/** What an edit removes stays removed, even where another overlaps it. */
export function withReplacements(source: string, edits: readonly Replacement[]): string {
  let result = '';
  let copied = 0;
  for (const { start, end, text } of edits.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
    result += source.slice(copied, Math.max(copied, start)) + text;
    copied = Math.max(copied, end);
  }
  return result + source.slice(copied);
}

export function syntaxFault(
  language: string,
  source: string,
  offset: number,
  cause: string,
  advice: string,
): SheafError {
  // The header starts on line 2, and a fault at its very end belongs to its last line.
  const line = source.slice(0, Math.min(offset, source.length - 1)).split('\n').length + 1;
  const hidden = /(?:^ *-?|[:=])\u00a0|\u00a0=/m.test(source)
    ? 'it has a no-break space (U+00A0) where a plain one is needed'
    : undefined;
  return usage(`the frontmatter is not valid ${language} on line ${line}: ${cause}; ${hidden ?? advice}`, {
    details: { line },
  });
}

export function isSyntaxFault(error: unknown): error is SheafError {
  return error instanceof SheafError && error.details.line !== undefined;
}

/** A header that is past a limit still throws. */
export function parseIfValid(syntax: Syntax, source: string): ParsedHeader | undefined {
  try {
    return syntax.parse(source);
  } catch (error) {
    if (isSyntaxFault(error)) return undefined;
    throw error;
  }
}
