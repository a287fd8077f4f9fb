import type { Progress } from '../../base/progress.js';
import type { GitHost } from '../../git/runner.js';
import type { Diff, Origin } from '../../protocol/envelope.js';
import type { Store } from '../../store/store.js';
import type { Authorship } from '../../store/write/changes.js';
import { Admission } from './admission.js';
import type { TaskContext } from './operation.js';
import { onlyLocal } from './request.js';

/** Where operations run. A server has no `git`, and so runs no command for a request. */
export interface Host {
  store: Store;
  timeoutMs: number;
  git?: GitHost;
  progress?: Progress;
  /** The id of the bundle's working folder, if it has one. A server leaves that alone. */
  workingFolder?: string;
}

export function localOrigin({ layout, adapter }: Store): Origin {
  return { bundle: layout.name, executor: 'local', executor_detail: adapter };
}

function refuseGit(): never {
  throw onlyLocal('running Git');
}

const NO_GIT: GitHost = { environment: refuseGit, interactive: refuseGit, workingFolder: '.' };

/** What each revision of the task changes is added to `diffs`. */
export function taskContextOf(
  { store, timeoutMs, git = NO_GIT, progress = () => undefined }: Host,
  call: Pick<TaskContext, 'caller' | 'staging' | 'warn'>,
  own: Authorship,
  diffs: Diff[],
): TaskContext {
  const seal: TaskContext['seal'] = async (transaction, { authorship = own, warn = call.warn } = {}) => {
    const admission = new Admission({ transaction, staging: call.staging });
    await admission.step({ source: 'outside', warn }, () => Promise.resolve());
    await admission.finish(warn);
    diffs.push(await transaction.seal(authorship));
  };
  return { ...call, store, timeoutMs, git, progress, actor: own.actor, seal };
}
