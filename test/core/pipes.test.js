import { randomBytes } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { decode } from '@toon-format/toon';
import Database from 'better-sqlite3';
import { beforeAll, describe, expect, test } from 'vitest';
import { newBundle, versionOf, writeFiles } from '../support/cli.js';

const LARGE = randomBytes(5 * 1024 * 1024);
const digestIn = (stdout) => `sha256:${stdout.slice(0, 64)}`;
const PULL = 'sheaf pull --doc-key large';

let bundle;
let note;
beforeAll(async () => {
  bundle = await newBundle();
  await bundle.put('large', LARGE);
  note = await bundle.ok(['doc', 'write', 'note', '--title', 'Tide', '--body', 'High at six.']);
});

describe('output', () => {
  test.each([
    ['a slow reader', `${PULL} --out - | { sleep 0.5; sha256sum; }`],
    ['/dev/stdout', `${PULL} --out /dev/stdout | sha256sum`],
    ['the file that is stdout', `${PULL} --out same > same; sha256sum < same`],
  ])('%s gets the bytes alone, and the receipt goes to stderr', async (_name, script) => {
    const { stdout, stderr } = await bundle.shell(script);
    expect(digestIn(stdout)).toBe(versionOf(LARGE));
    expect(decode(stderr)).toMatchObject({ pull: 'read', version: versionOf(LARGE), size_bytes: LARGE.length });
  });

  test.each([
    ['a named pipe', `mkfifo out; sha256sum < out & ${PULL} --out out >&2; wait; test -p out`],
    ['a process substitution', `${PULL} --out >(sha256sum) >&2`],
    ['a link, which stays one', `ln -s target link; ${PULL} --out link >&2; test -L link && sha256sum < target`],
  ])('--out can be %s', async (_name, script) => {
    const { stdout, status } = await bundle.shell(script);
    expect([digestIn(stdout), status]).toEqual([versionOf(LARGE), 0]);
  });

  test('an inherited descriptor is written to, not replaced', async () => {
    const script = 'echo before > log; sheaf doc read note --body-out /dev/fd/3 3>> log >&2; cat log';
    expect((await bundle.shell(script)).stdout).toBe('before\nHigh at six.');
  });

  test('a replaced file keeps its mode', async () => {
    const script = 'touch own; chmod 640 own; sheaf doc read note --out own >&2; ls -l own';
    expect((await bundle.shell(script)).stdout).toMatch(/^-rw-r-----/);
  });

  test('a body comes with the version of its document, and a field with no receipt', async () => {
    const body = await bundle.run(['doc', 'read', 'note', '--body-out', '-', '--json']);
    expect([body.stdout, JSON.parse(body.stderr).version]).toEqual(['High at six.', note.version]);
    const head = await bundle.run(['doc', 'read', 'note', '--field', 'head_version']);
    expect([head.stdout, head.stderr]).toEqual([`${note.version}\n`, '']);
  });

  test('a reader that leaves early ends a read quietly', async () => {
    const ending = await bundle.shell(`set -o pipefail; ${PULL} --out - | head -c 1 | wc -c`);
    expect([ending.status, ending.stdout.trim(), ending.stderr]).toEqual([0, '1', '']);
  });

  test('a write whose reader has left says that it landed', async () => {
    const { child, ended } = bundle.start(['doc', 'write', 'unheard', '--body-file', '-'], { input: 'open' });
    child.stdout.destroy();
    child.stdin.end('x');
    const { status, stderr } = await ended;
    expect([status, decode(stderr).error]).toMatchObject([1, { code: 'RUNTIME', details: { committed: true } }]);
  });

  test.skipIf(!existsSync('/dev/full')).each([
    [`${PULL} --out - > /dev/full`, false],
    [`${PULL} --out /dev/full`, false],
    [`${PULL} --out absent/file`, false],
    ['sheaf list > /dev/full', false],
    ['sheaf doc write full --body x > /dev/full', true],
    ['sheaf doc delete absent > /dev/full', false],
    ['sheaf init --dir other > /dev/full', true],
  ])('%s fails on stderr', async (script, committed) => {
    const { status, stderr } = await bundle.shell(script);
    expect([status, decode(stderr).error]).toMatchObject([1, { code: 'RUNTIME', details: { committed } }]);
  });

  test.each([
    ['pull --doc-key large --out - --nonsense', 'USAGE'],
    ['pull --doc-key --out -', 'USAGE'],
    ['pul --doc-key large --out=-', 'USAGE'],
    ['pull --doc-key large --out - --dir absent', 'NOT_FOUND'],
    ['doc read absent --rendered-out -', 'NOT_FOUND'],
    ['doc read note --field absent', 'NOT_FOUND'],
    ['doc read note --field', 'USAGE'],
    ['mcp --nonsense', 'USAGE'],
  ])('%s leaves stdout empty', async (line, code) => {
    const { stdout, stderr } = await bundle.run(line.split(' '));
    expect([stdout, decode(stderr).error.code]).toEqual(['', code]);
  });
});

describe('input', () => {
  test.each([
    ['late', '(printf la; sleep 1; echo te) | sheaf doc write late --body-file -'],
    ['substituted', 'sheaf doc write substituted --body-file <(echo late)'],
    ['fifo', 'mkfifo in; echo late > in & sheaf doc write fifo --body-file in'],
    ['rest', "printf 'skip\\nlate\\n' > lines; { read -r; sheaf doc write rest --body-file /dev/stdin; } < lines"],
  ])('is read to its end: %s', async (id, script) => {
    await bundle.shell(script);
    expect((await bundle.ok(['doc', 'read', id])).body).toBe('late\n');
  });

  test('stdin is read only where a path is -', async () => {
    const { message } = await bundle.fails(['doc', 'write', 'idle'], { input: 'open' });
    expect(message).toMatch(/--body-file -.*--body ''/);
    expect(await bundle.ok(['doc', 'write', 'idle', '--body', ''], { input: 'open' })).toMatchObject({ changed: true });
  });

  test.each([
    'false | sheaf promote - --doc-key kept.md --force',
    'sheaf promote <(false) --doc-key kept.md --force',
    'false | sheaf doc write kept --body-file - --force',
    'false | sheaf doc update kept --body-file -',
  ])('%s replaces nothing without --allow-empty', async (script) => {
    const { version } = await bundle.put('kept.md', 'Precious.');
    expect(decode((await bundle.shell(script)).stdout).error).toMatchObject({ details: { reason: 'empty_input' } });
    expect(await bundle.ok(['doc', 'read', 'kept'])).toMatchObject({ version });
    expect(decode((await bundle.shell(`${script} --allow-empty`)).stdout)).toMatchObject({ changed: true });
  });

  test('a document can be piped back into its own key', async () => {
    const { stdout } = await bundle.shell(`${PULL} --out - | sheaf promote - --doc-key large --force`);
    expect(decode(stdout)).toMatchObject({ changed: false, version: versionOf(LARGE) });
  });
});

describe('damaged content', () => {
  function flipInFile({ dir }) {
    const entries = readdirSync(join(dir, '.sheaf/store/content'), { recursive: true, withFileTypes: true });
    const { parentPath, name } = entries.find((entry) => entry.isFile());
    const bytes = readFileSync(join(parentPath, name));
    bytes[0] ^= 1;
    rmSync(join(parentPath, name));
    writeFileSync(join(parentPath, name), bytes);
  }

  function flipInDatabase({ dir }) {
    const database = new Database(join(dir, '.sheaf/store/sheaf.db'));
    database.prepare('UPDATE contents SET bytes = ?').run(Buffer.from('rmall'));
    database.close();
  }

  test.each([
    ['a file', LARGE, flipInFile],
    ['the database', Buffer.from('small'), flipInDatabase],
  ])('in %s never arrives whole, and is repaired by a write', async (_name, content, flip) => {
    const damaged = await newBundle();
    await damaged.put('a', content);
    flip(damaged);
    const { status, bytes, stderr } = await damaged.run(['pull', '--doc-key', 'a', '--out', '-']);
    expect([status, decode(stderr).error.code]).toEqual([5, 'INTEGRITY_MISMATCH']);
    expect(bytes.length).toBeLessThan(content.length);
    writeFiles(damaged.dir, { old: 'old' });
    expect(await damaged.fails(['pull', '--doc-key', 'a', '--out', 'old'])).toMatchObject({
      code: 'INTEGRITY_MISMATCH',
    });
    expect(await damaged.fails(['export', '.'])).toMatchObject({ code: 'INTEGRITY_MISMATCH' });
    expect(readFileSync(join(damaged.dir, 'old'), 'utf8')).toBe('old');
    expect(readdirSync(damaged.dir).sort()).toEqual(['.sheaf', '.sheaf-export.json', 'old']);
    await damaged.put('a', content);
    expect(versionOf(await damaged.bytes('a'))).toBe(versionOf(content));
  });
});
