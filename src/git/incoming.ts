import { SheafError, usage } from '../base/errors.js';
import { parseKey, ROSTER_KEY } from '../document/keys.js';
import type { Row } from '../store/schema.js';
import type { Content } from '../store/write/staging.js';
import { madeBySheaf, type Note, notesByKey } from './commit-message.js';
import { ABSENT, blobSizes, changedEntries, commitsBetween, stageBlobs, type TreeEntry } from './reading.js';
import type { Session } from './session.js';
import { isUnder, type Link } from './settings.js';

/** A file of the branch that has changed. */
export interface IncomingFile extends TreeEntry {
  key: string;
  /** Undefined where the file was removed. */
  content: Content | undefined;
  /** Newest first. */
  notes: Note[];
}

/** All that is needed to take in a commit, so that Git need not run under the write lock. */
export interface Incoming {
  commit: string;
  files: IncomingFile[];
  held: Row<'sync_held'>[];
  notes: Map<string, Note[]>;
  madeBySheaf: boolean;
}

type NotedEntry = TreeEntry & { notes: Note[] };

/** What is on the branch but is no file. It is left alone, and is no failure. */
const NOT_FILES: Record<string, string> = { '120000': 'a symbolic link', '160000': 'a submodule' };

export function isPassedOver({ reason }: Row<'sync_held'>): boolean {
  return Object.values(NOT_FILES).includes(reason);
}

export function hold({ path, mode, oid, notes }: NotedEntry, reason: string): Row<'sync_held'> {
  const kept = notes.map(({ actor, trace, type }) => ({ actor, trace, type }));
  return { path, reason, entry: JSON.stringify({ path, mode, oid, notes: kept }) };
}

export function keyOfPath(path: string): string | SheafError {
  if (path.startsWith('./')) return usage('it has an empty, . or .. segment');
  try {
    return path === ROSTER_KEY ? path : parseKey(path);
  } catch (error) {
    if (error instanceof SheafError) return error;
    throw error;
  }
}

/** What has changed on the branch since the base, and what was held before, since the cause may be gone. */
async function entriesToExamine(
  { git, host }: Session,
  link: Link,
  commit: string,
): Promise<Map<string, TreeEntry & { notes?: Note[] }>> {
  const rescanning = link.rescan.length > 0;
  const [held, base] = await host.store.read(({ sql }) =>
    Promise.all([
      sql.all<Row<'sync_held'>>('SELECT * FROM sync_held'),
      rescanning ? sql.all<{ path: string }>('SELECT path FROM sync_base') : [],
    ]),
  );
  const rescanned = rescanning
    ? [...base.map(({ path }) => ({ path, mode: ABSENT, oid: '' })), ...(await changedEntries(git, null, commit))]
    : [];
  const entries = [
    ...held.map(({ entry }) => JSON.parse(entry) as NotedEntry),
    ...rescanned.filter(({ path }) => isUnder(link.rescan, path.normalize('NFC'))),
    ...(link.commit === commit ? [] : await changedEntries(git, link.commit, commit)),
  ];
  return new Map(entries.map((entry) => [entry.path, entry]));
}

export async function gatherIncoming(session: Session, link: Link, commit: string): Promise<Incoming> {
  const { git, host } = session;
  const [entries, commits] = await Promise.all([
    entriesToExamine(session, link, commit),
    link.commit === commit ? [] : commitsBetween(git, link.commit, commit),
  ]);
  const notes = notesByKey(commits);
  if (link.rescan.length > 0 && link.commit !== null) {
    for (const [key, earlier] of notesByKey(await commitsBetween(git, null, link.commit))) {
      // These commits may be older than the key's base, so their traces say nothing about what both sides had last.
      const untraced = earlier.map((note) => ({ ...note, trace: undefined }));
      if (isUnder(link.rescan, key)) notes.set(key, [...(notes.get(key) ?? []), ...untraced]);
    }
  }
  const held: Row<'sync_held'>[] = [];
  const candidates: IncomingFile[] = [];
  for (const found of entries.values()) {
    const name = found.path.normalize('NFC');
    if (isUnder(link.exclude, name)) continue;
    const entry = { ...found, notes: notes.get(name) ?? found.notes ?? [] };
    const [key, kind] = [keyOfPath(entry.path), NOT_FILES[entry.mode]];
    if (kind) held.push(hold(entry, kind));
    else if (typeof key === 'string') candidates.push({ ...entry, key, content: undefined });
    else if (entry.mode !== ABSENT) held.push(hold(entry, key.message));
  }
  const oids = [...new Set(candidates.filter(({ mode }) => mode !== ABSENT).map(({ oid }) => oid))];
  const sizes = new Map((await blobSizes(git, oids)).map((size, at) => [oids[at], size]));
  const wanted = new Map<string, number>();
  const files = candidates.filter((file) => {
    const size = sizes.get(file.oid);
    const fits = size === undefined || size <= link.max_bytes || file.key === ROSTER_KEY;
    if (!fits) held.push(hold(file, tooLarge(size, link)));
    else if (size !== undefined) wanted.set(file.oid, size);
    return fits;
  });
  const staged = await stageBlobs(git, session.repository, host.staging, wanted, (done) =>
    host.progress('Reading', done, wanted.size),
  );
  for (const file of files) file.content = staged.get(file.oid);
  return { commit, files, held, notes, madeBySheaf: commits.some(madeBySheaf) };
}

export function tooLarge(size: number, link: Link): string {
  return `its ${size} bytes are over sync.max_bytes (${link.max_bytes})`;
}
