import { hasRepeats } from '../../base/collections.js';
import { asClaim, CLAIM_FIELD, claimIn } from '../claims.js';
import { type Fields, getOwn, isFields, itemsOf, sameValue, setOwn, type Value } from '../header/fields.js';
import { tagItems, tagsLike } from '../header/tags.js';
import { combineEdits, isInsertion } from './combine.js';
import { type Edit, editsOf } from './edits.js';
import { agreeOnOrder, mergeOrder, weave } from './order.js';
import { allSides, mapSides, type Sides, trivialMerge } from './sides.js';

/** Merges maps field by field, and adds to `conflicts` the name of each field that cannot be merged. */
export function mergeFields(maps: Sides<Fields>, conflicts: string[], prefix = ''): Fields {
  const merged: Fields = {};
  for (const name of new Set([...Object.keys(maps.ours), ...Object.keys(maps.theirs)])) {
    const values = mapSides(maps, (map) => getOwn(map, name));
    const value =
      prefix + name === CLAIM_FIELD && isOvertaken(maps)
        ? values.theirs
        : mergeValues(values, conflicts, prefix + name);
    if (value !== undefined) setOwn(merged, name, value);
  }
  return merged;
}

/** Our side has a claim that theirs has not seen, and theirs has changed the header, as a worker who has finished the task would. */
function isOvertaken({ base, ours, theirs }: Sides<Fields>): boolean {
  const claim = claimIn(ours);
  return claim !== undefined && claim.id !== claimIn(base)?.id && !sameValue(base, theirs);
}

/** Undefined stands for a field that is absent. */
function mergeValues(values: Sides<Value | undefined>, conflicts: string[], name: string): Value | undefined {
  const trivial = trivialMerge(values, sameValue);
  if (trivial) return trivial.value;
  const { base, ours, theirs } = values;
  // Their side is the head or the branch, and only that says who has the claim.
  const isClaim = name === CLAIM_FIELD && [ours, theirs].every((side) => side === undefined || asClaim(side));
  if (isClaim) return theirs;
  if (isFields(ours) && isFields(theirs))
    return mergeFields({ base: isFields(base) ? base : {}, ours, theirs }, conflicts, `${name}.`);
  const list = name === 'tags' ? mergeTags(values) : mergeLists(values, name);
  if (!list) conflicts.push(`field ${name}`);
  return list;
}

/** Names each value by a text that equal values share, and finds the value again. */
class ItemNames {
  private readonly values = new Map<string, Value>();

  readonly nameOf = (value: Value): string => {
    const name = JSON.stringify(value, (_key, inner: unknown) =>
      isFields(inner) ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => (a < b ? -1 : 1))) : inner,
    );
    this.values.set(name, value);
    return name;
  };

  readonly valueOf = (name: string): Value => this.values.get(name) ?? null;
}

/** Tags are a set: each side's additions and removals apply, whatever their places. */
function mergeTags(values: Sides<Value | undefined>): Value | undefined {
  if (values.ours === undefined || values.theirs === undefined) return undefined;
  const { nameOf, valueOf } = new ItemNames();
  const tags = mapSides(values, (value) => new Set(tagItems(value).map(nameOf)));
  const stays = (tag: string) => !tags.base.has(tag) || (tags.ours.has(tag) && tags.theirs.has(tag));
  const merged = mergeOrder(mapSides(tags, (side) => [...side]));
  return tagsLike(values.ours, merged.filter(stays).map(valueOf));
}

/** Any other list is a sequence: each item keeps its place. Undefined is a conflict. */
function mergeLists(values: Sides<Value | undefined>, name: string): Value[] | undefined {
  if (!Array.isArray(values.ours) || !Array.isArray(values.theirs)) return undefined;
  // Two new lists of numbers, such as two ranges, are rivals, and no additions to an empty list.
  const isQuantity = (item: Value) => typeof item === 'number' || typeof item === 'boolean';
  const hasQuantities = [...values.ours, ...values.theirs].some(isQuantity);
  if (!Array.isArray(values.base) && hasQuantities) return undefined;

  const { nameOf, valueOf } = new ItemNames();
  const lists = mapSides(values, (value) => itemsOf(value).map(nameOf));
  const { base } = lists;
  const isDistinct = !allSides(lists).some(hasRepeats);
  // In a pair, or among numbers, an item's position may be its meaning.
  const mayBeTuple = hasQuantities || base.length === 2;
  const editsBy = (side: string[]) => {
    const edits = editsOf(base, side);
    return mayBeTuple && side.length === base.length ? withoutShifts(edits, side) : edits.flatMap(removingOneByOne);
  };

  const settle = (ours: Edit, theirs: Edit) => {
    if (isInsertion(ours))
      return isDistinct && agreeOnOrder(ours.items, theirs.items) ? weave(ours.items, theirs.items) : undefined;
    const items = { base: base.slice(ours.start, ours.end), ours: ours.items, theirs: theirs.items };
    if (allSides(items).some((side) => side.length !== 1)) return undefined;
    const item = mergeOneItem(
      mapSides(items, ([only = '']) => valueOf(only)),
      name,
    );
    return item === undefined ? undefined : [nameOf(item)];
  };
  const merged = combineEdits(base, editsBy(lists.ours), editsBy(lists.theirs), settle);
  if ('conflictsAt' in merged) return undefined;
  const addedAtTwoPlaces = isDistinct && merged.items.length > base.length && hasRepeats(merged.items);
  return addedAtTwoPlaces ? undefined : merged.items.map(valueOf);
}

/** `[1, 5]` to `[5, 9]` may be a 5 that moved, or two new values. As one edit of all that shifted, it holds for both. */
function withoutShifts(edits: Edit[], side: readonly string[]): Edit[] {
  const shifting = edits.filter(({ start, end, items }) => items.length !== end - start);
  const [start, end] = [shifting[0]?.start, shifting.at(-1)?.end];
  if (start === undefined || end === undefined) return edits;
  const before = edits.filter((edit) => edit.end < start);
  const after = edits.filter((edit) => edit.start > end);
  return [...before, { start, end, items: side.slice(start, end) }, ...after];
}

/** Items stand alone, so one that is added between two that are removed loses nothing by it. */
function removingOneByOne(edit: Edit): Edit[] {
  if (edit.items.length > 0) return [edit];
  return Array.from({ length: edit.end - edit.start }, (_, count) => {
    const start = edit.start + count;
    return { start, end: start + 1, items: [] };
  });
}

/** A record or an inner list that both sides edited. */
function mergeOneItem(item: Sides<Value>, name: string): Value | undefined {
  if (!allSides(item).every(isFields) && !allSides(item).every(Array.isArray)) return undefined;
  const conflicts: string[] = [];
  const merged = mergeValues(item, conflicts, name);
  return conflicts.length === 0 ? merged : undefined;
}
