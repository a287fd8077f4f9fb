import { groupBy } from '../../base/collections.js';
import { foldCase, foldersOf, sameObject } from '../keys.js';
import { linkName, ROOT } from './link.js';
import type { KeySource } from './resolver.js';

/** What a move does to keys: one goes from `from` to `to`, or where both end in `/`, all those of a folder. */
export class Relocation {
  constructor(
    readonly from: string,
    /** Empty for the root. */
    readonly to: string,
  ) {}

  get isFolder(): boolean {
    return this.from.endsWith('/');
  }

  moves(key: string): boolean {
    return this.isFolder ? key.startsWith(this.from) : sameObject(key, this.from);
  }

  /** Where a key or a folder will be. A folder keeps its final `/`, or its lack of one. */
  newPlace(path: string): string {
    if (this.isFolder && `${path}/` === this.from) return this.to.slice(0, -1) || ROOT;
    if (!this.moves(path)) return path;
    return this.isFolder ? this.to + path.slice(this.from.length) || ROOT : this.to;
  }
}

/** The keys of a bundle once some have arrived in it. */
export function withArrivals(source: KeySource, arrivals: readonly string[]): KeySource {
  const byFold = new Map(arrivals.map((key) => [foldCase(key), key]));
  const byName = groupBy(arrivals, linkName);
  const folders = new Set(arrivals.flatMap(foldersOf));
  return {
    existing: async (keys) => [
      ...(await source.existing(keys)),
      ...keys.flatMap((key) => byFold.get(foldCase(key)) ?? []),
    ],
    named: async (names) => [...(await source.named(names)), ...names.flatMap((name) => byName.get(name) ?? [])],
    folders: async (some) => [...(await source.folders(some)), ...some.filter((folder) => folders.has(folder))],
  };
}
