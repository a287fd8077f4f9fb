// Real bundles, remotes and Git users, for the tests of sharing.
import { execFileSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { cloneBundle, initBundle, openBundle } from '../../dist/index.js';
import { environment, temporaryFolder, Workplace, writeFiles } from '../support/cli.js';

export const ROSTER = '.sheaf/members.yaml';
const REAL_GIT = execFileSync('sh', ['-c', 'command -v git']).toString().trim();

export function git(cwd, args, options = {}) {
  const identity = ['-c', 'user.name=editor', '-c', 'user.email=editor@example.com'];
  const output = execFileSync('git', [...identity, ...args], { cwd, env: environment(), stdio: 'pipe', ...options });
  return options.encoding === 'buffer' ? output : output.toString().trim();
}

/** The error of a call that must fail. */
export function failure(promise) {
  return promise.then(
    (result) => Promise.reject(new Error(`the call succeeded: ${JSON.stringify(result)}`)),
    (error) => error,
  );
}

/** A bare repository. */
export class Origin {
  constructor() {
    this.url = join(temporaryFolder(), 'origin.git');
    git('.', ['init', '--bare', '--template=', '--initial-branch=main', this.url]);
  }

  git(...args) {
    return git(this.url, args);
  }

  tip() {
    return this.git('rev-parse', 'sheaf');
  }

  paths(branch = 'sheaf') {
    return this.git('ls-tree', '-rz', '--name-only', branch).split('\0').filter(Boolean);
  }

  bytes(path) {
    return git(this.url, ['cat-file', 'blob', `sheaf:${path}`], { encoding: 'buffer', maxBuffer: Infinity });
  }

  text(path) {
    return this.bytes(path).toString();
  }

  /** Replaces the branch's history with one commit of its present files, as a scrub does. */
  squash() {
    this.git('branch', '-f', 'sheaf', this.git('commit-tree', 'sheaf:', '-m', `Start afresh from ${this.tip()}`));
  }

  /** Runs Git in a fresh checkout of the branch, and pushes the result. */
  inCheckout(...args) {
    const folder = temporaryFolder();
    git(folder, ['clone', '--branch=sheaf', this.url, '.']);
    git(folder, args);
    git(folder, ['push']);
  }

  hook(name, script) {
    const path = join(writeFiles(this.url, { 'hooks/.keep': '' }), 'hooks', name);
    if (script === undefined) rmSync(path);
    else writeFileSync(path, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  }

  /**
   * A commit by somebody with plain Git. Each path gets text, `{ mode, text }` or `{ mode, commit }`, or null to
   * remove it. It needs no work tree, so any path can be used on any file system.
   */
  commit(files, branch = 'sheaf') {
    const data = (text) => `data ${Buffer.byteLength(text)}\n${text}\n`;
    const changes = Object.entries(files).map(([path, file]) => {
      if (file === null) return `D ${JSON.stringify(path)}\n`;
      const { mode = '100644', text, commit } = typeof file === 'string' ? { text: file } : file;
      return `M ${mode} ${commit ?? 'inline'} ${JSON.stringify(path)}\n${commit ? '' : data(text)}`;
    });
    const parent = this.git('for-each-ref', '--format=from %(objectname)', `refs/heads/${branch}`);
    const header = `commit refs/heads/${branch}\ncommitter editor <editor@example.com> 1900000000 +0000\n${data('Edit')}`;
    git(this.url, ['fast-import', '--quiet'], { input: `${header}${parent && `${parent}\n`}${changes.join('')}` });
  }
}

/** An open bundle. `cli` runs the command in it; all else goes through the library, which is quicker. */
export class Clone {
  constructor(dir, bundle, env) {
    Object.assign(this, { dir, bundle, cli: new Workplace(dir, env) });
    onTestFinished(() => bundle.close());
  }

  static async init(dir = temporaryFolder(), env = {}) {
    return new Clone(dir, await initBundle(dir, { gitEnvironment: environment(env) }), env);
  }

  static async of(url, { env = {}, branch, dir = temporaryFolder() } = {}) {
    return new Clone(dir, await cloneBundle(url, dir, { branch, gitEnvironment: environment(env) }), env);
  }

  static async open(dir, { env = {}, ...options } = {}) {
    return new Clone(dir, await openBundle({ dir, gitEnvironment: environment(env), ...options }), env);
  }

  /** The same bundle, with another `env`, `actor` or `timeout`. */
  with(options) {
    return Clone.open(this.dir, options);
  }

  call(name, input) {
    return this.bundle.call(name, input);
  }

  sync(input) {
    return this.call('sync', input);
  }

  put(key, content, more) {
    return this.call('promote', { doc_key: key, content, force: true, ...more });
  }

  delete(key, more) {
    return this.call('delete', { doc_key: key, ...more });
  }

  configure(name, value) {
    return this.call('config.set', { name, value });
  }

  async bytes(key, at) {
    return Buffer.from(await (await this.call('pull', { doc_key: key, at })).bytes());
  }

  async text(key, at) {
    return (await this.bytes(key, at)).toString();
  }

  async keys() {
    const [{ docs }, { blobs }] = [await this.call('list', { limit: 0 }), await this.call('blobs', { limit: 0 })];
    return [...docs.map(({ id }) => `${id}.md`), ...blobs.map(({ key }) => key)].sort();
  }

  /** Every key with its text. */
  async contents() {
    return Object.fromEntries(await Promise.all((await this.keys()).map(async (key) => [key, await this.text(key)])));
  }

  async roles() {
    return Object.fromEntries((await this.call('member.list')).members.map(({ name, role }) => [name, role]));
  }
}

/** A bundle that has published these files and members. */
export async function published(files = {}, roles = {}) {
  const [origin, a] = [new Origin(), await Clone.init()];
  for (const [key, content] of Object.entries(files)) await a.put(key, content);
  for (const [name, role] of Object.entries(roles)) await a.call('member.add', { name, role });
  await a.sync({ establish: true, url: origin.url });
  return { origin, a };
}

/** The same, and a clone of it. */
export async function pair(files, roles) {
  const { origin, a } = await published(files, roles);
  return { origin, a, b: await Clone.of(origin.url) };
}

/** An environment in which a script runs before each Git command. `$GIT` is Git, and `$HERE` the script's folder. */
export function beforeGit(script) {
  const here = temporaryFolder();
  const text = `#!/bin/sh\nGIT='${REAL_GIT}' HERE='${here}'\n${script}\nexec "$GIT" "$@"\n`;
  writeFileSync(join(here, 'git'), text, { mode: 0o755 });
  return { PATH: `${here}:${environment().PATH}`, HERE: here };
}

/** A script for `beforeGit`: the push lands, and its reply is lost. */
export const LOSE_REPLY = `"$GIT" "$@" >/dev/null 2>&1; echo 'fatal: the remote end hung up unexpectedly' >&2; exit 128`;

export function note(body, fields = '') {
  return `---\ntype: Note\n${fields}---\n${body}`;
}
