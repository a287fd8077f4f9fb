import { appendFileSync, existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { SheafError } from '../base/errors.js';
import { syncFolder } from '../base/files.js';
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
  };
}

function nearestHolding(name: string, start: string): string | undefined {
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
  for (const folder of [layout.content, layout.temporary]) mkdirSync(folder, { recursive: true, mode: 0o700 });
  createRepository(layout.repository);
  writeIfAbsent(join(layout.home, '.gitignore'), '*\n');
  for (const folder of [layout.store, layout.home, layout.root, dirname(layout.root)]) syncFolder(folder);
  excludeFromEnclosingRepository(layout.root);
}

/** The least that Git takes for a repository, so that making one needs no Git. */
export function createRepository(path: string): void {
  for (const folder of ['objects', 'refs']) mkdirSync(join(path, folder), { recursive: true, mode: 0o700 });
  writeIfAbsent(join(path, 'HEAD'), 'ref: refs/heads/sheaf\n');
}

function writeIfAbsent(path: string, text: string): void {
  if (!statSync(path, { throwIfNoEntry: false })?.size) writeFileSync(path, text);
}

function excludeFromEnclosingRepository(root: string): void {
  const workTree = findEnclosingRepository(root);
  if (workTree === undefined) return;
  // In a linked work tree `.git` is a file that names a folder, whose `commondir` names the one that is shared.
  const follow = (folder: string, file: string) =>
    statSync(join(folder, file), { throwIfNoEntry: false })?.isFile()
      ? resolve(
          folder,
          readFileSync(join(folder, file), 'utf8')
            .replace(/^gitdir: /, '')
            .trim(),
        )
      : undefined;
  const own = follow(workTree, '.git') ?? join(workTree, '.git');
  const common = follow(own, 'commondir') ?? own;
  if (!existsSync(join(common, 'HEAD'))) return;
  const exclude = join(common, 'info', 'exclude');
  const present = existsSync(exclude) ? readFileSync(exclude, 'utf8') : '';
  if (present.split(/\r?\n/).includes('.sheaf/')) return;
  mkdirSync(dirname(exclude), { recursive: true });
  appendFileSync(exclude, `${present === '' || present.endsWith('\n') ? '' : '\n'}.sheaf/\n`);
}
