// The main job, step by step. The demo prints it, and the check of an installed package runs it.
import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { root } from './project.js';

/** A heading, or a command with the exit status that it must have. `$seen` is a version that was read earlier. */
const STEPS = [
  'Load a folder of Markdown',
  ['sheaf init --dir garden'],
  ['cd garden && sheaf import ../handbook'],
  ['sheaf list --type Task --where status=open --fields due'],
  ['sheaf search compost'],
  'Read it in a pipeline: bytes on stdout, the receipt on stderr',
  ['sheaf doc read tasks/turn-compost --out - | grep -c compost'],
  'Two writers start from one version. The second is refused, and merges',
  ['seen=$(sheaf doc read tasks/turn-compost --field head_version)'],
  ['sheaf doc update tasks/turn-compost --set status=done --expected-version "$seen"'],
  ['sheaf doc update tasks/turn-compost --add-tag weekly --expected-version "$seen"', 5],
  ['sheaf doc update tasks/turn-compost --add-tag weekly --expected-version "$seen" --merge'],
  ['sheaf doc read tasks/turn-compost --out - 2>/dev/null'],
  'A bundle with members always has an admin',
  ['sheaf member add ops --role admin'],
  ['sheaf member remove ops', 5],
  'Share it through Git, and get the same bytes out of a clone',
  ['git init --quiet --bare ../remote.git'],
  ['sheaf sync --establish --url ../remote.git'],
  ['sheaf clone ../remote.git ../allotment'],
  ["sheaf doc update guides/compost --append 'Cover it before rain.' --dir ../allotment"],
  ['sheaf sync --dir ../allotment && sheaf sync'],
  ['sheaf export ../here && sheaf export ../there --dir ../allotment'],
  ['diff -r -x .sheaf-export.json ../here ../there && echo identical'],
];

const quoted = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

function scriptOf(step) {
  if (typeof step === 'string') return `printf '\\n# %s\\n' ${quoted(step)}`;
  const [command, expected = 0] = step;
  return `printf '\\n$ %s\\n' ${quoted(command)}
${command}
status=$?
[ $status = 0 ] || echo "(exit status $status)"
[ $status = ${expected} ] || exit 1`;
}

/** Runs the tour in a temporary folder with the `sheaf` that is in `binFolder`. False where a step went otherwise. */
export function runTour(binFolder, options = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'sheaf-tour-'));
  try {
    cpSync(join(root, 'fixtures', 'handbook'), join(folder, 'handbook'), { recursive: true });
    if (options.uid !== undefined) spawnSync('chown', ['-R', String(options.uid), folder]);
    const inherited = Object.entries(process.env).filter(([name]) => !/^(?:SHEAF|GIT)_/.test(name));
    const env = {
      ...Object.fromEntries(inherited),
      HOME: folder,
      XDG_CACHE_HOME: `${folder}/cache`,
      PATH: `${binFolder}:${process.env.PATH}`,
    };
    const script = ['exec 2>&1', 'set -o pipefail', ...STEPS.map(scriptOf)].join('\n');
    return (
      spawnSync('bash', ['-c', script], { cwd: folder, env, stdio: ['ignore', 'inherit', 'inherit'], ...options })
        .status === 0
    );
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
