import { isMap, isSeq, type YAMLMap } from 'yaml';
import { addTo } from '../../../base/collections.js';
import { type Fields, getOwn, isFields, sameValue, type Value } from '../fields.js';
import type { Replacement } from '../syntax.js';
import { type Collection, endOfToken, type Entry, HeaderOffsets, isBlockCollection } from './layout.js';
import type { YamlHeader } from './parse.js';
import { inlinePair, spelledLike } from './spelling.js';

/** A collection's new content, in order: entries that stay, and the text of new ones. */
type Arrangement = (Entry | string)[];

/** The replacements that make a header read as the wanted fields: the plain ones, and ones to try where those fail. */
export function* yamlSplices(
  source: string,
  { root, fields }: YamlHeader,
  wanted: Fields,
  eol: string,
): Generator<Replacement[]> {
  for (const closesGaps of [false, true]) yield new Splicer(source, eol, closesGaps).header(root, fields, wanted);
}

class Splicer extends HeaderOffsets {
  private readonly edits: Replacement[] = [];

  /**
   * A block scalar takes in the blank lines and indented comments that a removal leaves right below it.
   * With `closesGaps`, such blank lines go too, and such a comment loses its indentation.
   */
  constructor(
    source: string,
    private readonly eol: string,
    private readonly closesGaps: boolean,
  ) {
    super(source);
  }

  header(root: YAMLMap.Parsed | null, old: Fields, wanted: Fields): Replacement[] {
    if (root) this.editMap(root, old, wanted);
    else
      for (const pair of Object.entries(wanted)) this.insert(this.source.length, inlinePair(...pair, false) + this.eol);
    return this.edits;
  }

  private replace(start: number, end: number, text = ''): void {
    this.edits.push({ start, end, text });
  }

  private insert(offset: number, text: string): void {
    this.replace(offset, offset, text);
  }

  private removeLines(start: number, end: number): void {
    this.replace(this.lineStart(start), this.pastGap(this.lineEnd(end)));
  }

  private pastGap(offset: number): number {
    return offset + (this.closesGaps ? this.match(/(?:[ \t]*\r?\n)*(?:[ \t]+(?=#))?/y, offset).length : 0);
  }

  private editMap(map: YAMLMap.Parsed, old: Fields, wanted: Fields): void {
    const inFlow = map.flow === true;
    const entries = this.entries(map);
    const arrangement: Arrangement = [];
    for (const entry of entries) {
      const [before, after] = [old, wanted].map((fields) =>
        entry.name === undefined ? null : getOwn(fields, entry.name),
      );
      if (after !== undefined) this.editValue(entry, before ?? null, after, inFlow);
      // A merge key is no field itself, and stays.
      if (after !== undefined || before === undefined) arrangement.push(entry);
    }
    const written = new Set(entries.map(({ name }) => name));
    for (const [name, value] of Object.entries(wanted)) {
      if (!written.has(name) && !sameValue(getOwn(old, name), value)) arrangement.push(inlinePair(name, value, inFlow));
    }
    this.arrange(map, entries, arrangement);
  }

  private editList(list: Collection, old: Value[], wanted: Value[]): void {
    const entries = this.entries(list);
    const unused = new Map<string, Entry[]>();
    for (const [at, entry] of [...entries.entries()].reverse()) addTo(unused, JSON.stringify(old[at]), entry);
    const spell = (value: Value) =>
      (list.flow ? '' : '- ') + spelledLike(entries.at(-1)?.value, value, list.flow === true);
    const arrangement = wanted.map((value) => unused.get(JSON.stringify(value))?.pop() ?? spell(value));
    this.arrange(list, entries, arrangement);
  }

  private editValue(entry: Entry, old: Value, wanted: Value, inFlow: boolean): void {
    if (sameValue(old, wanted)) return;
    const { value: node } = entry;
    // A block has no way to be empty.
    const staysOpen = node && (!isBlockCollection(node) || Object.keys(wanted ?? {}).length > 0);
    if (staysOpen && isMap(node) && isFields(old) && isFields(wanted)) this.editMap(node, old, wanted);
    else if (staysOpen && isSeq(node) && Array.isArray(old) && Array.isArray(wanted)) this.editList(node, old, wanted);
    else this.replaceValue(entry, spelledLike(node, wanted, inFlow), inFlow);
  }

  /** The anchor and the comments around the value stay. Its tag, which was about the old value, goes. */
  private replaceValue({ value: node, marks, start, end }: Entry, text: string, inFlow: boolean): void {
    const colon = marks.find(({ type }) => type === 'map-value-ind');
    if (!colon) {
      if (inFlow) this.insert(end, `: ${text}`);
      else this.insert(this.lineEnd(end), `${this.columnOf(start)}: ${text}${this.eol}`);
      return;
    }
    const tag = marks.find(({ type }) => type === 'tag');
    if (tag && this.indentAt(tag.offset) === undefined) this.replace(this.spaceBefore(tag.offset), endOfToken(tag));
    else if (tag) this.replace(tag.offset, endOfToken(tag) + this.match(/ */y, endOfToken(tag)).length);
    const afterMarks = endOfToken(marks.findLast((mark) => mark !== tag) ?? colon);
    if (!node) return this.insert(afterMarks, ` ${text}`);
    const valueStart = isBlockCollection(node) ? (this.entries(node)[0]?.start ?? end) : node.range[0];
    if (isBlockCollection(node) && this.indentAt(valueStart) !== undefined) {
      this.insert(afterMarks, ` ${text}`);
      return this.removeLines(valueStart, end);
    }
    const header = this.match(/[|>][\d+-]*/y, valueStart);
    if (header === '') return this.replace(valueStart, end, text);
    const content = this.lineEnd(valueStart);
    this.replace(valueStart, valueStart + header.length, text);
    if (end >= content) this.replace(content, this.lineEnd(end));
  }

  /** Entries that stay fill the places of those that stay, so the comments and spacing between them do not move. */
  private arrange(collection: Collection, entries: Entry[], arrangement: Arrangement): void {
    const staying = new Set(arrangement);
    const places = entries.filter((entry) => staying.has(entry));
    const additions: string[][] = [[]];
    for (const item of arrangement) {
      if (typeof item === 'string') additions.at(-1)?.push(item);
      else {
        this.move(item, places[additions.length - 1] ?? item, collection.flow === true);
        additions.push([]);
      }
    }
    const removed = entries.filter((entry) => !staying.has(entry));
    if (collection.flow) this.arrangeFlow(collection, places, removed, additions);
    else this.arrangeBlock(entries[0]?.start ?? 0, places, removed, additions);
  }

  private move(entry: Entry, place: Entry, inFlow: boolean): void {
    if (entry === place) return;
    if (inFlow) this.replace(place.start, place.end, this.source.slice(entry.start, entry.end));
    else this.replace(place.start, this.pastGap(this.below(place)), this.source.slice(entry.start, this.below(entry)));
  }

  /** `additions` has what goes before the first place, and then what goes after each. */
  private arrangeBlock(start: number, places: Entry[], removed: Entry[], additions: string[][]): void {
    const indent = this.columnOf(start);
    // After `? key`, a block can start on the line of its colon, and then the colon needs a line of its own.
    const sharesLine = this.indentAt(start) === undefined;
    if (sharesLine) this.insert(this.spaceBefore(start), this.eol);
    for (const [at, texts] of additions.entries()) {
      const place = places[at - 1];
      const offset = place ? this.below(place) : this.spaceBefore(start);
      for (const text of texts) this.insert(offset, indent + text + this.eol);
    }
    if (sharesLine) this.replace(this.spaceBefore(start), start, places[0]?.start === start ? indent : '');
    for (const entry of removed) {
      if (sharesLine && entry.start === start) this.replace(start, this.lineEnd(entry.end));
      else this.removeLines(entry.start, entry.end);
    }
  }

  private arrangeFlow({ range }: Collection, places: Entry[], removed: Entry[], additions: string[][]): void {
    const [leading = [], ...following] = additions;
    const [first, last] = [places[0], places.at(-1)];
    if (!first && removed.length > 0 && !this.source.slice(range[0], range[1]).includes('#'))
      return this.replace(range[0] + 1, range[1] - 1, leading.join(', '));
    const endsWithComma = [last, removed.at(-1)].every((entry) => !entry || entry.comma !== undefined);
    if (first) this.insert(first.start, leading.map((text) => `${text}, `).join(''));
    else this.insert(range[0] + 1, leading.join(', '));
    for (const [at, place] of places.entries())
      this.addAfter(place, following[at] ?? [], place !== last || endsWithComma);
    for (const entry of removed) {
      const { start, end, comma } = entry;
      if (this.ownIndent(entry) !== undefined) this.replace(this.lineStart(start), this.lineEnd(end));
      else if (last && start < last.start) this.replace(start, end + this.match(/[ \t]*,[ \t]*/y, end).length);
      else this.replace(this.indentAt(start) === undefined ? this.spaceBefore(start) : start, end);
      if (comma !== undefined) this.replace(comma, comma + 1);
    }
  }

  private addAfter(place: Entry, texts: string[], commaFollows: boolean): void {
    const indent = texts.length > 0 ? this.ownIndent(place) : undefined;
    if (indent === undefined) {
      for (const text of texts) this.insert(place.end, `, ${text}`);
      if (!commaFollows && place.comma !== undefined) this.replace(place.comma, place.comma + 1);
      return;
    }
    if (place.comma === undefined) this.insert(place.end, ',');
    const lines = texts.map((text) => indent + text).join(`,${this.eol}`);
    this.insert(this.lineEnd(place.end), lines + (commaFollows ? ',' : '') + this.eol);
  }

  /** The indentation of an entry in `[]` or `{}` that has its lines to itself, its comma included. */
  private ownIndent({ start, end, comma }: Entry): string | undefined {
    const rest = this.match(/[ \t]*(?:,[ \t]*)?(?:#.*)?\r?\n/y, end);
    return rest !== '' && (comma ?? end) < end + rest.length ? this.indentAt(start) : undefined;
  }
}
