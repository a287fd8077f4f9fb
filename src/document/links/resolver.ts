import { groupBy } from '../../base/collections.js';
import { foldCase, folderOf, isDocumentKey, usualSpelling } from '../keys.js';
import { typeByExtension } from '../media-type.js';
import { INDEX_PAGES, isWikilink, linkName, pathFrom, ROOT, type Sought } from './link.js';
import { Namesakes } from './nearest.js';
import { isExact, keysAt, placesOf, type Start, withoutSlash } from './places.js';

/** What the resolver asks about a bundle. Each answer is those among the given that exist. */
export interface KeySource {
  /** In any letter case, and as they are stored. */
  existing(keys: readonly string[]): Promise<string[]>;
  /** The keys that have one of these as their `linkName`. */
  named(names: readonly string[]): Promise<string[]>;
  /** Folders, without their final `/`, that hold anything. */
  folders(folders: readonly string[]): Promise<string[]>;
}

/** Where a link leads. */
export interface Reach {
  /** A key or a folder; for a `missing_page`, the name that the wikilink has. */
  to: string;
  state: 'object' | 'folder' | 'unresolved' | 'missing_page' | 'site_link';
  /** Where the path that reached it starts. Undefined where a name did. */
  start?: Start;
  /** Of a folder: the key of the page that a website shows there. */
  index?: string;
  /** The path has it in lower case, as Hugo's addresses do. */
  isLowerCased?: boolean;
}

export function isReached(reach: Reach | undefined): boolean {
  return reach?.state === 'object' || reach?.state === 'folder';
}

/** Hugo takes a file's name alone for the one page that has it. */
function mayGoByName({ form, path }: Sought): boolean {
  return isWikilink(form) || (form === 'hugo' && !path.includes('/'));
}

function indexPagesOf(folder: string): string[] {
  return INDEX_PAGES.map((name) => `${withoutSlash(folder)}/${name}`);
}

/** A resource that reaches nothing is a broken link if it looks like the path of a file, and otherwise prose. */
function looksLikeFile(path: string): boolean {
  return !/\s/.test(path) && (isDocumentKey(path) || /^\.\.?\/|\/[^/]+\.[a-z][a-z\d]{0,5}$/i.test(path));
}

/** Finds what links reach, for the indexes' queries, moves and rendering alike. It remembers what it has looked up. */
export class LinkResolver {
  private readonly keys = new Map<string, string | undefined>();
  /** The documents among those keys, by their `foldCase`. */
  private readonly documentsByFold = new Map<string, string>();
  private readonly folders = new Map<string, boolean>();
  private readonly names = new Map<string, Namesakes>();

  constructor(private readonly source: KeySource) {}

  /** Looks up, in bulk, all that `reach` needs for these links. */
  async load(links: readonly Sought[]): Promise<void> {
    const paths = links.filter(({ form }) => !isWikilink(form));
    const keys = paths.flatMap((link) => placesOf(link).flatMap(({ path }) => keysAt(path, link)));
    await Promise.all([this.loadNames(links.filter(mayGoByName)), this.loadKeys(keys)]);
    const folders = paths.filter((link) => !isExact(link)).flatMap((link) => this.foldersToTry(link));
    await Promise.all([this.loadFolders(folders), this.loadKeys([...new Set(folders)].flatMap(indexPagesOf))]);
  }

  /** Undefined where a field's value or a template's tag turns out to be no link. The link must have been loaded. */
  reach(link: Sought): Reach | undefined {
    if (isWikilink(link.form)) return this.reachByName(link);
    for (const place of placesOf(link)) {
      const { path } = place;
      const key = this.keyAmong(keysAt(path, link));
      if (key !== undefined && !(link.form === 'image' && isDocumentKey(key)))
        return { to: key, state: 'object', start: place };
      if (!isExact(link) && (path === ROOT || this.folders.get(withoutSlash(path))))
        return { to: path, state: 'folder', start: place, index: this.keyAmong(indexPagesOf(path)) };
    }
    return this.reachOnSite(link) ?? this.miss(link);
  }

  /** The further ways in which Hugo finds a page. */
  private reachOnSite(link: Sought): Reach | undefined {
    const { form, path } = link;
    const only = mayGoByName(link) ? this.names.get(linkName(path))?.onlyDocument() : undefined;
    if (only !== undefined) return { to: only, state: 'object' };
    if (form !== 'rooted' || path !== path.toLowerCase()) return undefined;
    const inAnyCase = (keys: string[]) => keys.map((key) => this.documentsByFold.get(foldCase(key))).find(Boolean);
    const [key, index] = [inAnyCase(keysAt(path, link)), inAnyCase(indexPagesOf(path))];
    const found = { start: { base: 'folder' }, isLowerCased: true } as const;
    if (key !== undefined) return { ...found, to: key, state: 'object' };
    if (index === undefined) return undefined;
    return { ...found, to: folderOf(index).slice(0, path.endsWith('/') ? undefined : -1), state: 'folder', index };
  }

  /** What is said of a path that reaches nothing. */
  private miss({ form, path, source }: Sought): Reach | undefined {
    if (form === 'image' || form === 'hugo' || form === 'jekyll') return undefined;
    if (form === 'resource' && !looksLikeFile(path)) return undefined;
    if (form === 'resource' || form === 'page')
      return { to: pathFrom(path.startsWith('.') ? source : '', path), state: 'unresolved' };
    const belongsToSite = form === 'rooted' && !this.folders.get(topOf(path));
    return { to: path, state: belongsToSite ? 'site_link' : 'unresolved' };
  }

  private reachByName({ form, path, source }: Sought): Reach {
    const key = this.names.get(linkName(path))?.find(path, source);
    if (key !== undefined) return { to: key, state: 'object' };
    // Nobody is going to write a picture that has gone missing.
    const isAttachment = form === 'embed' && /^(?:image|audio|video)\/|\/pdf$/.test(typeByExtension(path) ?? '');
    return { to: path.replace(/^\//, ''), state: isAttachment ? 'unresolved' : 'missing_page' };
  }

  private keyAmong(keys: readonly string[]): string | undefined {
    return keys.map((key) => this.keys.get(usualSpelling(key))).find(Boolean);
  }

  private foldersToTry(link: Sought): string[] {
    const keyless = placesOf(link)
      .map(({ path }) => path)
      .filter((path) => this.keyAmong(keysAt(path, link)) === undefined);
    return [...keyless.map(withoutSlash), ...(link.form === 'rooted' ? keyless.map(topOf) : [])];
  }

  private async loadKeys(keys: readonly string[]): Promise<void> {
    const unknown = unknownTo(this.keys, keys.map(usualSpelling));
    const found = unknown.length === 0 ? [] : await this.source.existing(unknown);
    for (const key of unknown) this.keys.set(key, undefined);
    for (const key of found) {
      this.keys.set(usualSpelling(key), key);
      if (isDocumentKey(key)) this.documentsByFold.set(foldCase(key), key);
    }
  }

  private async loadFolders(folders: readonly string[]): Promise<void> {
    const unknown = unknownTo(this.folders, folders);
    const found = new Set(await this.source.folders(unknown));
    for (const folder of unknown) this.folders.set(folder, found.has(folder));
  }

  private async loadNames(links: readonly Sought[]): Promise<void> {
    const unknown = unknownTo(
      this.names,
      links.map(({ path }) => linkName(path)),
    );
    if (unknown.length === 0) return;
    const found = groupBy(await this.source.named(unknown), linkName);
    for (const name of unknown) this.names.set(name, new Namesakes(found.get(name) ?? []));
  }
}

function topOf(path: string): string {
  return path.split('/', 1)[0] ?? '';
}

function unknownTo(known: ReadonlyMap<string, unknown>, wanted: readonly string[]): string[] {
  return [...new Set(wanted)].filter((item) => !known.has(item));
}
