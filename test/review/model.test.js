// Three actors write, move and delete at random. The model follows each document by an identity that no key shows.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Random } from '../../stress/random.js';
import { newBundle, temporaryFolder, writeFiles } from '../support/cli.js';
import { describeWithPostgres } from '../support/postgres-suite.js';
import { contentsOf, opened, put } from './support.js';

const ACTORS = ['rogue', 'lead', 'nightly'];
const LINES = 5;
const FOLDERS = ['', 'a/', 'a/b c/', 'é"x/'];

/** Each document is `{ key, lines, link }`. It links to one that is never deleted, so that its text follows from the model. */
function render(documents) {
  return Object.fromEntries(
    [...documents.values()].map(({ key, lines, link }) => {
      const name = documents.get(link).key.replace(/.*\/|\.md$/g, '');
      return [key, `${lines.map((line, at) => `${line}\n\nfixed ${at}\n\n`).join('')}[[${name}]]\n`];
    }),
  );
}

function apply(documents, { op, id, key, line, text, link }) {
  const document = documents.get(id);
  if (op === 'create') documents.set(id, { key, link, lines: Array(LINES).fill(text) });
  else if (op === 'delete') documents.delete(id);
  else if (document && op === 'move') document.key = key;
  else if (document) document.lines[line] = text;
}

function replay(steps) {
  const documents = new Map();
  for (const step of steps) apply(documents, step);
  return render(documents);
}

async function play(cli, seed) {
  const random = new Random(seed);
  const [owner, ...bundles] = await Promise.all([undefined, ...ACTORS].map((actor) => opened(cli, { actor })));
  const documents = new Map();
  const steps = [];
  const states = [{}];
  for (let at = 0; at < 22; at++) {
    const isSetUp = at < 10;
    const who = random.below(ACTORS.length);
    const op = isSetUp ? 'create' : random.pick(['edit', 'edit', 'edit', 'edit', 'move', 'move', 'delete', 'create']);
    const ids = [...documents.keys()].filter((id) => op !== 'delete' || id > 1);
    const id = op === 'create' ? at : random.pick(ids);
    const link = at < 2 ? 0 : random.below(2);
    const step = {
      op,
      id,
      link,
      key: `${random.pick(FOLDERS)}n${at}.md`,
      line: random.below(LINES),
      text: `text ${at}`,
    };
    const before = documents.get(id)?.key;
    apply(documents, step);
    steps.push({ ...step, actor: isSetUp ? undefined : ACTORS[who] });
    const bundle = isSetUp ? owner : bundles[who];
    if (op === 'move') await bundle.call('move', { from: before, to: step.key });
    else if (op === 'delete') await bundle.call('delete', { doc_key: before });
    else await put(bundle, documents.get(id).key, render(documents)[documents.get(id).key]);
    states.push(render(documents));
  }
  expect(await contentsOf(owner)).toEqual(states.at(-1));
  return { owner, steps, states, random };
}

function filesIn(folder) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = files.map(({ parentPath, name }) => join(parentPath, name));
  return Object.fromEntries(paths.map((path) => [relative(folder, path), readFileSync(path, 'utf8')]));
}

function model(bundleOf, seeds) {
  test('after revert --by, the store is what the others alone would have made, or nothing has changed; and git applies each diff', async () => {
    let undone = 0;
    for (let seed = 1; seed <= seeds; seed++) {
      const { owner, steps, states, random } = await play(await bundleOf(), seed);
      const [since, until] = [random.below(states.length), random.below(states.length)];
      const folder = writeFiles(temporaryFolder(), states[since]);
      const { diff } = await owner.call('diff', { since, until });
      execFileSync('git', ['apply', '--allow-empty', '-'], {
        cwd: folder,
        input: diff,
        env: { ...process.env, GIT_CEILING_DIRECTORIES: join(folder, '..') },
      });
      expect(filesIn(folder), `seed ${seed}`).toEqual(states[until]);

      for (const by of ACTORS) {
        const { error, result } = await owner.envelope('revert', { by, since: 0 });
        if (error) {
          expect([error.code, error.details.conflicts.length > 0]).toEqual(['STALE_HEAD', true]);
        } else {
          undone++;
          expect(await contentsOf(owner), `seed ${seed}, ${by}`).toEqual(
            replay(steps.filter(({ actor }) => actor !== by)),
          );
          if (result.changed) await owner.call('revert', { revision: result.revision });
        }
        expect(await contentsOf(owner), `seed ${seed}, ${by} again`).toEqual(states.at(-1));
      }
      await owner.close();
    }
    expect(undone).toBeGreaterThan(seeds);
  });
}

describe('on SQLite', () => model(newBundle, Number(process.env.SEEDS ?? 30)));
describeWithPostgres('on PostgreSQL', (postgres) => model(() => postgres.newBundle(), 6));
