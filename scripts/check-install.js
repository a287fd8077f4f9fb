// Installs Sheaf outside the checkout, from its tarball and from Git, and uses it there. SQLite compiles each time.
import { execFileSync } from 'node:child_process';
import { chmodSync, copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { manifest, root } from './project.js';
import { runTour } from './tour.js';

const folder = mkdtempSync(join(tmpdir(), 'sheaf-install-'));
const run = (cwd, program, ...args) => execFileSync(program, args, { cwd, stdio: ['ignore', 2, 2] });
// Root may write anywhere, so only another user finds a folder read-only.
const user = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};

function tourReadOnly(route, installed, bin) {
  run(folder, 'chmod', '-R', 'a+rX,a-w', installed);
  const passed = runTour(bin, { ...user, stdio: ['ignore', 2, 2] });
  run(folder, 'chmod', '-R', 'u+w', installed);
  if (!passed) throw new Error(`the main job failed when installed ${route}`);
  console.log(`ok: the main job, installed ${route}, in a read-only folder`);
}

function newProject(name) {
  const project = join(folder, name);
  mkdirSync(project);
  writeFileSync(
    join(project, 'package.json'),
    JSON.stringify({ private: true, type: 'module', allowScripts: manifest.allowScripts }),
  );
  return project;
}

/** The project installs nothing else, so the declarations must bring what they need. */
function useLibrary(project) {
  copyFileSync(join(root, 'fixtures', 'library-user.ts'), join(project, 'user.ts'));
  run(
    project,
    process.execPath,
    join(root, 'node_modules/typescript/bin/tsc'),
    '--strict',
    '--module',
    'nodenext',
    '--target',
    'es2022',
    'user.ts',
  );
  run(project, process.execPath, 'user.js');
  console.log('ok: the library and its types, in a project that installed the tarball');
}

try {
  chmodSync(folder, 0o755);
  run(root, 'npm', 'pack', '--pack-destination', folder, '--loglevel', 'warn');
  const [tarball, prefix] = [join(folder, `${manifest.name}-${manifest.version}.tgz`), join(folder, 'global')];
  run(
    folder,
    'npm',
    'install',
    '--global',
    '--prefix',
    prefix,
    '--allow-scripts=better-sqlite3,@parcel/watcher',
    tarball,
  );
  tourReadOnly('globally from the tarball', prefix, join(prefix, 'bin'));

  const consumer = newProject('from-tarball');
  run(consumer, 'npm', 'install', tarball);
  useLibrary(consumer);

  const project = newProject('from-git');
  run(project, 'npm', 'install', `git+${pathToFileURL(root).href}`);
  tourReadOnly('from a git+file:// URL', project, join(project, 'node_modules', '.bin'));
} finally {
  rmSync(folder, { recursive: true, force: true });
}
