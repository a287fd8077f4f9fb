import { expect, onTestFinished, test } from 'vitest';
import { Random } from '../../stress/random.js';
import { allVersions, checkNothingLost, converge, Editor, filesOf, KEYS, tolerantly, twoClones } from './model.js';

const documents = KEYS.filter((key) => key.endsWith('.md'));

const CALLS = [
  (bundle) => bundle.save(),
  (bundle) => bundle.call('sync'),
  (bundle) => bundle.call('sync'),
  (bundle) => bundle.call('list'),
  (bundle, random) => bundle.call('doc.read', { id: random.pick(documents) }),
  (bundle, random) => bundle.call('doc.update', { id: random.pick(documents), set: { round: random.below(1e6) } }),
  (bundle, random) => bundle.call('doc.update', { id: random.pick(documents), append: `note ${random.below(1e9)}` }),
  (bundle, random) => bundle.call('delete', { doc_key: random.pick(KEYS) }),
  (bundle, random) =>
    bundle.call('move', { from: random.pick(documents), to: random.pick(documents) }).catch(unlessUsage),
];

function unlessUsage(error) {
  if (error.code !== 'USAGE') throw error;
}

test.each([1, 2, 3, 4, 5, 6])(
  'two working folders converge, and whatever Sheaf replaced is in history: seed %i',
  async (seed) => {
    const random = new Random(seed);
    const clones = await twoClones();
    onTestFinished(() => Promise.all(clones.map(({ bundle }) => bundle.close())));
    const people = clones.map((clone, at) => ({
      ...clone,
      editor: new Editor(clone.dir, random, `p${at}`),
      replaced: [],
    }));
    for (let step = 0; step < 120; step++) {
      const { bundle, dir, editor, replaced } = random.pick(people);
      if (random.below(2) === 0) editor.act();
      else {
        const before = filesOf(dir);
        await tolerantly(random.pick(CALLS)(bundle, random));
        const after = filesOf(dir);
        replaced.push(...Object.keys(before).flatMap((path) => (after[path] === before[path] ? [] : before[path])));
      }
    }
    await converge(clones, random);
    for (const { bundle, editor, replaced } of people) {
      const known = await allVersions(bundle);
      expect(replaced.length).toBeGreaterThan(0);
      expect(replaced.filter((text) => !known.has(text))).toEqual([]);
      await checkNothingLost(bundle, editor);
    }
  },
);
