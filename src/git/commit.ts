import { rmSync } from 'node:fs';
import { createFile, uniqueName } from '../base/files.js';
import { allDone } from '../base/waiting.js';
import { foldersOf } from '../document/keys.js';
import { type Content, INLINE_BYTES } from '../store/write/staging.js';
import { formatMessage, type NotedKey } from './commit-message.js';
import { buildLargeTree, type TreeEdit } from './large-tree.js';
import { ABSENT, bySize, changedEntries } from './reading.js';
import { GitRunner } from './runner.js';
import type { Session } from './session.js';

const WORK_REF = 'refs/sheaf/work';
const MOST_EDITS_ONE_BY_ONE = 5000;

/** One key's change on its way to the branch. */
export interface Outgoing extends NotedKey {
  path: string;
  mode: string;
  /** Undefined for a deletion. */
  content: Content | undefined;
}

/** Git's quoting of a path. Keys hold no backslash and no control character. */
function quoted(path: string): string {
  return `"${path.replaceAll('"', '\\"')}"`;
}

function fastImport({ git }: Session, parts: (string | Uint8Array)[]): Promise<string> {
  const input = Buffer.concat(
    [...parts, 'done\n'].map((part) => (typeof part === 'string' ? Buffer.from(part) : part)),
  );
  return git.text(['fast-import', '--quiet', '--force', '--done', '--depth=0'], { input });
}

async function packSmallBlobs(session: Session, contents: readonly Content[]): Promise<string[]> {
  const blobs = await session.host.store.read((snapshot) =>
    Promise.all(contents.map((content) => snapshot.bytes(content))),
  );
  const parts = blobs.flatMap((bytes, at) => [
    `blob\nmark :${at + 1}\ndata ${bytes.length}\n`,
    bytes,
    `\nget-mark :${at + 1}\n`,
  ]);
  return (await fastImport(session, parts)).split('\n');
}

/** Puts content into the private repository with no filter, digest checked, and returns each version's Git id. */
async function writeBlobs(session: Session, changes: readonly Outgoing[]): Promise<Map<string, string>> {
  const { git, host, repository } = session;
  const named = changes.flatMap(({ key, content }) => (content ? [{ ...content, key }] : []));
  const contents = [...new Map(named.map((content) => [content.version, content])).values()];
  const oids = new Map<string, string>();
  const groups = bySize(contents.filter(({ size }) => size <= INLINE_BYTES));
  // Git compresses on one core, so two of it take groups from the same supply.
  const packGroups = async () => {
    for (const group of groups) {
      const written = await packSmallBlobs(session, group);
      for (const [at, { version }] of group.entries()) oids.set(version, written[at] ?? '');
      host.progress('Packing', oids.size, contents.length);
    }
  };
  await allDone([packGroups(), packGroups()]);
  for (const content of contents.filter(({ size }) => size > INLINE_BYTES)) {
    const path = `${repository}/outgoing-${uniqueName()}`;
    await createFile(path, (await host.store.read((snapshot) => snapshot.open(content))).chunks, { durable: false });
    try {
      oids.set(content.version, await git.text(['hash-object', '-w', '--no-filters', '--', path]));
    } finally {
      rmSync(path, { force: true });
    }
    host.progress('Packing', oids.size, contents.length);
  }
  return oids;
}

/** What tells `fast-import` the files of a commit. */
async function treeCommands(session: Session, parent: string | null, edits: readonly TreeEdit[]): Promise<string> {
  const tree = edits.length > MOST_EDITS_ONE_BY_ONE ? await buildLargeTree(session, parent, edits) : undefined;
  if (tree !== undefined) return `M 040000 ${tree} ""\n`;
  return [
    ...edits.map(({ path, oid }) => (oid === undefined ? `D ${quoted(path)}\n` : '')),
    ...edits.map(({ path, mode, oid }) => (oid === undefined ? '' : `M ${mode} ${oid} ${quoted(path)}\n`)),
  ].join('');
}

/**
 * The user's own identity where they have given Git one, since some hosts check it. Git is asked in the bundle's
 * folder, so that an address which is set for the enclosing repository counts.
 */
async function configuredIdentity({ host }: Session, role: 'AUTHOR' | 'COMMITTER'): Promise<string | undefined> {
  const git = new GitRunner(host.store.layout.root, host.git, host.timeoutMs);
  const { status, stdout } = await git.run(['-c', 'user.useConfigOnly=true', 'var', `GIT_${role}_IDENT`]);
  return status === 0 ? stdout.toString().trim() : undefined;
}

function identityOf(actor: string): string {
  const name = actor.replace(/[<>\n]/g, ' ').trim() || 'sheaf';
  return `${name} <sheaf@localhost.invalid> ${Math.floor(Date.now() / 1000)} +0000`;
}

/**
 * Builds one commit on a parent. Git lets a file replace a folder and a folder a file, so a change that would remove
 * a path that it does not name is left out, and returned in `blocked` with that path.
 */
export async function buildCommit(
  session: Session,
  parent: string | null,
  wanted: readonly Outgoing[],
): Promise<{ commit: string; changes: readonly Outgoing[]; blocked: Map<string, string> }> {
  const [oids, author, committer] = await Promise.all([
    writeBlobs(session, wanted),
    configuredIdentity(session, 'AUTHOR'),
    configuredIdentity(session, 'COMMITTER'),
  ]);
  const blocked = new Map<string, string>();
  for (;;) {
    const changes = wanted.filter(({ key }) => !blocked.has(key));
    const [firstActor, otherActor] = new Set(changes.map(({ actor }) => actor));
    const soleActor = otherActor === undefined ? firstActor : undefined;
    const message = formatMessage(changes);
    const commit = await fastImport(session, [
      `reset ${WORK_REF}\ncommit ${WORK_REF}\nmark :1\nauthor ${author ?? identityOf(soleActor ?? session.host.actor)}\n`,
      `committer ${committer ?? identityOf(session.host.actor)}\ndata ${Buffer.byteLength(message)}\n${message}\n${parent ? `from ${parent}\n` : ''}`,
      await treeCommands(
        session,
        parent,
        changes.map(({ path, mode, content }) => ({ path, mode, oid: content && oids.get(content.version) })),
      ),
      '\nget-mark :1\n',
    ]);
    const byPath = new Map(changes.map((change) => [change.path, change]));
    const entries = parent ? await changedEntries(session.git, parent, commit) : [];
    const lost = entries.filter(({ path, mode }) => mode === ABSENT && !byPath.has(path));
    if (lost.length === 0) return { commit, changes, blocked };
    for (const { path } of lost) {
      const above = foldersOf(path).flatMap((folder) => byPath.get(folder) ?? []);
      const culprits = above.length > 0 ? above : changes.filter((change) => change.path.startsWith(`${path}/`));
      if (culprits.length === 0) throw new Error(`publishing would remove ${path} from the branch`);
      for (const { key } of culprits) blocked.set(key, path);
    }
  }
}
