import { readFileSync, type Stats } from 'node:fs';
import { basename } from 'node:path';
import { versionOf } from '../../base/digest.js';
import { usage } from '../../base/errors.js';
import { uniqueName } from '../../base/files.js';
import type { Executor } from '../../client/executor.js';
import { folderOf, parseKey } from '../../document/keys.js';
import { type ExportRecord, isExportRecord } from '../../operations/folders/import.js';
import { type FileEntry, withFolderLock } from '../../store/folder-state.js';
import { EXPORTED } from '../../store/queries/folders.js';
import { statsAt } from '../disk/disk.js';
import { faultOfName, RECORD_NAME } from '../disk/names.js';
import { looksAlike } from '../disk/stamps.js';
import { recoverSending } from '../inward/sending.js';
import { readNews } from '../news.js';
import { discardReplaced, mayBeEdited, recoverPlacing } from '../outward/finishing.js';
import { type FolderCall, localFolderIfWritable, writeJson } from './local-state.js';
import { inStep, type Notes, type Placement, type RecordChange, RecordInMemory } from './record.js';
import { realPathOf } from './working-folder.js';

/** The file that `export` leaves in its folder. Only its first three fields are always there. */
interface RecordFile extends Pick<ExportRecord, 'store' | 'prefix' | 'versions'> {
  revision?: number;
  /** What `save` has yet to settle, or a process has left half done. */
  unsettled?: { id: string; entries: FileEntry[] } & Pick<Notes, 'sent' | 'placing' | 'replaced'>;
}

const isKey = (path: unknown) => typeof path === 'string' && faultOfName(path) === undefined && parseKey(path) === path;

/** A record may have come with a folder from elsewhere, so no path in it may lead outside. */
function isSound(record: unknown): record is RecordFile {
  if (!isExportRecord(record) || !Object.keys(record.versions).every(isKey)) return false;
  const { revision = 0, unsettled } = record as RecordFile;
  if (!Number.isSafeInteger(revision)) return false;
  if (!unsettled) return true;
  const { id, entries, placing = [], replaced = [], sent } = unsettled;
  const isSpelled = ({ path, spelling }: FileEntry | Placement) => isKey(path) && spelling.normalize('NFC') === path;
  return (
    id.startsWith(EXPORTED) &&
    entries.every(isSpelled) &&
    placing.every((step) => isSpelled(step) && /^[\w-]+$/.test(step.tag)) &&
    replaced.every(
      ({ path, file, inAttic }) =>
        isKey(path) &&
        !inAttic &&
        /^\.sheaf-[\w-]+\.old$/.test(basename(file)) &&
        folderOf(file).normalize('NFC') === folderOf(path),
    ) &&
    (sent?.versions ?? []).every(([path]) => isKey(path))
  );
}

/** A record that cannot be read is refused: without it, an old file could undo a newer head. */
function readRecordFile(root: string): RecordFile | undefined {
  const path = `${root}/${RECORD_NAME}`;
  const stats = statsAt(path);
  if (!stats) return undefined;
  try {
    const record: unknown = stats.isFile() && JSON.parse(new TextDecoder().decode(readFileSync(path)));
    if (isSound(record)) return record;
  } catch (error) {
    if (!(error instanceof SyntaxError || error instanceof TypeError)) throw error;
  }
  throw usage(`${path} is damaged; remove it to treat the folder as one that was never exported`, {
    details: { path },
  });
}

/** The record of an exported folder. It travels with the folder, and so holds nothing of this machine, such as stamps. */
export class ExportedFolder extends RecordInMemory {
  /** The record's file as it was last read or written. */
  private known: { stats: Stats | undefined; text: string } = { stats: undefined, text: '' };

  /** It starts empty, and `exclusive` reads the record that the folder has for this store and prefix. */
  constructor(
    private readonly call: FolderCall,
    root: string,
    readonly store: string,
    prefix: string,
    noIgnore?: boolean,
  ) {
    super(root, prefix, EXPORTED + uniqueName(), noIgnore);
  }

  static open(call: FolderCall, root: string, noIgnore?: boolean): ExportedFolder | undefined {
    const file = readRecordFile(root);
    const folder = file && new ExportedFolder(call, root, file.store, file.prefix, noIgnore);
    folder?.load();
    return folder;
  }

  override commit(change: RecordChange): void {
    super.commit(change);
    const file = this.asFile();
    const text = JSON.stringify(file);
    if (text === this.known.text) return;
    writeJson(this.path, file, { mode: 0o666 });
    this.known = { stats: statsAt(this.path), text };
  }

  override exclusive<Result>(work: () => Promise<Result>): Promise<Result> {
    const withRecord = () => {
      this.load();
      return work();
    };
    const store = localFolderIfWritable(this.call, 'locks');
    if (store === undefined) return withRecord();
    // Folders share a few hundred locks, so that those do not pile up.
    const name = versionOf(realPathOf(this.root)).slice(-2);
    return withFolderLock({ store }, name, this.call.settings.timeoutMs, withRecord);
  }

  private get path(): string {
    return `${this.root}/${RECORD_NAME}`;
  }

  private load(): void {
    const stats = statsAt(this.path);
    if (!stats || looksAlike(stats, this.known.stats)) return;
    const file = readRecordFile(this.root);
    if (file?.store !== this.store || file.prefix !== this.prefix) return;
    const { id = this.id, entries = [], sent, placing, replaced } = file.unsettled ?? {};
    const inOrder = Object.entries(file.versions).map(([path, version]) => inStep(path, path, version));
    this.files = new Map([...inOrder, ...entries].map((entry) => [entry.path, entry]));
    this.noted = { ...this.noted, store: file.store, revision: file.revision, sent, placing, replaced };
    this.id = id;
    this.known = { stats, text: JSON.stringify(this.asFile()) };
  }

  private asFile(): RecordFile {
    const { revision, sent, placing, replaced } = this.noted;
    const bases = this.entries().flatMap(({ path, base }) => (base === null ? [] : [[path, base] as const]));
    const versions = Object.fromEntries(bases.sort(([a], [b]) => (a < b ? -1 : 1)));
    const entries = this.troubled().map((entry) => ({ ...entry, stamp: null }));
    const isSettled = entries.length === 0 && !sent && !placing && !replaced;
    const unsettled = isSettled ? undefined : { id: this.id, entries, sent, placing, replaced };
    return { store: this.store, prefix: this.prefix, revision, versions, unsettled };
  }
}

/** Completes the record after a process died while it was working on the folder. It needs the folder's lock. */
export async function recoverExported(executor: Executor, record: ExportedFolder): Promise<void> {
  recoverPlacing(record);
  if (record.notes().sent) recoverSending(record, await readNews(executor, record));
  discardReplaced(record, (old) => !mayBeEdited(record, old));
}
