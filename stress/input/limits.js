// Input past each stated limit is refused as USAGE within a second of CPU time, under a cap of 256 MiB.
import { ok } from 'node:assert';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { BIN, newBundle, start, temporaryFolder } from '../../test/support/cli.js';
import { jsonLines, parseLines } from '../trial.js';

const [KIB, MIB] = [1024, 1024 * 1024];
const CAPPED = `ulimit -d ${256 * KIB}; TIMEFORMAT='%U %S'; time "$@"`;
const MAX_SECONDS = 1;
const TRIES = 3;

const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const PROMOTE = ['promote', '-', '--doc-key', 'a.md'];
const header = (yaml) => ({ args: PROMOTE, input: `---\n${yaml}\n---\n` });
const request = (fields) => ({ args: ['batch', '-'], input: jsonLines([fields]) });
/** Input that never ends. */
const endless = (...args) => ({ args, source: '/dev/zero' });
const aliasLevels = (count) =>
  times(count, (at) => `l${at + 1}: &l${at + 1} [${times(9, () => `*l${at}`)}]`).join('\n');

/** Each with what its message must name. */
const CASES = {
  'a document of 32 MiB and a byte': [/32 MiB/, () => ({ args: PROMOTE, input: 'x'.repeat(32 * MIB + 1) })],
  'an endless document': [/32 MiB/, () => endless(...PROMOTE)],
  'an endless body': [/32 MiB/, () => endless('doc', 'write', 'a', '--body-file', '-')],
  'frontmatter over 256 KiB': [/256 KiB/, () => header(`a: ${'x'.repeat(256 * KIB)}`)],
  'frontmatter of 30 MiB': [/256 KiB/, () => header('a: b\n'.repeat(6 * MIB))],
  '65 levels of maps': [/64 levels/, () => header(times(66, (at) => `${' '.repeat(at)}a:`).join('\n'))],
  '100,000 levels of lists': [/64 levels|10,?000/, () => header(`a: ${'['.repeat(100_000)}${']'.repeat(100_000)}`)],
  '100,000 nodes': [/10,?000/, () => header(`a: [${'1,'.repeat(100_000)}]`)],
  '20,000 fields': [/10,?000/, () => header(times(20_000, (at) => `k${at}: 1`).join('\n'))],
  'aliases that expand to billions of nodes': [/10,?000/, () => header(`l0: &l0 x\n${aliasLevels(12)}`)],
  'an alias cycle': [/cycle|itself/, () => header('a: &a [*a]')],
  'a key over 1,024 bytes': [/1,?024/, () => request({ op: 'pull', doc_key: `${'x/'.repeat(512)}x` })],
  'a segment over 255 bytes': [/255/, () => request({ op: 'pull', doc_key: 'é'.repeat(128) })],
  'a key of 10 MiB': [/\d/, () => request({ op: 'pull', doc_key: './'.repeat(5 * MIB) })],
  'a batch line of 100 MiB': [/48 MiB/, () => ({ args: ['batch', '-'], input: `{"op":"${'x'.repeat(100 * MIB)}` })],
  'a value of 100,000 levels': [
    /64 levels/,
    () => ({
      args: ['batch', '-'],
      input: `{"op":"doc.write","id":"a","set":{"a":${'['.repeat(100_000)}${']'.repeat(100_000)}}}\n`,
    }),
  ],
  '1,000 filters': [/64/, () => request({ op: 'list', where: times(1000, (at) => `a=${at}`) })],
  '1,000 values in a filter': [/200/, () => request({ op: 'list', where: `a=${times(1000, (at) => at)}` })],
  'a query of 1 MiB': [/2,?048/, () => request({ op: 'search', words: 'a '.repeat(MIB / 2) })],
};

/** The cheapest of a few tries counts, since a busy machine can only add to a cost. */
async function runCapped(trial, bundle, args, source) {
  const command = ['-c', `${CAPPED} <"$0"`, source, process.execPath, BIN, ...args, '--envelope'];
  for (let tries = 1; ; tries++) {
    const ending = await trial.own(start('bash', command, { cwd: bundle.dir })).ended;
    const [user, system] = ending.stderr.trim().split('\n').at(-1).split(' ').map(Number);
    if (user + system < MAX_SECONDS || tries === TRIES) return { ...ending, seconds: user + system };
  }
}

export async function run(trial) {
  const [bundle, file] = [await newBundle(), join(temporaryFolder(), 'input')];
  const faults = [];
  let slowest = { seconds: 0 };
  for (const [name, [limit, make]] of Object.entries(CASES)) {
    const { args, input, source = file } = make();
    if (input !== undefined) writeFileSync(file, input);
    const { status, stdout, stderr, seconds } = await runCapped(trial, bundle, args, source);
    const error = status === 2 ? parseLines(stdout)[0].error : undefined;
    if (error?.code !== 'USAGE' || !limit.test(error.message))
      faults.push(`${name}: exit ${status}, ${error?.message.slice(-200) ?? (stdout + stderr).slice(0, 300)}`);
    else if (!(seconds < MAX_SECONDS)) faults.push(`${name}: refused only after ${seconds.toFixed(2)} s of CPU time`);
    if (seconds > slowest.seconds) slowest = { name, seconds };
  }
  ok(faults.length === 0, faults.join('\n'));
  ok((await bundle.ok(['changes', '--since', 0])).revision === 0, 'refused input has changed the store');
  trial.report(`${Object.keys(CASES).length} inputs past a limit were refused by name, under a cap of 256 MiB`);
  trial.report(`the slowest took ${slowest.seconds.toFixed(2)} s of CPU time: ${slowest.name}`);
}
