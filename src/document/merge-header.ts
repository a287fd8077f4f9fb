import { CST, isScalar, Lexer } from 'yaml';
import { type Fields, getOwn, isFields, itemsOf, sameValue, setOwn, textOf, type Value } from './fields.js';
import { parseHeader } from './frontmatter.js';
import { type Merged, mergeLines, trivialMerge } from './merge-lines.js';
import { setField } from './splice.js';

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
  const text = rewrite(mergeBlocks(headers.map(blocksOf) as Three<Map<string, string>>), [], fields, eol);
  const [base, ...sides] = headers.map(commentsOf) as Three<string[]>;
  const kept = commentsOf(text);
  const lost = sides.flat().some((comment) => !base.includes(comment) && !kept.includes(comment));
  return lost ? { conflicts: ['a comment in the frontmatter'] } : { text };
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
  const list = bothLists ? mergeLists([itemsOf(base), itemsOf(ours), itemsOf(theirs)]) : undefined;
  if (!list) conflicts.push(`field ${name}`);
  return list;
}

/** Item by item: each side's removals and additions apply. An item's repeats are told apart by their count. */
function mergeLists(lists: Three<Value[]>): Value[] | undefined {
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
  // A record that both sides edited looks removed by both; keeping both edits would make two records of one.
  const editedTwice = [...base].some(([id, item]) => typeof item === 'object' && !ours.has(id) && !theirs.has(id));
  if (editedTwice) return undefined;
  const order = mergeOrder([base, ours, theirs]);
  return order
    .filter((id) => !base.has(id) || (ours.has(id) && theirs.has(id)))
    .map((id) => ours.get(id) ?? theirs.get(id) ?? null);
}

/** The names of both sides, in the order of the one that reordered them, with the other's additions in their places. */
function mergeOrder([base, ours, theirs]: Three<Map<string, unknown>>): string[] {
  const shared = (side: Map<string, unknown>) =>
    [...side.keys()].filter((id) => base.has(id) && ours.has(id) && theirs.has(id));
  const [leading, other] = sameValue(shared(base), shared(theirs)) ? [ours, theirs] : [theirs, ours];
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
  if (root?.flow) return new Map([[TRAILING, header]]);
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

/** Where both sides changed a block, this keeps one side's text for `rewrite` to bring to the merged value. */
function mergeBlocks(sides: Three<Map<string, string>>): string {
  const names = [...mergeOrder(sides).filter((name) => name !== TRAILING), TRAILING];
  const blocks = names.map((name) => {
    const [base, ours, theirs] = sides.map((side) => side.get(name) ?? '') as Three<string>;
    const trivial = trivialMerge(base, ours, theirs);
    if (trivial) return trivial.value;
    const comments = name.startsWith('above') ? mergeLines(base, ours, theirs) : undefined;
    if (comments && 'text' in comments) return comments.text;
    return ours !== '' &&
      sameValue(commentsOf(base), commentsOf(ours)) &&
      !sameValue(commentsOf(base), commentsOf(theirs))
      ? theirs
      : ours;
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
