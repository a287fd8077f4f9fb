import type { Fragment, Parameter, Sql } from '../backend.js';

export function fragment(text: string, ...parameters: Parameter[]): Fragment {
  return { text, parameters };
}

export function allOf(conditions: readonly Fragment[]): Fragment {
  return {
    text: conditions.map(({ text }) => `(${text})`).join(' AND ') || '1 = 1',
    parameters: conditions.flatMap(({ parameters }) => parameters),
  };
}

/** Sorts after every text that starts with the prefix. */
export function afterPrefix(prefix: string): string {
  return `${prefix}\u{10ffff}\u{10ffff}`;
}

/** Conditions for a column to start with each literal prefix, as ranges that an index can serve. */
export function startsWith(column: string, ...prefixes: (string | undefined)[]): Fragment[] {
  return prefixes.flatMap((prefix) =>
    prefix ? [fragment(`${column} >= ? AND ${column} < ?`, prefix, afterPrefix(prefix))] : [],
  );
}

/** `from` is what follows FROM. */
export async function countOf(sql: Sql, from: string, parameters: readonly Parameter[] = []): Promise<number> {
  return (await sql.get<{ count: number }>(`SELECT count(*) AS count FROM ${from}`, parameters))?.count ?? 0;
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
    if (group.length < count && (total += sizeOf(item)) < bytes) continue;
    yield group;
    [group, total] = [[], 0];
  }
  if (group.length > 0) yield group;
}
