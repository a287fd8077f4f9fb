// The work that gets killed. Each function starts one round, and resolves to the process with its `lanes`.
// A lane is a list of steps that happen in order, of which `acknowledged()` have had a receipt once the process has
// ended. A step is one atomic write: the new bytes of some keys, or null for a deletion.
import { deepStrictEqual, ok } from 'node:assert';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { environment, startServer, temporaryFolder, versionOf, Workplace, writeFiles } from '../../test/support/cli.js';
import { headsOf, jsonLines, parseLines, withLibrary } from '../trial.js';

const MIB = 1024 * 1024;
const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const largeBlob = (random) => random.bytes(MIB + 1 + random.below(MIB));
const documents = (random, folder, count) =>
  Object.fromEntries(times(count, (at) => [`${folder}/${at}.md`, random.document()]));

/** The requests that make steps happen, each conditional on the head that it should find. */
function requestsFor(steps, heads) {
  const current = { ...heads };
  return steps.flatMap(Object.entries).map(([doc_key, bytes]) => {
    const expected_version = current[doc_key];
    current[doc_key] = bytes ? versionOf(bytes) : undefined;
    const write = bytes ? { op: 'promote', content_base64: bytes.toString('base64') } : { op: 'delete' };
    return { ...write, doc_key, expected_version };
  });
}

/** A command whose steps are acknowledged by a line each, or all by its first line. */
function command(bundle, args, steps, options) {
  const started = bundle.start([...args, '--envelope'], options);
  const acknowledged = async () => {
    const { stdout, stderr, status } = await started.ended;
    const answers = parseLines(stdout);
    ok(!status && answers.every((answer) => answer.ok), `${args[0]} failed by itself: ${stdout.slice(-900)}${stderr}`);
    return Math.min(answers.length, steps.length);
  };
  return { ...started, lanes: [{ steps, acknowledged }] };
}

function store(bundle, step) {
  const requests = Object.entries(step).map(([doc_key, content]) => ({ op: 'promote', doc_key, content, force: true }));
  return withLibrary(bundle, (library) => library.call('batch', { requests }));
}

async function writes({ bundle, heads, random }) {
  const steps = times(150, (at) => ({ [`notes/${at % 20}.md`]: at % 7 === 6 && at >= 20 ? null : random.document() }));
  const { child, ...rest } = command(bundle, ['batch', '-'], steps, { input: 'open' });
  // Handed over a few at a time, so that they take many commits.
  const requests = requestsFor(steps, heads);
  const feed = () => (requests.length > 0 ? child.stdin.write(jsonLines(requests.splice(0, 5))) : child.stdin.end());
  child.stdout.on('data', feed);
  feed();
  return { child, ...rest };
}

async function largeBlobs({ bundle, random }) {
  const [key, input] = [`blobs/${random.below(2)}`, random.bytes(2 * MIB + random.below(6 * MIB))];
  return command(bundle, ['promote', '-', '--doc-key', key, '--force'], [{ [key]: input }], { input });
}

async function atomicBatches({ bundle, heads, random }) {
  const step = { ...documents(random, 'batch', 100), large: largeBlob(random) };
  for (const key of Object.keys(heads)) if (key !== 'large' && random.below(10) === 0) step[key] = null;
  return command(bundle, ['batch', '-', '--atomic'], [step], { input: jsonLines(requestsFor([step], heads)) });
}

async function imports({ bundle, random, folder }) {
  const step = { ...documents(random, 'imported', 100), large: largeBlob(random) };
  return command(bundle, ['import', writeFiles(folder, step), '--force'], [step]);
}

async function gc(round) {
  const { bundle, random } = round;
  const replace = () => store(bundle, { ...documents(random, 'kept', 30), large: largeBlob(random) });
  await replace();
  await replace();
  await round.takeStock();
  return command(bundle, ['gc', '--keep-days', 0, '--yes'], []);
}

/** Both sides have news. Whatever the kill leaves, the next syncs must bring them to the same heads. */
async function sync(round) {
  const { bundle, random, folder } = round;
  const peer = new Workplace(folder);
  if (round.isFirst) {
    const url = join(temporaryFolder(), 'remote.git');
    execFileSync('git', ['init', '--quiet', '--bare', url], { env: environment() });
    await withLibrary(bundle, (library) => library.call('sync', { establish: true, url }));
    await peer.ok(['clone', url, '.']);
  }
  const syncAndList = (side) => withLibrary(side, (library) => library.call('sync').then(() => headsOf(library)));
  const incoming = documents(random, 'theirs', 10);
  await store(peer, incoming);
  await syncAndList(peer);
  await store(bundle, documents(random, 'ours', 10));
  const expected = { ...(await round.takeStock()) };
  for (const [key, bytes] of Object.entries(incoming)) expected[key] = versionOf(bytes);
  const afterwards = async () => {
    deepStrictEqual(await syncAndList(bundle), expected);
    deepStrictEqual(await syncAndList(peer), expected);
  };
  return { ...command(bundle, ['sync'], [incoming]), afterwards };
}

async function serve(round) {
  const { bundle, heads, random } = round;
  const { token } = await withLibrary(bundle, async (library) => {
    await library.call('member.add', { name: 'ops', role: 'admin' });
    return library.call('token.create', { member: 'ops' });
  });
  await round.takeStock();
  const content = (client, at) => (client === 0 && at % 5 === 0 ? largeBlob(random) : random.bytes(200));
  const plans = times(4, (client) => times(10, (at) => ({ [`client-${client}/${at % 3}`]: content(client, at) })));
  const server = await startServer(bundle);
  async function send(steps) {
    const requests = requestsFor(steps, heads);
    for (const [at, { doc_key, expected_version }] of requests.entries()) {
      const precondition = expected_version ? { 'if-match': `"${expected_version}"` } : { 'if-none-match': '*' };
      const headers = { authorization: `Bearer ${token}`, ...precondition };
      const answer = await fetch(`${server.url}/v1/objects/${doc_key}`, {
        method: 'PUT',
        headers,
        body: steps[at][doc_key],
      })
        .then((response) => response.json())
        .catch(() => undefined);
      if (!answer) return at;
      ok(answer.ok, `a PUT failed by itself: ${JSON.stringify(answer.error)}`);
    }
    return requests.length;
  }
  const sending = plans.map(send);
  // A kill counts only while requests are under way.
  const idle = Promise.allSettled(sending);
  return { ...server, idle, lanes: plans.map((steps, at) => ({ steps, acknowledged: () => sending[at] })) };
}

export const WORKLOADS = {
  writes,
  'large blobs': largeBlobs,
  'atomic batches': atomicBatches,
  imports,
  sync,
  gc,
  serve,
};
