import { messageOf, SheafError, usage } from '../../base/errors.js';
import { reindexStore } from '../../store/index/rebuild.js';
import { layoutOf } from '../../store/layout.js';
import { addAuditEvent } from '../../store/queries/audit.js';
import { countObjects } from '../../store/queries/objects.js';
import { backUp } from '../../store/upkeep/backup.js';
import { findProblems } from '../../store/upkeep/verify.js';
import { defineTask } from '../core/operation.js';
import { flag, line, required } from '../core/params.js';

const MOST_PROBLEMS_NAMED = 1000;

export const verify = defineTask({
  summary: 'Hash all content again, and check the database and the indexes',
  role: 'reader',
  wholeStore: true,
  slow: true,
  params: {},
  async run(_input, { store, progress }) {
    const report = await store.exclusive('upkeep', () =>
      store.read(async (snapshot) => ({
        objects: await countObjects(snapshot),
        ...(await findProblems(snapshot, store.indexer, (done) => progress('Verifying', done))),
      })),
    );
    const [first] = report.problems;
    const count = report.problems.length;
    if (!first) return report;
    const onlyIndexes = report.problems.every(({ kind }) => kind === 'index');
    const remedy = onlyIndexes ? 'reindex repairs that' : 'storing the right bytes again repairs an object';
    throw new SheafError(
      'INTEGRITY_MISMATCH',
      `${first.key ?? 'the store'}: ${first.message} (${count} in all); ${remedy}`,
      {
        details: { ...report, count, problems: report.problems.slice(0, MOST_PROBLEMS_NAMED) },
        help: onlyIndexes ? ['reindex'] : ['promote', '--help'],
      },
    );
  },
});

export const reindex = defineTask({
  summary: 'Build the indexes again from the stored bytes',
  role: 'admin',
  wholeStore: true,
  slow: true,
  params: {},
  run: async (_input, { store }) => ({ reindexed: await reindexStore(store) }),
});

export const backup = defineTask({
  summary: 'Copy the bundle, as it is at one revision, into a folder that is then a bundle itself',
  role: 'admin',
  wholeStore: true,
  localOnly: true,
  params: {
    out: required(line('The folder for the copy')),
    keep_tokens: flag('Let the tokens work in the copy, even those that are revoked here later'),
  },
  check({ out }) {
    if (out === '' || out === '-') throw usage('a backup is a folder, and --out must name it');
  },
  async run({ out, keep_tokens = false }, { store, timeoutMs, progress, actor, warn }) {
    progress('Copying');
    const { root } = layoutOf(out);
    const revision = await backUp(store, out, timeoutMs, keep_tokens);
    const event = { actor, action: 'backup', subject: root, detail: keep_tokens ? 'with its tokens' : undefined };
    // A bundle on a disk that is full or read-only needs its backup most.
    await store
      .write((transaction) => addAuditEvent(transaction, event))
      .catch((error: unknown) =>
        warn({ code: 'NOT_AUDITED', message: `the backup is whole, and audit will not show it: ${messageOf(error)}` }),
      );
    return { backup: 'written' as const, root, revision };
  },
});
