// Workers that are killed, paused past their leases or given a wrong clock work through a board of dependent tasks.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { newBundle, startServer, temporaryFolder, Workplace, writeFiles } from '../test/support/cli.js';
import { withLibrary } from './trial.js';

const WORKERS = 8;
const LEASE_MS = 3000;
/** It notes its claim in the task, so that history shows under which claim each write was made. */
const WORK = 'sheaf doc update "$SHEAF_ID" --append "worked under $SHEAF_CLAIM\n" >/dev/null';

function anHourAhead() {
  const script = 'const { now } = Date; Date.now = () => now() + 3_600_000;';
  return { NODE_OPTIONS: `--require ${join(writeFiles(temporaryFolder(), { 'clock.cjs': script }), 'clock.cjs')}` };
}

/** Returns each task's blockers. */
async function fillBoard(place, random, count) {
  const blockers = new Map();
  for (let at = 0; at < count; at++)
    blockers.set(`t${at}`, [
      ...new Set(Array.from({ length: at > 3 ? random.below(3) : 0 }, () => `t${random.below(at)}`)),
    ]);
  await place.ok(['kind', 'add', 'tasks']);
  const requests = [...blockers].map(([id, depends_on]) => ({
    op: 'new',
    type: 'Task',
    title: id,
    id,
    set: { depends_on },
  }));
  await withLibrary(place, (library) => library.call('batch', { requests }));
  return blockers;
}

async function onClones(trial, count) {
  const [url, first] = [temporaryFolder(), await newBundle()];
  const blockers = await fillBoard(first, trial.random, count);
  await first.shell(`git init -q --bare ${url}; sheaf sync --establish --url ${url}`);
  const places = [first, new Workplace(temporaryFolder()), new Workplace(temporaryFolder(), anHourAhead())];
  for (const place of places.slice(1)) await place.ok(['clone', url, '.']);
  async function states() {
    const log =
      await first.shell(`git -C ${url} log --reverse --format= --raw --no-abbrev sheaf -- 't*.md' | awk '{ print $4, $6 }' |
      git -C ${url} cat-file --batch='@@%(rest)'`);
    return log.stdout
      .split('@@')
      .slice(1)
      .map((text) => ({ id: text.slice(0, text.indexOf('.md')), text }));
  }
  return { places, blockers, states };
}

async function onServers(trial, count, backend) {
  const home = await backend.newBundle();
  const blockers = await fillBoard(home, trial.random, count);
  await home.ok(['member', 'add', 'ops', '--role', 'admin']);
  const { token } = await home.ok(['token', 'create', 'ops']);
  const places = [];
  for (const env of [{}, {}, anHourAhead()]) {
    const { url } = trial.own(await startServer(new Workplace(home.dir, env)));
    places.push(new Workplace(temporaryFolder(), { SHEAF_REMOTE: url, SHEAF_TOKEN: token }));
  }
  const states = () =>
    withLibrary(home, async (library) => {
      const found = [];
      for (const { key, version: at } of (await library.call('changes', { since: 1, prefix: 't', limit: 0 })).changes)
        found.push({
          id: key.slice(0, -'.md'.length),
          text: Buffer.from(await (await library.call('pull', { doc_key: key, at })).bytes()).toString(),
        });
      return found;
    });
  return { places, blockers, states };
}

/** `states` has every version of every task, in the order in which they were written. */
function check(states, blockers) {
  const [last, finished] = [new Map(), new Set()];
  for (const { id, text } of states) {
    const before = last.get(id) ?? '';
    const claim = /id: (cl_\w+)/.exec(before)?.[1];
    const notes = (state) => [...state.matchAll(/worked under (\w+)/g)].map(([, own]) => own);
    for (const own of notes(text).slice(notes(before).length))
      assert.equal(own, claim, `a write to ${id} landed under a lost claim`);
    if (last.has(id)) assert.ok(!finished.has(id), `${id} was changed after it was finished`);
    if (/^claim:/m.test(text))
      assert.deepEqual(
        blockers.get(id).filter((other) => !finished.has(other)),
        [],
        `${id} was taken before its blockers were done`,
      );
    if (/^status: done/m.test(text)) {
      assert.ok(notes(text).includes(claim), `${id} was finished by a worker that had not done it`);
      finished.add(id);
    }
    last.set(id, text);
  }
  assert.equal(finished.size, blockers.size);
}

async function workThrough(trial, name, { places, blockers, states }) {
  const counts = { killed: 0, paused: 0, lost: 0 };
  const isOpen = async (place) => (await place.ok(['list', '--where', 'status=open', '--limit', 1])).count > 0;
  async function worker(at) {
    const [place, random] = [places[at % places.length], trial.random.fork(`${name} ${at}`)];
    while (await isOpen(place)) {
      const fate = random.below(10);
      // A worker that is paused loses its claim while its command goes on, and the command's write must then be refused.
      const script =
        fate === 0
          ? `kill -STOP $PPID; sleep ${(LEASE_MS * 1.5) / 1000}; ${WORK}; status=$?; kill -CONT $PPID; exit $status`
          : WORK;
      const { child, ended } = trial.own(
        place.start([
          'claim',
          'run',
          '--type',
          'Task',
          '--lease',
          `${LEASE_MS / 1000}s`,
          '--timeout',
          120,
          '--',
          'sh',
          '-c',
          script,
        ]),
      );
      const killing = fate === 1 ? setTimeout(() => child.kill('SIGKILL'), 100 + random.below(600)) : undefined;
      const { status, signal, stdout, stderr } = await ended.finally(() => clearTimeout(killing));
      const wasLost = /claim_lost/.test(stdout + stderr) || /command_failed/.test(stdout);
      assert.ok(
        signal || wasLost || [0, 6].includes(status) || /TRANSIENT|GIT_BUSY/.test(stdout),
        `claim run:\n${stdout}${stderr}`,
      );
      counts.killed += Number(signal !== null);
      counts.paused += Number(fate === 0 && status !== 6);
      counts.lost += Number(wasLost);
      // The worker whose clock is ahead would otherwise take every claim over as soon as it is made.
      if (status === 6 || at % places.length === 2) await sleep(500 + random.below(2000));
    }
  }
  await Promise.all(Array.from({ length: WORKERS }, (_, at) => worker(at)));
  check(await states(), blockers);
  trial.report(
    `${name}: ${blockers.size} tasks were each finished once, in order, with ${counts.killed} workers killed, ${counts.paused} paused and ${counts.lost} claims lost`,
  );
}

export async function run(trial) {
  const count = trial.size({ short: 14, full: 200 });
  await workThrough(trial, '3 clones', await onClones(trial, count));
  const backend = (await trial.backends()).at(-1);
  await workThrough(trial, `3 servers on ${backend.name}`, await onServers(trial, count, backend));
}
