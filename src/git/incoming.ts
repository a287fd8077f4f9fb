import { addTo } from '../base/collections.js';
import { SheafError } from '../base/errors.js';
import { parseKey, ROSTER_KEY } from '../document/keys.js';
import { allBases, type HeldPath, heldPaths } from '../store/queries/sharing.js';
import type { Content } from '../store/write/staging.js';
import { madeBySheaf, type Note, notesByKey } from './commit-message.js';
import { entryOfHeld, hold, NOT_FILES, tooLarge } from './held.js';
import { ABSENT, blobSizes, changedEntries, commitsBetween, stageBlobs, type TreeEntry } from './reading.js';
import { membersRemovedBetween } from './roster-sync.js';
import type { Session } from './session.js';
import { isUnder, type Upstream } from './upstream.js';

/** A key as the branch has it now. */
export interface IncomingFile {
  key: string;
  path: string;
  mode: string;
  /** Undefined for a file that did not change in these commits, and is only looked at again. */
  oid: string | undefined;
  /** Undefined where the branch has no such file. */
  content: Content | undefined;
  /** Newest first. */
  notes: Note[];
}

/** All that is needed to take in a commit, so that Git need not run under the write lock. */
export interface Incoming {
  commit: string;
  files: IncomingFile[];
  held: HeldPath[];
  notes: Map<string, Note[]>;
  madeBySheaf: boolean;
  /** The ids of members that one of these commits removed, even if a later one brought them back. */
  removedMembers: string[];
  /** The commit does not descend from the last shared one, so the whole tree was compared with the keys' bases. */
  isRewritten: boolean;
}

export type NotedEntry = TreeEntry & { notes: Note[] };

/** An entry that was held has the notes that it arrived with. */
type PerhapsNoted = TreeEntry & { notes?: Note[] };

/** Why a path of the branch cannot be a key, if it cannot. */
export function faultOfPath(path: string): string | undefined {
  if (path === ROSTER_KEY) return undefined;
  if (path.startsWith('./')) return 'it has an empty, . or .. segment';
  try {
    parseKey(path);
    return undefined;
  } catch (error) {
    if (error instanceof SheafError) return error.message;
    throw error;
  }
}

/** Whether a name from a commit message is a key, spelled as one. */
export function isKey(name: string): boolean {
  return faultOfPath(name) === undefined && name === name.normalize('NFC');
}

/** Every path that the branch has, or had at the last sync. */
async function wholeTree({ git, host }: Session, commit: string): Promise<PerhapsNoted[]> {
  const former = (await host.store.read(allBases)).map(({ path }) => ({ path, mode: ABSENT, oid: '0' }));
  return [...former, ...(await changedEntries(git, null, commit))];
}

/** What has changed on the branch since the base, and what was held before, since the cause may be gone. */
async function changesSinceBase(session: Session, upstream: Upstream, commit: string): Promise<PerhapsNoted[]> {
  const held = await session.host.store.read(heldPaths);
  const rescanned = upstream.rescan.length > 0 ? await wholeTree(session, commit) : [];
  return [
    ...held.map(entryOfHeld),
    ...rescanned.filter(({ path }) => isUnder(upstream.rescan, path.normalize('NFC'))),
    ...(upstream.commit === commit ? [] : await changedEntries(session.git, upstream.commit, commit)),
  ];
}

/** The keys under a prefix that is no longer excluded have authors and types in commits that were passed over. */
async function addPassedOverNotes({ git }: Session, upstream: Upstream, notes: Map<string, Note[]>): Promise<void> {
  if (upstream.rescan.length === 0 || upstream.commit === null) return;
  for (const [key, earlier] of notesByKey(await commitsBetween(git, null, upstream.commit))) {
    if (!isUnder(upstream.rescan, key)) continue;
    // These commits may be older than the key's base, so their traces say nothing about what both sides had last.
    for (const note of earlier) addTo(notes, key, { ...note, trace: undefined });
  }
}

export async function gatherIncoming(
  session: Session,
  upstream: Upstream,
  commit: string,
  { isRewritten } = { isRewritten: false },
): Promise<Incoming> {
  const since = isRewritten ? null : upstream.commit;
  const [entries, commits] = await Promise.all([
    isRewritten ? wholeTree(session, commit) : changesSinceBase(session, upstream, commit),
    since === commit ? [] : commitsBetween(session.git, since, commit),
  ]);
  const notes = notesByKey(commits);
  if (!isRewritten) await addPassedOverNotes(session, upstream, notes);

  const held: HeldPath[] = [];
  const candidates: NotedEntry[] = [];
  // A later entry for a path replaces an earlier one.
  for (const found of new Map(entries.map((entry) => [entry.path, entry])).values()) {
    const name = found.path.normalize('NFC');
    if (isUnder(upstream.exclude, name)) continue;
    const entry = { ...found, notes: notes.get(name) ?? found.notes ?? [] };
    const reason = NOT_FILES[entry.mode] ?? faultOfPath(entry.path);
    if (reason === undefined) candidates.push(entry);
    else if (entry.mode !== ABSENT) held.push(hold(entry, reason));
  }
  const files = await stageFiles(session, upstream, candidates, held);
  const changesRoster = commits.some(({ paths }) => paths.includes(ROSTER_KEY));
  const removedMembers = changesRoster && commits.length > 1 ? await membersRemovedBetween(session, since, commit) : [];
  return { commit, files, held, notes, madeBySheaf: commits.some(madeBySheaf), removedMembers, isRewritten };
}

/** Stages the content of each entry. Those that cannot be taken in are added to `held`. */
async function stageFiles(
  session: Session,
  upstream: Upstream,
  entries: readonly NotedEntry[],
  held: HeldPath[],
): Promise<IncomingFile[]> {
  const { git, host, repository } = session;
  const sizes = await blobSizes(
    git,
    entries.filter(({ mode }) => mode !== ABSENT).map(({ oid }) => oid),
  );
  const wanted = new Map<string, number>();
  const fitting: NotedEntry[] = [];
  for (const entry of entries) {
    const size = sizes.get(entry.oid);
    if (size !== undefined && size > upstream.max_bytes && entry.path !== ROSTER_KEY) {
      held.push(hold(entry, tooLarge(size, upstream)));
      continue;
    }
    if (size !== undefined) wanted.set(entry.oid, size);
    fitting.push(entry);
  }
  const staged = await stageBlobs(git, repository, host.staging, wanted, (done) =>
    host.progress('Reading', done, wanted.size),
  );
  const files: IncomingFile[] = [];
  for (const entry of fitting) {
    const content = staged.get(entry.oid);
    // What Sheaf itself published is the very bytes that somebody stored, whatever they look like.
    const pointer = content && entry.notes[0]?.trace === undefined ? pointerKindOf(content) : undefined;
    if (pointer)
      held.push(hold(entry, `it is a ${pointer} pointer, and Sheaf cannot fetch the file that it stands for`));
    else files.push({ ...entry, key: entry.path.normalize('NFC'), content });
  }
  return files;
}

const MAX_POINTER_BYTES = 1024;

/** The tool whose stand-in for a large file this is, if it is one. */
function pointerKindOf({ size, inline }: Content): string | undefined {
  const text = size <= MAX_POINTER_BYTES ? (inline?.().toString('latin1') ?? '') : '';
  if (
    /^version https:\/\/(?:git-lfs|hawser)\.github\.com\/spec\/v1\r?\n(?:.*\r?\n)*oid sha256:[\da-f]{64}\r?\nsize \d+\s*$/.test(
      text,
    )
  )
    return 'Git LFS';
  return /^\/annex\/objects\/[A-Z][A-Z\d_]*-\S+\n?$/.test(text) ? 'git-annex' : undefined;
}
