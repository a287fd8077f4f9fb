// Tries Sheaf's promises under faults: node stress/run.js [--short] [--seed <number>] [--only <part>]...
import { randomInt } from 'node:crypto';
import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { Trial } from './trial.js';

const PARTS = {
  kills: './kills/run.js',
  linearizability: './linearizability/run.js',
  folders: './folders.js',
  claims: './claims.js',
  'disk-faults': './disk/run.js',
  durability: './disk/durability.js',
  'bad-input': './input/generated.js',
  'git-output': './input/git-output.js',
  limits: './input/limits.js',
  scaling: './input/scaling.js',
};
/** Far more than a part needs, so that only one that hangs gets there. */
const MINUTES_PER_PART = { short: 10, full: 60 };

function readOptions() {
  const options = { short: { type: 'boolean' }, seed: { type: 'string' }, only: { type: 'string', multiple: true } };
  try {
    const { short, seed = String(randomInt(2 ** 31)), only = Object.keys(PARTS) } = parseArgs({ options }).values;
    if (!/^\d{1,10}$/.test(seed)) throw new Error('--seed needs a whole number of at most 10 digits');
    if (!only.every((name) => Object.hasOwn(PARTS, name)))
      throw new Error(`--only needs one of ${Object.keys(PARTS).join(', ')}`);
    return { form: short ? 'short' : 'full', seed, only };
  } catch (error) {
    console.error(error.message);
    process.exit(2);
  }
}

const { form, seed, only } = readOptions();
const scratch = (process.env.SHEAF_TEST_FOLDER = mkdtempSync(join(tmpdir(), 'sheaf-stress-')));
// One check runs as another user.
chmodSync(scratch, 0o755);

let interrupted = false;
const interruption = new Promise((resolve) => ['SIGINT', 'SIGTERM'].forEach((name) => process.once(name, resolve)));
void interruption.then(() => (interrupted = true));

async function passes(name) {
  const [trial, startedAt, minutes] = [new Trial(seed, form), Date.now(), MINUTES_PER_PART[form]];
  const cutOff = new Promise((_resolve, reject) => {
    setTimeout(() => reject(new Error(`it has not ended in ${minutes} minutes`)), minutes * 60_000).unref();
    void interruption.then(() => reject(new Error('it was interrupted')));
  });
  console.log(name);
  try {
    await Promise.race([import(PARTS[name]).then(({ run }) => run(trial)), cutOff]);
    console.log(`  passed in ${Math.round((Date.now() - startedAt) / 1000)} s`);
    return true;
  } catch (error) {
    const account = error.code ? error.message : error.stack;
    console.log(`  FAILED: ${[account, error.cause?.message].filter(Boolean).join('\n').replaceAll('\n', '\n    ')}`);
    console.log(`  repeat with: npm run stress -- ${form === 'short' ? '--short ' : ''}--only ${name} --seed ${seed}`);
    return false;
  } finally {
    await trial.end();
  }
}

console.log(`Sheaf under stress: the ${form} form, seed ${seed}, Node ${process.versions.node}`);
const failed = [];
for (const name of only) if (!interrupted && !(await passes(name))) failed.push(name);
console.log(failed.length > 0 ? `FAILED: ${failed.join(', ')} (seed ${seed})` : 'All parts passed.');
rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
process.exit(failed.length > 0 ? 1 : 0);
