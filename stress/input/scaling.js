// Ten times the input costs about ten times the CPU time. A cost that grew with its square would be a hundredfold.
import { ok } from 'node:assert';
import { initBundle } from '../../dist/index.js';
import { temporaryFolder } from '../../test/support/cli.js';

const MAX_RATIO = 25;
/** Below this a measurement is mostly noise. */
const LEAST_MS = 5;
const TRIES = 3;

const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const store = (library, text) => library.call('promote', { doc_key: 'a.md', content: Buffer.from(text), force: true });
const fields = (count) => `---\n${times(count, (at) => `k${at}: value ${at}\n`).join('')}---\n`;
const lines = (count, word = 'line') => times(count, (at) => `${word} ${at} of the text\n`).join('');
const manyWrites = (count) =>
  times(count, (at) => ({ op: 'doc.write', id: `notes/${at}`, set: { n: at % 7 }, body: 'text' }));

/** Each has its usual size, and prepares the work that is measured. */
const SHAPES = {
  'lines of a document': [3000, (library, size) => () => store(library, lines(size))],
  links: [300, (library, size) => () => store(library, times(size, (at) => `[text](page-${at}.md)\n`).join(''))],
  'open brackets': [2000, (library, size) => () => store(library, `${'[a]('.repeat(size)}\n`)],
  'spaces in one line': [
    100_000,
    (library, size) => () => store(library, `---\ntype: Note\n---\n[a](b)${' '.repeat(size)}x`),
  ],
  'frontmatter fields': [400, (library, size) => () => store(library, fields(size))],
  'a patch among fields': [
    400,
    async (library, size) => {
      await store(library, fields(size));
      return () => library.call('doc.update', { id: 'a', set: { k1: 'other' } });
    },
  ],
  'fields in one patch': [
    30,
    async (library, size) => {
      await store(library, fields(size));
      return () =>
        library.call('doc.update', { id: 'a', set: Object.fromEntries(times(size, (at) => [`k${at}`, at])) });
    },
  ],
  'lines of a merge': [
    2000,
    async (library, size) => {
      const { version } = await store(library, lines(size));
      await store(library, `first\n${lines(size)}`);
      const content = Buffer.from(`${lines(size)}last\n`);
      return () => library.call('promote', { doc_key: 'a.md', content, expected_version: version, merge: true });
    },
  ],
  'requests in an atomic batch': [100, (library, size) => () => library.call('batch', { requests: manyWrites(size) })],
  'documents under a filter': [
    100,
    async (library, size) => {
      await library.call('batch', { requests: manyWrites(size) });
      return () => library.call('list', { where: ['n>0', 'n!=3'], sort: 'n', limit: 0 });
    },
  ],
  'bytes of a blob': [
    2_000_000,
    (library, size) => {
      const content = Buffer.alloc(size, 'blob');
      return () => library.call('promote', { doc_key: 'blob', content });
    },
  ],
};

async function cpuMilliseconds(prepare, size) {
  const library = await initBundle(temporaryFolder());
  try {
    const work = await prepare(library, size);
    const before = process.cpuUsage();
    await work();
    const { user, system } = process.cpuUsage(before);
    return (user + system) / 1000;
  } finally {
    await library.close();
  }
}

/** The cheapest of a few tries counts, since a busy machine can only add to a cost. */
async function measure(prepare, size) {
  await cpuMilliseconds(prepare, size);
  let [small, large] = [Infinity, Infinity];
  for (let tries = 1; ; tries++) {
    large = Math.min(large, await cpuMilliseconds(prepare, size * 10));
    small = Math.min(small, await cpuMilliseconds(prepare, size));
    const ratio = large / Math.max(small, LEAST_MS);
    if (ratio <= MAX_RATIO || tries === TRIES) return { small, large, ratio };
  }
}

export async function run(trial) {
  const faults = [];
  for (const [name, [size, prepare]] of Object.entries(SHAPES)) {
    const { small, large, ratio } = await measure(prepare, size);
    const figure = `${name}: ${size} take ${small.toFixed(0)} ms, ${size * 10} take ${large.toFixed(0)} ms`;
    trial.report(`${figure} (${(large / small).toFixed(1)} times)`);
    if (ratio > MAX_RATIO) faults.push(name);
  }
  ok(faults.length === 0, `ten times the input costs over ${MAX_RATIO} times as much: ${faults.join(', ')}`);
}
