import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { startServer, temporaryFolder, Workplace } from '../test/support/cli.js';
import { openBundle } from '../dist/index.js';
import { bundleOf, corpus, documentOf, idOf, RARE_WORD } from './corpus.js';
import { againstEmptyNode, inTurn, median, timeCall, timeSheaf, timeShell } from './measure.js';
import { atMost, header, memory, rates, row, times } from './report.js';

const update = (round) => ['doc', 'update', idOf(round), '--set', `priority=${round + 10}`];
const WHOLE = {
  '`list`': ['list', '--tag', 'team-3', '--limit', 100],
  '`search`': ['search', RARE_WORD],
  '`save` with nothing changed': ['save'],
};

async function checkingOut(bundle) {
  const env = { GIT_DIR: temporaryFolder() };
  timeShell(corpus(10_000), 'git init -q && git --work-tree . add -A && git --work-tree . commit -qm all', { env });
  const [sheaf, git] = await inTurn(
    3,
    () => {
      timeShell(bundle, 'sheaf checkout --detach; sync');
      return timeSheaf(bundle, ['checkout', temporaryFolder()]);
    },
    () => {
      timeShell(bundle, 'rm "$GIT_DIR/index"; sync', { env });
      return timeShell(temporaryFolder(), 'git --work-tree . checkout -q HEAD -- .', { env });
    },
  );
  times('`checkout` of 10,000 into an empty folder', sheaf, '`git checkout`', git, atMost(2));
  timeShell(bundle, 'sheaf checkout --detach; sheaf checkout; sync');
}

async function keyed(bundle, size) {
  await againstEmptyNode(
    `\`doc read\` among ${size} files`,
    bundle,
    (round) => ['doc', 'read', idOf(round), '--out', '-'],
    atMost(1.6),
  );
  await againstEmptyNode(`\`doc update\` among ${size} files`, bundle, update, atMost(2.1));
}

async function streams(working, plain) {
  const count = 2000;
  const requests = (round) =>
    Array.from(
      { length: count },
      (_, at) => `${JSON.stringify({ op: 'doc.update', id: idOf(at), set: { round } })}\n`,
    ).join('');
  const batchIn = (bundle) => (round) => timeSheaf(bundle, ['batch'], { input: requests(round), stdio: 'pipe' });
  const [withFiles, without] = await inTurn(3, batchIn(working), batchIn(plain));
  rates(
    '`batch` of updates, with their files',
    (count / withFiles) * 1000,
    'no working folder',
    (count / without) * 1000,
  );
  const libraries = await Promise.all([working, plain].map(openBundle));
  const readsOf = (library) => () =>
    timeCall(async () => {
      for (let at = 0; at < count; at++) await library.call('doc.read', { id: idOf(at) });
    });
  const [looking, direct] = await inTurn(3, ...libraries.map(readsOf));
  rates('Reads through the library', (count / looking) * 1000, 'no working folder', (count / direct) * 1000);
  await Promise.all(libraries.map((library) => library.close()));
}

const processorTicks = (pid) =>
  readFileSync(`/proc/${pid}/stat`, 'utf8')
    .split(' ')
    .slice(13, 15)
    .reduce((a, b) => a + Number(b), 0);

async function watching(dir) {
  const place = new Workplace(dir);
  await place.ok(['member', 'add', 'ops', '--role', 'admin']);
  const server = await startServer(place);
  const remote = await openBundle({ remote: server.url, token: (await place.ok(['token', 'create', 'ops'])).token });
  const { child, ended } = place.start(['watch']);
  const saves = createInterface({ input: child.stdout });
  await once(saves, 'line');
  const delays = async (change) => {
    const all = [];
    for (let round = 0; round < 21; round++) {
      await sleep(200 + round * 7);
      const saved = once(saves, 'line');
      await change(round);
      all.push(await timeCall(() => saved));
    }
    return median(all);
  };
  const delay = (work, ms) => row(work, `${Math.round(ms)} ms`, '', '', { text: 'under 200 ms', met: () => ms < 200 });
  delay(
    'Under `watch`, from a save to its revision',
    await delays((at) => writeFileSync(join(dir, `${idOf(at)}.md`), documentOf(at, 10_000, 1))),
  );
  delay(
    'Under `watch`, from a write over HTTP to its file',
    await delays((at) => remote.call('doc.update', { id: idOf(at), title: 'New' })),
  );
  await sleep(15_000);
  const before = processorTicks(child.pid);
  await sleep(60_000);
  // A tick is a hundredth of a second.
  const percent = (processorTicks(child.pid) - before) / 60;
  row('`watch`, idle for a minute', `${percent.toFixed(2)}% of a core`, '', '', {
    text: 'under 1%',
    met: () => percent < 1,
  });
  memory('`watch`', Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))[1]) / 1024, 120);
  child.kill('SIGTERM');
  await Promise.all([ended, remote.close(), server.stop()]);
}

export default async function folder() {
  header();
  const [small, plain] = [bundleOf(10_000), bundleOf(10_000)];
  await checkingOut(small);
  await againstEmptyNode('`doc read` with no working folder', plain, (round) => [
    'doc',
    'read',
    idOf(round),
    '--out',
    '-',
  ]);
  await againstEmptyNode('`doc update` with no working folder', plain, update);
  await keyed(small, '10,000');
  const large = bundleOf(100_000);
  timeShell(large, 'sheaf checkout; sync');
  await keyed(large, '100,000');
  for (const [work, args] of Object.entries(WHOLE)) {
    await againstEmptyNode(`${work} among 10,000 files`, small, args, atMost(4.5), { rounds: 21 });
    const [many, few] = await inTurn(5, ...[large, small].map((bundle) => () => timeSheaf(bundle, args)));
    times('The same among 100,000', many, '10,000', few, atMost(12));
  }
  await streams(small, plain);
  if (process.platform === 'linux') await watching(small);
}
