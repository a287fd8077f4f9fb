import { readdirSync } from 'node:fs';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { newServedTeam, PATIENTLY, send, startStandIn } from '../server/support.js';
import { buffer } from 'node:stream/consumers';
import { temporaryFolder } from '../support/cli.js';

let team;
beforeAll(async () => {
  team = await newServedTeam();
  await team.owner.call('promote', { doc_key: 'large', content: Buffer.alloc(8 << 20) });
});
afterAll(() => team.close());

/** Passes on only the first half of a large reply, so that a download stays under way. */
async function stallingProxy() {
  const proxy = await startStandIn(async (incoming, outgoing) => {
    const request = { headers: incoming.headers, body: await buffer(incoming) };
    const { status, headers, bytes } = await send(team.url, incoming.method, incoming.url, request);
    outgoing.writeHead(status, headers);
    if (bytes.length > 1 << 20) outgoing.write(bytes.subarray(0, bytes.length >> 1));
    else outgoing.end(bytes);
  });
  onTestFinished(() => proxy.close());
  return proxy.url;
}

test.each([
  ['pull', 'SIGINT', (out) => ['pull', '--doc-key', 'large', '--out', `${out}/large`]],
  ['pull', 'SIGTERM', (out) => ['pull', '--doc-key', 'large', '--out', `${out}/large`]],
  ['export', 'SIGINT', (out) => ['export', out]],
])('%s that is ended by %s leaves no partial file', async (_command, signal, argsFor) => {
  const out = temporaryFolder();
  const partial = () => readdirSync(out).filter((name) => name !== '.sheaf-export.json');
  const { child, ended } = team.cli.start([...argsFor(out), '--remote', await stallingProxy()]);
  await expect.poll(partial, PATIENTLY).toHaveLength(1);
  child.kill(signal);
  expect([(await ended).signal, partial()]).toEqual([signal, []]);
});
