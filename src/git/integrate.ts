import { saveSettings } from '../store/queries/settings.js';
import { revokeTokensOf } from '../store/queries/tokens.js';
import type { Authorship } from '../store/write/changes.js';
import type { Transaction } from '../store/write/transaction.js';
import type { Note } from './commit-message.js';
import { type Incoming, type IncomingFile, isKey } from './incoming.js';
import { Ledger } from './ledger.js';
import { findContestedMoves } from './moves.js';
import { ABSENT } from './reading.js';
import type { SyncHost } from './session.js';
import { takeFile } from './take-file.js';
import { isUnder, type Upstream } from './upstream.js';

/** Takes in one commit, three-way per key, in the caller's transaction: heads, conflicts and the new base together. */
export async function integrate(
  transaction: Transaction,
  host: SyncHost,
  upstream: Upstream,
  incoming: Incoming,
  authorship?: Authorship,
): Promise<{ pulled: number; merged: number }> {
  transaction.allowsTwinFolders = true;
  transaction.state.has_claims = 1;
  const ledger = await Ledger.load(transaction, incoming);
  const files = [...incoming.files, ...(await filesToLookAtAgain(transaction, ledger, upstream, incoming))];
  await transaction.preload(files.map(({ key }) => key));
  const contested = await findContestedMoves(transaction, ledger, files, host.warn);
  const named = new Set(files.map(({ key }) => key));
  for (const key of contested.keys()) if (!named.has(key)) files.push(absentFile(key, []));

  const intake = {
    transaction,
    host,
    ledger,
    contested,
    isJoin: upstream.commit === null,
    isRewritten: incoming.isRewritten,
  };
  let merged = 0;
  for (const file of removalsFirst(withoutRespellings(ledger, files)))
    if ((await takeFile(intake, file)) === 'merged') merged++;

  if (incoming.removedMembers.length > 0) await revokeTokensOf(transaction, incoming.removedMembers);
  await host.seal(transaction, { authorship, warn: host.warn });
  await ledger.save();
  const onlyPulls = upstream.mode === 'pull' || (upstream.mode === 'clone' && !incoming.madeBySheaf);
  await saveSettings(transaction, { commit: incoming.commit, mode: onlyPulls ? 'pull' : 'shared', rescan: [] });
  return { pulled: transaction.changes.length - merged, merged };
}

function absentFile(key: string, notes: Note[]): IncomingFile {
  return { key, path: key, mode: ABSENT, oid: undefined, content: undefined, notes };
}

/**
 * A file that is as it was still needs a look if its key is in conflict, or if a commit names it: that may have given
 * it another type, or changed it and changed it back.
 */
async function filesToLookAtAgain(
  transaction: Transaction,
  ledger: Ledger,
  upstream: Upstream,
  incoming: Incoming,
): Promise<IncomingFile[]> {
  const arrived = new Set(incoming.files.map(({ key }) => key));
  const held = new Set(incoming.held.map(({ path }) => path));
  const files: IncomingFile[] = [];
  for (const key of new Set([...ledger.conflicts.keys(), ...incoming.notes.keys()])) {
    const base = ledger.baseOf(key);
    if (arrived.has(key) || held.has(base?.path ?? key) || isUnder(upstream.exclude, key) || !isKey(key)) continue;
    const notes = incoming.notes.get(key) ?? [];
    if (!base) {
      files.push(absentFile(key, notes));
      continue;
    }
    const size = await transaction.sizeOf(base.version);
    if (size !== undefined)
      files.push({
        key,
        path: base.path,
        mode: base.mode,
        oid: undefined,
        content: { version: base.version, size },
        notes,
      });
  }
  return files;
}

/** A removal may make room for a new key. */
function removalsFirst(files: readonly IncomingFile[]): IncomingFile[] {
  return [...files.filter(({ content }) => !content), ...files.filter(({ content }) => content)];
}

/** A path that only changed its Unicode form is no removal. The ledger is told the new path instead. */
function withoutRespellings(ledger: Ledger, files: readonly IncomingFile[]): IncomingFile[] {
  const pathOfKey = new Map(files.filter(({ content }) => content).map(({ key, path }) => [key, path]));
  const real: IncomingFile[] = [];
  for (const file of files) {
    const base = ledger.baseOf(file.key);
    const newPath = pathOfKey.get(file.key);
    // The branch had the key in two Unicode forms, and the one that was never taken in has gone.
    if (!file.content && base && base.path !== file.path) continue;
    if (file.content || newPath === undefined) real.push(file);
    else if (base) ledger.advance(file.key, { ...base, path: newPath });
  }
  return real;
}
