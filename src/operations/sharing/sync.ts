import { usage } from '../../base/errors.js';
import { establish, followBranch } from '../../git/establish.js';
import { checkBranch, checkRemote } from '../../git/remote-url.js';
import { readSyncStatus } from '../../git/status.js';
import { synchronise } from '../../git/sync.js';
import { requireRole } from '../core/caller.js';
import { defineTask } from '../core/operation.js';
import { atMostOne, flag, parsedLine } from '../core/params.js';

export const sync = defineTask({
  summary: 'Fetch the shared branch, merge it with this bundle, and publish',
  role: 'writer',
  wholeStore: true,
  localOnly: true,
  destructive: true,
  params: {
    establish: flag('Start sharing'),
    url: parsedLine("With --establish: the remote; by default the enclosing repository's origin", checkRemote),
    branch: parsedLine('With --establish: the branch (default sheaf)', checkBranch),
    join: flag('With --establish or --pull-only: merge with a branch that is already there, or that was rewritten'),
    keep: flag('Where the branch was rewritten or deleted: keep what this bundle had from it, and publish that again'),
    drop: flag('Where the branch was rewritten: follow it, and drop what it no longer has; history keeps that'),
    yes: flag(
      "Agree to publish to the enclosing repository's origin, a working folder's blobs, or the changes that a backup was taken with",
    ),
    pull_only: flag('Take in changes, and publish nothing'),
  },
  check(input) {
    atMostOne(input, 'establish', 'pull_only');
    atMostOne(input, 'keep', 'drop');
    const needsEstablish =
      input.pull_only && input.join
        ? (['url', 'branch', 'keep'] as const)
        : (['url', 'branch', 'join', 'keep', 'drop'] as const);
    const stray = needsEstablish.find((name) => input[name]);
    if (stray && !input.establish) throw usage(`--${stray} goes with --establish`);
  },
  run(input, context) {
    const options = { pullOnly: input.pull_only === true, yes: input.yes === true };
    if (!input.establish && !input.join) return synchronise(context, options);
    requireRole(context.caller, 'admin');
    return synchronise(context, options, (session) =>
      input.establish
        ? establish(session, { ...input, hasWorkingFolder: context.caller.workingFolder !== undefined })
        : followBranch(session, input),
    );
  },
});

export const syncStatus = defineTask({
  summary: 'Show what is unpublished, incoming and in conflict, and change nothing',
  role: 'reader',
  wholeStore: true,
  localOnly: true,
  params: {},
  run: (_input, context) => readSyncStatus(context),
});
