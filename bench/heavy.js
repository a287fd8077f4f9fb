import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { temporaryFolder } from '../test/support/cli.js';
import { bundleOf, emptyBundle, idOf } from './corpus.js';
import { bareRemote } from './git-baselines.js';
import { httpRequest, requestRate, serveWithToken } from './http-load.js';
import { timeSheaf, weighSheaf } from './measure.js';
import { header, memory, row } from './report.js';

const MIB = 1024 * 1024;
const DOCUMENTS = 2000;
const LARGEST_BATCH = 100_000;
const MOST_MEBIBYTES = 600;

function repeated(lineOf, bytes) {
  const lines = [];
  for (let size = 0; size < bytes; size += lines.at(-1).length) lines.push(lineOf(lines.length));
  return lines.join('');
}

const TABLE_HEAD =
  '---\ntype: Table\n---\n| n | site | depth | note |\n|---|---|---|---|\n| 0 | [map](map.md) | 0 | x |\n';
const table = () => TABLE_HEAD + repeated((n) => `| ${n} | well ${n % 977} | ${n % 53}.5 | dry |\n`, 30 * MIB);

function footnotes(count) {
  const numbers = Array.from({ length: count }, (_, at) => at);
  return [...numbers.map((n) => `Claim ${n}.[^${n}]\n\n`), ...numbers.map((n) => `[^${n}]: Source ${n}.\n`)].join('');
}

/** The time within which 99 in 100 small reads are answered, for as long as a heavy request is under way. */
async function latencyBeside({ url, token }, heavy) {
  let isRunning = true;
  const running = requestRate(url, heavy, 1).finally(() => (isRunning = false));
  const samples = [];
  while (isRunning) {
    const request = httpRequest('GET', `/v1/objects/${idOf(samples.length % DOCUMENTS)}.md`, token);
    samples.push(1000 / (await requestRate(url, [request], 1)));
    await sleep(2);
  }
  await running;
  return samples.sort((a, b) => a - b)[Math.floor(samples.length * 0.99)];
}

async function stalls() {
  const bundle = bundleOf(DOCUMENTS);
  writeFileSync(join(bundle, 'cited.md'), footnotes(20_000));
  timeSheaf(bundle, ['promote', 'cited.md', '--doc-key', 'cited.md']);
  const server = await serveWithToken(bundle);
  const call = (op, input) =>
    httpRequest('POST', `/v1/ops/${op}`, server.token, '', Buffer.from(JSON.stringify(input)));
  const writes = Array.from({ length: LARGEST_BATCH }, (_, at) => ({
    op: 'doc.write',
    id: `bulk/${at}`,
    type: 'Note',
  }));
  try {
    for (const [work, requests] of [
      [
        'writes a 30 MiB table',
        [httpRequest('PUT', '/v1/objects/table.md', server.token, 'If-None-Match: *\r\n', Buffer.from(table()))],
      ],
      ['renders 20,000 footnotes', Array(5).fill(call('doc.read', { id: 'cited', part: 'rendered' }))],
      ['runs a batch of 100,000 writes', [call('batch', { requests: writes })]],
    ]) {
      const ms = await latencyBeside(server, requests);
      row(`99 in 100 small \`GET\`s, while another caller ${work}`, `${ms.toFixed(1)} ms`, '', '', {
        text: 'within 50 ms',
        met: () => ms <= 50,
      });
    }
  } finally {
    await server.stop();
  }
}

function largeTable() {
  const [bundle, remote] = [emptyBundle(), bareRemote()];
  const weigh = (work, dir, args) => memory(work, weighSheaf(dir, args).mebibytes, MOST_MEBIBYTES);
  writeFileSync(join(bundle, 'table.md'), table());
  weigh('Writing a 30 MiB table', bundle, ['promote', 'table.md', '--doc-key', 'table.md']);
  weigh('Moving it', bundle, ['doc', 'move', 'table', 'survey/table']);
  weigh('Publishing it', bundle, ['sync', '--establish', '--url', remote]);
  const parent = temporaryFolder();
  weigh('Cloning it', parent, ['clone', remote, 'clone']);
  const clone = join(parent, 'clone');
  timeSheaf(bundle, ['doc', 'update', 'survey/table', '--set', 'checked=true']);
  timeSheaf(bundle, ['sync']);
  timeSheaf(clone, ['doc', 'update', 'survey/table', '--append', '| last | well | 1 | wet |']);
  weigh('A sync that merges two edits of it', clone, ['sync']);
}

export default async function heavy() {
  header();
  await stalls();
  largeTable();
}
