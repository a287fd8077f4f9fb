import { basename } from 'node:path';
import { SheafError } from '../../base/errors.js';
import { folderOf, parseKey } from '../../document/keys.js';
import { statsAt } from './disk.js';

export const RECORD_NAME = '.sheaf-export.json';
export const BAD_NAME = 'its name cannot be a key';

/** Only an editor makes these: Vim, Emacs, JetBrains, Microsoft Office, and browsers that edit files. */
const SWAP_FILE = /~$|^#.*#$|\.sw[po]$|___jb_(?:tmp|old|bak)___$|^~\$|\.crswap$/;
/** A person may mean to keep one of these, but in a folder that is being worked in they are a tool's. */
const TEMPORARY_FILE = /\.(?:bak|orig|tmp|temp|part|crdownload)$|\.tmp[.-]?\d[\w.-]*$|^4913$/;
/** The name of the file that `sed -i` writes could be a word, so only a file that is new is taken for one. */
const SED_FILE = { name: /^sed(?![a-z]{6})[A-Za-z\d]{6}$/, mostMs: 10_000 };

export function isSwapFile(file: string): boolean {
  return SWAP_FILE.test(basename(file));
}

export function isScratchFile(file: string): boolean {
  const name = basename(file);
  if (SED_FILE.name.test(name)) return Date.now() - (statsAt(file)?.mtimeMs ?? Date.now()) < SED_FILE.mostMs;
  return SWAP_FILE.test(name) || TEMPORARY_FILE.test(name);
}

export function isHiddenPath(path: string): boolean {
  return path.startsWith('.') || path.includes('/.');
}

/** Why a path can never be a key, if it cannot. */
export function faultOfName(path: string): string | undefined {
  try {
    parseKey(path);
    return undefined;
  } catch (error) {
    if (error instanceof SheafError) return `${BAD_NAME}: ${error.message}`;
    throw error;
  }
}

/** Where a file waits, beside its path, while it takes the place of another or gives way to one. */
export function waitingName(spelling: string, tag: string, which: 'new' | 'old'): string {
  return `${folderOf(spelling)}.sheaf-${tag}.${which}`;
}

/** A file that was being written when its process died. It holds only bytes that the store has. */
export function isUnfinishedFile(path: string): boolean {
  return /(?:^|\/)\.sheaf-\w+-\d+\.new$/.test(path);
}
