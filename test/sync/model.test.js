// Three clones and a plain Git user work at random. Each edit puts a new word in one place, and so replaces only the
// word that its author saw there: every word that nobody replaced must be there in the end.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Clone, published, ROSTER } from './support.js';

const SEEDS = process.env.SHEAF_MODEL_SEEDS?.split(',').map(Number) ?? [1, 2];
const STEPS = 120;
const KEYS = ['a.md', 'b.md', 'deep/c.md', 'data.txt'];
const MEMBERS = ['ops', 'lead', 'nightly'];
const EMPTY = '---\ntype: Note\nfirst: one\nsecond: two\n---\nthird: three\nfourth: four\n';

const wordsIn = (text) => text?.match(/w\d+/g) ?? [];

/** Ends as undefined where the call fails with one of the codes. */
const tolerating = (call, ...codes) =>
  call.catch((error) => (codes.includes(error.code) ? undefined : Promise.reject(error)));

class Model {
  written = new Set();
  replaced = new Set();
  /** A resolution may bring back a word that the other side had replaced. */
  revived = new Set();
  edits = 0;
  resolutions = 0;

  edited(text, place) {
    return (text ?? EMPTY).replace(new RegExp(`${place}: .*`), `${place}: w${++this.edits}`);
  }

  acknowledge(before, after) {
    for (const word of wordsIn(after)) this.written.add(word);
    for (const word of wordsIn(before)) if (!wordsIn(after).includes(word)) this.replaced.add(word);
  }

  async resolve(clone, side) {
    for (const { key, base, ...versions } of (await clone.call('conflict.list')).conflicts) {
      const [ours, theirs] = await Promise.all([versions.ours, versions.theirs].map((at) => at && clone.text(key, at)));
      expect([versions.ours, versions.theirs], 'a false conflict').not.toContain(base);
      await clone.call('conflict.resolve', { key, [side]: true, expected_theirs: versions.theirs ?? 'none' });
      const [kept, dropped] = side === 'ours' ? [ours, theirs] : [theirs, ours];
      this.acknowledge(dropped, kept);
      for (const word of wordsIn(kept)) this.revived.add(word);
      this.resolutions++;
    }
  }
}

const step = fc.record({
  who: fc.nat(2),
  action: fc.constantFrom(
    ...['edit', 'edit', 'edit', 'edit', 'delete', 'shared', 'member', 'plain edit', 'plain delete'],
    ...['sync', 'sync', 'sync', 'sync', 'pull', 'resolve', 'resolve'],
  ),
  key: fc.constantFrom(...KEYS),
  place: fc.constantFrom('first', 'second', 'third', 'fourth'),
  side: fc.constantFrom('ours', 'theirs'),
  name: fc.constantFrom(...MEMBERS),
  role: fc.constantFrom('admin', 'writer', undefined),
});

async function take({ action, key, place, side, name, role }, clone, origin, model) {
  if (action === 'resolve') return model.resolve(clone, side);
  if (action === 'sync' || action === 'pull')
    return tolerating(clone.sync({ pull_only: action === 'pull' }), 'CONFLICT', 'LAST_ADMIN');
  if (action === 'member') {
    const verb = role === undefined ? 'remove' : name in (await clone.roles()) ? 'set-role' : 'add';
    return tolerating(clone.call(`member.${verb}`, { name, role }), 'LAST_ADMIN');
  }
  if (action.startsWith('plain')) {
    const before = origin.paths().includes(key) ? origin.text(key) : undefined;
    const after = action === 'plain edit' ? model.edited(before, place) : null;
    origin.commit({ [key]: after });
    return model.acknowledge(before, after);
  }
  const head = await tolerating(clone.call('pull', { doc_key: key }), 'NOT_FOUND');
  const before = head && Buffer.from(await head.bytes()).toString();
  const after = action === 'delete' ? undefined : model.edited(before, place);
  const input = { doc_key: key, content: after, expected_version: head?.version, shared: action === 'shared' };
  const refusals = input.shared ? ['STALE_HEAD', 'ALREADY_EXISTS', 'CONFLICT'] : [];
  if (await tolerating(clone.call(after ? 'promote' : 'delete', input), ...refusals)) model.acknowledge(before, after);
}

async function settle(clone, model) {
  for (let attempt = 0; attempt < 4; attempt++) {
    const error = await clone.sync().then(
      () => undefined,
      (failure) => failure,
    );
    if (!error) return;
    if (error.code === 'LAST_ADMIN') expect((await clone.cli.shell(error.help)).status).toBe(0);
    else expect(error.code).toBe('CONFLICT');
    await model.resolve(clone, 'theirs');
  }
  throw new Error('the clone does not settle');
}

test.each(SEEDS)('clones converge, lose no edit, revive nothing and keep an admin (seed %i)', async (seed) => {
  const { origin, a } = await published(Object.fromEntries(KEYS.map((key) => [key, EMPTY])), {
    ops: 'admin',
    lead: 'admin',
  });
  const clones = [a, await Clone.of(origin.url), await Clone.of(origin.url)];
  const model = new Model();
  for (const next of fc.sample(step, { seed, numRuns: STEPS, unbiased: true })) {
    await take(next, clones[next.who], origin, model);
    expect(Object.values(await clones[next.who].roles())).toContain('admin');
  }
  for (const clone of [...clones, ...clones]) await settle(clone, model);

  const paths = origin.paths().filter((path) => path !== ROSTER);
  const branch = Object.fromEntries(paths.map((path) => [path, origin.text(path)]));
  for (const clone of clones) {
    expect(await clone.contents()).toEqual(branch);
    expect(await clone.call('member.list')).toEqual(await a.call('member.list'));
    expect((await clone.call('verify')).problems).toEqual([]);
  }
  const present = Object.values(branch).flatMap(wordsIn);
  expect([...model.written].filter((word) => !model.replaced.has(word) && !present.includes(word))).toEqual([]);
  expect(present.filter((word) => model.replaced.has(word) && !model.revived.has(word))).toEqual([]);
  expect(model.resolutions).toBeGreaterThan(0);
});
