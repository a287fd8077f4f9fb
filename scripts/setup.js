// Installs and builds, each only when needed: SQLite takes minutes to compile.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { root, sourceDigest } from './project.js';

const run = (program, args) => execFileSync(program, args, { cwd: root, stdio: ['ignore', 2, 2] });
const read = (path) => (existsSync(`${root}/${path}`) ? readFileSync(`${root}/${path}`, 'utf8') : undefined);

function isInstalled() {
  const packages = Object.entries(JSON.parse(read('package-lock.json')).packages);
  return packages.every(([path, { version, optional }]) => {
    return path === '' || optional || JSON.parse(read(`${path}/package.json`) ?? '{}').version === version;
  });
}

/** The addon is compiled for one major version of Node. */
function sqliteLoads() {
  return spawnSync(process.execPath, ['-e', 'new (require("better-sqlite3"))(":memory:")'], { cwd: root }).status === 0;
}

if (!isInstalled()) run('npm', ['ci', '--include=dev']);
if (!sqliteLoads()) run('npm', ['rebuild', 'better-sqlite3']);
if (process.argv.includes('--force-build') || read('dist/.source-digest') !== sourceDigest()) {
  run(process.execPath, ['scripts/build.js']);
}
