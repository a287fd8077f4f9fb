import { isFields, leavesOf } from '../document/header/fields.js';
import { keyOfId, spellingsOf } from '../document/keys.js';
import { KINDS_FOLDER } from '../document/kinds/kind.js';
import { idInRef } from '../document/kinds/standing.js';
import { keysOf, type OperationRequest } from '../operations/core/request.js';
import { statsAt } from './disk/disk.js';
import { listFolder } from './disk/listing.js';
import { isScratchFile } from './disk/names.js';
import { END_OF_TIME } from './news.js';
import type { FolderRecord } from './record/record.js';

/** No file can change what these answer, and they change no file. */
const ABOUT_NO_FILE = /^(?:member\.|token\.|config\.|whoami$|verify$|reindex$)/;

/** These depend on the keys that they name and on no other. An operation that is in neither list looks at the whole folder. */
const ABOUT_THEIR_KEYS = new Set([
  'doc.write',
  'doc.update',
  'doc.read',
  'doc.delete',
  'doc.history',
  'doc.diff',
  'promote',
  'pull',
  'delete',
  'history',
  'restore',
  'conflict.show',
  'conflict.resolve',
]);

/** The keys whose files could change what a request answers or does. Undefined where it has nothing to do with files. */
export function keysThatMatter(request: OperationRequest): 'all' | string[] | undefined {
  const { name, input } = request;
  if (ABOUT_NO_FILE.test(name) || (name === 'save.heads' && input.since === END_OF_TIME)) return undefined;
  if (name === 'batch') {
    const scopes = (input.requests as OperationRequest[]).map((member) => keysThatMatter(member) ?? []);
    return scopes.includes('all') ? 'all' : scopes.flat();
  }
  const reachesOthers = input.follow === true || input.part === 'rendered';
  if (!ABOUT_THEIR_KEYS.has(name) || reachesOthers) return 'all';
  return keysOf(request).flatMap((key) => (name.startsWith('conflict.') ? [key, keyOfId(key)] : key));
}

/** The paths at which a folder may have the files of some keys. */
export function pathsOfKeys({ prefix }: FolderRecord, keys: readonly string[]): string[] {
  return keys.filter((key) => key.startsWith(prefix)).flatMap((key) => spellingsOf(key.slice(prefix.length)));
}

/** A write is checked against its kind, and against the documents that its fields may refer to. */
export function pathsOfKinds(record: FolderRecord, { operation, input }: OperationRequest): string[] {
  if (operation.kind !== 'write' || record.prefix !== '' || !statsAt(`${record.root}/kinds`)?.isDirectory()) return [];
  const { paths } = listFolder(record.root, {
    isEditors: isScratchFile,
    no_ignore: true,
    isWanted: (path) => `${path}/`.startsWith(KINDS_FOLDER),
  });
  const values = leavesOf([input.set, input.set_json].filter(isFields)).flatMap(([, value]) =>
    String(value).split(','),
  );
  return [
    ...paths.map((path) => path.normalize('NFC')),
    ...values.flatMap((value) => idInRef(value.trim()) ?? []).map(keyOfId),
  ];
}
