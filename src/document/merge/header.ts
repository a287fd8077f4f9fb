import { CST, isScalar, Lexer } from 'yaml';
import { SheafError } from '../../base/errors.js';
import { type Fields, getOwn, isFields, itemsOf, sameValue, setOwn, textOf, type Value } from '../header/fields.js';
import { parseHeader } from '../header/frontmatter.js';
import { type Merged, mergeLines, trivialMerge } from './lines.js';
import { setField } from '../header/splice.js';

type Three<T> = [base: T, ours: T, theirs: T];

/**
 * Merges the values first, then builds text that reads as those values out of each side's own lines, so that
 * comments and quoting survive.
 */
export function mergeHeaders(headers: Three<string>, eol: string): Merged {
  const trivial = trivialMerge(...headers);
  if (trivial) return { text: trivial.value };
  const conflicts: string[] = [];
  const fields = mergeMaps(headers.map((header) => parseHeader(header).fields) as Three<Fields>, '', conflicts);
  if (conflicts.length > 0) return { conflicts };
  const blocks = headers.map(blocksOf) as Three<Map<string, string>>;
  const byLine = mergeBlocks(blocks, () => true);
  const text = readsAs(byLine, fields)
    ? byLine
    : rewrite(
        mergeBlocks(blocks, (name) => !name.startsWith('field')),
        [],
        fields,
        eol,
      );
  const [base, ...sides] = headers.map((header) => new Set(commentsOf(header))) as Three<Set<string>>;
  const kept = new Set(commentsOf(text));
  const lost = sides.some((side) => [...side].some((comment) => !base.has(comment) && !kept.has(comment)));
  return lost ? { conflicts: ['a comment in the frontmatter'] } : { text };
}

function readsAs(header: string, fields: Fields): boolean {
  try {
    return sameValue(parseHeader(header).fields, fields);
  } catch (error) {
    if (error instanceof SheafError) return false;
    throw error;
  }
}

function mergeMaps(maps: Three<Fields>, prefix: string, conflicts: string[]): Fields {
  const merged: Fields = {};
  for (const name of new Set([...Object.keys(maps[1]), ...Object.keys(maps[2])])) {
    const value = mergeValues(
      maps.map((map) => getOwn(map, name)) as Three<Value | undefined>,
      prefix + name,
      conflicts,
    );
    if (value !== undefined) setOwn(merged, name, value);
  }
  return merged;
}

function mergeValues(
  [base, ours, theirs]: Three<Value | undefined>,
  name: string,
  conflicts: string[],
): Value | undefined {
  const trivial = trivialMerge(base, ours, theirs, sameValue);
  if (trivial) return trivial.value;
  if (isFields(ours) && isFields(theirs))
    return mergeMaps([isFields(base) ? base : {}, ours, theirs], `${name}.`, conflicts);
  const bothLists =
    name === 'tags' ? ours !== undefined && theirs !== undefined : Array.isArray(ours) && Array.isArray(theirs);
  const list = bothLists ? mergeLists([itemsOf(base), itemsOf(ours), itemsOf(theirs)], name === 'tags') : undefined;
  if (!list) conflicts.push(`field ${name}`);
  return list;
}

/** Item by item: each side's removals and additions apply. An item's repeats are told apart by their count. */
function mergeLists(lists: Three<Value[]>, isSet: boolean): Value[] | undefined {
  const [base, ours, theirs] = lists.map((list) => {
    const seen = new Map<string, number>();
    return new Map(
      list.map((item) => {
        const text = textOf([item]);
        seen.set(text, (seen.get(text) ?? 0) + 1);
        return [`${seen.get(text)}${text}`, item];
      }),
    );
  }) as Three<Map<string, Value>>;
  if (!isSet && clash([base, ours, theirs])) return undefined;
  const order = mergeOrder([base, ours, theirs]);
  return order
    .filter((id) => !base.has(id) || (ours.has(id) && theirs.has(id)))
    .map((id) => ours.get(id) ?? theirs.get(id) ?? null);
}

/** Whether the sides did different things to one item of a list, or to its order. */
function clash(sides: Three<Map<string, Value>>): boolean {
  const [base, ours, theirs] = sides;
  const [before, ourOrder, theirOrder] = ordersOf(sides);
  if (!trivialMerge(before, ourOrder, theirOrder, sameValue)) return true;
  // An item that was edited looks removed, beside a new one. Keeping two edits would make two items of one.
  const removedByBoth = [...base].filter(([id]) => !ours.has(id) && !theirs.has(id));
  const adds = (side: Map<string, Value>, other: Map<string, Value>) =>
    [...side.keys()].some((id) => !base.has(id) && !other.has(id));
  const [weAdd, theyAdd] = [adds(ours, theirs), adds(theirs, ours)];
  return removedByBoth.some(([, item]) => (typeof item === 'object' ? weAdd || theyAdd : weAdd && theyAdd));
}

/** The names that all three have, in the order of each. */
function ordersOf(sides: Three<Map<string, unknown>>): Three<string[]> {
  return sides.map((side) => [...side.keys()].filter((id) => sides.every((any) => any.has(id)))) as Three<string[]>;
}

/** The names of both sides, in the order of the one that reordered them, with the other's additions in their places. */
function mergeOrder(sides: Three<Map<string, unknown>>): string[] {
  const [[, ours, theirs], [before, , theirOrder]] = [sides, ordersOf(sides)];
  const [leading, other] = sameValue(before, theirOrder) ? [ours, theirs] : [theirs, ours];
  const order = [...leading.keys()];
  let at = 0;
  for (const id of other.keys()) {
    if (leading.has(id)) at = order.indexOf(id) + 1;
    else {
      while (at < order.length && !other.has(order[at] ?? '')) at++;
      order.splice(at++, 0, id);
    }
  }
  return order;
}

const TRAILING = 'end';

/** A header cut into each field's lines, the comments above each field, and the comments at its end. */
function blocksOf(header: string): Map<string, string> {
  const { root } = parseHeader(header);
  if (root?.flow) return new Map([['fields', header]]);
  const blocks = new Map<string, string>();
  let end = 0;
  for (const { key, value } of root?.items ?? []) {
    const name = isScalar(key) ? key.source : header.slice(key.range[0], key.range[1]);
    const start = Math.max(end, header.lastIndexOf('\n', key.range[0]) + 1);
    blocks.set(`above ${name}`, header.slice(end, start));
    end = header.indexOf('\n', Math.max(key.range[1], (value ?? key).range[1] - 1)) + 1 || header.length;
    blocks.set(`field ${name}`, header.slice(start, end));
  }
  return blocks.set(TRAILING, header.slice(end));
}

/**
 * Where both sides changed a block, and it is not merged by line, this keeps one side's text for `rewrite` to bring
 * to the merged value: the side with new comments, if only one has any.
 */
function mergeBlocks(sides: Three<Map<string, string>>, byLine: (name: string) => boolean): string {
  const names = [...mergeOrder(sides).filter((name) => name !== TRAILING), TRAILING];
  const blocks = names.map((name) => {
    const [base, ours, theirs] = sides.map((side) => side.get(name) ?? '') as Three<string>;
    const trivial = trivialMerge(base, ours, theirs);
    if (trivial) return trivial.value;
    const lines = byLine(name) ? mergeLines(base, ours, theirs) : undefined;
    if (lines && 'text' in lines) return lines.text;
    const commented = (side: string) => !sameValue(commentsOf(base), commentsOf(side));
    return ours !== '' && !commented(ours) && commented(theirs) ? theirs : ours;
  });
  return blocks.join('');
}

function rewrite(header: string, path: string[], wanted: Fields, eol: string): string {
  let text = header;
  const present = path.reduce((map, name) => getOwn(map, name) as Fields, parseHeader(text).fields);
  for (const name of new Set([...Object.keys(wanted), ...Object.keys(present)])) {
    const [old, value] = [getOwn(present, name), getOwn(wanted, name)];
    if (sameValue(old, value)) continue;
    const nested = isFields(old) && isFields(value);
    text = nested ? rewrite(text, [...path, name], value, eol) : setField(text, [...path, name], value, eol);
  }
  return text;
}

function commentsOf(yaml: string): string[] {
  return [...new Lexer().lex(yaml)]
    .filter((token) => CST.tokenType(token) === 'comment')
    .map((comment) => comment.trimEnd());
}
