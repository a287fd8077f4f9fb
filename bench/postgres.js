import { hasPostgres, startPostgres } from '../test/support/postgres.js';
import { bundleOf, COMMON_WORD, emptyBundle, idOf, randomFile, RARE_WORD } from './corpus.js';
import { httpRequest, putRate, requestRate, serveWithToken } from './http-load.js';
import { DISCARD_OUTPUT, inTurn, timeSheaf, weighSheaf } from './measure.js';
import { atLeast, atMost, header, memory, rates, times } from './report.js';
import { requestFile, writeLines } from './requests.js';

const DOCUMENTS = 2048;
const WRITES = 10_000;

async function writes(onPostgres) {
  const file = requestFile(writeLines(WRITES, DOCUMENTS));
  for (const [work, rate] of [
    ['Durable conditional writes through `batch`', (bundle) => (WRITES / timeSheaf(bundle, ['batch', file])) * 1000],
    ['Conditional, durable `PUT`', (bundle) => putRate(bundle, WRITES, DOCUMENTS)],
  ]) {
    const [ours, sqlite] = await inTurn(
      3,
      () => rate(bundleOf(DOCUMENTS, ...onPostgres())),
      () => rate(bundleOf(DOCUMENTS)),
    );
    rates(work, ours, 'SQLite', sqlite, atLeast(0.5));
  }
}

async function queries(onPostgres) {
  const servers = [];
  for (const bundle of [bundleOf(100_000, ...onPostgres()), bundleOf(100_000)]) {
    // This gathers PostgreSQL's statistics, as its autovacuum would within a minute.
    timeSheaf(bundle, ['gc']);
    servers.push(await serveWithToken(bundle));
  }
  try {
    for (const [work, op, input] of [
      ['`list` with one filter', 'list', { tag: 'team-3' }],
      ['`list` with two filters', 'list', { type: 'Task', where: 'status=open' }],
      ['`search` for a rare word', 'search', { words: RARE_WORD }],
      ['`search` for a common word', 'search', { words: COMMON_WORD }],
      ['`link show`', 'link.show', { id: idOf(7) }],
    ]) {
      const time = async ({ url, token }) => {
        const request = httpRequest('POST', `/v1/ops/${op}`, token, '', Buffer.from(JSON.stringify(input)));
        return 1000 / (await requestRate(url, [request, request, request], 1));
      };
      const [ours, sqlite] = await inTurn(9, ...servers.map((server) => () => time(server)));
      times(`${work} among 100,000, through \`serve\``, ours, 'SQLite', sqlite, atMost(3));
    }
  } finally {
    await Promise.all(servers.map((server) => server.stop()));
  }
}

export default async function postgres() {
  if (!hasPostgres) return console.log('Skipped: PostgreSQL is not installed.');
  const database = await startPostgres();
  let schemas = 0;
  const onPostgres = () => ['--database', `${database.url}?sslmode=disable`, '--schema', `bench_${schemas++}`];
  try {
    header();
    await writes(onPostgres);
    await queries(onPostgres);
    const bundle = emptyBundle(...onPostgres());
    memory('1 GiB in', weighSheaf(bundle, ['promote', randomFile(1024), '--doc-key', 'large.bin']).mebibytes, 150);
    memory(
      '1 GiB out',
      weighSheaf(bundle, ['pull', '--doc-key', 'large.bin', '--out', '-'], DISCARD_OUTPUT).mebibytes,
      150,
    );
  } finally {
    await database.remove();
  }
}
