// People edit two working folders while commands, syncs and watches run beside them and are killed.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { checkNothingLost, converge, Editor, KEYS, twoClones } from '../test/folder/model.js';
import { Workplace } from '../test/support/cli.js';

const documents = KEYS.filter((key) => key.endsWith('.md'));
/** Success, `FORBIDDEN` for a hold, a conflict, and a key that is not there just now. */
const EXPECTED_STATUSES = [0, 2, 5, 6];

function commandOf(random) {
  const key = random.pick(documents);
  return random.pick([
    ['doc', 'update', key, '--set', `round=${random.below(1e6)}`],
    ['doc', 'update', key, '--append', `note ${random.below(1e9)}`],
    ['doc', 'read', key],
    ['list'],
    ['save'],
    ['sync'],
    ['conflict', 'resolve', key, random.pick(['--ours', '--theirs'])],
  ]);
}

export async function run(trial) {
  const clones = await twoClones();
  trial.defer(() => Promise.all(clones.map(({ bundle }) => bundle.close())));
  const endsAt = Date.now() + trial.size({ short: 12_000, full: 120_000 });
  const counts = { commands: 0, kills: 0 };

  async function runAndKill(dir, random, argsOf, lifeMs) {
    while (Date.now() < endsAt) {
      const args = argsOf(random);
      const { child, ended } = trial.own(new Workplace(dir).start(args));
      const timer = setTimeout(() => child.kill('SIGKILL'), lifeMs(random));
      const { status, signal, stdout, stderr } = await ended.finally(() => clearTimeout(timer));
      counts[signal ? 'kills' : 'commands']++;
      const isExpected = signal === 'SIGKILL' || EXPECTED_STATUSES.includes(status) || /code: TRANSIENT/.test(stdout);
      assert.ok(
        isExpected && !/INTEGRITY|FOLDER_NOT_SAVED/.test(stdout + stderr),
        `sheaf ${args.join(' ')}:\n${stdout}${stderr}`,
      );
    }
  }

  async function edit(editor) {
    while (Date.now() < endsAt) {
      editor.act();
      await sleep(editor.random.below(250));
    }
  }

  const editors = clones.map(({ dir }, at) => new Editor(dir, trial.random.fork(`editor ${at}`), `p${at}`));
  await Promise.all(
    clones.flatMap(({ dir }, at) => [
      edit(editors[at]),
      runAndKill(dir, trial.random.fork(`commands ${at}`), commandOf, (random) =>
        random.below(2) ? 60_000 : 50 + random.below(300),
      ),
      runAndKill(
        dir,
        trial.random.fork(`watch ${at}`),
        () => ['watch', '--sync', '1s'],
        (random) => 300 + random.below(2500),
      ),
    ]),
  );
  await converge(clones, trial.random);
  for (const [at, { bundle }] of clones.entries()) {
    await checkNothingLost(bundle, editors[at]);
    await bundle.call('verify');
  }
  const saved = editors.reduce((sum, editor) => sum + editor.saved.length, 0);
  trial.report(
    `${saved} saved edits beside ${counts.commands} commands and ${counts.kills} kills: none lost, and the clones agree`,
  );
}
