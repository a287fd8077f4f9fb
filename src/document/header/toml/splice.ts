import type { AST } from 'toml-eslint-parser';
import { addTo } from '../../../base/collections.js';
import { lineEnd, lineStart } from '../../text.js';
import { type Fields, getOwn, isFields, type Path, sameValue, type Value } from '../fields.js';
import { type Replacement, type Span, withReplacements } from '../syntax.js';
import { type NewItem, rearranged } from './items.js';
import { keyOf, type Pair, type TomlHeader } from './parse.js';
import { inlineToml, tomlKey, tomlPair } from './spelling.js';

/** The replacements that make a header read as the wanted fields. */
export function tomlSplice(source: string, header: TomlHeader, wanted: Fields, eol: string): Replacement[] {
  const splicer = new Splicer(source, header, eol);
  splicer.edit([], header.fields, wanted);
  return splicer.replacements();
}

function spanOf({ range: [start, end] }: AST.TOMLNode): Span {
  return { start, end };
}

function isUnder(path: Path, top: Path): boolean {
  return top.every((step, depth) => path[depth] === step);
}

function isAt(path: Path, place: Path): boolean {
  return path.length === place.length && isUnder(path, place);
}

/** A map may be spread over several tables and dotted keys, so it is edited by the paths of its values. */
class Splicer {
  private readonly edits: Replacement[] = [];
  /** These go last, so that no new pair lands below a new table. */
  private readonly newTables: Replacement[] = [];
  private readonly pairs: Map<string, Pair>;

  constructor(
    private readonly source: string,
    private readonly header: TomlHeader,
    private readonly eol: string,
  ) {
    this.pairs = new Map(header.pairs.map((pair) => [JSON.stringify(pair.path), pair]));
  }

  replacements(): Replacement[] {
    return [...this.edits, ...this.newTables];
  }

  /** Undefined stands for a field that is absent. */
  edit(path: Path, old: Value | undefined, wanted: Value | undefined): void {
    if (sameValue(old, wanted)) return;
    const pair = this.pairs.get(JSON.stringify(path));
    if (pair && old !== undefined && wanted !== undefined) {
      this.edits.push({ ...spanOf(pair.node.value), text: this.respelled(pair.node.value, old, wanted) });
    } else if (isFields(old) && isFields(wanted) && (Object.keys(wanted).length > 0 || this.isTable(path))) {
      for (const name of Object.keys({ ...old, ...wanted }))
        this.edit([...path, name], getOwn(old, name), getOwn(wanted, name));
    } else if (Array.isArray(old) && Array.isArray(wanted) && wanted.length > 0 && wanted.every(isFields)) {
      this.editTables(path, old, wanted);
    } else {
      if (old !== undefined) this.remove(path);
      if (wanted !== undefined) this.add(path, wanted);
    }
  }

  private isTable(path: Path): boolean {
    return path.length === 0 || this.header.tables.some(({ resolvedKey }) => isAt(resolvedKey, path));
  }

  /** A list that is written as `[[tables]]`. */
  private editTables(path: Path, old: Value[], wanted: Fields[]): void {
    let next = 0;
    for (const [at, item] of old.entries()) {
      const isDropped = old.length - at > wanted.length - next && !sameValue(item, wanted[next]);
      this.edit([...path, at], item, isDropped ? undefined : wanted[next]);
      if (!isDropped) next++;
    }
    const last = this.header.tables.findLast(({ resolvedKey }) => isUnder(resolvedKey, path));
    const offset = lineEnd(this.source, last?.range[1] ?? 0);
    for (const fields of wanted.slice(next)) {
      const lines = [`[[${tomlKey(path)}]]`, ...Object.entries(fields).map(([name, value]) => tomlPair([name], value))];
      this.newTables.push({ start: offset, end: offset, text: lines.map((line) => line + this.eol).join('') });
    }
  }

  private remove(path: Path): void {
    const removeLines = (start: number, end: number) =>
      this.edits.push({ start: lineStart(this.source, start), end: lineEnd(this.source, end), text: '' });
    for (const { path: own, node } of this.header.pairs) if (isUnder(own, path)) removeLines(...node.range);
    for (const { resolvedKey, key } of this.header.tables) if (isUnder(resolvedKey, path)) removeLines(...key.range);
  }

  /** Below the last pair of the nearest table above the path, with a dotted key for the rest of the way. */
  private add(path: Path, value: Value): void {
    const [table] = this.header.tables
      .filter(({ resolvedKey }) => resolvedKey.length < path.length && isUnder(path, resolvedKey))
      .sort((a, b) => b.resolvedKey.length - a.resolvedKey.length);
    const topLevel = this.header.pairs.findLast(({ node }) => node.parent.type === 'TOMLTopLevelTable')?.node;
    const above = table ? (table.body.at(-1) ?? table) : topLevel;
    const offset = above ? lineEnd(this.source, above.range[1]) : 0;
    const indent = above ? this.source.slice(lineStart(this.source, above.range[0]), above.range[0]) : '';
    const text = indent + tomlPair(path.slice(table?.resolvedKey.length ?? 0), value) + this.eol;
    this.edits.push({ start: offset, end: offset, text });
  }

  /** The text for a value that stands after `=` or in brackets. */
  private respelled(node: AST.TOMLContentNode, old: Value | undefined, wanted: Value): string {
    const written = this.source.slice(...node.range);
    if (sameValue(old, wanted)) return written;
    if (node.type === 'TOMLArray' && Array.isArray(old) && Array.isArray(wanted)) return this.list(node, old, wanted);
    const isPlainMap = node.type === 'TOMLInlineTable' && node.body.every(({ key }) => key.keys.length === 1);
    if (isPlainMap && isFields(old) && isFields(wanted)) return this.map(node, old, wanted);
    return inlineToml(wanted, written);
  }

  private list(node: AST.TOMLArray, old: Value[], wanted: Value[]): string {
    const { elements } = node;
    if (old.length === wanted.length) {
      const edits = elements.map((item, at) => ({
        ...spanOf(item),
        text: this.respelled(item, old[at], wanted[at] ?? null),
      }));
      return this.within(node, edits);
    }
    const unused = new Map<string, number[]>();
    for (const [at, item] of [...old.entries()].reverse()) addTo(unused, JSON.stringify(item), at);
    const model = this.source.slice(...(elements.at(-1)?.range ?? [0, 0]));
    const items = wanted.map((item) => unused.get(JSON.stringify(item))?.pop() ?? inlineToml(item, model));
    return rearranged(this.source, spanOf(node), elements.map(spanOf), items);
  }

  private map(node: AST.TOMLInlineTable, old: Fields, wanted: Fields): string {
    const staying = node.body.flatMap((pair, at): NewItem[] => {
      const [name = ''] = keyOf(pair);
      const value = getOwn(wanted, name);
      if (value === undefined) return [];
      if (sameValue(getOwn(old, name), value)) return [at];
      return [
        this.within(pair, [{ ...spanOf(pair.value), text: this.respelled(pair.value, getOwn(old, name), value) }]),
      ];
    });
    const added = Object.entries(wanted).filter(([name]) => !Object.hasOwn(old, name));
    const items = [...staying, ...added.map(([name, value]) => tomlPair([name], value))];
    return rearranged(this.source, spanOf(node), node.body.map(spanOf), items);
  }

  /** A node's text, with replacements that lie inside it. */
  private within({ range: [from, to] }: AST.TOMLNode, edits: readonly Replacement[]): string {
    const shifted = edits.map(({ start, end, text }) => ({ start: start - from, end: end - from, text }));
    return withReplacements(this.source.slice(from, to), shifted);
  }
}
