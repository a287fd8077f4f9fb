import { SheafError, usage } from '../../base/errors.js';
import { ROSTER_KEY } from '../../document/keys.js';
import { countOf } from '../../store/queries/fragments.js';
import { defineTask } from '../core/operation.js';
import { line, required } from '../core/params.js';

const MOST_PROBLEMS_NAMED = 1000;

export const verify = defineTask({
  summary: 'Hash all content again, and check the database and the indexes',
  role: 'reader',
  wholeStore: true,
  slow: true,
  params: {},
  async run(_input, { store, progress }) {
    const { findProblems } = await import('../../store/upkeep/verify.js');
    const report = await store.backend.exclusive('upkeep', () =>
      store.read(async (snapshot) => ({
        objects: await countOf(snapshot.sql, 'heads WHERE key <> ?', [ROSTER_KEY]),
        ...(await findProblems(snapshot, store.indexer, (done) => progress('Verifying', done))),
      })),
    );
    const [first, count] = [report.problems[0], report.problems.length];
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
  async run(_input, { store }) {
    const { rebuildIndexes } = await import('../../store/index/rebuild.js');
    return {
      reindexed: await store.write((transaction) => rebuildIndexes(transaction, transaction.sql, store.indexer)),
    };
  },
});

export const backup = defineTask({
  summary: 'Copy the bundle, as it is at one revision, into a folder that is then a bundle itself',
  role: 'admin',
  wholeStore: true,
  localOnly: true,
  params: { out: required(line('The folder for the copy')) },
  check({ out }) {
    if (out === '' || out === '-') throw usage('a backup is a folder, and --out must name it');
  },
  async run({ out }, { store, timeoutMs, progress }) {
    const [{ backUp }, { layoutOf }] = [
      await import('../../store/upkeep/backup.js'),
      await import('../../store/layout.js'),
    ];
    progress('Copying');
    return { backup: 'written' as const, root: layoutOf(out).root, revision: await backUp(store, out, timeoutMs) };
  },
});
