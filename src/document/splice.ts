import { isMap, isScalar, isSeq, type Pair, type ParsedNode, type YAMLMap, type YAMLSeq } from 'yaml';
import { SheafError, usage } from '../output/errors.js';
import { type Fields, isFields, sameValue, type Value, valueAt, withValue } from './fields.js';
import { parseHeader } from './frontmatter.js';
import { inlinePair, inlineYaml } from './yaml-text.js';

type ParsedPair = Pair<ParsedNode, ParsedNode | null>;
type Span = readonly [start: number, end: number];

/**
 * Sets one field of a header, or removes it where the value is undefined, by splicing at the parser's offsets.
 * The result is parsed again, and refused unless exactly that field changed.
 */
export function setField(source: string, path: readonly string[], value: Value | undefined, eol: string): string {
  const { root, fields } = parseHeader(source);
  if (sameValue(valueAt(fields, path), value)) return source;
  const name = path.join('.');
  for (let depth = 1; depth < path.length; depth++) {
    const parent = valueAt(fields, path.slice(0, depth)) ?? {};
    if (!isFields(parent)) throw usage(`cannot set ${name}: ${path.slice(0, depth).join('.')} is not a map`);
  }
  const expected = withValue(fields, path, value);
  const spliced = new Splicer(source, eol).edit(root, fields, expected, path);
  if (readsAs(spliced, expected)) return spliced;
  throw usage(`cannot change ${name} alone, as when other fields share its YAML anchor; replace the whole document`, {
    details: { field: name },
  });
}

function readsAs(source: string, expected: Fields): boolean {
  try {
    return sameValue(parseHeader(source).fields, expected);
  } catch (error) {
    if (error instanceof SheafError && error.details.line !== undefined) return false;
    throw error;
  }
}

class Splicer {
  constructor(
    private readonly source: string,
    private readonly eol: string,
  ) {}

  edit(map: YAMLMap.Parsed | null, before: Fields, after: Fields, [name = '', ...rest]: readonly string[]): string {
    const pair = map?.items.find(({ key }) => isScalar(key) && key.source === name);
    const [old, value] = [valueAt(before, [name]), valueAt(after, [name])];
    if (!map || !pair) return value === undefined ? this.source : this.addPair(map, name, value);
    if (value === undefined) return this.removeItem(map, map.items.indexOf(pair));
    if (rest.length > 0 && isMap(pair.value) && isFields(old) && isFields(value) && Object.keys(value).length > 0) {
      return this.edit(pair.value, old, value, rest);
    }
    if (isSeq(pair.value) && Array.isArray(old) && Array.isArray(value) && old.length > 0 && value.length > 0) {
      const items = this.listItems(pair.value, old, value);
      if (items !== undefined) return items;
    }
    return this.replaceValue(pair, value, map.flow === true);
  }

  private replace([start, end]: Span, text: string): string {
    return this.source.slice(0, start) + text + this.source.slice(end);
  }

  private addPair(map: YAMLMap.Parsed | null, name: string, value: Value): string {
    const pair = inlinePair(name, value, map?.flow === true);
    const last = map?.items.at(-1);
    if (!map) return this.source + pair + this.eol;
    if (!last) return this.replace([map.range[0] + 1, map.range[0] + 1], pair);
    const end = this.span(last)[1];
    if (map.flow) return this.replace([end, end], `, ${pair}`);
    const start = this.lineStart(last.key.range[0]);
    const indent = /^ */.exec(this.source.slice(start, last.key.range[0]))?.[0] ?? '';
    return this.replace([this.lineEnd(end), this.lineEnd(end)], indent + pair + this.eol);
  }

  private removeItem(map: YAMLMap.Parsed, index: number): string {
    const [previous, own, next] = [index - 1, index, index + 1].map((at) => map.items[at] && this.span(map.items[at]));
    const [start, end] = own ?? [0, 0];
    if (!map.flow) return this.replace([this.lineStart(start), this.lineEnd(end)], '');
    if (next) return this.replace([start, next[0]], '');
    return previous ? this.replace([previous[1], end], '') : this.replace([map.range[0], map.range[1]], '{}');
  }

  private replaceValue({ key, value: node }: ParsedPair, value: Value, inFlow: boolean): string {
    const text = inlineYaml(value, inFlow);
    if (!node) return this.replace([key.range[1], key.range[1]], `: ${text}`);
    const [start, end] = [node.range[0], this.end(node)];
    const afterColon = this.source.indexOf(':', key.range[1]) + 1;
    const onKeyLine = !this.source.slice(afterColon, start).includes('\n');
    if (start < end && onKeyLine && !node.tag) return this.replace([start, end], text);
    const anchor = node.anchor ? `&${node.anchor} ` : '';
    if (start >= end) return this.replace([afterColon, node.tag || anchor ? end : afterColon], ` ${anchor}${text}`);
    const comment = onKeyLine ? '' : (/[ \t]+#[^\r\n]*/y.exec(this.source.slice(afterColon, start))?.[0] ?? '');
    return this.replace([afterColon, end], ` ${anchor}${text}${comment}`);
  }

  /** Keeps the text of each item that stays, with its comments and quoting, and spells new items like their neighbours. */
  private listItems(list: YAMLSeq.Parsed, old: Value[], wanted: Value[]): string | undefined {
    const spans = list.items.map((item): Span => [item.range[0], this.end(item)]);
    const unused = [...old.keys()];
    const kept = wanted.map((value) => {
      const at = unused.findIndex((index) => sameValue(old[index], value));
      return at < 0 ? undefined : unused.splice(at, 1)[0];
    });
    if (list.flow) {
      if (list.items.some((item) => item.tag ?? item.anchor)) return undefined;
      const gaps = spans.slice(1).map(([start], at) => this.source.slice(spans[at]?.[1], start));
      const usualGap = gaps.findLast((gap) => !gap.includes('#')) ?? ', ';
      const items = kept.map((index, at) => {
        const gap = at === 0 ? '' : (index !== undefined && gaps[index - 1]) || usualGap;
        return gap + (index === undefined ? inlineYaml(wanted[at] ?? null, true) : this.slice(spans[index]));
      });
      return this.replace([spans[0]?.[0] ?? 0, spans.at(-1)?.[1] ?? 0], items.join(''));
    }
    const start = this.lineStart(list.range[0]);
    const ends = spans.map(([, end]) => this.lineEnd(end));
    const blocks = ends.map((end, at) => this.source.slice(ends[at - 1] ?? start, end));
    const dash = `${this.source.slice(start, list.range[0])}- `;
    const lines = kept.map((index, at) =>
      index === undefined ? dash + inlineYaml(wanted[at] ?? null, false) + this.eol : blocks[index],
    );
    return this.replace([start, ends.at(-1) ?? start], lines.join(''));
  }

  private slice(span: Span | undefined): string {
    return this.source.slice(span?.[0], span?.[1]);
  }

  private span({ key, value }: ParsedPair): Span {
    return [key.range[0], this.end(value ?? key)];
  }

  /** Where a value's own text ends. A block's range also takes in its last line ending and the comments after it. */
  private end(node: ParsedNode): number {
    if (isMap(node) && !node.flow) return node.items.map((pair) => this.span(pair)[1]).at(-1) ?? node.range[1];
    if (isSeq(node) && !node.flow) return node.items.map((item) => this.end(item)).at(-1) ?? node.range[1];
    const [start, end] = node.range;
    if (end <= start || this.source[end - 1] !== '\n') return end;
    return end - (this.source[end - 2] === '\r' ? 2 : 1);
  }

  private lineStart(offset: number): number {
    return offset === 0 ? 0 : this.source.lastIndexOf('\n', offset - 1) + 1;
  }

  private lineEnd(offset: number): number {
    return this.source.indexOf('\n', offset) + 1 || this.source.length;
  }
}
