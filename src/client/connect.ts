import { existsSync } from 'node:fs';
import { usage } from '../base/errors.js';
import { parseMemberName } from '../document/roster.js';
import type { GitHost } from '../git/runner.js';
import type { Credentials } from '../operations/core/caller.js';
import type { Host } from '../operations/core/dispatch.js';
import { noBundle } from '../store/layout.js';
import { openStore } from '../store/open.js';
import type { Executor } from './executor.js';
import { LocalExecutor } from './local.js';

const DEFAULT_TIMEOUT_SECONDS = 30;
const MAX_TIMEOUT_SECONDS = 1_000_000;

/** How to run calls, whichever bundle they go to. */
export interface Settings {
  credentials: Credentials;
  timeoutMs: number;
  git: GitHost;
  progress?: Host['progress'];
}

export function parseTimeout(seconds: number = DEFAULT_TIMEOUT_SECONDS): number {
  if (!(seconds >= 0 && seconds <= MAX_TIMEOUT_SECONDS))
    throw usage(`the timeout must be a number of seconds from 0 to ${MAX_TIMEOUT_SECONDS}`);
  return seconds * 1000;
}

export function credentialsOf(actor: string | undefined, token: string | undefined): Credentials {
  return { actor: actor === undefined ? undefined : parseMemberName(actor), token: token?.trim() };
}

export async function openHost(folder: string, { timeoutMs, git, progress }: Settings): Promise<Host> {
  if (!existsSync(`${folder}/.sheaf`)) throw noBundle(`in ${folder}`, folder);
  return { store: await openStore(folder, timeoutMs), timeoutMs, git, progress };
}

export async function connectLocal(folder: string, settings: Settings): Promise<Executor> {
  return new LocalExecutor(await openHost(folder, settings), settings.credentials);
}

export async function connectRemote(url: string, { credentials, timeoutMs }: Settings): Promise<Executor> {
  const [{ RemoteExecutor }, { parseServerUrl }] = [await import('./remote.js'), await import('./http.js')];
  return new RemoteExecutor(parseServerUrl(url), credentials, timeoutMs);
}
