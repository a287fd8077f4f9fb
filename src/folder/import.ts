import {
  closeSync,
  type Dirent,
  existsSync,
  fstatSync,
  lstatSync,
  openSync,
  readdirSync,
  readFileSync,
  statSync,
} from 'node:fs';
import { runningVersion, versionOf } from '../base/digest.js';
import { messageOf, SheafError, usage } from '../base/errors.js';
import { CHUNK_BYTES, readChunks } from '../base/files.js';
import type { Progress } from '../base/progress.js';
import type { Executor } from '../client/executor.js';
import { foldersOf, isGitName, isReservedName, parseKey } from '../document/keys.js';
import type { SourceFile } from '../operations/core/byte-params.js';
import type { InputOf } from '../operations/table.js';
import type { Trace } from '../protocol/envelope.js';
import { readRecord, RECORD_NAME, writeRecord } from './record.js';

export type ImportOptions = Omit<InputOf<'import'>, 'files' | 'exported'> & {
  /** Also take files and folders whose names start with a dot. */
  hidden?: boolean;
};

interface Listing {
  paths: string[];
  skipped: { path: string; reason: string }[];
}

const BAD_NAME = 'its name cannot be a key';

function reasonToSkip(folder: string, path: string, entry: Dirent, takesHidden: boolean): string | undefined {
  if (isGitName(entry.name) || isReservedName(entry.name)) return 'reserved name';
  if (entry.isSymbolicLink()) return 'symbolic link';
  if (entry.name.startsWith('.') && !takesHidden) return 'hidden';
  if (!entry.isFile() && !entry.isDirectory()) return 'not a regular file';
  if (entry.name.includes('\ufffd') && !existsSync(`${folder}/${path}`)) return `${BAD_NAME}: it is not UTF-8`;
  try {
    parseKey(path);
    return undefined;
  } catch (error) {
    if (error instanceof SheafError) return `${BAD_NAME}: ${error.message}`;
    throw error;
  }
}

/** A hidden file that an export wrote is taken back even without `hidden`. */
function listFolder(folder: string, hidden: boolean, exported: readonly string[]): Listing {
  const listing: Listing = { paths: [], skipped: [] };
  const known = new Set(
    exported.filter((path) => /(?:^|\/)\./.test(path)).flatMap((path) => [path, ...foldersOf(path)]),
  );
  const visit = (prefix: string) => {
    for (const entry of readdirSync(`${folder}/${prefix}`, { withFileTypes: true })) {
      const path = prefix + entry.name;
      const reason = reasonToSkip(folder, path, entry, hidden || known.has(path.normalize('NFC')));
      if (reason === undefined && entry.isDirectory()) visit(`${path}/`);
      else if (reason === undefined) listing.paths.push(path);
      else if (path !== RECORD_NAME) listing.skipped.push({ path, reason });
    }
  };
  visit('');
  return listing;
}

/** With `seen`, notes the version of each file as it was read. */
function* readFiles(
  folder: string,
  paths: readonly string[],
  seen: Map<string, string> | undefined,
  onProgress: (done: number) => void,
): Generator<SourceFile> {
  for (const [index, path] of paths.entries()) {
    const fd = openSync(`${folder}/${path}`, 'r');
    async function* streamed() {
      const running = runningVersion();
      for await (const chunk of readChunks(fd)) {
        if (seen) running.add(chunk);
        yield chunk;
      }
      seen?.set(path.normalize('NFC'), running.finish());
    }
    try {
      const bytes = fstatSync(fd).size <= CHUNK_BYTES ? readFileSync(fd) : undefined;
      if (bytes) seen?.set(path.normalize('NFC'), versionOf(bytes));
      yield { path, content: bytes ?? streamed() };
    } finally {
      closeSync(fd);
    }
    onProgress(index + 1);
  }
}

export async function importFolder(
  executor: Executor,
  folder: string,
  { hidden = false, ...options }: ImportOptions,
  trace?: Trace,
  progress?: Progress,
) {
  const stats = statSync(folder, { throwIfNoEntry: false });
  if (!stats) throw new SheafError('NOT_FOUND', `there is no folder ${folder}`, { details: { path: folder } });
  if (!stats.isDirectory())
    throw usage(`${folder} is not a folder; promote stores one file`, { help: ['promote', '--help'] });
  const record = readRecord(folder);
  const versions = new Map(Object.entries(record?.versions ?? {}));
  const { paths, skipped } = listFolder(folder, hidden, [...versions.keys()]);
  const present = new Set([...paths, ...skipped.map(({ path }) => path)].map((path) => path.normalize('NFC')));
  // What lies behind a link or another skipped folder was not looked at, so it is not known to be gone.
  const unseen = (path: string) =>
    foldersOf(path).some(
      (above) => present.has(above) && !lstatSync(`${folder}/${above}`, { throwIfNoEntry: false })?.isFile(),
    );
  const gone = [...versions.keys()].filter((path) => !present.has(path) && !unseen(path));
  const onProgress = (done: number) =>
    done < paths.length ? progress?.('Reading', done, paths.length) : progress?.('Storing');
  const files = readFiles(folder, paths, record && versions, onProgress);
  const outcome = await executor.call('import', { ...options, files, exported: record && { ...record, gone } }, trace);
  const { used_export, warnings = [], ...counts } = outcome.result;
  if (record && used_export && !options.dry_run) {
    for (const path of options.delete ? gone : []) versions.delete(path);
    try {
      writeRecord(folder, record.store, record.prefix, versions);
    } catch (error) {
      warnings.push({
        code: 'RECORD_NOT_UPDATED',
        message: `the files are stored, but ${RECORD_NAME} is out of date: ${messageOf(error)}`,
      });
    }
  }
  for (const { path, reason } of skipped)
    if (reason.startsWith(BAD_NAME))
      warnings.push({ code: 'SKIPPED', message: `${JSON.stringify(path)} was skipped: ${reason}` });
  return { ...outcome, warnings, result: { ...counts, skipped, warnings: warnings.length > 0 ? warnings : undefined } };
}
