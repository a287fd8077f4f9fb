import { temporaryFolder } from '../test/support/cli.js';
import { bundleOf, corpus, emptyBundle, idOf, randomFile } from './corpus.js';
import { bareRemote, timeGitCommit } from './git-baselines.js';
import { againstEmptyNode, inTurn, timeSheaf, timeShell, weighSheaf } from './measure.js';
import { atMost, header, memory, times } from './report.js';

const DOCUMENTS = 10_000;

function published(count) {
  const [bundle, remote] = [bundleOf(count), bareRemote()];
  return {
    bundle,
    url: `file://${remote}`,
    ms: timeSheaf(bundle, ['sync', '--establish', '--url', `file://${remote}`]),
  };
}

function syncOneChange({ bundle }, round) {
  timeSheaf(bundle, ['doc', 'update', idOf(round), '--set', `round=${round}`]);
  return timeSheaf(bundle, ['sync']);
}

function cloneAndImport(url) {
  const [folder, bundle] = [temporaryFolder(), emptyBundle()];
  const ms = timeShell(folder, `git clone -q --branch sheaf '${url}' .`) + timeSheaf(bundle, ['import', folder]);
  timeShell(folder, 'sync');
  return ms;
}

export default async function sync() {
  let large;
  header();
  const [first, pushed] = await inTurn(
    3,
    () => (large = published(DOCUMENTS)).ms,
    () => timeGitCommit(corpus(DOCUMENTS), `&& git push -q 'file://${bareRemote()}' HEAD:refs/heads/main`),
  );
  times('First publication of 10,000 documents', first, '`git add`, `commit`, `push`', pushed, atMost(0.5));
  const [cloned, imported] = await inTurn(
    3,
    () => timeSheaf(temporaryFolder(), ['clone', large.url, '.']),
    () => cloneAndImport(large.url),
  );
  times('`clone` of 10,000 documents', cloned, '`git clone`, `import`', imported, atMost(1.5));
  const small = published(100);
  const [inLarge, inSmall] = await inTurn(
    15,
    (round) => syncOneChange(large, round),
    (round) => syncOneChange(small, round),
  );
  times('A sync of one change among 10,000', inLarge, 'among 100', inSmall, atMost(1.5));
  await againstEmptyNode('A sync with nothing to do', large.bundle, ['sync'], atMost(3.5));

  const [files, bundle, remote] = [temporaryFolder(), emptyBundle(), bareRemote()];
  for (let number = 0; number < 10; number++) randomFile(90, files, `${number}.bin`);
  timeSheaf(bundle, ['import', files]);
  memory('Publishing ten 90 MiB blobs', weighSheaf(bundle, ['sync', '--establish', '--url', remote]).mebibytes, 200);
  memory('Cloning them', weighSheaf(temporaryFolder(), ['clone', remote, '.']).mebibytes, 200);
}
