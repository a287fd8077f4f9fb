import { type CST, isMap, isScalar, isSeq, type ParsedNode, type YAMLMap, type YAMLSeq } from 'yaml';
import { lineEnd, lineStart } from '../../text.js';

export type Collection = YAMLMap.Parsed | YAMLSeq.Parsed;

/** Where a map's pair or a list's item is in the source. */
export interface Entry {
  /** The field's name, where its key is a scalar. */
  name: string | undefined;
  /** Undefined where the value is left empty. */
  value: ParsedNode | undefined;
  /** What stands before the value: the colon or dash, then any anchor and tag. */
  marks: CST.SourceToken[];
  start: number;
  /** Before any comment or line ending that follows it. */
  end: number;
  /** The offset of the comma after it, inside `[]` or `{}`. */
  comma: number | undefined;
}

const MARKS = ['explicit-key-ind', 'map-value-ind', 'seq-item-ind', 'anchor', 'tag'];

function marksIn(tokens: readonly CST.SourceToken[] = []): CST.SourceToken[] {
  return tokens.filter(({ type }) => MARKS.includes(type));
}

export function endOfToken({ offset, source }: CST.SourceToken): number {
  return offset + source.length;
}

export function isBlockCollection(node: ParsedNode): node is Collection {
  return (isMap(node) || isSeq(node)) && !node.flow;
}

/** The offsets of a header's parts. The parser's own ranges also take in the comments and line endings around them. */
export class HeaderOffsets {
  constructor(readonly source: string) {}

  entries(collection: Collection): Entry[] {
    const { items } = collection.srcToken as { items: CST.CollectionItem[] };
    const commas = items.flatMap(({ start }) => start.filter(({ type }) => type === 'comma'));
    if (isMap(collection)) {
      return collection.items.map(({ key, value, srcToken }, at) => ({
        ...this.entry(key, marksIn(srcToken?.start), marksIn(srcToken?.sep), value),
        name: isScalar(key) ? key.source : undefined,
        comma: commas[at]?.offset,
      }));
    }
    const starts = items.map(({ start }) => marksIn(start)).filter((marks) => collection.flow ?? marks.length > 0);
    return collection.items.map((item, at) => ({
      ...this.entry(item, starts[at] ?? [], starts[at] ?? [], item),
      name: undefined,
      comma: commas[at]?.offset,
    }));
  }

  lineStart(offset: number): number {
    return lineStart(this.source, offset);
  }

  lineEnd(offset: number): number {
    return lineEnd(this.source, offset);
  }

  /** Where the spaces and tabs that end at an offset begin. */
  spaceBefore(offset: number): number {
    let start = offset;
    while (this.source[start - 1] === ' ' || this.source[start - 1] === '\t') start--;
    return start;
  }

  /** Undefined where more than white space stands before the offset on its line. */
  indentAt(offset: number): string | undefined {
    const start = this.spaceBefore(offset);
    return start === 0 || this.source[start - 1] === '\n' ? this.source.slice(start, offset) : undefined;
  }

  /** Spaces that reach the column of an offset. */
  columnOf(offset: number): string {
    return ' '.repeat(offset - this.lineStart(offset));
  }

  /** The start of the line after an entry of a block, and after any comments that are indented under it. */
  below({ start, end }: Entry): number {
    const column = this.columnOf(start).length;
    let next = this.lineEnd(end);
    while (this.match(/ *(?=#)/y, next).length > column) next = this.lineEnd(next);
    return next;
  }

  /** What a sticky pattern matches at an offset. */
  match(pattern: RegExp, offset: number): string {
    pattern.lastIndex = offset;
    return pattern.exec(this.source)?.[0] ?? '';
  }

  private entry(first: ParsedNode, lead: CST.SourceToken[], marks: CST.SourceToken[], node: ParsedNode | null) {
    const value = node && node.range[1] > node.range[0] ? node : undefined;
    const lastMark = marks.at(-1);
    const end = !value && lastMark ? endOfToken(lastMark) : this.end(value ?? first);
    return { value, marks, start: lead[0]?.offset ?? first.range[0], end };
  }

  private end(node: ParsedNode): number {
    let end = node.range[1];
    if (isBlockCollection(node)) return this.entries(node).at(-1)?.end ?? end;
    if (node.srcToken?.type !== 'block-scalar') return end;
    // With `+`, the empty lines after a block scalar are part of its value.
    const keepsEmptyLines = this.match(/[|>]\d?\+/y, node.range[0]) !== '';
    while (this.source[end - 1] === '\n') {
      end -= this.source[end - 2] === '\r' ? 2 : 1;
      if (keepsEmptyLines) break;
    }
    return end;
  }
}
