import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { start } from '../test/support/cli.js';
import { bundleOf, emptyBundle, idOf, randomFile } from './corpus.js';
import { gitWriteRate } from './git-baselines.js';
import { httpRequest, putRate, requestRate, serveWithToken } from './http-load.js';
import { againstEmptyNode, DISCARD_OUTPUT, inTurn, memoryProbe, timeEmptyNode, weighSheaf } from './measure.js';
import { atLeast, atMost, header, memory, rates, times } from './report.js';
import { timeConversation } from './requests.js';

const DOCUMENTS = 2048;

async function reads(bundle) {
  const { url, token, stop } = await serveWithToken(bundle);
  const bare = start(process.execPath, [`${import.meta.dirname}/bare-server.js`]);
  try {
    const bareUrl = String(await once(bare.child.stdout, 'data')).trim();
    const requests = Array.from({ length: 60_000 }, (_, at) =>
      httpRequest('GET', `/v1/objects/${idOf(at % DOCUMENTS)}.md`, token),
    );
    const [ours, floor] = await inTurn(
      5,
      () => requestRate(url, requests),
      () => requestRate(bareUrl, requests),
    );
    rates('Authenticated `GET` of 2 KB', ours, 'bare `node:http`', floor, atLeast(0.4));
    const read = (round) => ['doc', 'read', idOf(round), '--remote', url];
    await againstEmptyNode('`doc read --remote`', bundle, read, atMost(1.8), { env: { SHEAF_TOKEN: token } });
  } finally {
    bare.child.kill();
    await stop();
  }
}

async function largeTransfer() {
  const [bundle, file, probe] = [emptyBundle(), randomFile(1024), memoryProbe()];
  const { url, token, stop } = await serveWithToken(bundle, probe.env);
  try {
    const options = { ...DISCARD_OUTPUT, env: { SHEAF_REMOTE: url, SHEAF_TOKEN: token } };
    memory('1 GiB up, client', weighSheaf(bundle, ['promote', file, '--doc-key', 'large.bin'], options).mebibytes, 150);
    memory(
      '1 GiB down, client',
      weighSheaf(bundle, ['pull', '--doc-key', 'large.bin', '--out', '-'], options).mebibytes,
      150,
    );
  } finally {
    await stop();
  }
  memory('1 GiB up and down, server', probe.peak(), 150);
  for (const path of [file, bundle]) rmSync(path, { recursive: true });
}

export const rpcLine = (id, method, params) => `${JSON.stringify({ jsonrpc: '2.0', id, method, params })}\n`;
export const MCP_GREETING = rpcLine(0, 'initialize', {
  protocolVersion: '2025-06-18',
  capabilities: {},
  clientInfo: { name: 'bench', version: '1' },
});

async function mcpReads(bundle) {
  const calls = Array.from({ length: 1000 }, (_, at) =>
    rpcLine(at + 1, 'tools/call', { name: 'doc_read', arguments: { id: idOf(at) } }),
  );
  const perCall = async () => (await timeConversation(bundle, ['mcp'], calls, MCP_GREETING)) / calls.length;
  const [ms, empty] = await inTurn(5, perCall, timeEmptyNode);
  times('A read through an open MCP connection', ms, 'empty Node', empty, atMost(0.1));
}

export default async function server() {
  const bundle = bundleOf(DOCUMENTS);
  header();
  await reads(bundle);
  const [puts, git] = await inTurn(3, () => putRate(bundleOf(DOCUMENTS), 10_000, DOCUMENTS), gitWriteRate);
  rates('Conditional, durable `PUT`', puts, '`git hash-object`, `update-ref`', git, atLeast(10));
  await mcpReads(bundle);
  await largeTransfer();
}
