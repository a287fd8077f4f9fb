import { join } from 'node:path';
import Database from 'better-sqlite3';
import { temporaryFolder, writeFiles } from '../test/support/cli.js';
import { bundleOf, corpus, documentOf, idOf } from './corpus.js';
import { againstEmptyNode, DISCARD_OUTPUT, inTurn, timed, timeSheaf, timeShell, weighSheaf } from './measure.js';
import { atMost, header, memory, times } from './report.js';

const CHANGED = 1000;

/** Writing so many revisions would take minutes, so their rows are added directly: one every 5 ms until now, by 100 actors. */
function withRevisions(dir, count) {
  const database = new Database(join(dir, '.sheaf/store/sheaf.db'));
  const now = Date.now();
  database.exec(`BEGIN;
    UPDATE revisions SET clock = 0;
    WITH RECURSIVE made(revision) AS (SELECT 2 UNION ALL SELECT revision + 1 FROM made WHERE revision < ${count}),
      timed AS (SELECT revision, ${now} - 5 * (${count} - revision) AS clock FROM made)
    INSERT INTO revisions (revision, actor, timestamp, command, trace_id, format, clock)
      SELECT revision, 'agent-' || (revision % 100), strftime('%Y-%m-%dT%H:%M:%fZ', clock / 1000.0, 'unixepoch'),
        'doc update', 'tr_' || revision, 2, clock FROM timed;
    CREATE TEMP TABLE numbered (number INTEGER PRIMARY KEY, key, version);
    INSERT INTO numbered (key, version) SELECT key, version FROM heads;
    INSERT INTO history (key, revision, action, version, content_type)
      SELECT key, revision, 'updated', version, 'text/markdown' FROM revisions JOIN numbered ON number = revision % 2000 + 1
      WHERE revision > 1 ORDER BY key;
    UPDATE state SET revision = ${count}, clock = ${now};
    COMMIT`);
  database.close();
  return dir;
}

/** Each has a field and a line of its body changed. */
function editsOf(count, edition) {
  return Array.from({ length: CHANGED }, (_, at) => {
    const number = at * Math.floor(count / CHANGED);
    const text = documentOf(number, count).replace(/^title: .*/m, `title: Edition ${edition}`);
    return [`${idOf(number)}.md`, `${text}\nAdded in edition ${edition}.\n`];
  });
}

function timeEdits(dir, edits, actor) {
  const lines = edits.map(
    ([doc_key, content]) => `${JSON.stringify({ op: 'promote', doc_key, content, force: true })}\n`,
  );
  return timeSheaf(dir, ['batch', '--actor', actor], { input: lines.join(''), stdio: 'pipe' });
}

async function diffs(dir, count) {
  const edits = editsOf(count, 0);
  timeEdits(dir, edits, 'editor');
  const env = { GIT_DIR: temporaryFolder() };
  timeShell(
    corpus(count),
    'git init -q && git config gc.auto 0 && git --work-tree . add -A && git --work-tree . commit -qm all && git repack -adq',
    { env },
  );
  const edited = writeFiles(temporaryFolder(), Object.fromEntries(edits));
  timeShell(edited, 'git --work-tree . add --ignore-removal . && git --work-tree . commit -qm edits', { env });
  const args = ['diff', '--since', '1', '--out', '-'];
  const [own, git] = await inTurn(
    11,
    () => timeSheaf(dir, args, DISCARD_OUTPUT),
    () => timed('git', ['diff', 'HEAD~', 'HEAD'], { env, ...DISCARD_OUTPUT }),
  );
  times('`diff` of 1,000 changed documents among 100,000', own, '`git diff`', git, atMost(3));
  memory('The same', weighSheaf(dir, args, DISCARD_OUTPUT).mebibytes, 200);
}

async function reverts(dir, count) {
  const [making, undoing] = await inTurn(
    5,
    (round) => timeEdits(dir, editsOf(count, round + 1), `agent-${round}`),
    (round) => timeSheaf(dir, ['revert', '--by', `agent-${round}`, '--since', '1h']),
  );
  times('`revert --by` of 1,000 revisions', undoing, 'making them through `batch`', making, atMost(3));
}

export default async function review() {
  header();
  const args = ['log', '--since', '1h', '--by', 'agent-7', '--limit', 20];
  await againstEmptyNode(
    "`log` of one actor's last hour, among 1,000,000 revisions",
    withRevisions(bundleOf(2000), 1_000_000),
    args,
    atMost(2),
  );
  const large = bundleOf(100_000);
  await diffs(large, 100_000);
  await reverts(large, 100_000);
}
