// Several users on one machine. Only root can play them all.
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { chmodSync, cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { decode } from '@toon-format/toon';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { root } from '../../scripts/project.js';
import { fixture, start, versionOf, Workplace } from '../support/cli.js';

const [OWNER, STRANGER] = [65534, 65533];
const ADDON = 'node_modules/better-sqlite3/build/Release/better_sqlite3.node';

describe.skipIf(process.getuid() !== 0)('with other users', () => {
  // The project and its Node may be in a folder that only root can enter.
  let top;
  beforeAll(() => {
    top = mkdtempSync(join(tmpdir(), 'sheaf-users-'));
    chmodSync(top, 0o755);
    for (const path of ['bin', 'dist', ADDON]) cpSync(join(root, path), join(top, path), { recursive: true });
    cpSync(process.execPath, join(top, 'node'));
  });
  afterAll(() => rmSync(top, { recursive: true }));

  function folderOf(uid) {
    const dir = mkdtempSync(join(top, 'case-'));
    chmodSync(dir, 0o755);
    execFileSync('chown', [`${uid}:${uid}`, dir]);
    return dir;
  }

  function runAs(uid, cwd, ...args) {
    const options = { cwd, uid, gid: uid, env: { HOME: cwd, XDG_CACHE_HOME: '/dev/null' } };
    return start(join(top, 'node'), [join(top, 'bin/sheaf.cjs'), ...args], options).ended;
  }

  async function ownersBundle() {
    const dir = folderOf(OWNER);
    await runAs(OWNER, dir, 'init');
    return { dir, asRoot: new Workplace(dir) };
  }

  test("what root leaves in a user's bundle is that user's", async () => {
    const { dir, asRoot } = await ownersBundle();
    const large = randomBytes(2_000_000);
    await asRoot.put('large', large);
    for (const command of ['gc', 'verify']) await asRoot.ok([command]);
    const paths = readdirSync(join(dir, '.sheaf'), { recursive: true });
    expect(paths.filter((path) => statSync(join(dir, '.sheaf', path)).uid !== OWNER)).toEqual([]);
    const { bytes } = await runAs(OWNER, dir, 'pull', '--doc-key', 'large', '--out', '-');
    expect(versionOf(bytes)).toBe(versionOf(large));
  });

  test('a lock that cannot be taken is an error', async () => {
    const { dir, asRoot } = await ownersBundle();
    await asRoot.ok(['gc']);
    execFileSync('sh', ['-c', 'chown 0:0 .sheaf/store/*.lock && chmod 644 .sheaf/store/*.lock'], { cwd: dir });
    expect(decode((await runAs(OWNER, dir, 'gc')).stdout).error.code).toBe('FORBIDDEN');
  });

  test("another user's bundle is FORBIDDEN, and not missing", async () => {
    const { dir } = await ownersBundle();
    expect(decode((await runAs(STRANGER, dir, 'list')).stdout).error.code).toBe('FORBIDDEN');
  });

  async function backUp(dir) {
    const { asRoot } = await ownersBundle();
    await asRoot.put('recipes/soup.md', 'text');
    await asRoot.ok(['backup', '--out', dir]);
  }

  async function createInPlace(dir) {
    await new Workplace(dir).ok(['init']);
    await new Workplace(dir).put('recipes/soup.md', 'text');
  }

  function copyFormat1(dir) {
    mkdirSync(join(dir, '.sheaf'));
    cpSync(fixture('format-1/store'), join(dir, '.sheaf/store'), { recursive: true });
  }

  test.each([
    ['a backup', backUp],
    ['a bundle', createInPlace],
    ['a bundle of format 1', copyFormat1],
  ])('%s that cannot be written to is listed, verified and exported, and refuses a write', async (_name, fill) => {
    const [dir, out] = [folderOf(0), folderOf(OWNER)];
    await fill(dir);
    execFileSync('chmod', ['-R', 'a=rX', dir]);
    const before = readFileSync(join(dir, '.sheaf/store/sheaf.db'));
    for (const args of [['list'], ['verify'], ['export', out]]) {
      const { status, stdout } = await runAs(OWNER, dir, ...args);
      expect(status, stdout).toBe(0);
    }
    expect(readdirSync(join(out, 'recipes'))).toContain('soup.md');
    expect((await runAs(OWNER, dir, 'doc', 'write', 'new', '--body', 'x')).status).not.toBe(0);
    expect(readFileSync(join(dir, '.sheaf/store/sheaf.db')).equals(before)).toBe(true);
  });
});
