import { openBundle } from '../dist/index.js';
import { bundleOf, idOf, RARE_WORD } from './corpus.js';
import { gitReadRate, gitWriteRate } from './git-baselines.js';
import { DISCARD_OUTPUT, inTurn, timeCall, timeSheaf, weighSheaf } from './measure.js';
import { atLeast, atMost, header, memory, rates, times } from './report.js';
import { requestFile, timeConversation, writeLines } from './requests.js';

const DOCUMENTS = 2000;
const WRITES = 10_000;
const READS = 100_000;
const GIT_WRITES = '`git hash-object`, `update-ref`';

const perSecond = (count, ms) => (count / ms) * 1000;
const pullOf = (at) => ({ doc_key: `${idOf(at % DOCUMENTS)}.md` });

async function libraryReads(dir, together) {
  const bundle = await openBundle(dir);
  const reader = async (first) => {
    for (let at = first; at < READS; at += together) await (await bundle.call('pull', pullOf(at))).bytes();
  };
  const ms = await timeCall(() => Promise.all(Array.from({ length: together }, (_, first) => reader(first))));
  await bundle.close();
  return perSecond(READS, ms);
}

async function writes() {
  const lines = [...writeLines(WRITES, DOCUMENTS), `${JSON.stringify({ op: 'search', words: RARE_WORD })}\n`];
  const file = requestFile(lines);
  const [streamed, oneByOne, git] = await inTurn(
    3,
    () => perSecond(WRITES, timeSheaf(bundleOf(DOCUMENTS), ['batch', file])),
    async () => perSecond(WRITES, await timeConversation(bundleOf(DOCUMENTS), ['batch', '-'], lines)),
    gitWriteRate,
  );
  rates('Durable conditional writes through `batch`', streamed, GIT_WRITES, git, atLeast(20));
  rates('The same, one at a time', oneByOne, GIT_WRITES, git, atLeast(6));
}

async function reads() {
  const bundle = bundleOf(DOCUMENTS);
  const file = requestFile(
    Array.from({ length: READS }, (_, at) => `${JSON.stringify({ op: 'pull', ...pullOf(at) })}\n`),
  );
  const [batch, library, together, git] = await inTurn(
    3,
    () => perSecond(READS, timeSheaf(bundle, ['batch', file], DISCARD_OUTPUT)),
    () => libraryReads(bundle, 1),
    () => libraryReads(bundle, 32),
    gitReadRate,
  );
  rates('Reads through `batch`', batch, '`git cat-file`', git, atLeast(100));
  rates('Reads through the library, one at a time', library, '`git cat-file`', git, atLeast(100));
  rates('The same, 32 at a time', together, '`git cat-file`', git, atLeast(100));
}

async function longHistory() {
  const bundle = bundleOf(DOCUMENTS);
  const update = (at) => `${JSON.stringify({ op: 'doc.update', id: idOf(0), set: { edition: at } })}\n`;
  timeSheaf(bundle, ['batch', requestFile(Array.from({ length: 10_000 }, (_, at) => update(at)))]);
  for (const [work, args] of [
    ['Reading', (id) => ['doc', 'read', id]],
    ['Updating', (id, round) => ['doc', 'update', id, '--set', `round=${round}`]],
  ]) {
    const [long, short] = await inTurn(
      21,
      (round) => timeSheaf(bundle, args(idOf(0), round)),
      (round) => timeSheaf(bundle, args(idOf(round + 1), round)),
    );
    times(`${work} a document with 10,000 versions`, long, 'with one', short, atMost(1.5));
  }
}

function growth() {
  const [short, long] = [10_000, 100_000].map((count) =>
    weighSheaf(bundleOf(DOCUMENTS), ['batch', requestFile(writeLines(count, DOCUMENTS))], DISCARD_OUTPUT),
  );
  times('A `batch` of 100,000 writes', long.ms, '10,000', short.ms, atMost(12));
  memory('A `batch` of 10,000 writes', short.mebibytes);
  memory('A `batch` of 100,000 writes', long.mebibytes, Math.round(short.mebibytes * 1.25));
}

export default async function scripting() {
  header();
  await writes();
  await reads();
  await longHistory();
  growth();
}
