import { groupBy } from '../../base/collections.js';
import { lineEnding, splitLines } from '../text.js';
import { type FieldStart, parseIfValid, type Span, type Syntax, withReplacements } from './syntax.js';

/** Each field is parsed by itself, so a faulty header with more than these gives none. */
const MAX_FIELDS = 1000;

/** The lines of a top-level field, without the comments and blank lines that follow them. */
interface Block extends Span, Pick<FieldStart, 'isTable'> {
  /** Undefined for what stands before the first field. */
  name: string | undefined;
}

/** A faulty header in which a comment stands in for each block that has a fault, so that the rest can be read and edited. */
export class SoundPart {
  readonly source: string;
  private readonly mark: string;

  private constructor(
    private readonly whole: string,
    readonly faulty: readonly Block[],
  ) {
    let mark = '#faulty';
    while (whole.includes(mark)) mark += String(mark.length);
    this.mark = mark;
    const eol = lineEnding(whole);
    this.source = withReplacements(
      whole,
      faulty.map((block, at) => ({ ...block, text: `${mark}-${at}${eol}` })),
    );
  }

  /** Undefined where the faults cannot be told from the rest. */
  static of(syntax: Syntax, source: string): SoundPart | undefined {
    const starts = syntax.fieldStarts(source);
    if (starts.length === 0 || starts.length > MAX_FIELDS) return undefined;
    const blocks = blocksOf(source, starts);
    const textOf = ({ start, end }: Block) => source.slice(start, end);
    // A field that is given twice fails here, and a TOML table that is written in several places does not.
    const failing = [...groupBy(blocks, ({ name }) => name).values()].filter(
      (group) => !parseIfValid(syntax, group.map(textOf).join('')),
    );
    // An alias fails by itself, and may be sound beside its anchor.
    const certain = failing.filter((group) => !group.some((block) => /[\s[]\*\w/.test(textOf(block))));
    return [certain, failing]
      .map((groups) => groups.flat().sort((a, b) => a.start - b.start))
      .map((faulty) => new SoundPart(source, faulty))
      .find((part) => parseIfValid(syntax, part.source));
  }

  get faultyNames(): Set<string> {
    return new Set(this.faulty.flatMap(({ name }) => name ?? []));
  }

  /** Puts the faulty blocks back into an edit of `source`, each as `change` gives its lines. */
  restore(edited: string, change = (_block: Block, lines: string) => lines): string {
    return edited.replace(new RegExp(`${this.mark}-(\\d+)\\r?\\n`, 'g'), (comment, at: string) => {
      const block = this.faulty[Number(at)];
      return block ? change(block, this.whole.slice(block.start, block.end)) : comment;
    });
  }
}

function blocksOf(source: string, starts: readonly FieldStart[]): Block[] {
  const all = [{ offset: 0, name: undefined, isTable: false }, ...starts];
  return all.map(({ offset: start, name, isTable }, at) => {
    const lines = splitLines(source.slice(start, all[at + 1]?.offset));
    const own = lines.slice(0, lines.findLastIndex((line) => !/^(?:#|\s*$)/.test(line)) + 1);
    return { name, isTable, start, end: start + own.join('').length };
  });
}

/** Whether a field's first line leaves its value, or the end of it, to the lines below. */
function opensValue(line: string): boolean {
  const [uncommented = ''] = line.split(/\s#/, 1);
  const value = uncommented.replace(/^[^:=]*[:=]/, '').trim();
  return /^(?:[|>]|$|"""$|'{3}$)/.test(value) || (/^["'[{]/.test(value) && !/.["'\]}]$/.test(value));
}

/** An indented line, an item, or the end of brackets. */
const PART_OF_VALUE = /^(?:[ \t\]}]|- )/;

/**
 * A faulty field's lines with a new field in its place, or with none. Its comments stay. So does each line that is not
 * plainly a part of the old value, as a comment, since as it was it would spoil the new field too.
 */
export function mendedLines(old: string, field: string | undefined): string {
  const [first = '', ...rest] = splitLines(old);
  const kept = [];
  let isInValue = opensValue(first);
  // An open quote or bracket says nothing about where the value was meant to end.
  const mayRunOn = /[:=]\s*["'[{]/.test(first);
  for (const line of rest.filter((each) => each.trim() !== '')) {
    const isComment = line.trimStart().startsWith('#');
    isInValue &&= isComment || (PART_OF_VALUE.test(line) && !(mayRunOn && /: /.test(line)));
    if (isComment) kept.push(line);
    else if (!isInValue) kept.push(`# ${line}`);
  }
  const comment = /(?<![ \t])[ \t]+#.*/.exec(first)?.[0] ?? '';
  return (field === undefined ? '' : field + comment + lineEnding(first)) + kept.join('');
}
