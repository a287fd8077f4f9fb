import { closeSync, readFileSync } from 'node:fs';
import { expectToHash, runningVersion, versionOf } from '../base/digest.js';
import { messageOf, usage } from '../base/errors.js';
import { CHUNK_BYTES, readChunks } from '../base/files.js';
import type { Progress } from '../base/progress.js';
import type { Executor } from '../client/executor.js';
import { foldersOf, parseFolder } from '../document/keys.js';
import type { SourceFile } from '../operations/core/byte-params.js';
import type { ExportRecord } from '../operations/folders/import.js';
import type { InputOf } from '../operations/table.js';
import { HOLDS_TOKEN, holdsToken, openPlainFile, searchForToken } from './disk/contents.js';
import { Disk } from './disk/disk.js';
import { EVERYDAY_REASONS, listFolder, type Listing, listOnly } from './disk/listing.js';
import { isHiddenPath, isSwapFile } from './disk/names.js';
import { isGone, sight } from './inward/looking.js';
import { storeAndRevision } from './news.js';
import { ExportedFolder, recoverExported } from './record/exported-folder.js';
import { ImportMemory } from './record/import-memory.js';
import { existingFolder, type FolderCall, workingFolderOf } from './record/local-state.js';
import { type FolderRecord, inStep } from './record/record.js';
import { warningsOfBadNames } from './troubles.js';

export type ImportOptions = Omit<InputOf<'import'>, 'files' | 'exported'> & {
  /** Also take files and folders whose names start with a dot. */
  hidden?: boolean;
  /** Also take what `.gitignore` and `.sheafignore` exclude, and editors' swap files. */
  no_ignore?: boolean;
};

type Choice = Pick<ImportOptions, 'hidden' | 'no_ignore'>;

/** The files to take. One that an export wrote, or whose key is stored, is taken whatever would exclude a new one. */
async function chooseFiles(
  executor: Executor,
  root: string,
  prefix: string,
  choice: Choice,
  exported: readonly string[],
): Promise<Listing> {
  const listing = listFolder(root, { ...choice, isEditors: (name) => !choice.no_ignore && isSwapFile(name) });
  const excluded = new Set(
    [
      ...listing.ignored.map((path) => path.replace(/\/$/, '')),
      ...listing.skipped.filter(({ reason }) => reason === EVERYDAY_REASONS.editors).map(({ path }) => path),
    ].map((path) => path.normalize('NFC')),
  );
  const { objects = [] } = excluded.size > 0 ? (await executor.call('export', { prefix })).result : {};
  const tracked = [
    ...objects
      .map(({ key }) => key.slice(prefix.length))
      .filter(
        (path) =>
          (choice.hidden || !isHiddenPath(path)) && [path, ...foldersOf(path)].some((each) => excluded.has(each)),
      ),
    ...exported.filter(isHiddenPath),
  ];
  const more =
    tracked.length > 0 ? listOnly(root, tracked, { hidden: true, no_ignore: true, isEditors: () => false }) : undefined;
  const [unreadable] = [...listing.unreadable, ...(more?.unreadable ?? [])];
  if (unreadable) throw unreadable.error;
  const taken = new Set(more?.paths.flatMap((path) => [path, ...foldersOf(path)]));
  return {
    ...listing,
    paths: [...new Set([...listing.paths, ...(more?.paths ?? [])])],
    skipped: listing.skipped.filter(({ path }) => !taken.has(path)),
    ignored: listing.ignored.filter((path) => !taken.has(path)),
  };
}

/** Notes in `seen` the version of each file as it was read, and in the listing each that holds a token. */
function* readFiles(
  root: string,
  listing: Listing,
  seen: Map<string, string>,
  progress?: Progress,
): Generator<SourceFile> {
  const { paths, skipped } = listing;
  expectToHash(paths.length * 1024);
  for (const [index, path] of paths.entries()) {
    const { fd, stats } = openPlainFile(`${root}/${path}`);
    async function* streamed() {
      const running = runningVersion();
      for await (const chunk of readChunks(fd)) {
        running.add(chunk);
        yield chunk;
      }
      seen.set(path.normalize('NFC'), running.finish());
    }
    try {
      const bytes = stats.size <= CHUNK_BYTES ? readFileSync(fd) : undefined;
      if (bytes ? holdsToken(bytes) : searchForToken(fd)) skipped.push({ path, reason: HOLDS_TOKEN });
      else {
        if (bytes) seen.set(path.normalize('NFC'), versionOf(bytes));
        yield { path, content: bytes ?? streamed() };
      }
    } finally {
      closeSync(fd);
    }
    if (index + 1 < paths.length) progress?.('Reading', index + 1, paths.length);
    else progress?.('Storing');
  }
}

function basesOf(record: FolderRecord): Map<string, string> {
  return new Map(record.entries().flatMap(({ path, base }) => (base === null ? [] : [[path, base]])));
}

/** The exported files that are no longer there. What lies behind a link was not looked at, so it is not known to be gone. */
function goneFrom(record: FolderRecord, { paths }: Listing): string[] {
  const listed = new Set(paths.map((path) => path.normalize('NFC')));
  const disk = new Disk(record.root);
  return record
    .entries()
    .flatMap((entry) => (!listed.has(entry.path) && isGone(sight(disk, entry.path, entry)) ? entry.path : []));
}

/** What an import compares the files with, and where it notes what it took. */
interface Past {
  exported: ExportRecord;
  keep(seen: Map<string, string>, revision: number): void;
}

function pastOfExport(record: ExportedFolder, listing: Listing, deletes: boolean): Past {
  const gone = deletes ? goneFrom(record, listing) : [];
  return {
    exported: { store: record.store, prefix: record.prefix, versions: Object.fromEntries(basesOf(record)), gone },
    keep(seen) {
      const changed = [...seen].filter(([path, version]) => record.entry(path)?.base !== version);
      record.commit({ set: changed.map(([path, version]) => inStep(path, path, version)), drop: gone });
    },
  };
}

function pastOfImports(
  call: FolderCall,
  root: string,
  where: { store: string; prefix: string; revision: number },
): Past {
  const memory = new ImportMemory(call, root, where);
  const { store, prefix } = where;
  return {
    exported: { store, prefix, versions: Object.fromEntries(memory.versions), remembered: true },
    keep: (seen, revision) => memory.keep(seen, revision),
  };
}

export async function importFolder(call: FolderCall, folder: string, { hidden, no_ignore, ...options }: ImportOptions) {
  const { executor, settings, trace } = call;
  const root = existingFolder(folder, `${folder} is not a folder; promote stores one file`);
  const found = ExportedFolder.open(call, root);
  const { store, revision } = await storeAndRevision(executor);
  const prefix =
    options.prefix === undefined
      ? ((found?.store === store ? found.prefix : undefined) ?? '')
      : parseFolder(options.prefix);
  const working = workingFolderOf(call);
  if (working?.root === root && working.prefix !== prefix)
    throw usage(
      `${folder} is the working folder, whose files are stored already under ${working.prefix || 'their own paths'}`,
      { help: ['save', '--dry-run'] },
    );
  const record = found?.store === store && found.prefix === prefix ? found : undefined;

  async function run() {
    if (record) await recoverExported(executor, record);
    const exportedPaths = found?.entries().map(({ path }) => path) ?? [];
    const listing = await chooseFiles(executor, root, prefix, { hidden, no_ignore }, exportedPaths);
    const past = record
      ? pastOfExport(record, listing, options.delete === true)
      : pastOfImports(call, root, { store, prefix, revision });
    const seen = new Map<string, string>();
    const files = readFiles(root, listing, seen, settings.progress);
    const outcome = await executor.call('import', { ...options, files, exported: past.exported }, trace);
    const { warnings = [], ...counts } = outcome.result;
    try {
      if (!options.dry_run) past.keep(seen, counts.revision);
    } catch (error) {
      warnings.push({
        code: 'RECORD_NOT_UPDATED',
        message: `the files are stored, but the folder's record is out of date: ${messageOf(error)}`,
      });
    }
    const { skipped, ignored } = listing;
    warnings.push(...warningsOfBadNames(skipped));
    const result = {
      ...counts,
      ignored: ignored.length,
      skipped,
      warnings: warnings.length > 0 ? warnings : undefined,
    };
    return { ...outcome, warnings, result };
  }
  return record ? record.exclusive(run) : run();
}
