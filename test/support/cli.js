// Runs the built CLI as a user would. Nothing here depends on the test runner.
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, mkdtempSync, realpathSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { decode } from '@toon-format/toon';
import { root } from '../../scripts/project.js';

export const BIN = join(root, 'bin', 'sheaf.cjs');
export const fixture = (name) => join(root, 'fixtures', name);
export const versionOf = (bytes) => `sha256:${createHash('sha256').update(bytes).digest('hex')}`;

const scratch = () => process.env.SHEAF_TEST_FOLDER ?? tmpdir();

export function temporaryFolder() {
  return realpathSync(mkdtempSync(join(scratch(), 'case-')));
}

/** Writes `{ 'a/b.md': text }` into a folder, and returns the folder. */
export function writeFiles(folder, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

let home;

/** An environment with `sheaf` on its PATH, and none of the user's Git or Sheaf settings. */
export function environment(extra = {}) {
  if (!home) {
    home = temporaryFolder();
    writeFileSync(join(home, 'sheaf'), `#!/bin/sh\nexec '${process.execPath}' '${BIN}' "$@"\n`, { mode: 0o755 });
  }
  const isolated = { HOME: home, XDG_CACHE_HOME: join(scratch(), 'cache'), GIT_CONFIG_NOSYSTEM: '1', LANG: 'C.UTF-8' };
  return { PATH: `${home}:${process.env.PATH}`, ...isolated, ...extra };
}

/**
 * Starts a program. `ended` resolves to `{ status, signal, bytes, stdout, stderr }`. Stdin is /dev/null unless `input`
 * gives its content, or is `'open'`.
 */
export function start(program, args, { cwd, env, input, ...options } = {}) {
  const stdio = [input === undefined ? 'ignore' : 'pipe', 'pipe', 'pipe'];
  const child = spawn(program, args, { cwd: cwd ?? scratch(), env: environment(env), stdio, ...options });
  const [out, err] = [[], []];
  child.stdout?.on('data', (chunk) => out.push(chunk));
  child.stderr?.on('data', (chunk) => err.push(chunk));
  // A program may end without reading its input.
  child.stdin?.on('error', () => undefined);
  if (input !== undefined && input !== 'open') child.stdin.end(input);
  const ended = new Promise((resolve, reject) => {
    child.on('error', reject).on('close', (status, signal) => {
      const bytes = Buffer.concat(out);
      resolve({ status, signal, bytes, stdout: bytes.toString(), stderr: Buffer.concat(err).toString() });
    });
  });
  return { child, ended };
}

export const startSheaf = (args, options) => start(process.execPath, [BIN, ...args.map(String)], options);
export const sheaf = (args, options) => startSheaf(args, options).ended;
export const shell = (script, options) => start('bash', ['-c', script], options).ended;

/** A place to run commands: a bundle's folder, or any folder with an environment that selects a bundle. */
export class Workplace {
  constructor(dir, env = {}) {
    this.dir = dir;
    this.env = env;
  }

  options(more = {}) {
    return { cwd: this.dir, ...more, env: { ...this.env, ...more.env } };
  }

  run(args, options) {
    return sheaf(args, this.options(options));
  }

  start(args, options) {
    return startSheaf(args, this.options(options));
  }

  shell(script, options) {
    return shell(script, this.options(options));
  }

  /** The decoded receipt of a command that must succeed. */
  async ok(args, options) {
    const { status, stdout, stderr } = await this.run(args, options);
    if (status !== 0) throw new Error(`sheaf ${args.join(' ')} ended with ${status}:\n${stdout}${stderr}`);
    return decode(stdout);
  }

  /** The decoded error of a command that must fail, with its exit `status`. */
  async fails(args, options) {
    const { status, stdout, stderr } = await this.run(args, options);
    if (status === 0) throw new Error(`sheaf ${args.join(' ')} succeeded:\n${stdout}`);
    return { ...decode(stdout || stderr).error, status };
  }

  /** Stores bytes under a key, whatever is there. */
  put(key, content, ...flags) {
    return this.ok(['promote', '-', '--doc-key', key, '--force', '--allow-empty', ...flags], {
      input: Buffer.from(content),
    });
  }

  async bytes(key, ...flags) {
    const { status, bytes, stderr } = await this.run(['pull', '--doc-key', key, '--out', '-', ...flags]);
    if (status !== 0) throw new Error(`${key} cannot be pulled:\n${stderr}`);
    return bytes;
  }

  async text(key, ...flags) {
    return (await this.bytes(key, ...flags)).toString();
  }
}

/** A new bundle. The flags go to `init`. */
export async function newBundle(...flags) {
  const bundle = new Workplace(temporaryFolder());
  await bundle.ok(['init', ...flags]);
  return bundle;
}

/** Starts `sheaf serve` for a bundle, on a free port of loopback. */
export async function startServer(bundle, port = 0) {
  const { child, ended } = bundle.start(['serve', '--port', port, '--json']);
  const url = await new Promise((resolve, reject) => {
    child.stdout.once('data', (line) => (line[0] === 0x7b ? resolve(JSON.parse(line).url) : undefined));
    ended.then(({ stdout, stderr }) => reject(new Error(`serve ended:\n${stdout}${stderr}`)), reject);
  });
  const stop = (signal = 'SIGTERM') => {
    child.kill(signal);
    return ended;
  };
  return { url, child, ended, stop };
}
