import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect } from 'vitest';
import { BIN, newBundle, start, temporaryFolder, versionOf, Workplace, writeFiles } from '../support/cli.js';

/** Lines that are far enough apart to merge. */
export const lines = (...texts) => texts.map((text) => `${text}\n`).join('\n');

/** The text of each file, but for what is Sheaf's or Git's own. Stray files of Sheaf's are listed. */
export function filesIn(folder) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = files.map(({ parentPath, name }) => relative(folder, join(parentPath, name)));
  const own = /^\.(?:sheaf\/|git\/|sheaf-export\.json$)/;
  return Object.fromEntries(
    paths.filter((path) => !own.test(path)).map((path) => [path, readFileSync(join(folder, path), 'utf8')]),
  );
}

/** A bundle whose own folder is its working folder. */
export class Working extends Workplace {
  static async of(files, bundle) {
    const working = new Working(writeFiles((bundle ?? (await newBundle())).dir, files));
    await working.ok(['checkout']);
    return working;
  }

  get files() {
    return filesIn(this.dir);
  }

  async sh(script) {
    const identity = ['AUTHOR', 'COMMITTER'].map((who) => `GIT_${who}_NAME=editor GIT_${who}_EMAIL=editor@example.com`);
    const { status, stdout, stderr } = await this.shell(`set -e; export ${identity.join(' ')}; ${script}`);
    expect(status, stdout + stderr).toBe(0);
    return stdout;
  }

  /** Changes a head as a server does, with no look at the folder. */
  async behindItsBack(...args) {
    await this.sh('mv .sheaf/store/folder.db .sheaf/store/hidden');
    await this.ok(args.slice(0, -1), { input: args.at(-1) });
    await this.sh('mv .sheaf/store/hidden .sheaf/store/folder.db');
  }

  setHead(key, text) {
    return this.behindItsBack('promote', '-', key, '--force', text);
  }

  /** Whether bytes can be read as a version of a key. */
  async remembers(key, text) {
    return (await this.run(['pull', key, '--at', versionOf(text), '--out', '-'])).stdout === text;
  }

  async keys() {
    const [{ docs }, { blobs }] = [await this.ok(['list']), await this.ok(['blobs'])];
    return [...docs.map(({ id }) => `${id}.md`), ...blobs.map(({ key }) => key)].sort();
  }
}

/** Runs a command, and kills it as it makes a system call for the `at`th time. False where it made too few. */
export async function underStrace(bundle, call, at, args) {
  const calls = `/^${call}(at2?)?$`;
  const options = ['-o', '/dev/null', '-e', `trace=${calls}`, '-e', `inject=${calls}:signal=KILL:when=${at}`];
  // With no cache of compiled code to write, each call is one of the command's own.
  const env = { XDG_CACHE_HOME: '/dev/null' };
  const { status, signal, stdout, stderr } = await start(
    'strace',
    [...options, process.execPath, BIN, ...args.map(String)],
    bundle.options({ env }),
  ).ended;
  if (signal === null) expect(status, stdout + stderr).toBe(0);
  return signal !== null;
}

/** An environment under which a command runs a shell script just before it first calls a function of `fs` on a path that matches. */
export function interruptedBy(script, { before, on }) {
  const hook = `const fs = require('node:fs');
    const real = fs.${before};
    let isDone = false;
    fs.${before} = (...args) => {
      if (!isDone && args.some((arg) => ${on}.test(String(arg)))) {
        isDone = true;
        require('node:child_process').execSync(${JSON.stringify(script)}, { env: { PATH: process.env.PATH } });
      }
      return real(...args);
    };`;
  return { NODE_OPTIONS: `--require ${join(writeFiles(temporaryFolder(), { 'hook.cjs': hook }), 'hook.cjs')}` };
}
