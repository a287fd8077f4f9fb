import { mkdirSync, rmSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { slices } from '../base/collections.js';
import { hasCode, SheafError, toSheafError, usage } from '../base/errors.js';
import { replaceFile, syncFolder } from '../base/files.js';
import type { Progress } from '../base/progress.js';
import { allDone } from '../base/waiting.js';
import type { Executor } from '../client/executor.js';
import { foldersOf, parseKey } from '../document/keys.js';
import { reconcile } from '../document/merge/reconcile.js';
import type { Trace } from '../protocol/envelope.js';
import { Destination } from './destination.js';
import { readRecord, writeRecord } from './record.js';

const FILES_AT_ONCE = 16;

export interface ExportOptions {
  /** The folder of keys to export; it is taken off their paths. */
  prefix?: string;
  /** Replace and remove files that were edited, or that no export wrote. */
  force?: boolean;
}

interface Wanted {
  key: string;
  version: string;
}

/** What to write and remove. Throws, with nothing changed, where that would lose a file that is not the export's own. */
async function plan(
  destination: Destination,
  wanted: Map<string, Wanted>,
  recorded: ReadonlyMap<string, string>,
  force: boolean,
) {
  const removals = new Set<string>();
  const writes = new Map<string, Wanted>();
  const conflicts: { path: string; reason: string }[] = [];
  for (const [name, version] of recorded) {
    if (wanted.has(name)) continue;
    const path = destination.locate(name);
    const found = await destination.version(path);
    if (found === undefined || found === 'other') continue;
    if (force || reconcile(name, { base: version, ours: found, theirs: undefined }) === 'theirs') removals.add(path);
    else conflicts.push({ path, reason: 'it was edited, and its key is gone; --force removes it' });
  }
  const leaving = new Set([...removals].map((path) => destination.identity(path)));

  /** Why a file must not be written. */
  function objection(name: string, path: string, found: string | undefined): string | undefined {
    const blocker = destination.blocker(path);
    if (blocker !== undefined && force) removals.add(blocker);
    if (blocker !== undefined && !removals.has(blocker))
      return `${blocker} is a file or a link, not a folder; --force replaces it`;
    if (found === 'other' && destination.stats(path)?.isDirectory()) {
      const emptied = destination.filesIn(path).every((file) => removals.has(file));
      return emptied ? undefined : 'a folder with other files is in its place; move that away';
    }
    // A file that is gone is written again, since only `import --delete` takes that for an edit.
    if (force || found === undefined) return undefined;
    if (reconcile(name, { base: recorded.get(name), ours: found, theirs: wanted.get(name)?.version }) === 'theirs')
      return undefined;
    return recorded.has(name)
      ? 'it was edited; import it first, or add --force'
      : 'no export wrote it; --force replaces it';
  }

  for (const [name, object] of wanted) {
    const path = destination.locate(name);
    let found = await destination.version(path);
    if (found !== undefined && leaving.size > 0 && leaving.has(destination.identity(path))) found = undefined;
    if (found === object.version) continue;
    const reason = objection(name, path, found);
    if (reason === undefined) writes.set(path, object);
    else conflicts.push({ path, reason });
  }
  const [first] = conflicts;
  if (!first) return { removals, writes };
  throw new SheafError(
    'CONFLICT',
    `nothing was exported, because of ${first.path}: ${first.reason} (${conflicts.length} in all)`,
    {
      details: { count: conflicts.length, files: conflicts.slice(0, 100) },
    },
  );
}

async function writeObject(
  executor: Executor,
  destination: Destination,
  path: string,
  { key, version }: Wanted,
): Promise<void> {
  const { content = [] } = await executor.call('pull', { doc_key: key, at: version }).catch((error: unknown) => {
    throw hasCode(error, 'NOT_FOUND') ? new SheafError('TRANSIENT', `${key} was erased while the export ran`) : error;
  });
  const target = `${destination.root}/${path}`;
  mkdirSync(dirname(target), { recursive: true });
  const old = destination.stats(path);
  await replaceFile(target, content, { durable: true, mode: 0o666, like: old?.isFile() ? old : undefined }, () => {
    destination.checkUntouched(path);
    // By now it holds only empty folders.
    if (old?.isDirectory()) rmSync(target, { recursive: true });
  });
}

export async function exportFolder(
  executor: Executor,
  folder: string,
  { prefix: given, force = false }: ExportOptions,
  trace?: Trace,
  progress?: Progress,
) {
  if (folder === '') throw usage('the folder is empty text');
  if (statSync(folder, { throwIfNoEntry: false })?.isDirectory() === false) throw usage(`${folder} is not a folder`);
  const outcome = await executor.call('export', { prefix: given }, trace);
  const { store, prefix, revision, objects } = outcome.result;
  const record = readRecord(folder);
  const versions = new Map(Object.entries(record?.store === store && record.prefix === prefix ? record.versions : {}));
  // A server's word is not taken for where a file may go.
  const wanted = new Map(objects.map((object) => [parseKey(object.key.slice(prefix.length)), object]));
  const destination = new Destination(folder);
  const { removals, writes } = await plan(destination, wanted, versions, force);
  mkdirSync(folder, { recursive: true });
  let written = 0;
  try {
    for (const path of removals) destination.remove(path);
    const due = new Set(writes.values());
    for (const name of versions.keys()) if (!wanted.has(name)) versions.delete(name);
    for (const [name, object] of wanted) if (!due.has(object)) versions.set(name, object.version);
    for (const some of slices([...writes], FILES_AT_ONCE)) {
      await allDone(
        some.map(async ([path, object]) => {
          await writeObject(executor, destination, path, object);
          versions.set(path.normalize('NFC'), object.version);
          written++;
          progress?.('Writing', written, writes.size);
        }),
      );
    }
  } catch (error) {
    const failure = toSheafError(error);
    failure.details.completed = { written, removed: removals.size };
    throw failure;
  } finally {
    // After a power cut, a file that is older than its record would pass for an edit, and undo a newer head.
    for (const inner of new Set([...writes.keys()].flatMap(foldersOf))) {
      if (destination.stats(inner)?.isDirectory()) syncFolder(`${folder}/${inner}`);
    }
    syncFolder(folder);
    writeRecord(folder, store, prefix, versions);
  }
  return { ...outcome, result: { exported: objects.length, written, removed: removals.size, revision } };
}
