// Writes to a disk that is full. It is a program of its own, so that it can run inside a mount namespace:
// node full-disk.js <tmpfs|ulimit> <folder> <seed> <rounds>. It prints the number of writes that were refused.
import { deepStrictEqual, ok } from 'node:assert';
import { rmSync, statfsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { BIN, start, temporaryFolder, versionOf, Workplace, writeFiles } from '../../test/support/cli.js';
import { Random } from '../random.js';
import { headsOf, parseLines, withLibrary } from '../trial.js';

const [method, folder, seed, rounds] = process.argv.slice(2);
const random = new Random(seed);
const bundle = new Workplace(folder);
const filler = join(folder, 'filler');
const expected = {};

/** Runs a command with about that much room, and gives its envelope. */
async function withRoom(kibibytes, args, input) {
  if (method === 'tmpfs') {
    const { bavail, bsize } = statfsSync(folder);
    writeFileSync(filler, Buffer.alloc(Math.max(0, bavail * bsize - kibibytes * 1024)));
  }
  const script = `${method === 'ulimit' ? `ulimit -f ${kibibytes};` : ''} exec "$@" --envelope`;
  const { stdout, stderr } = await start('bash', ['-c', script, 'bash', process.execPath, BIN, ...args], {
    cwd: folder,
    input,
  }).ended;
  rmSync(filler, { force: true });
  const [envelope] = parseLines(stdout || stderr);
  if (envelope.ok) return envelope;
  const { code, message, details } = envelope.error;
  const isClear =
    method === 'tmpfs' ? details.reason === 'disk_full' : details.reason === 'disk_full' || /full/.test(message);
  ok(code === 'RUNTIME' && isClear, `${args[0]} with ${kibibytes} KiB free: ${JSON.stringify(envelope.error)}`);
  return envelope;
}

async function write(kibibytes, files) {
  const [[key, bytes], ...others] = Object.entries(files);
  const envelope = await (others.length === 0
    ? withRoom(kibibytes, ['promote', '-', '--doc-key', key, '--force'], bytes)
    : withRoom(kibibytes, ['import', writeFiles(temporaryFolder(), files), '--force']));
  if (envelope.ok) for (const [name, content] of Object.entries(files)) expected[name] = versionOf(content);
  await checkStore();
  return envelope.ok;
}

function checkStore() {
  return withLibrary(bundle, async (library) => {
    deepStrictEqual(await headsOf(library), expected, 'the heads are not those of the acknowledged writes');
    await library.call('verify');
    await library.call('gc', { keep_days: 0, yes: true });
  });
}

const manyDocuments = () => Array.from({ length: 100 }, (_, at) => [`notes/${at}.md`, random.document(100)]);
/** Each with a little more room than it needs. */
const WRITES = [
  [150, () => ({ 'note.md': random.document() })],
  [800, () => ({ small: random.bytes(500_000) })],
  [2400, () => ({ large: random.bytes(2_000_000) })],
  [2400, () => Object.fromEntries([...manyDocuments(), ['large', random.bytes(1_200_000)]])],
];

await bundle.ok(['init']);
for (const [, make] of WRITES) ok(await write(8000, make()), 'a write with room to spare was refused');
let refused = 0;
for (let round = 0; round < Number(rounds); round++) {
  // The first round has next to no room, so that each kind of write is refused at least once.
  const room = (ample) => (round === 0 ? ample / 4 : random.below(ample));
  for (const [ample, make] of WRITES) if (!(await write(Math.floor(room(ample)), make()))) refused++;
  await withRoom(random.below(500), ['gc']);
  await checkStore();
}
ok(refused > 0, 'no write was refused');
console.log(refused);
