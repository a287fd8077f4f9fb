import { openBundle } from '../dist/index.js';
import { startServer, Workplace } from '../test/support/cli.js';
import { bodyOf, emptyBundle } from './corpus.js';
import { againstEmptyNode, inTurn, timeCall, timeSheaf } from './measure.js';
import { atLeast, atMost, header, rates, times } from './report.js';

const idOf = (number) => `tasks/t${number}`;

/** Every second task waits for the one before it. */
function taskOf(number, edition = 0) {
  const waits = number % 2 === 1 ? `depends_on: [${idOf(number - 1)}]\n` : '';
  return `---\ntype: Task\ntitle: Task ${number}\nstatus: open\npriority: ${(number + edition) % 5}\n${waits}---\n${bodyOf(number, 100, edition).slice(0, 200)}\n`;
}

async function boardOf(count, { withKind }) {
  const dir = emptyBundle();
  const library = await openBundle(dir);
  if (withKind) await library.call('kind.add', { recipe: 'tasks' });
  await library.call('import', {
    files: Array.from({ length: count }, (_, at) => ({ path: `${idOf(at)}.md`, content: taskOf(at) })),
  });
  await library.close();
  return dir;
}

async function writes(governed, plain) {
  const alone = (dir) => (round) =>
    timeSheaf(dir, ['doc', 'update', idOf(round), '--set', `due=2031-01-${10 + (round % 20)}`]);
  const requests = (round) =>
    Array.from(
      { length: 3000 },
      (_, at) =>
        `${JSON.stringify({ op: 'promote', doc_key: `${idOf(at)}.md`, content: taskOf(at, round + 1), force: true })}\n`,
    ).join('');
  const inBatch = (dir) => (round) => timeSheaf(dir, ['batch'], { input: requests(round), stdio: 'pipe' });
  for (const [work, rounds, timer] of [
    ['`doc update` under a kind', 41, alone],
    ['3,000 writes under a kind, through `batch`', 5, inBatch],
  ]) {
    const [under, without] = await inTurn(rounds, timer(governed), timer(plain));
    times(work, under, 'with no kind', without, atMost(1.15));
  }
}

async function taking(dir, size, limit) {
  await againstEmptyNode(`\`claim take\` among ${size} tasks`, dir, ['claim', 'take', '--type', 'Task'], atMost(limit));
  await againstEmptyNode(
    `\`list --ready\` among ${size} tasks`,
    dir,
    ['list', '--ready', '--limit', 20],
    atMost(limit),
  );
}

async function throughServer(dir) {
  const place = new Workplace(dir);
  await place.ok(['member', 'add', 'ops', '--role', 'admin']);
  const { token } = await place.ok(['token', 'create', 'ops']);
  const server = await startServer(place);
  const remote = await openBundle({ remote: server.url, token });
  const [workers, turns] = [32, 30];
  const rateOf = async (turn) => {
    const ms = await timeCall(() =>
      Promise.all(
        Array.from({ length: workers }, async (_, worker) => {
          for (let at = 0; at < turns; at++) await turn(worker);
        }),
      ),
    );
    return ((2 * workers * turns) / ms) * 1000;
  };
  const versions = new Map();
  let edition = 0;
  const put = async (worker) => {
    const doc_key = `notes/${worker}.md`;
    const content = taskOf(2 * worker, ++edition).replace('Task', 'Note');
    versions.set(
      doc_key,
      (await remote.call('promote', { doc_key, content, expected_version: versions.get(doc_key) })).version,
    );
  };
  const takeAndRelease = async () =>
    remote.call('claim.release', { claim: (await remote.call('claim.take', { type: 'Task' })).claim });
  const [claims, puts] = await inTurn(
    3,
    () => rateOf(takeAndRelease),
    () => rateOf((worker) => put(worker).then(() => put(worker))),
  );
  rates('Takes and releases by 32 workers, through `serve`', claims, 'conditional writes', puts, atLeast(0.5));
  await Promise.all([remote.close(), server.stop()]);
}

export default async function work() {
  header();
  const small = await boardOf(10_000, { withKind: true });
  await writes(small, await boardOf(10_000, { withKind: false }));
  await againstEmptyNode('`status` with a kind, among 10,000', small, ['status'], atMost(3), { rounds: 21 });
  await taking(small, '10,000', 2.2);
  await throughServer(small);
  await taking(await boardOf(100_000, { withKind: true }), '100,000', 3);
}
