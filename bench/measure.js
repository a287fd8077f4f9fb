import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { BIN, environment, temporaryFolder, writeFiles } from '../test/support/cli.js';
import { times } from './report.js';

const GIT_IDENTITY = {
  GIT_AUTHOR_NAME: 'bench',
  GIT_AUTHOR_EMAIL: 'bench@example.com',
  GIT_COMMITTER_NAME: 'bench',
  GIT_COMMITTER_EMAIL: 'bench@example.com',
};
const EMPTY_SCRIPT = join(writeFiles(temporaryFolder(), { 'empty.cjs': '' }), 'empty.cjs');

/** Milliseconds that a program took. A failure ends the benchmark, so that no error is ever timed. */
export function timed(program, args, { env, ...options } = {}) {
  const settings = {
    env: environment({ ...GIT_IDENTITY, ...env }),
    maxBuffer: 2 ** 30,
    stdio: ['ignore', 'pipe', 'pipe'],
    ...options,
  };
  const start = performance.now();
  const { status, stdout, stderr } = spawnSync(program, args.map(String), settings);
  const ms = performance.now() - start;
  if (status !== 0)
    throw new Error(`${program} ${args.join(' ')} ended with ${status}: ${String(stdout).slice(0, 2000)}${stderr}`);
  return ms;
}

export const timeSheaf = (cwd, args, options) => timed(process.execPath, [BIN, ...args], { cwd, ...options });
export const timeShell = (cwd, script, options) =>
  timed('bash', ['-euo', 'pipefail', '-c', script], { cwd, ...options });
export const DISCARD_OUTPUT = { stdio: ['ignore', 'ignore', 'pipe'] };

export async function timeCall(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export function median(values) {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

/** The median of each of several measurements, taken in turn so that all meet the same machine. */
export async function inTurn(rounds, ...measurements) {
  const samples = measurements.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [at, measure] of measurements.entries()) samples[at].push(await measure(round));
  }
  return samples.map(median);
}

export const timeEmptyNode = () => timed(process.execPath, [EMPTY_SCRIPT]);

/** One command against an empty Node script. `argsFor` gets the round; the first run fills the code cache. */
export async function againstEmptyNode(work, cwd, argsFor, target, { rounds = 41, ...options } = {}) {
  const run = (round) => timeSheaf(cwd, typeof argsFor === 'function' ? argsFor(round) : argsFor, options);
  run(rounds);
  const [ms, empty] = await inTurn(rounds, run, timeEmptyNode);
  times(work, ms, 'empty Node', empty, target);
}

/** An environment under which a Node process notes its peak memory, and the way to read that, in MiB. */
export function memoryProbe() {
  const file = join(temporaryFolder(), 'peak');
  const env = { NODE_OPTIONS: `--require "${join(import.meta.dirname, 'peak-memory.cjs')}"`, PEAK_MEMORY_FILE: file };
  return { env, peak: () => Number(readFileSync(file, 'utf8')) / 1024 };
}

/** Time and peak memory of one command. */
export function weighSheaf(cwd, args, options = {}) {
  const { env, peak } = memoryProbe();
  const ms = timeSheaf(cwd, args, { ...options, env: { ...options.env, ...env } });
  return { ms, mebibytes: peak() };
}
