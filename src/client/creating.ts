import { existsSync, rmdirSync, rmSync } from 'node:fs';
import { hasCode, SheafError, usage } from '../base/errors.js';
import { Call } from '../operations/core/dispatch.js';
import { localOrigin } from '../operations/core/host.js';
import { parseRequest } from '../operations/core/request.js';
import { CREATING_OPERATIONS, DEFAULT_SCHEMA } from '../operations/upkeep/creating.js';
import type { Origin, Outcome, Trace } from '../protocol/envelope.js';
import { layoutOf } from '../store/layout.js';
import { createStore } from '../store/open.js';
import { readSettings, saveSettings } from '../store/queries/settings.js';
import type { Snapshot } from '../store/snapshot.js';
import { openHost, type Settings } from './connect.js';

/** Tells the caller who ran the call, also where it fails. */
type Reporter = (origin: Origin) => void;

export async function initBundle(
  folder: string,
  { database, schema }: { database?: string; schema?: string },
  timeoutMs: number,
  report?: Reporter,
) {
  if (schema !== undefined && database === undefined) throw usage('--schema goes with --database');
  const { store, created } = await createStore(
    folder,
    timeoutMs,
    database === undefined ? undefined : { url: database, schema: schema ?? DEFAULT_SCHEMA },
  );
  try {
    const revision = await store.revision();
    report?.(localOrigin(store));
    const result = {
      init: created ? ('created' as const) : ('exists' as const),
      root: store.layout.root,
      changed: created,
    };
    return { result, revision, prev_revision: revision, diff: { added: [], changed: [], deleted: [] }, warnings: [] };
  } finally {
    await store.close();
  }
}

/** A clone that fails leaves nothing behind, unless it only has files to hold. One that was killed can be run again. */
export async function cloneBundle(
  folder: string,
  input: { url: string; branch?: string },
  settings: Settings,
  trace: Trace,
  report?: Reporter,
): Promise<Outcome> {
  const request = parseRequest(CREATING_OPERATIONS, 'clone', input);
  const layout = layoutOf(folder);
  // A checkout of a shared branch has a `.sheaf/` of its own, with the roster in it.
  const made = [layout.home, layout.store].find((path) => !existsSync(path)) ?? layout.database;
  const hadFolder = existsSync(layout.root);
  const { store, created } = await createStore(folder, settings.timeoutMs);
  let discard = false;
  try {
    const wasKilled = async (snapshot: Snapshot) =>
      snapshot.state.revision === 0 && (await readSettings(snapshot)).mode === 'clone';
    if (created) await store.write((transaction) => saveSettings(transaction, { mode: 'clone' }));
    else if (!(await store.read(wasKilled))) {
      throw new SheafError(
        'ALREADY_EXISTS',
        `${layout.root} is already a bundle; sync --establish --join merges it with a branch`,
        { help: ['sync', '--help'] },
      );
    }
    report?.(localOrigin(store));
    // A token of another store means nothing to a new one, and it has no roster yet.
    return await new Call({ ...settings, store }, { actor: settings.credentials.actor }, request, trace).run();
  } catch (error) {
    discard = created && !hasCode(error, 'CONFLICT', 'LAST_ADMIN');
    throw error;
  } finally {
    await store.close();
    if (discard) rmSync(made, { recursive: true, force: true });
    if (discard && !hadFolder) rmdirSync(layout.root);
  }
}

export async function migrateBundle(
  folder: string,
  input: object,
  settings: Settings,
  trace: Trace,
  report?: Reporter,
): Promise<Outcome> {
  const request = parseRequest(CREATING_OPERATIONS, 'migrate', input);
  const host = openHost(folder, settings);
  return new Call(host, settings.credentials, request, trace).run().finally(() => {
    report?.(localOrigin(host.store));
    return host.store.close();
  });
}
