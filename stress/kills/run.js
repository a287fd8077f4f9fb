// SIGKILL at random moments: no acknowledged write lost, no torn object, no lock left, and `verify` clean.
import { deepStrictEqual, fail, ok } from 'node:assert';
import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { temporaryFolder, versionOf } from '../../test/support/cli.js';
import { headsOf, withLibrary } from '../trial.js';
import { WORKLOADS } from './workloads.js';

const KILLS = { SQLite: { short: 21, full: 1000 }, PostgreSQL: { short: 7, full: 210 } };
/** Keeps `verify`, which runs after every kill, quick. */
const ROUNDS_PER_BUNDLE = 12;
/** How long a lock of a dead process may take to go: PostgreSQL has to notice that the connection has closed. */
const LOCK_SECONDS = { SQLite: 0, PostgreSQL: 20 };

/** How many of a lane's steps the store shows. It must be the state after a whole step, and no acknowledged one less. */
async function stepsLanded({ steps, acknowledged }, before, after) {
  const keys = [...new Set(steps.flatMap(Object.keys))];
  const [least, state] = [await acknowledged(), { ...before }];
  const matches = [];
  for (const [count, step] of [{}, ...steps].entries()) {
    for (const [key, bytes] of Object.entries(step)) state[key] = bytes ? versionOf(bytes) : undefined;
    if (keys.every((key) => state[key] === after[key])) matches.push(count);
  }
  if (matches.length === 0) fail('the heads are not those after any whole write');
  ok(matches.at(-1) >= least, `${least} writes were acknowledged, and only ${matches.at(-1)} are stored`);
  return matches.at(-1);
}

/** Returns whether any write of the round is stored. */
async function checkRound(library, { heads: before, revision: start }, lanes) {
  // This takes the write lock, and so also waits for a commit that PostgreSQL is still finishing.
  const { revision, error } = await library.envelope('delete', { doc_key: 'absent' });
  ok(!error, `a write fails afterwards: ${error?.message}`);
  const after = await headsOf(library);
  let landed = 0;
  for (const lane of lanes) landed += await stepsLanded(lane, before, after);
  const written = new Set(lanes.flatMap(({ steps }) => steps.flatMap(Object.keys)));
  const others = (heads) => Object.entries(heads).filter(([key]) => !written.has(key));
  ok(isDeepStrictEqual(others(before), others(after)), 'a key that was not written has changed');
  ok(revision - start === landed, `${landed} stored writes took ${revision - start} revisions`);
  deepStrictEqual((await library.call('verify')).problems, []);
  return landed > 0;
}

/** Kills the process after the delay, unless its work is over by then. */
async function killAfter({ child, ended, idle = ended }, delayMs) {
  const startedAt = performance.now();
  let fired = false;
  const timer = setTimeout(() => (fired = child.kill('SIGKILL')), delayMs);
  await idle;
  clearTimeout(timer);
  const elapsedMs = performance.now() - startedAt;
  child.kill();
  const { signal } = await ended;
  return { hit: fired && signal === 'SIGKILL', elapsedMs };
}

async function retire(bundle, timeout) {
  await withLibrary(bundle, (library) => library.call('gc'), { timeout });
  deepStrictEqual(readdirSync(join(bundle.dir, '.sheaf/store/tmp')), [], 'gc has left temporary files');
  rmSync(bundle.dir, { recursive: true, maxRetries: 5 });
}

async function killRepeatedly(trial, backend, name, wanted) {
  const [random, timeout] = [trial.random.fork(`${backend.name} ${name}`), LOCK_SECONDS[backend.name]];
  const figures = { hits: 0, afterCommit: 0 };
  let [bundle, folder] = [];
  // The first round is not killed, and shows how long one takes.
  let spanMs;
  for (let number = 0; figures.hits < wanted; number++) {
    const isFirst = number % ROUNDS_PER_BUNDLE === 0;
    if (isFirst && bundle) await retire(bundle, timeout);
    if (isFirst) [bundle, folder] = [await backend.newBundle(), temporaryFolder()];
    const round = { bundle, folder, isFirst, random: random.fork(number) };
    round.takeStock = () =>
      withLibrary(bundle, async (library) => {
        round.revision = (await library.envelope('whoami')).revision;
        return (round.heads = await headsOf(library));
      });
    try {
      await round.takeStock();
      const started = trial.own(await WORKLOADS[name](round));
      // The first third of a command is Node's own start.
      const share = started.idle ? random.fraction() : (1 + 2 * random.fraction()) / 3;
      const { hit, elapsedMs } = await killAfter(started, spanMs === undefined ? 600_000 : spanMs * share);
      // It creeps up between misses, so that the very end of the work gets its kills too.
      spanMs = hit ? spanMs * 1.03 : elapsedMs;
      const landed = await withLibrary(bundle, (library) => checkRound(library, round, started.lanes), { timeout });
      await started.afterwards?.();
      figures.hits += Number(hit);
      figures.afterCommit += Number(hit && landed);
    } catch (error) {
      error.message = `${name} on ${backend.name}, round ${number}: ${error.message}`;
      throw error;
    }
  }
  await retire(bundle, timeout);
  return figures;
}

export async function run(trial) {
  const names = Object.keys(WORKLOADS);
  for (const backend of await trial.backends()) {
    const total = trial.size(KILLS[backend.name]);
    const figures = [];
    for (const [at, name] of names.entries())
      figures.push(await killRepeatedly(trial, backend, name, Math.floor((total + at) / names.length)));
    const sum = (field) => figures.reduce((all, each) => all + each[field], 0);
    const shares = names.map((name, at) => `${name} ${figures[at].hits}`).join(', ');
    trial.report(`${backend.name}: ${sum('hits')} kills of a live process (${shares})`);
    trial.report(`  ${sum('afterCommit')} came after a commit; no write lost or torn, no lock left, verify clean`);
  }
}
