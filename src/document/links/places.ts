import { foldersOf, withoutDocumentEnding } from '../keys.js';
import { isIndexPage, pathFrom, type Sought, type Target } from './link.js';

/** Where a path starts: at its document's `folder`, the bundle's `root`, the `page`'s own address, or a `site`'s root. */
export interface Start {
  base: 'folder' | 'root' | 'page' | 'site';
  /** The site's root, with its final `/`. Empty for the bundle's. */
  site?: string;
}

/** A path from the root at which a link looks. */
export interface Place extends Start {
  path: string;
}

/** A key whose folder is a document's address on a website, which shows `a/b.md` at `a/b/`. */
export function asPage(key: string): string {
  return isIndexPage(key) ? key : `${withoutDocumentEnding(key)}/index.md`;
}

/** The folders that may be the root of a document's site, outermost first. */
export function sitesAbove(key: string): string[] {
  return ['', ...foldersOf(key).map((folder) => `${folder}/`)];
}

/** In the order in which they are tried. */
export function placesOf({ form, path, source }: Sought): Place[] {
  const from = (base: Start['base'], key: string): Place => ({ base, path: pathFrom(key, path) });
  const inSites = () =>
    sitesAbove(source).map((site): Place => ({ base: 'site', site, path: pathFrom('', `${site}./${path}`) }));
  if (form === 'resource' || form === 'image') return [from('folder', source), from('root', '')];
  if (form === 'page') return [from('folder', source), from('page', asPage(source))];
  if (form === 'jekyll' || (form === 'hugo' && path.startsWith('/'))) return inSites();
  if (form === 'hugo') return [from('folder', source), ...(path.startsWith('.') ? [] : inSites())];
  return [{ base: 'folder', path }];
}

export function withoutSlash(path: string): string {
  return path.replace(/\/$/, '');
}

/** Whether a link names one very key, and never a folder or a document without its ending. */
export function isExact({ form }: Target): boolean {
  return form === 'document' || form === 'image' || form === 'jekyll';
}

/** The keys that a link would take at a place, in order. A website shows `a.md` as `a.html`. */
export function keysAt(place: string, target: Target): string[] {
  if (isExact(target)) return [place];
  const path = withoutSlash(place);
  const isPage = path.endsWith('.html') && (target.form === 'relative' || target.form === 'rooted');
  const stems = isPage ? [path, path.slice(0, -'.html'.length)] : [path];
  return [path, ...stems.flatMap((stem) => [`${stem}.md`, `${stem}.markdown`, `${stem}.mdx`])];
}
