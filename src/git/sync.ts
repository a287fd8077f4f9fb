import { SheafError, toSheafError, type Warning } from '../base/errors.js';
import { operand } from '../base/shell.js';
import { ROSTER_KEY } from '../document/keys.js';
import { allConflicts, conflictRecord } from '../store/queries/conflicts.js';
import { readSettings, saveSettings } from '../store/queries/settings.js';
import { heldPaths, unpublishedChanges } from '../store/queries/sharing.js';
import type { Snapshot } from '../store/snapshot.js';
import { catchUp, ensureBase } from './catch-up.js';
import { buildCommit, type Outgoing } from './commit.js';
import { isPassedOver } from './held.js';
import { type Held, readOutgoing } from './outbox.js';
import { type Payload, pushPending, recordLanded } from './pending.js';
import { PushRetries } from './retrying.js';
import { previewOf } from './rewritten.js';
import { commandThatKeepsAnAdmin } from './roster-sync.js';
import { inSession, type Session, type SyncHost } from './session.js';
import { isUnder, ONLY_PULLS } from './upstream.js';

export interface SyncReceipt {
  pulled: number;
  pushed: number;
  merged: number;
  commit: string | null;
  revision: number;
}

export interface SyncOptions {
  pullOnly: boolean;
  /** Agrees to publish the changes that a backup was taken with. */
  yes?: boolean;
}

/**
 * `prepare` runs first, under the same mutex. Any failure says in `details.completed` what was done,
 * with the warnings about it, since the next sync will not repeat them.
 */
export async function synchronise(
  host: SyncHost,
  options: SyncOptions,
  prepare?: (session: Session) => Promise<void>,
): Promise<SyncReceipt> {
  let done = { pulled: 0, pushed: 0, merged: 0 };
  const warnings: Warning[] = [];
  const warn = (warning: Warning) => {
    warnings.push(warning);
    host.warn(warning);
  };
  const receipt = () =>
    host.store.read(async (snapshot) => ({
      ...done,
      commit: (await readSettings(snapshot)).commit,
      revision: snapshot.state.revision,
    }));
  try {
    return await inSession({ ...host, warn }, { mayPublish: !options.pullOnly }, async (session) => {
      done = session.done;
      await prepare?.(session);
      const heldBack = await exchange(session, options);
      await host.store.read((snapshot) => reportUnsettled(snapshot, session.host, heldBack));
      return receipt();
    });
  } catch (error) {
    const failure = toSheafError(error);
    failure.details.completed = { ...(await receipt().catch(() => done)), ...(warnings.length > 0 && { warnings }) };
    throw failure;
  }
}

/** Returns the local changes that cannot be published. */
async function exchange(session: Session, { pullOnly, yes }: SyncOptions): Promise<Held[]> {
  const { host } = session;
  const retries = new PushRetries(host.timeoutMs);
  for (;;) {
    const upstream = await catchUp(session);
    if (pullOnly) return [];
    const { outgoing, held } = await host.store.read((snapshot) => readOutgoing(snapshot, upstream, host.actor));
    if (upstream.mode === 'pull' && outgoing.length > 0) host.warn({ code: 'PULL_ONLY', message: ONLY_PULLS });
    if (upstream.mode === 'pull') return [];
    if (upstream.restored) await confirmRestored(host, outgoing, yes === true);
    if (outgoing.length === 0 && upstream.commit !== null) return held;
    retries.beforePush();
    await ensureBase(session, upstream);
    const { commit, changes, blocked } = await buildCommit(session, upstream.commit, outgoing);
    for (const [key, path] of blocked)
      held.push({ key, direction: 'outgoing', reason: `it would replace ${path} on the branch` });
    if (changes.length === 0 && upstream.commit !== null) return held;
    const payload = publication(changes);
    const result = await pushPending(session, upstream, commit, payload);
    if (result.outcome !== 'landed') await retries.after(result, upstream.commit);
    else {
      await recordLanded(session, upstream, commit, payload);
      return held;
    }
  }
}

/**
 * A backup's original may since have purged or dropped what the backup still holds as unpublished. So that is
 * published only once somebody has seen it.
 */
async function confirmRestored({ store }: SyncHost, outgoing: readonly Outgoing[], isAgreed: boolean): Promise<void> {
  if (!isAgreed && outgoing.length > 0) {
    const keys = outgoing.map(({ key }) => key);
    const message = `this bundle is a backup, and would publish ${keys[0]} (${keys.length} in all), which its original may since have dropped`;
    throw new SheafError('FORBIDDEN', `${message}; delete what must stay private, and confirm with --yes`, {
      details: { reason: 'restored_backup', preview: { unpublished: previewOf(keys) } },
      help: ['sync', '--status'],
    });
  }
  await store.write(async (transaction) => {
    // Changes that are held or excluded now may be published later.
    if (isAgreed || (await unpublishedChanges(transaction)).length === 0)
      await saveSettings(transaction, { restored: false });
  });
}

export function publication(changes: readonly Outgoing[]): Payload {
  return {
    kind: 'sync',
    bases: changes.flatMap(({ key, path, mode, content, type = '' }) =>
      content ? [{ key, path, mode, version: content.version, content_type: type }] : [],
    ),
    gone: changes.filter(({ content }) => !content).map(({ key }) => key),
  };
}

/** What the last sync left open, outside `sync.exclude`. Links and submodules are only passed over. */
export async function readUnsettled(snapshot: Snapshot) {
  const { exclude } = await readSettings(snapshot);
  const conflicts = await allConflicts(snapshot);
  const rows = (await heldPaths(snapshot)).filter(({ path }) => !isUnder(exclude, path.normalize('NFC')));
  return {
    conflicts: conflicts.filter(({ key }) => key !== ROSTER_KEY && !isUnder(exclude, key)),
    roster: conflicts.find(({ key }) => key === ROSTER_KEY),
    held: rows
      .filter((row) => !isPassedOver(row))
      .map(({ path, reason }): Held => ({ key: path, direction: 'incoming', reason })),
    passedOver: rows.filter(isPassedOver),
  };
}

async function reportUnsettled(snapshot: Snapshot, host: SyncHost, heldBack: Held[]): Promise<void> {
  const { conflicts, roster, held: heldOut, passedOver } = await readUnsettled(snapshot);
  for (const { path, reason } of passedOver)
    host.warn({ code: 'NOT_A_FILE', message: `${path} on the branch is ${reason}, and is left as it is` });
  const details = { conflicts, held: [...heldOut, ...heldBack] };
  if (roster) {
    const theirs = await snapshot.membersIn(roster.theirs === null ? undefined : { version: roster.theirs });
    throw new SheafError(
      'LAST_ADMIN',
      "merging the branch's roster would leave no admin, so it was not applied; other keys did sync",
      {
        details,
        help: commandThatKeepsAnAdmin((await snapshot.roster()).members, theirs),
      },
    );
  }
  const [conflict] = details.conflicts;
  const [held] = details.held;
  if (!conflict && !held) return;
  const first = conflict ? await describeConflict(snapshot, conflict.key) : `${held?.key} is held: ${held?.reason}`;
  const count = details.conflicts.length + details.held.length;
  throw new SheafError('CONFLICT', `${first}${count > 1 ? ` (and ${count - 1} more)` : ''}; all other keys did sync`, {
    details,
    help: conflict ? ['conflict', 'show', operand(conflict.key)] : ['sync', '--status'],
  });
}

async function describeConflict(snapshot: Snapshot, key: string): Promise<string> {
  const movedFrom = (await conflictRecord(snapshot, key))?.moved_from;
  return movedFrom
    ? `${key} is a move of ${movedFrom}, which the other side changed too`
    : `${key} changed on both sides`;
}
