import type { FileEntry, Stamp, Stamps, StateChange } from '../../store/folder-state.js';
import type { Surroundings } from '../inward/holds.js';

/** A file that is to take the place of what is at its path. */
export interface Placement {
  path: string;
  spelling: string;
  /** What is there now. Null where nothing is. */
  was: string | null;
  /** Null removes the file. */
  version: string | null;
  /** What the file's edits are merged against once it is in place. */
  base: string | null;
}

/** The tag is in the names under which its new and its old file wait. */
export type PlacingStep = Placement & { tag: string };

/** A file that Sheaf has replaced, to which a program that had it open may yet write. */
export interface ReplacedFile {
  path: string;
  /** Where it is now: below the folder, or a bare name in the attic. */
  file: string;
  inAttic: boolean;
  /** What is known to be in it. Anything else is an edit of this version. */
  base: string;
  /** Its size and time when it last held that, if it did. */
  size?: number;
  mtimeMs?: number;
  since: number;
}

/** What a folder remembers beside its files. Each step is noted before it begins, so that a kill cannot make the entries lie. */
export interface Notes {
  store?: string;
  /** The files have followed the heads up to this revision, but for those with a trouble. */
  revision?: number;
  /** Edits on their way to the store: the trace id of their write, and what each file held. */
  sent?: { trace: string; versions: [path: string, version: string | null][] };
  /** Files on their way into place. */
  placing?: PlacingStep[];
  replaced?: ReplacedFile[];
  /** As they were when the whole folder was last in step. */
  surroundings?: Surroundings;
}

export interface RecordChange extends Omit<StateChange, 'notes'> {
  notes?: Notes;
}

/** What is known of a folder's files: a working folder's state, or an export's record. */
export interface FolderRecord {
  readonly root: string;
  readonly prefix: string;
  /** Its conflicts are kept under this. */
  readonly id: string;
  /** The identity of the bundle's store, for a record that stays with that. */
  readonly home?: string;
  /** Ignore files do not count. */
  readonly noIgnore?: boolean;
  /** Where replaced files can stay for a while, outside the folder. */
  readonly attic?: string;
  notes(): Notes;
  entry(path: string): FileEntry | undefined;
  entries(): FileEntry[];
  troubled(): FileEntry[];
  stamps(): Stamps;
  /** All of it, durably, or none. */
  commit(change: RecordChange): void;
  /** Keeps other processes from changing the files or the record. */
  exclusive<Result>(work: () => Promise<Result>): Promise<Result>;
}

/** The entry of a file that is in step with a version, or with null of a path that has no file. */
export function inStep(path: string, spelling: string, version: string | null, stamp: Stamp | null = null): FileEntry {
  return { path, spelling, base: version, seen: version, stamp, trouble: null, reason: null };
}

/** Commits entries, and drops those that have nothing left to say. */
export function commitEntries(record: FolderRecord, entries: readonly FileEntry[], notes?: Notes): void {
  const isEmpty = ({ base, trouble }: FileEntry) => base === null && trouble === null;
  if (entries.length === 0 && !notes) return;
  record.commit({
    set: entries.filter((entry) => !isEmpty(entry)),
    drop: entries.filter(isEmpty).map(({ path }) => path),
    notes,
  });
}

/** A record that lasts as long as the object does. A dry run works on one. */
export class RecordInMemory implements FolderRecord {
  protected files = new Map<string, FileEntry>();
  protected noted: Notes = {};

  constructor(
    readonly root: string,
    readonly prefix: string,
    public id: string,
    readonly noIgnore?: boolean,
    readonly home?: string,
  ) {}

  static copyOf(record: FolderRecord): RecordInMemory {
    const copy = new RecordInMemory(record.root, record.prefix, record.id, record.noIgnore, record.home);
    copy.commit({ set: record.entries(), notes: record.notes() });
    return copy;
  }

  notes(): Notes {
    return this.noted;
  }

  entry(path: string): FileEntry | undefined {
    return this.files.get(path);
  }

  entries(): FileEntry[] {
    return [...this.files.values()];
  }

  troubled(): FileEntry[] {
    return this.entries().filter(({ trouble }) => trouble !== null);
  }

  stamps(): Stamps {
    const entries = this.entries();
    return {
      spellings: entries.map(({ spelling }) => spelling),
      numbers: entries.flatMap(({ stamp }) => stamp ?? [0, 0, 0, -1]),
    };
  }

  commit({ set = [], drop = [], notes }: RecordChange): void {
    for (const path of drop) this.files.delete(path);
    for (const entry of set) this.files.set(entry.path, entry);
    this.noted = { ...this.noted, ...notes };
  }

  exclusive<Result>(work: () => Promise<Result>): Promise<Result> {
    return work();
  }
}
