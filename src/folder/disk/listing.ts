import { type Dirent, existsSync, readdirSync } from 'node:fs';
import { relative } from 'node:path';
import { codeOf } from '../../base/errors.js';
import { foldersOf, isGitName, isReservedName } from '../../document/keys.js';
import { gitFoldersOf } from '../../store/layout.js';
import { foreignKindOf } from './disk.js';
import { IGNORE_FILES, type IgnoreFile, IgnoreRules } from './ignoring.js';
import { BAD_NAME, faultOfName, RECORD_NAME } from './names.js';

/** Which files of a folder may be taken in. */
export interface Intake {
  /** Dot-files too. */
  hidden?: boolean;
  /** What ignore files exclude too. */
  no_ignore?: boolean;
  /** Whether the file at a path is an editor's own. */
  isEditors(file: string): boolean;
  /** Files that the caller knows already, and does not want listed. */
  isKnown?(spelling: string): boolean;
  /** Lists only the paths for which this is true, and the folders on their way. */
  isWanted?(spelling: string): boolean;
}

export interface Skipped {
  path: string;
  reason: string;
}

export interface Listing {
  paths: string[];
  skipped: Skipped[];
  /** A folder stands for all that is in it, and has a final `/`. */
  ignored: string[];
  ignoreFiles: IgnoreFile[];
  /** Folders that could not be listed, with their final `/`. */
  unreadable: { path: string; error: unknown }[];
}

/** The reasons that are too usual to be worth a mention where a folder is saved again and again. */
export const EVERYDAY_REASONS = { reserved: 'reserved name', hidden: 'hidden', editors: "an editor's own file" };

function reasonToSkip(root: string, path: string, entry: Dirent, intake: Intake): string | undefined {
  if (isGitName(entry.name) || isReservedName(entry.name)) return EVERYDAY_REASONS.reserved;
  if (entry.name.startsWith('.') && !intake.hidden) return EVERYDAY_REASONS.hidden;
  if (entry.isSymbolicLink()) return 'symbolic link';
  if (!entry.isFile() && !entry.isDirectory()) return 'not a regular file';
  if (entry.isFile() && intake.isEditors(`${root}/${path}`)) return EVERYDAY_REASONS.editors;
  if (entry.name.includes('\ufffd') && !existsSync(`${root}/${path}`)) return `${BAD_NAME}: it is not UTF-8`;
  return faultOfName(path);
}

/** The files under a folder that may be taken in, and why the others may not. */
export function listFolder(root: string, intake: Intake): Listing {
  const listing: Listing = { paths: [], skipped: [], ignored: [], ignoreFiles: [], unreadable: [] };
  const ignoreFiles = new Set<IgnoreFile>();

  function visit(folder: string, outerRules: () => IgnoreRules | undefined): void {
    const entries = readdirSync(`${root}/${folder}`, { withFileTypes: true });
    const holds = (name: string) => entries.some((entry) => entry.name === name);
    const foreign = folder === '' ? undefined : foreignKindOf(holds);
    if (foreign) return void listing.skipped.push({ path: folder.slice(0, -1), reason: foreign });
    const isRepository = folder !== '' && holds('.git');
    const git = isRepository && !intake.no_ignore ? gitFoldersOf(`${root}/${folder}`) : undefined;
    // A linked work tree is a second copy of files that are somewhere else.
    if (git && git.own !== git.common) return void listing.ignored.push(folder);
    const ownFiles = [
      ...(git ? [relative(`${root}/${folder}`, `${git.common}/info/exclude`)] : []),
      ...IGNORE_FILES.filter(holds),
    ];
    const rules = outerRules()?.withFilesOf(`${root}/${folder}`, ownFiles);
    for (const file of rules?.files ?? []) ignoreFiles.add(file);
    for (const entry of entries) {
      const path = folder + entry.name;
      const isFolder = entry.isDirectory();
      if ((!isFolder && intake.isKnown?.(path)) || intake.isWanted?.(path) === false || path === RECORD_NAME) continue;
      const ending = isFolder ? '/' : '';
      const reason = reasonToSkip(root, path, entry, intake);
      const isEveryday = Object.values(EVERYDAY_REASONS).some((each) => each === reason);
      if (!isEveryday && rules?.excludes(entry.name + ending)) listing.ignored.push(path + ending);
      else if (reason !== undefined) listing.skipped.push({ path, reason });
      else if (isFolder) tryToVisit(`${path}/`, () => rules?.inside(entry.name));
      else listing.paths.push(path);
    }
  }

  const tryToVisit: typeof visit = (folder, outerRules) => {
    try {
      visit(folder, outerRules);
    } catch (error) {
      if (!['ENOENT', 'ENOTDIR'].includes(codeOf(error) ?? '')) listing.unreadable.push({ path: folder, error });
    }
  };

  tryToVisit('', () => (intake.no_ignore ? undefined : IgnoreRules.above(root)));
  return { ...listing, ignoreFiles: [...ignoreFiles] };
}

/** Lists some paths alone, as `listFolder` would find them. */
export function listOnly(root: string, paths: readonly string[], intake: Intake): Listing {
  const wanted = new Set(paths.flatMap((path) => [path, ...foldersOf(path)]));
  return listFolder(root, { ...intake, isWanted: (spelling) => wanted.has(spelling.normalize('NFC')) });
}
