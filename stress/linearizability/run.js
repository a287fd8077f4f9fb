// Records concurrent operations through the CLI, `batch` and HTTP, and checks the history against the model.
import { fail, ok } from 'node:assert';
import { startServer, versionOf } from '../../test/support/cli.js';
import { withLibrary } from '../trial.js';
import { findViolation } from './check.js';
import { batchClient, cliClient, httpClient } from './clients.js';
import { ADMINS, register, roster } from './model.js';

const OPERATIONS = { short: 1000, full: 10_000 };
/** The CLI is so much slower than the others that the recording goes on until it has had this share too. */
const LEAST_CLI_SHARE = 0.01;
const KEYS = ['a.md', 'b.md', 'c', 'd'];
/** Few, so that a guess at the head is often right, and a head often comes back to what it was. */
const CONTENTS = ['wheat', 'rye', 'oats'].map((word) => `---\ntype: Note\n---\n${word}\n`);
/** A history in which one of these never happened has not tried its rule. */
const OUTCOMES = ['changed', 'deleted', 'STALE_HEAD', 'ALREADY_EXISTS', 'NOT_FOUND', 'LAST_ADMIN'];

function nextRequest(random, mayManageMembers) {
  if (mayManageMembers && random.below(5) === 0)
    return { op: 'member.set-role', name: random.pick(ADMINS), role: random.pick(['admin', 'reader', 'reader']) };
  const op = random.pick(['pull', 'pull', 'pull', 'promote', 'promote', 'promote', 'promote', 'delete']);
  return {
    op,
    doc_key: random.pick(KEYS),
    content: op === 'promote' ? random.pick(CONTENTS) : undefined,
    expected_version: op === 'pull' || random.below(4) === 0 ? undefined : versionOf(random.pick(CONTENTS)),
  };
}

async function record(trial, bundle) {
  const { token } = await withLibrary(bundle, async (library) => {
    for (const name of ADMINS) await library.call('member.add', { name, role: 'admin' });
    await library.call('member.add', { name: 'web', role: 'writer' });
    return library.call('token.create', { member: 'web' });
  });
  const servers = [trial.own(await startServer(bundle)), trial.own(await startServer(bundle))];
  const batches = [1, 2].map(() => trial.own(bundle.start(['batch', '-'], { input: 'open' })));
  const clients = [
    ...[1, 2].map(() => ['CLI', cliClient(bundle)]),
    ...batches.map(batchClient).flatMap((send) => [1, 2].map(() => ['batch', send])),
    ...servers.flatMap(({ url }) => [1, 2].map(() => ['HTTP', httpClient(url, token)])),
  ];
  const [history, counts, wanted] = [[], { CLI: 0, batch: 0, HTTP: 0 }, trial.size(OPERATIONS)];
  let clock = 0;
  async function work([way, send], number) {
    const random = trial.random.fork(number);
    while (history.length < wanted || counts.CLI < wanted * LEAST_CLI_SHARE) {
      const [request, call] = [nextRequest(random, way !== 'HTTP'), clock++];
      const answer = await send(request);
      history.push({ way, request, answer, call, reply: clock++ });
      counts[way]++;
    }
  }
  await Promise.all(clients.map(work));
  for (const { child } of [...servers, ...batches]) child.kill();
  return { history, counts, clients: clients.length };
}

function check(backend, history) {
  for (const key of [...KEYS, undefined]) {
    const own = history.filter(({ request }) => request.doc_key === key);
    const violation = findViolation(own, key === undefined ? roster : register);
    if (!violation) continue;
    const { way, request, answer } = violation.operation;
    const states = new Set(violation.states.map((state) => JSON.stringify(state)));
    const lines = [
      `on ${backend}, no order of the operations on ${key ?? 'the roster'} explains an answer through ${way}`,
      `request: ${JSON.stringify(request)}`,
      `answer: ${JSON.stringify(answer)}`,
      `states that were possible before it: ${[...states].join(' ')}`,
    ];
    fail(lines.join('\n').replace(/(sha256:\w{8})\w+/g, '$1'));
  }
}

export async function run(trial) {
  const listed = (counts) => counts.map(([name, count]) => `${name} ${count}`).join(', ');
  for (const backend of await trial.backends()) {
    const { history, counts, clients } = await record(trial, await backend.newBundle());
    check(backend.name, history);
    const occurrences = (name) => history.filter(({ answer }) => answer.code === name || answer[name] === true).length;
    const outcomes = OUTCOMES.map((name) => [name, occurrences(name)]);
    for (const [name, count] of outcomes) ok(count > 0, `the history on ${backend.name} has no ${name}`);
    trial.report(
      `${backend.name}: ${history.length} operations of ${clients} clients are linearizable (${listed(Object.entries(counts))})`,
    );
    trial.report(`  ${listed(outcomes)}`);
  }
}
