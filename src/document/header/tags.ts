import { type Fields, getOwn, itemsOf, sameValue, textOf, type Value } from './fields.js';

/** A tag may be written with the `#` that it has in prose. */
export function bareTag(tag: string): string {
  return tag.trim().replace(/^#(?=.)/, '');
}

/** Commas part the tags in a text, and where it has none, spaces do. Either way a `#` after a space starts another. */
function splitTags(text: string): string[] {
  return text.split(text.includes(',') ? /,|\s(?=#)/ : /\s/).flatMap((tag) => tag.trim() || []);
}

/** The items of the field `tags`, as they are written. */
export function tagItems(value: Value | undefined): Value[] {
  return typeof value === 'string' ? splitTags(value) : itemsOf(value);
}

/** The tags that the field `tags` gives. */
export function tagsIn(value: Value | undefined): string[] {
  return tagItems(value).flatMap((item) => (typeof item === 'object' ? [] : bareTag(textOf(item)) || []));
}

/** Items as the field `tags`. Where `old` was a text of several, they are too, if that reads back as these items. */
export function tagsLike(old: Value | undefined, items: Value[]): Value {
  const [first = '', second] = typeof old === 'string' ? splitTags(old) : [];
  if (typeof old !== 'string' || second === undefined || items.length === 0) return items;
  const written = items.map((item) => (first.startsWith('#') ? `#${bareTag(textOf(item))}` : textOf(item)));
  const text = written.join(/, ?/.exec(old)?.[0] ?? ' ');
  return sameValue(splitTags(text), written) ? text : items;
}

export function withTags(fields: Fields, add: readonly string[], remove: readonly string[]): Fields {
  const old = getOwn(fields, 'tags');
  const before = tagItems(old);
  const nameOf = (item: Value) => bareTag(textOf(item));
  const unwanted = new Set(remove.map(bareTag));
  const kept = before.filter((item) => !unwanted.has(nameOf(item)));
  const present = new Set(kept.map(nameOf));
  const added = [...new Map(add.map((tag) => [bareTag(tag), tag]))].flatMap(([name, tag]) =>
    present.has(name) ? [] : tag,
  );
  if (kept.length === before.length && added.length === 0) return fields;
  return { ...fields, tags: tagsLike(old, [...kept, ...added]) };
}
