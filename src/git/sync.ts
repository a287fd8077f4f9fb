import { SheafError, toSheafError, type Warning } from '../base/errors.js';
import { operand } from '../base/shell.js';
import { ROSTER_KEY } from '../document/keys.js';
import type { Sql } from '../store/backend.js';
import type { Row } from '../store/schema.js';
import type { Snapshot } from '../store/snapshot.js';
import { catchUp, ensureBase } from './catch-up.js';
import { buildCommit, type Outgoing } from './commit.js';
import { readConflicts } from './conflicts.js';
import { isPassedOver } from './incoming.js';
import { type Held, publicationRules, readUnpublished } from './outbox.js';
import { type Payload, pushPending, recordLanded } from './pending.js';
import { PushRetries } from './retrying.js';
import { commandThatKeepsAnAdmin, membersOf } from './roster-sync.js';
import { inSession, type Session, type SyncHost } from './session.js';
import { isUnder, type Link, readSettings } from './settings.js';

export interface SyncReceipt {
  pulled: number;
  pushed: number;
  merged: number;
  commit: string | null;
  revision: number;
}

/**
 * `prepare` runs first, under the same mutex. Any failure says in `details.completed` what was done,
 * with the warnings about it, since the next sync will not repeat them.
 */
export async function sync(
  host: SyncHost,
  pullOnly: boolean,
  prepare?: (session: Session) => Promise<void>,
): Promise<SyncReceipt> {
  let done = { pulled: 0, pushed: 0, merged: 0 };
  const warnings: Warning[] = [];
  const warn = (warning: Warning) => {
    warnings.push(warning);
    host.warn(warning);
  };
  const receipt = () =>
    host.store.read(async ({ sql, state }) => ({
      ...done,
      commit: (await readSettings(sql)).commit,
      revision: state.revision,
    }));
  try {
    return await inSession({ ...host, warn }, async (session) => {
      done = session.done;
      await prepare?.(session);
      const heldBack = await exchange(session, pullOnly);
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
async function exchange(session: Session, pullOnly: boolean): Promise<Held[]> {
  const { host } = session;
  const retries = new PushRetries(host.timeoutMs);
  for (;;) {
    const link = await catchUp(session);
    if (pullOnly) return [];
    const { outgoing, held } = await host.store.read(({ sql }) => readOutgoing(sql, link, host.actor));
    if (link.mode === 'pull' && outgoing.length > 0) host.warn({ code: 'PULL_ONLY', message: ONLY_PULLS });
    if (link.mode === 'pull') return [];
    if (outgoing.length === 0 && link.commit !== null) return held;
    retries.beforePush();
    await ensureBase(session, link);
    const { commit, changes, blocked } = await buildCommit(session, link.commit, outgoing);
    for (const [key, path] of blocked)
      held.push({ key, direction: 'outgoing', reason: `it would replace ${path} on the branch` });
    if (changes.length === 0 && link.commit !== null) return held;
    const payload = publication(changes);
    const result = await pushPending(session, link, commit, payload);
    if (result.outcome !== 'landed') await retries.after(result, link.commit);
    else {
      await recordLanded(session, link, commit, payload);
      return held;
    }
  }
}

export const ONLY_PULLS =
  'this bundle only pulls from a branch of plain files; sync --establish --join starts publishing to it';

export async function readOutgoing(
  sql: Sql,
  link: Link,
  actor: string,
): Promise<{ outgoing: Outgoing[]; held: Held[] }> {
  const unpublished = await readUnpublished(sql);
  const objectionTo = await publicationRules(sql, link);
  const held: Held[] = [];
  const allowed = unpublished.filter((change) => {
    const objection = objectionTo(change);
    if (objection && !objection.quiet) held.push({ key: change.key, direction: 'outgoing', reason: objection.reason });
    return !objection;
  });
  // The name of a draft that was moved before it was ever published stays private.
  const keys = new Set(allowed.map(({ key }) => key));
  const outgoing = allowed.map((row) => ({
    key: row.key,
    path: row.path ?? row.key,
    mode: row.mode ?? '100644',
    content: row.version === null ? undefined : { version: row.version, size: row.size ?? 0 },
    type: row.content_type ?? undefined,
    actor: row.actor ?? actor,
    trace: row.trace ?? undefined,
    moved: row.moved !== null && keys.has(row.moved) ? row.moved : undefined,
    retyped: row.version === row.base,
  }));
  return { outgoing, held };
}

function publication(changes: readonly Outgoing[]): Payload {
  return {
    kind: 'sync',
    bases: changes.flatMap(({ key, path, mode, content, type = '' }) =>
      content ? [{ key, path, mode, version: content.version, content_type: type }] : [],
    ),
    gone: changes.filter(({ content }) => !content).map(({ key }) => key),
  };
}

/** What the last sync left open, outside `sync.exclude`. Links and submodules are only passed over. */
export async function readUnsettled(sql: Sql) {
  const { exclude } = await readSettings(sql);
  const conflicts = await readConflicts(sql);
  const rows = (await sql.all<Row<'sync_held'>>('SELECT * FROM sync_held ORDER BY path')).filter(
    ({ path }) => !isUnder(exclude, path.normalize('NFC')),
  );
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
  const { conflicts, roster, held: heldOut, passedOver } = await readUnsettled(snapshot.sql);
  for (const { path, reason } of passedOver)
    host.warn({ code: 'NOT_A_FILE', message: `${path} on the branch is ${reason}, and is left as it is` });
  const details = { conflicts, held: [...heldOut, ...heldBack] };
  if (roster) {
    const theirs = await membersOf(snapshot, roster.theirs === null ? undefined : { version: roster.theirs });
    throw new SheafError(
      'LAST_ADMIN',
      "merging the branch's roster would leave no admin, so it was not applied; other keys did sync",
      {
        details,
        help: commandThatKeepsAnAdmin((await snapshot.roster()).members, theirs),
      },
    );
  }
  const [[conflict], [held]] = [details.conflicts, details.held];
  if (!conflict && !held) return;
  const first = conflict ? `${conflict.key} changed on both sides` : `${held?.key} is held: ${held?.reason}`;
  const count = details.conflicts.length + details.held.length;
  throw new SheafError('CONFLICT', `${first}${count > 1 ? ` (and ${count - 1} more)` : ''}; all other keys did sync`, {
    details,
    help: conflict ? ['conflict', 'show', operand(conflict.key)] : ['sync', '--status'],
  });
}
