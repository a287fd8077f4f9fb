// Two clones with working folders, and what people and programs do to them. The model test and the stress run share it.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { cloneBundle, initBundle } from '../../dist/index.js';
import { environment, temporaryFolder, versionOf, writeFiles } from '../support/cli.js';

export const KEYS = ['a.md', 'b.md', 'c.md', 'deep/d.md', 'deep/e.md', 'blob.txt'];
const FIRST = (key) => Array.from({ length: 6 }, (_, at) => `${key} part ${at}\n`).join('\n');

/** Each with its `dir` and its open `bundle`. */
export async function twoClones() {
  const [url, options] = [temporaryFolder(), { gitEnvironment: environment() }];
  execFileSync('git', ['init', '-q', '--bare', url], { env: environment() });
  const dirs = [
    writeFiles(temporaryFolder(), Object.fromEntries(KEYS.slice(1).map((key) => [key, FIRST(key)]))),
    temporaryFolder(),
  ];
  const first = await initBundle(dirs[0], options);
  await first.checkout();
  await first.call('sync', { establish: true, url, yes: true });
  const second = await cloneBundle(url, dirs[1], options);
  await second.checkout();
  return [first, second].map((bundle, at) => ({ bundle, dir: dirs[at] }));
}

/** Each gives a file that is there a text, which is its own with one more line. */
const WAYS_TO_SAVE = {
  'in place': (file, text) => writeFileSync(file, text),
  'by rename': (file, text) => {
    writeFileSync(`${file}.tmp`, text);
    renameSync(`${file}.tmp`, file);
  },
  'with sed -i': (file, _text, line) => execFileSync('sed', ['-i', `1i ${line}`, file], { stdio: 'pipe' }),
  'by appending': (file, _text, line) => appendFileSync(file, `${line}\n`),
};

/** A person at one folder. Each edit adds a line that is unlike any other. */
export class Editor {
  /** Lines that were saved. */
  saved = [];
  #bin = temporaryFolder();

  constructor(dir, random, name) {
    Object.assign(this, { dir, random, name });
  }

  /** Returns what it did, or nothing where the file went away under it. */
  act() {
    const { random } = this;
    const [key, roll] = [random.pick(KEYS), random.below(10)];
    const [file, line] = [join(this.dir, key), `${this.name}-${this.saved.length}-${random.below(1e9)}`];
    try {
      if (!existsSync(file)) {
        mkdirSync(dirname(file), { recursive: true });
        writeFileSync(file, `${line}\n`, { flag: 'wx' });
      } else if (roll === 0) {
        renameSync(file, join(this.#bin, line));
        return `rm ${key}`;
      } else if (roll === 1) return this.#move(file, random.pick(KEYS));
      else {
        const lines = readFileSync(file, 'utf8').split('\n');
        const at = 1 + random.below(Math.max(1, lines.length - 1));
        WAYS_TO_SAVE[random.pick(Object.keys(WAYS_TO_SAVE))](file, lines.toSpliced(at, 0, line).join('\n'), line);
      }
      this.saved.push(line);
      return `edit ${key}`;
    } catch (error) {
      if (['ENOENT', 'EEXIST'].includes(error.code) || error.status > 0) return undefined;
      throw error;
    }
  }

  #move(file, key) {
    const target = join(this.dir, key);
    if (existsSync(target)) return undefined;
    execFileSync('mv', ['-n', file, target], { stdio: 'pipe' });
    return `mv to ${key}`;
  }

  /** The text of the files that the person removed, perhaps before Sheaf had seen them. */
  thrownAway() {
    return readdirSync(this.#bin)
      .map((name) => readFileSync(join(this.#bin, name), 'utf8'))
      .join('');
  }
}

export function filesOf(dir) {
  const files = readdirSync(dir, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = files
    .map(({ parentPath, name }) => relative(dir, join(parentPath, name)))
    .filter((path) => !path.startsWith('.sheaf/'));
  return Object.fromEntries(paths.sort().map((path) => [path, readFileSync(join(dir, path), 'utf8')]));
}

/** A call whose failure is one that the two sides' work can bring about. */
export async function tolerantly(work) {
  try {
    return await work;
  } catch (error) {
    if (!['CONFLICT', 'FORBIDDEN', 'NOT_FOUND', 'ALREADY_EXISTS', 'STALE_HEAD'].includes(error.code)) throw error;
  }
}

/** Settles every conflict at random, syncs, and checks that both folders and both stores then hold the same. */
export async function converge(clones, random) {
  for (let round = 0; round < 4; round++) {
    for (const { bundle } of clones) {
      for (let conflict = true; conflict;) {
        await tolerantly(bundle.save(undefined, { yes: true }));
        await tolerantly(bundle.call('sync'));
        [conflict] = (await bundle.call('conflict.list')).conflicts;
        if (!conflict) break;
        const { key, theirs } = conflict;
        await bundle.call('conflict.resolve', {
          key,
          [random.pick(['ours', 'theirs'])]: true,
          expected_theirs: theirs ?? 'none',
        });
      }
    }
  }
  for (const { bundle, dir } of clones) {
    assert.deepEqual(filesOf(dir), filesOf(clones[0].dir));
    const { objects } = await bundle.call('export');
    assert.deepEqual(
      objects.map(({ key, version }) => [key, version]),
      Object.entries(filesOf(dir)).map(([key, text]) => [key, versionOf(text)]),
    );
  }
}

/** Every text that can be read from a bundle's history. */
export async function allVersions(bundle) {
  const texts = new Set();
  for (const doc_key of KEYS) {
    const { versions = [], set_aside = [] } = (await tolerantly(bundle.call('history', { doc_key, limit: 0 }))) ?? {};
    for (const { version: at } of [...versions, ...set_aside])
      if (at) texts.add(Buffer.from(await (await bundle.call('pull', { doc_key, at })).bytes()).toString());
  }
  return texts;
}

/** Checks that each line which a person saved, and did not throw away, is in the bundle's history. */
export async function checkNothingLost(bundle, editor) {
  const known = [...(await allVersions(bundle))].join('');
  const thrownAway = editor.thrownAway();
  assert.deepEqual(
    editor.saved.filter((line) => !(known + thrownAway).includes(line)),
    [],
    'saved lines were lost',
  );
}
