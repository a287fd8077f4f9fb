import { usage } from '../../base/errors.js';
import { checkBranch, checkRemote } from '../../git/remote-url.js';
import { requireRole } from '../core/caller.js';
import { defineTask } from '../core/operation.js';
import { atMostOne, flag, line } from '../core/params.js';

export const sync = defineTask({
  summary: 'Fetch the shared branch, merge it with this bundle, and publish',
  role: 'writer',
  wholeStore: true,
  localOnly: true,
  destructive: true,
  params: {
    establish: flag('Start sharing'),
    url: line("With --establish: the remote; by default the enclosing repository's origin", checkRemote),
    branch: line('With --establish: the branch (default sheaf)', checkBranch),
    join: flag('With --establish: merge with a branch that is already there'),
    yes: flag("With --establish: agree to publish to the enclosing repository's origin"),
    pull_only: flag('Take in changes, and publish nothing'),
  },
  check(input) {
    atMostOne(input, 'establish', 'pull_only');
    const stray = (['url', 'branch', 'join'] as const).find((name) => input[name]);
    if (stray && !input.establish) throw usage(`--${stray} goes with --establish`);
  },
  async run(input, context) {
    const git = await import('../../git/sync.js');
    if (!input.establish) return git.sync(context, input.pull_only === true);
    requireRole(context.caller, 'admin');
    const { establish } = await import('../../git/establish.js');
    return git.sync(context, false, (session) => establish(session, input));
  },
});

export const syncStatus = defineTask({
  summary: 'Show what is unpublished, incoming and in conflict, and change nothing',
  role: 'reader',
  wholeStore: true,
  localOnly: true,
  params: {},
  run: async (_input, context) => (await import('../../git/status.js')).syncStatus(context),
});
