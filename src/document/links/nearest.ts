import { addTo } from '../../base/collections.js';
import { compareText } from '../header/ordering.js';
import { foldCase, foldersOf, isDocumentKey, withoutDocumentEnding } from '../keys.js';
import { isBareName } from './link.js';

/** Of keys that are equally near, the one in the fewest folders comes first, and then the shortest. */
function byDepth(a: string, b: string): number {
  return foldersOf(a).length - foldersOf(b).length || a.length - b.length || compareText(a, b);
}

/** The keys that share a name, arranged so that finding the one that a wikilink means takes no longer where they are many. */
export class Namesakes {
  private inOrder: Endings[] | undefined;
  private readonly nearestByFolder = new Map<string[], Map<string, string>>();

  constructor(private readonly keys: readonly string[]) {}

  onlyDocument(): string | undefined {
    return this.keys.length === 1 ? this.keys.find(isDocumentKey) : undefined;
  }

  /** As in Obsidian: the key at that very path, or else the nearest that ends so. */
  find(path: string, fromKey: string): string | undefined {
    if (this.keys.length < 2 && isBareName(path)) return this.keys[0];
    this.inOrder ??= endingsInOrder(this.keys);
    const ending = foldCase(path);
    const matches = this.inOrder.map((endings) => endings.get(`/${ending}`) ?? endings.get(ending)).find(Boolean) ?? [];
    if (matches.length < 2) return matches[0];
    const nearest = this.nearestByFolder.get(matches) ?? firstInEachFolder(matches.sort(byDepth));
    this.nearestByFolder.set(matches, nearest);
    const shared = foldersOf(fromKey).findLast((folder) => nearest.has(folder));
    return shared === undefined ? matches[0] : nearest.get(shared);
  }
}

/** Keys by each way in which a wikilink can end: `/a/b` for the whole path `a/b`, and `a/b` and `b` for its ends. */
type Endings = Map<string, string[]>;

/** Where `[[a]]` could mean both, `a.md` comes before a blob `a`. And `[[a.png]]` is the blob before `a.png.md`. */
function endingsInOrder(keys: readonly string[]): Endings[] {
  const hasExtension = (key: string) => /\.[^/]+$/.test(key);
  return [
    endingsOf(keys.filter(hasExtension), (key) => key),
    endingsOf(keys.filter(isDocumentKey), withoutDocumentEnding),
    endingsOf(
      keys.filter((key) => !hasExtension(key)),
      (key) => key,
    ),
  ];
}

function endingsOf(keys: readonly string[], spell: (key: string) => string): Endings {
  const endings: Endings = new Map();
  for (const key of keys) {
    const path = `/${foldCase(spell(key))}`;
    addTo(endings, path, key);
    for (const folder of foldersOf(path)) addTo(endings, path.slice(folder.length + 1), key);
  }
  return endings;
}

function firstInEachFolder(keys: readonly string[]): Map<string, string> {
  const firsts = new Map<string, string>();
  for (const key of keys) for (const folder of foldersOf(key)) if (!firsts.has(folder)) firsts.set(folder, key);
  return firsts;
}
