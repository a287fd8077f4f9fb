import { groupBy } from '../../base/collections.js';
import { isDocumentKey, usualSpelling } from '../keys.js';
import { typeByExtension } from '../media-type.js';
import { linkName, pathFrom, ROOT, type Target } from './link.js';
import { Namesakes } from './nearest.js';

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
  /** A field's path was not found from the document's folder, and was from the root. */
  fromRoot?: boolean;
}

/** A link's target, with the key of the document that has it. */
export interface Sought extends Target {
  source: string;
}

export function isReached(reach: Reach | undefined): boolean {
  return reach?.state === 'object' || reach?.state === 'folder';
}

function isWikilink({ form }: Target): boolean {
  return form === 'wiki' || form === 'embed';
}

function withoutSlash(path: string): string {
  return path.replace(/\/$/, '');
}

/** The paths from the root at which a link looks, in order. */
function placesOf({ form, path, source }: Sought): string[] {
  return form === 'resource' || form === 'image' ? [pathFrom(source, path), pathFrom('', path)] : [path];
}

/** The keys that a link would take at a place, in order. */
function keysAt(place: string, { form }: Target): string[] {
  if (form === 'document' || form === 'image') return [place];
  const path = withoutSlash(place);
  return [path, `${path}.md`, `${path}.markdown`, `${path}.mdx`];
}

/** A resource that reaches nothing is a broken link if it looks like the path of a file, and otherwise prose. */
function looksLikeFile(path: string): boolean {
  return !/\s/.test(path) && (isDocumentKey(path) || /^\.\.?\/|\/[^/]+\.[a-z][a-z\d]{0,5}$/i.test(path));
}

/** Finds what links reach, for the indexes' queries, moves and rendering alike. It remembers what it has looked up. */
export class LinkResolver {
  private readonly keys = new Map<string, string | undefined>();
  private readonly folders = new Map<string, boolean>();
  private readonly names = new Map<string, Namesakes>();

  constructor(private readonly source: KeySource) {}

  /** Looks up, in bulk, all that `reach` needs for these links. */
  async load(links: readonly Sought[]): Promise<void> {
    const paths = links.filter((link) => !isWikilink(link));
    await Promise.all([this.loadNames(links.filter(isWikilink)), this.loadKeys(paths)]);
    const keyless = paths.filter((link) => link.form !== 'document' && link.form !== 'image');
    await this.loadFolders(keyless.flatMap((link) => this.foldersToTry(link)));
  }

  /** Undefined where a field's value turns out to be no link. The link must have been loaded. */
  reach(link: Sought): Reach | undefined {
    const { form, path, source } = link;
    if (isWikilink(link)) return this.reachByName(link);
    for (const [tried, place] of placesOf(link).entries()) {
      const fromRoot = tried > 0;
      const key = this.keyAt(place, link);
      if (key !== undefined && !(form === 'image' && isDocumentKey(key))) return { to: key, state: 'object', fromRoot };
      const mayBeFolder = form !== 'document' && form !== 'image';
      if (mayBeFolder && (place === ROOT || this.folders.get(withoutSlash(place))))
        return { to: place, state: 'folder', fromRoot };
    }
    if (form === 'image' || (form === 'resource' && !looksLikeFile(path))) return undefined;
    if (form === 'resource') return { to: pathFrom(path.startsWith('.') ? source : '', path), state: 'unresolved' };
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

  private keyAt(place: string, target: Target): string | undefined {
    return keysAt(place, target)
      .map((key) => this.keys.get(usualSpelling(key)))
      .find(Boolean);
  }

  private foldersToTry(link: Sought): string[] {
    const places = placesOf(link).filter((place) => this.keyAt(place, link) === undefined);
    return [...places.map(withoutSlash), ...(link.form === 'rooted' ? places.map(topOf) : [])];
  }

  private async loadKeys(links: readonly Sought[]): Promise<void> {
    const wanted = links.flatMap((link) => placesOf(link).flatMap((place) => keysAt(place, link)));
    const unknown = unknownTo(this.keys, wanted.map(usualSpelling));
    const found = unknown.length === 0 ? [] : await this.source.existing(unknown);
    for (const key of unknown) this.keys.set(key, undefined);
    for (const key of found) this.keys.set(usualSpelling(key), key);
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
