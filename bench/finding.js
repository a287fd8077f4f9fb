import { bodyOf, COMMON_WORD, corpus, emptyBundle, idOf, questionOf, RARE_WORD } from './corpus.js';
import { timeGitCommit } from './git-baselines.js';
import { againstEmptyNode, inTurn, memoryProbe, timeSheaf, timeShell, weighSheaf } from './measure.js';
import { atMost, header, memory, times } from './report.js';
import { temporaryFolder, writeFiles } from '../test/support/cli.js';

const WIKI = { wiki: true };

async function lookups(bundle, size, limit) {
  const measure = (work, args) => againstEmptyNode(`${work} among ${size}`, bundle, args, atMost(limit));
  const page = ['--limit', 100];
  await measure('`list` with one filter', ['list', '--tag', 'team-3', ...page]);
  await measure('`list` with two filters', ['list', '--type', 'Task', '--where', 'status=open', ...page]);
  await measure('`link show`', (round) => ['link', 'show', idOf(round)]);
  await measure('`tags`', ['tags']);
  await measure('`search` for a rare word', ['search', RARE_WORD]);
}

const SCANS = {
  'A question of 15 words': (round) => ['search', ...questionOf(round, 15)],
  '`list --group-by`': () => ['list', '--group-by', 'status'],
  '`search` for `*inner*` text': () => ['search', '*terlin*'],
};

async function scans(small, large) {
  for (const [work, argsFor] of Object.entries(SCANS)) {
    await againstEmptyNode(`${work} among 10,000`, small, argsFor, atMost(4), { rounds: 21 });
    const [many, few] = await inTurn(
      7,
      ...[large, small].map((bundle) => (round) => timeSheaf(bundle, argsFor(round))),
    );
    times('The same among 100,000', many, '10,000', few, atMost(12));
  }
}

async function csv(small, large) {
  const { env, peak } = memoryProbe();
  const script = 'sheaf list --fields status,priority --format csv | wc -l';
  const [few, many] = await inTurn(3, ...[small, large].map((bundle) => () => timeShell(bundle, script, { env })));
  times('100,000 rows as CSV into a pipe', many, '10,000', few, atMost(12));
  memory('The same', peak(), 150);
}

/** 1,000 documents that link to each other, and 1,000 outside their folder that link to them by their paths. */
async function folderMove(small, large) {
  const files = Array.from({ length: 1000 }, (_, at) => [
    [
      `crew/member-${at}.md`,
      `${bodyOf(at, 1000, 0, WIKI).replaceAll('[[doc-', '[[member-')}[Rota](../rota/day-${at}.md)\n`,
    ],
    [`rota/day-${at}.md`, `[[crew/member-${at}]] and [the next](../crew/member-${(at + 1) % 1000}.md)\n`],
  ]);
  const folder = writeFiles(temporaryFolder(), Object.fromEntries(files.flat()));
  const places = ['crew/', 'people/crew-list/'];
  const moves = [large, small].map((bundle) => {
    timeSheaf(bundle, ['import', folder]);
    return (round) => timeSheaf(bundle, ['move', places[round % 2], places[1 - (round % 2)]]);
  });
  const [many, few] = await inTurn(5, ...moves);
  times('Moving a folder of 1,000 linked documents among 100,000', many, 'among 10,000', few, atMost(1.5));
}

async function importing(name, files) {
  let bundle;
  const [imported, searched, again, committed] = await inTurn(
    3,
    () => timeSheaf((bundle = emptyBundle()), ['import', files]),
    () => timeSheaf(bundle, ['search', RARE_WORD]),
    () => timeSheaf(bundle, ['import', files]),
    () => timeGitCommit(files),
  );
  times(
    `\`import\` of 10,000 ${name}, and the first search`,
    imported + searched,
    '`git add`, `commit`',
    committed,
    atMost(1.5),
  );
  times('`import` again with nothing changed', again, 'the first', imported, atMost(0.3));
  await againstEmptyNode('`status` of them', bundle, ['status'], atMost(3));
  return { bundle, imported };
}

export default async function finding() {
  header();
  await importing('with Markdown links', corpus(10_000));
  const { bundle: small, imported } = await importing('with wikilinks and tags', corpus(10_000, WIKI));
  await lookups(small, '10,000', 1.6);
  await againstEmptyNode('`search` for a common word among 10,000', small, ['search', COMMON_WORD], atMost(3));

  const large = emptyBundle();
  const { ms, mebibytes } = weighSheaf(large, ['import', corpus(100_000, WIKI)]);
  times('`import` of 100,000', ms, '10,000', imported, atMost(12));
  memory('`import` of 100,000', mebibytes, 400);
  await lookups(large, '100,000', 2);
  await scans(small, large);
  await csv(small, large);
  await folderMove(small, large);
}
