// A full disk, a read-only folder and damaged files: a clear error, and old data whole or reported as damaged.
import { deepStrictEqual, ok } from 'node:assert';
import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { newBundle, start, temporaryFolder, versionOf, Workplace } from '../../test/support/cli.js';
import { headsOf, withLibrary } from '../trial.js';

const FULL_DISK = join(import.meta.dirname, 'full-disk.js');
const NOBODY = { uid: 65534, gid: 65534 };

async function fullDisk(trial) {
  const folder = temporaryFolder();
  const mounting = ['--mount', 'sh', '-c', 'mount -t tmpfs -o size=24m tmpfs "$0" && exec "$@"', folder];
  const unshare = ['unshare', ...(process.getuid() === 0 ? [] : ['--map-root-user']), ...mounting];
  const mayMount = spawnSync(unshare[0], [...unshare.slice(1), 'true']).status === 0;
  const scenario = [
    FULL_DISK,
    mayMount ? 'tmpfs' : 'ulimit',
    folder,
    trial.random.seed,
    trial.size({ short: 2, full: 40 }),
  ];
  const [program, ...args] = [...(mayMount ? unshare : []), process.execPath, ...scenario.map(String)];
  const env = { SHEAF_TEST_FOLDER: process.env.SHEAF_TEST_FOLDER };
  const { status, stdout, stderr } = await trial.own(start(program, args, { env })).ended;
  const how = mayMount ? 'a tmpfs in a private mount namespace' : 'ulimit -f, since no tmpfs can be mounted';
  ok(status === 0, `a full disk (${how}): ${/^\w*Error.*/m.exec(stderr)?.[0] ?? stderr}`);
  trial.report(`a full disk (${how}): ${stdout.trim()} writes refused, each leaving the store as it was`);
}

async function readOnlyFolder(trial, bundle, files) {
  const user = process.getuid() === 0 ? NOBODY : {};
  if ((await bundle.run(['--version'], { ...user, cwd: '/' }).catch(() => ({}))).status !== 0)
    return trial.report('SKIPPED a read-only folder: an unprivileged user cannot run Sheaf from this checkout');
  execFileSync('chmod', ['-R', 'a+rX,a-w', bundle.dir]);
  trial.defer(() => execFileSync('chmod', ['-R', 'u+w', bundle.dir]));
  const isClear = ({ code, details }) =>
    ['RUNTIME read_only', 'RUNTIME permission_denied', 'FORBIDDEN permission_denied'].includes(
      `${code} ${details.reason}`,
    );
  const writes = [
    [['doc', 'write', 'new', '--body', 'text']],
    [['promote', '-', '--doc-key', 'new'], trial.random.bytes(2_000_000)],
    [['delete', '--doc-key', 'large']],
    [['gc']],
  ];
  for (const [args, input] of writes) {
    const error = await bundle.fails(args, { ...user, input });
    ok(isClear(error), `${args[0]} in a read-only folder: ${JSON.stringify(error)}`);
  }
  const { status, bytes, stderr } = await bundle.run(['pull', '--doc-key', 'large', '--out', '-', '--envelope'], user);
  ok(status === 0 ? bytes.equals(files.large) : isClear(JSON.parse(stderr).error), `a read there: ${stderr}`);
  execFileSync('chmod', ['-R', 'u+w', bundle.dir]);
  await expectWhole(bundle, files);
  trial.report(
    `a read-only folder: ${writes.length} writes refused; a read ${status === 0 ? 'works' : 'is refused too'}`,
  );
}

function expectWhole(bundle, files) {
  const versions = Object.fromEntries(Object.entries(files).map(([key, bytes]) => [key, versionOf(bytes)]));
  return withLibrary(bundle, async (library) => {
    deepStrictEqual(await headsOf(library), versions);
    await library.call('verify');
  });
}

async function damagedContent(trial, bundle, files) {
  const path = join(bundle.dir, '.sheaf/store/content', versionOf(files.large).slice('sha256:'.length));
  const harms = {
    truncated: () => truncateSync(path, trial.random.below(files.large.length)),
    missing: () => rmSync(path),
    lengthened: () => writeFileSync(path, 'more', { flag: 'a' }),
  };
  for (const [state, harm] of Object.entries(harms)) {
    harm();
    const { bytes, stderr } = await bundle.run(['pull', '--doc-key', 'large', '--out', '-', '--envelope']);
    const isRefused = JSON.parse(stderr).error?.code === 'INTEGRITY_MISMATCH' && bytes.length < files.large.length;
    ok(isRefused, `a ${state} content file gave ${bytes.length} bytes and ${stderr}`);
    await withLibrary(bundle, async (library) => {
      const named = (await library.envelope('verify')).error?.details.problems.map(({ key }) => key);
      deepStrictEqual(named, ['large'], `verify does not name a ${state} content file, and it alone`);
      await library.call('promote', { doc_key: 'large', content: files.large, force: true });
    });
    await expectWhole(bundle, files);
  }
  trial.report(
    `a ${Object.keys(harms).join(', ')} content file: never read whole, named by verify, repaired by a write`,
  );
}

/** Whether the damage was reported. Each read gives the right bytes or says that the store is damaged. */
async function isReported(library, files) {
  const codes = [];
  for (const [key, bytes] of Object.entries(files)) {
    const { result, error } = await library.envelope('pull', { doc_key: key });
    ok(error ?? Buffer.from(result.content_base64, 'base64').equals(bytes), `${key} was read with other bytes`);
    codes.push(error);
  }
  for (const [op, input] of [['list'], ['search', { words: 'note' }], ['changes', { since: 0 }], ['verify']])
    codes.push((await library.envelope(op, input)).error);
  const failures = codes.filter(Boolean);
  for (const error of failures) ok(error.code === 'INTEGRITY_MISMATCH', `the error is ${JSON.stringify(error)}`);
  ok(failures.length === 0 || codes.at(-1), 'a read has failed, and verify finds nothing');
  return failures.length > 0;
}

async function damagedPages(trial, bundle, files) {
  const path = join(bundle.dir, '.sheaf/store/sheaf.db');
  const original = readFileSync(path);
  const pageSize = original.readUInt16BE(16);
  const pages = original.length / pageSize;
  const chosen = trial.size({
    short: [0, ...Array.from({ length: 24 }, () => trial.random.below(pages))],
    full: Array.from({ length: pages }, (_, page) => page),
  });
  let reported = 0;
  for (const page of chosen) {
    const damaged = Buffer.from(original);
    damaged.set(trial.random.pick([Buffer.alloc(pageSize), trial.random.bytes(pageSize)]), page * pageSize);
    for (const ending of ['-wal', '-shm']) rmSync(path + ending, { force: true });
    writeFileSync(path, damaged);
    const outcome = withLibrary(bundle, (library) => isReported(library, files)).catch((error) => {
      ok(error.code === 'INTEGRITY_MISMATCH', `with page ${page + 1} damaged, ${error.message}`);
      return true;
    });
    if (await outcome) reported++;
  }
  ok(reported > 0, 'no damaged page was reported');
  trial.report(
    `${chosen.length} damaged database pages: ${reported} reported, ${chosen.length - reported} harmless, no wrong byte read`,
  );
}

export async function run(trial) {
  const { random } = trial;
  const documents = Array.from({ length: 40 }, (_, at) => [`notes/${at}.md`, random.document(at * 30)]);
  const files = { ...Object.fromEntries(documents), large: random.bytes(1_200_000) };
  const original = await newBundle();
  const requests = Object.entries(files).map(([doc_key, content]) => ({ op: 'promote', doc_key, content }));
  await withLibrary(original, (library) => library.call('batch', { requests }));
  await fullDisk(trial);
  for (const fault of [readOnlyFolder, damagedContent, damagedPages]) {
    const copy = new Workplace(temporaryFolder());
    cpSync(original.dir, copy.dir, { recursive: true });
    await fault(trial, copy, files);
  }
}
