import { COMMON_WORD, corpus, emptyBundle, idOf, RARE_WORD } from './corpus.js';
import { timeGitCommit } from './git-baselines.js';
import { againstEmptyNode, inTurn, timeSheaf, weighSheaf } from './measure.js';
import { atMost, header, memory, times } from './report.js';

async function queries(bundle, size, limit) {
  const measure = (work, args) => againstEmptyNode(`${work} among ${size}`, bundle, args, atMost(limit));
  await measure('`list` with one filter', ['list', '--tag', 'team-3']);
  await measure('`list` with two filters', ['list', '--type', 'Task', '--where', 'status=open']);
  await measure('`link show`', (round) => ['link', 'show', idOf(round)]);
  await measure('`search` for a rare word', ['search', RARE_WORD]);
}

export default async function finding() {
  const files = corpus(10_000);
  let bundle;
  const [imported, searched, again, committed] = await inTurn(
    3,
    () => timeSheaf((bundle = emptyBundle()), ['import', files]),
    () => timeSheaf(bundle, ['search', RARE_WORD]),
    () => timeSheaf(bundle, ['import', files]),
    () => timeGitCommit(files),
  );
  header();
  times('`import` of 10,000, and the first search', imported + searched, '`git add`, `commit`', committed, atMost(1.5));
  times('`import` again with nothing changed', again, 'the first', imported, atMost(0.3));
  await queries(bundle, '10,000', 1.6);
  await againstEmptyNode('`search` for a common word among 10,000', bundle, ['search', COMMON_WORD], atMost(3));
  await againstEmptyNode('`status` of 10,000', bundle, ['status'], atMost(3));

  const large = emptyBundle();
  const { ms, mebibytes } = weighSheaf(large, ['import', corpus(100_000)]);
  times('`import` of 100,000', ms, '10,000', imported, atMost(12));
  memory('`import` of 100,000', mebibytes, 400);
  await queries(large, '100,000', 2);
}
