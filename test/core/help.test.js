import { spawnSync } from 'node:child_process';
import { decode } from '@toon-format/toon';
import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { flagName } from '../../src/cli/command.ts';
import { commandHelp, exampleLines } from '../../src/cli/help.ts';
import { checkFlags, inputOf, matchCommand, scan } from '../../src/cli/parse.ts';
import { COMMANDS } from '../../src/commands/index.ts';
import { newBundle, shell, temporaryFolder, versionOf, Workplace, writeFiles } from '../support/cli.js';

const lacks = (program, ...args) => !process.env.CI && spawnSync(program, args).status !== 0;

function parsed(args) {
  const { command, rest } = matchCommand(COMMANDS, args);
  const scanned = scan(rest, command.flags ?? {});
  checkFlags(scanned, command.flags ?? {}, args);
  return { name: command.name, input: inputOf(scanned, command) };
}

let bundle;
beforeAll(async () => {
  bundle = await newBundle();
  await bundle.ok([
    'import',
    writeFiles(temporaryFolder(), { 'notes/tide log.md': '', "-it's $(x).md": '', 'notes/map.png': '' }),
  ]);
});

describe('help', () => {
  test.each(COMMANDS.map((command) => [command.name, command]))(
    'of %s has its flags, and examples that parse',
    async (name, command) => {
      const help = await commandHelp(command);
      for (const flag of Object.keys(command.flags ?? {})) expect(help).toContain(`--${flagName(flag)} `);
      const lines = exampleLines(command);
      for (const line of lines) expect(help).toContain(`\n  ${line}\n`);
      // A shell splits each example into words, with a stand-in for Sheaf that prints them.
      const standIn = `exec 3>&1 >/dev/null; sheaf() { printf '%s\\0' "$@" '<end>' >&3; }; mkdir -p ~/.config/fish/completions; PATH=/absent`;
      const cwd = writeFiles(temporaryFolder(), { 'token.txt': '' });
      const { stdout } = await shell([standIn, ...lines].join('\n'), { cwd, env: { HOME: cwd } });
      const calls = stdout.split('\0<end>\0').slice(0, -1);
      expect(calls.map((call) => parsed(call.split('\0')).name)).toContain(name);
    },
  );

  test('is plain text, and needs no bundle', async () => {
    const nowhere = new Workplace(temporaryFolder());
    const overview = await nowhere.run(['--help']);
    for (const { name } of COMMANDS) expect(overview.stdout).toContain(`\n  ${name}  `);
    for (const args of [
      ['help', 'doc', 'read'],
      ['doc', 'read', '-h'],
      ['doc', '--help'],
    ])
      expect(await nowhere.run(args)).toMatchObject({
        status: 0,
        stdout: expect.stringContaining('sheaf doc read notes/fern'),
      });
    expect(await nowhere.run(['list', '--version'])).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/^\d+\.\d+\.\d+\n$/),
    });
    expect(await nowhere.ok([])).toMatchObject({ bundle: null, next: expect.arrayContaining(['sheaf init']) });
    expect(await bundle.ok([])).toMatchObject({ docs: 2, blobs: 1, next: expect.arrayContaining(['sheaf list']) });
  });
});

test('any text reaches a command as it was typed', () => {
  const text = fc
    .array(fc.constantFrom(...'-="\' \n.,1ae\\', '--', 'true', '--json', 'no-'), { maxLength: 5 })
    .map((all) => all.join(''));
  const property = fc.property(text, text, text, (id, title, tag) => {
    const { input } = parsed([
      'doc',
      'write',
      '--title',
      title,
      `--body=${title}`,
      '--tag',
      tag,
      '--tag',
      tag,
      '--',
      id,
    ]);
    expect(input).toEqual({ id, title, body: title, tag: [tag, tag] });
    if (!id.startsWith('-')) expect(parsed(['doc', 'write', '--force', id]).input).toEqual({ id, force: true });
  });
  fc.assert(property, { seed: 3, numRuns: 1000 });
});

describe('mistakes', () => {
  test.each([
    ['lsit --actor ops', 'sheaf list --actor ops'],
    ['doc raed a', 'sheaf doc read a'],
    ['memebr lst', 'sheaf member list'],
    ['read a', 'sheaf doc read a'],
    ['rm a', 'sheaf doc delete --help'],
    ['list --prefx=a --dir .', 'sheaf list --prefix=a --dir .'],
    ['list --bad', 'sheaf list --help'],
    ['go', 'sheaf --help'],
    ['doc', 'sheaf doc --help'],
    ['list --limit', 'sheaf list --help'],
    ['list --json=no', 'sheaf list --help'],
    ['list --prefix a --prefix b', 'sheaf list --help'],
  ])('%s suggests %s', async (line, help) => {
    expect(await bundle.fails(line.split(' '))).toMatchObject({ code: 'USAGE', help });
  });

  test('help can be pasted, whatever the id, and reaches the same bundle', async () => {
    const elsewhere = new Workplace(temporaryFolder());
    await bundle.put('a --dir b.md', '');
    for (const id of ["-it's $(x)", 'a --dir b']) {
      const { help } = await elsewhere.fails([
        'doc',
        'delete',
        '--dir',
        bundle.dir,
        '--expected-version',
        versionOf('x'),
        '--',
        id,
      ]);
      expect(decode((await elsewhere.shell(help)).stdout)).toMatchObject({ id });
    }
  });

  test('a secret that is typed in the wrong place is not repeated', async () => {
    const secret = 'f'.repeat(64);
    for (const typed of [`sheaf_${'0'.repeat(16)}_${'1'.repeat(12)}_${secret}`, `https://ops:${secret}@example.com/`]) {
      for (const args of [['login', typed], ['lsit', typed], [typed]])
        expect((await bundle.run(args)).stdout).not.toContain('ffff');
    }
  });
});

describe('completion', () => {
  test.each([
    ['sheaf pro', ['promote']],
    ['./bin/sheaf --dir . member re', ['remove']],
    ['sheaf help doc wr', ['write']],
    ['sheaf doc read a --body', ['--body-out']],
    ['sheaf member add ops --role ""', ['reader', 'writer', 'admin']],
    ['sheaf member set-role ops ad', ['admin']],
    ['sheaf completion z', ['zsh']],
    ['sheaf doc read no', ['notes/tide\\ log']],
    ['sheaf pull --doc-key notes/m', ['notes/map.png']],
    ['sheaf import ""', []],
    ['sheaf doc read --dir absent ""', []],
  ])('bash completes %s', async (line, expected) => {
    const { stdout, stderr } = await bundle.shell(`eval "$(sheaf completion bash)"
      COMP_WORDS=(${line}); COMP_CWORD=$((\${#COMP_WORDS[@]} - 1)); _sheaf; echo "\${COMPREPLY[*]}"`);
    expect([stdout, stderr]).toEqual([`${expected.join(' ')}\n`, '']);
  });
});

describe.skipIf(lacks('script', '-qec', 'true', '/dev/null'))('progress', () => {
  const slowPromote =
    '(head -c 3000000 /dev/zero; sleep 1; head -c 3000000 /dev/zero) | sheaf promote - --doc-key slow --force';

  test('is drawn at a terminal, and cleared before the receipt', async () => {
    const { stdout } = await bundle.shell(`script -qec '${slowPromote}' /dev/null`);
    expect(stdout).toMatch(/Storing MiB \d/);
    expect(decode(stdout.split('\u001b[K').at(-1).replaceAll('\r', ''))).toMatchObject({ size_bytes: 6_000_000 });
  });

  test('is not drawn anywhere else', async () => {
    expect(await bundle.shell(slowPromote)).toMatchObject({ status: 0, stderr: '' });
  });
});
