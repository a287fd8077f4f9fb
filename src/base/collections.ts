/** Adds an item to the list that a map holds under a key. */
export function addTo<Key, Item>(lists: Map<Key, Item[]>, key: Key, item: Item): void {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}

export function groupBy<Key, Item>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) addTo(groups, keyOf(item), item);
  return groups;
}

export function mapValues<Name extends string, From, To>(
  record: Record<Name, From>,
  convert: (value: From) => To,
): Record<Name, To> {
  const entries = Object.entries<From>(record).map(([name, value]) => [name, convert(value)]);
  return Object.fromEntries(entries) as Record<Name, To>;
}

export function hasRepeats(items: readonly unknown[]): boolean {
  return new Set(items).size < items.length;
}

/** The items that are in a list more than once. */
export function repeatsIn<Item>(items: readonly Item[]): Set<Item> {
  const seen = new Set<Item>();
  const repeats = new Set<Item>();
  for (const item of items) (seen.has(item) ? repeats : seen).add(item);
  return repeats;
}

export function* slices<Item>(items: readonly Item[], size: number): Generator<Item[]> {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}

/** Groups that end with the item which brings them to `bytes`, or to `count` items. */
export function* slicesBySize<Item>(
  items: Iterable<Item>,
  sizeOf: (item: Item) => number,
  bytes: number,
  count = Infinity,
): Generator<Item[]> {
  let group: Item[] = [];
  let total = 0;
  for (const item of items) {
    group.push(item);
    total += sizeOf(item);
    if (group.length < count && total < bytes) continue;
    yield group;
    group = [];
    total = 0;
  }
  if (group.length > 0) yield group;
}

/** A set of pairs of texts that copies neither. Most first texts have one second, and need no set of their own. */
export class PairSet {
  private readonly seconds = new Map<string, string | Set<string>>();

  /** False where the pair was there already. */
  add(first: string, second: string): boolean {
    const known = this.seconds.get(first);
    if (known === second || (known instanceof Set && known.has(second))) return false;
    if (known instanceof Set) known.add(second);
    else this.seconds.set(first, known === undefined ? second : new Set([known, second]));
    return true;
  }
}

/** Computes a result once for each key. */
export function memoised<Input, Result>(
  keyOf: (input: Input) => string,
  compute: (input: Input) => Result,
): (input: Input) => Result {
  const results = new Map<string, Result>();
  return (input) => {
    const key = keyOf(input);
    const result = results.get(key) ?? compute(input);
    results.set(key, result);
    return result;
  };
}
