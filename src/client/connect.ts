import { usage } from '../base/errors.js';
import type { Progress } from '../base/progress.js';
import type { GitHost } from '../git/runner.js';
import type { Credentials } from '../operations/core/caller.js';
import type { Host } from '../operations/core/host.js';
import { openStore } from '../store/open.js';
import type { Executor } from './executor.js';
import { RemoteExecutor } from './remote.js';
import { parseServerUrl } from './server-url.js';

const DEFAULT_TIMEOUT_SECONDS = 30;
const MAX_TIMEOUT_SECONDS = 1_000_000;

/** How to run calls, whichever bundle they go to. */
export interface Settings {
  credentials: Credentials;
  timeoutMs: number;
  git: GitHost;
  progress?: Progress;
  /** `XDG_STATE_HOME`, if it is set. */
  stateHome?: string;
}

export function parseTimeout(seconds: number = DEFAULT_TIMEOUT_SECONDS): number {
  if (!(seconds >= 0 && seconds <= MAX_TIMEOUT_SECONDS))
    throw usage(`the timeout must be a number of seconds from 0 to ${MAX_TIMEOUT_SECONDS}`);
  return seconds * 1000;
}

export function openHost(folder: string, { timeoutMs, git, progress }: Settings): Host {
  return { store: openStore(folder, timeoutMs, progress), timeoutMs, git, progress };
}

export function connectRemote(url: string, { credentials, timeoutMs }: Settings): Executor {
  return new RemoteExecutor(parseServerUrl(url), credentials, timeoutMs);
}
