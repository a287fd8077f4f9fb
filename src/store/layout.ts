import {
  appendFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { codeOf, SheafError } from '../base/errors.js';
import { openNamelessFile, syncFolder } from '../base/files.js';
import { obstacleTo, type Ownership, setOwnershipAt } from '../base/ownership.js';
import { operand } from '../base/shell.js';

export type Layout = ReturnType<typeof layoutOf>;

/** Where a bundle keeps things. */
export function layoutOf(folder: string) {
  const root = resolve(folder);
  const store = `${join(root, '.sheaf')}/store`;
  return {
    root,
    name: basename(root),
    home: dirname(store),
    store,
    database: `${store}/sheaf.db`,
    /** Present where the state lives in PostgreSQL. */
    connection: `${store}/database.json`,
    content: `${store}/content`,
    temporary: `${store}/tmp`,
    repository: `${store}/.git`,
    /** Present where the bundle has a working folder. */
    folderState: `${store}/folder.db`,
    /** Files of the working folder that were replaced a moment ago. */
    attic: `${store}/replaced`,
  };
}

export function noAccess(path: string): SheafError {
  return new SheafError(
    'FORBIDDEN',
    `this user has no access to ${path}; run as the bundle's owner, or give it back to them with chown`,
    {
      details: { reason: 'permission_denied', path },
    },
  );
}

/** Unlike `existsSync`, it does not take a path that this user may not look at for one that is absent. */
export function isPresent(path: string): boolean {
  try {
    return statSync(path, { throwIfNoEntry: false }) !== undefined;
  } catch (error) {
    if (codeOf(error) === 'ENOTDIR') return false;
    throw codeOf(error) === 'EACCES' ? noAccess(dirname(path)) : error;
  }
}

/** What is made inside a bundle takes the owner and mode of its store, whoever makes it. */
export function ownershipIn({ store }: Pick<Layout, 'store'>, kind: 'file' | 'folder'): Ownership {
  const { uid, gid, mode } = statSync(store);
  return { uid, gid, mode: kind === 'file' ? mode & 0o666 : mode };
}

/** Makes a folder of the store unless it is there. Copying and archiving tools drop empty ones. */
export function ensureFolder(layout: Pick<Layout, 'store'>, path: string): void {
  if (mkdirSync(path, { recursive: true, mode: 0o700 }) === undefined) return;
  setOwnershipAt(path, ownershipIn(layout, 'folder'));
  syncFolder(layout.store);
}

/** A nameless file on the store's own disk, or in the system's temporary folder where that disk is read-only. */
export function openScratchFile(layout: Layout): number {
  if (obstacleTo('write', layout.store)) return openNamelessFile(tmpdir());
  ensureFolder(layout, layout.temporary);
  return openNamelessFile(layout.temporary);
}

export function nearestHolding(name: string, start: string): string | undefined {
  for (let folder = resolve(start); ; folder = dirname(folder)) {
    if (existsSync(join(folder, name))) return folder;
    if (dirname(folder) === folder) return undefined;
  }
}

export function noBundle(where: string, folder?: string): SheafError {
  return new SheafError('NOT_FOUND', `there is no bundle ${where}`, {
    details: { reason: 'no_bundle' },
    help: folder === undefined ? ['init'] : ['init', '--dir', operand(folder)],
  });
}

export function findBundle(start: string): string {
  const root = nearestHolding('.sheaf', start);
  if (root === undefined) throw noBundle(`in or above ${start}`);
  return root;
}

export function findEnclosingRepository(root: string): string | undefined {
  return nearestHolding('.git', root);
}

/** Makes the folders of a bundle, and shields them from the Git repository that they may be in. */
export function createLayout(layout: Layout): void {
  mkdirSync(layout.root, { recursive: true });
  // `git clean -fdx` passes over a folder that holds a repository.
  if (!isPresent(`${layout.repository}/HEAD`)) {
    createRepository(layout.repository);
    handOver(layout, layout.repository);
  }
  for (const folder of [layout.content, layout.temporary]) ensureFolder(layout, folder);
  writeIfAbsent(join(layout.home, '.gitignore'), '*\n');
  for (const folder of [layout.store, layout.home, layout.root, dirname(layout.root)]) syncFolder(folder);
  excludeFromEnclosingRepository(layout.root);
}

/** Gives a folder that another program has written in, and all that it holds, the store's owner and mode. */
export function handOver(layout: Layout, folder: string): void {
  const ownership = { file: ownershipIn(layout, 'file'), folder: ownershipIn(layout, 'folder') };
  const visit = (path: string, kind: 'file' | 'folder') => {
    const { uid, gid, mode } = lstatSync(path);
    const wanted = ownership[kind];
    // Git makes its objects read-only, and has no need to write to them again.
    const needed = wanted.mode & (kind === 'file' && !(mode & 0o200) ? 0o444 : 0o777);
    if (uid !== wanted.uid || gid !== wanted.gid || (mode & needed) !== needed) setOwnershipAt(path, wanted);
    if (kind === 'file') return;
    for (const entry of readdirSync(path, { withFileTypes: true }))
      if (entry.isFile() || entry.isDirectory()) visit(`${path}/${entry.name}`, entry.isFile() ? 'file' : 'folder');
  };
  visit(folder, 'folder');
}

/** The least that Git takes for a repository, so that making one needs no Git. */
export function createRepository(path: string): void {
  for (const folder of ['objects', 'refs']) mkdirSync(join(path, folder), { recursive: true, mode: 0o700 });
  writeIfAbsent(join(path, 'HEAD'), 'ref: refs/heads/sheaf\n');
}

function writeIfAbsent(path: string, text: string): void {
  if (!statSync(path, { throwIfNoEntry: false })?.size) writeFileSync(path, text);
}

/** The folder that a file such as `.git` or `commondir` names, if it is a file. */
function follow(folder: string, file: string): string | undefined {
  const path = join(folder, file);
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return undefined;
  const named = readFileSync(path, 'utf8').replace(/^gitdir: /, '');
  return resolve(folder, named.trim());
}

/** In a linked work tree `.git` is a file that names a folder, whose `commondir` names the one that is shared. */
export function gitFoldersOf(workTree: string): { own: string; common: string } {
  const own = follow(workTree, '.git') ?? join(workTree, '.git');
  return { own, common: follow(own, 'commondir') ?? own };
}

function excludeFromEnclosingRepository(root: string): void {
  const workTree = findEnclosingRepository(root);
  if (workTree === undefined) return;
  const { common } = gitFoldersOf(workTree);
  if (!existsSync(join(common, 'HEAD'))) return;
  const exclude = join(common, 'info', 'exclude');
  const present = existsSync(exclude) ? readFileSync(exclude, 'utf8') : '';
  if (present.split(/\r?\n/).includes('.sheaf/')) return;
  mkdirSync(dirname(exclude), { recursive: true });
  appendFileSync(exclude, `${present === '' || present.endsWith('\n') ? '' : '\n'}.sheaf/\n`);
}
