// Three clones work at random while the branch is rewound, scrubbed, reverted and cherry-picked, and backups are
// restored. Each secret is written once. Everybody follows every hint, and then takes the careful way on.
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { temporaryFolder } from '../support/cli.js';
import { Clone, note, published, ROSTER } from './support.js';

const SEEDS = process.env.SHEAF_MODEL_SEEDS?.split(',').map(Number) ?? [1, 2];
const STEPS = 70;
const LEAVERS = ['first', 'second', 'third'];

class World {
  /** Keys that were purged, and that the branch does not have. */
  erased = new Set();
  /** Members whose removal was published, with a token that each clone had given them. */
  removed = new Set();
  tokens = [];
  backups = [];
  secrets = 0;
  seen = new Set();

  constructor(origin, clones) {
    Object.assign(this, { origin, clones });
  }

  /** Syncs to the end. After a rewrite it follows the branch, and a backup gives up what only it has. */
  async sync(clone) {
    let input = {};
    for (let attempt = 0; attempt < 6; attempt++) {
      const error = await clone.sync(input).then(
        () => undefined,
        (failure) => failure,
      );
      if (!error) return;
      await clone.cli.shell(error.help);
      this.expectNothingBack();
      this.seen.add(`${error.code} ${error.details.reason}`);
      input = await this.wayOn(clone, error);
    }
    throw new Error('the clone does not settle');
  }

  expectNothingBack() {
    expect(this.origin.paths().filter((path) => this.erased.has(path))).toEqual([]);
    expect([...this.removed].filter((name) => this.origin.text(ROSTER).includes(name))).toEqual([]);
  }

  async wayOn(clone, { code, details }) {
    if (details.reason === 'branch_rewritten') return { establish: true, join: true, drop: code === 'FORBIDDEN' };
    if (details.reason === 'restored_backup') {
      for (const key of details.preview.unpublished.keys) if (key.startsWith('secret')) await clone.delete(key);
      return { yes: true };
    }
    expect(code).toBe('CONFLICT');
    for (const { key, theirs } of details.conflicts)
      await clone.call('conflict.resolve', { key, theirs: true, expected_theirs: theirs ?? 'none' });
    return {};
  }

  /** A commit that only edits the shared page, so that undoing or repeating it asks for no secret and no member. */
  lastEdit() {
    return this.origin.git('show', '--name-only', '--format=', 'sheaf') === 'page.md' ? this.origin.tip() : undefined;
  }
}

const ACTIONS = {
  sync: (world, clone) => world.sync(clone),
  draft: (world, clone) => clone.put(`secret${++world.secrets}.md`, note(`hidden${world.secrets}\n`)),
  async edit(world, clone) {
    await world.sync(clone);
    await clone.call('doc.update', { id: 'page', append: `line ${++world.secrets}` });
    await world.sync(clone);
  },
  async purge(world, clone) {
    const key = (await clone.keys()).findLast((name) => name.startsWith('secret'));
    if (!key) return;
    await clone.call('purge', { doc_key: key, yes: true });
    await world.sync(clone);
    world.origin.squash();
    if (!world.origin.paths().includes(key)) world.erased.add(key);
  },
  async remove(world, clone) {
    const name = LEAVERS.find((each) => !world.removed.has(each));
    if (!name) return;
    await clone.call('member.remove', { name });
    await world.sync(clone);
    world.origin.squash();
    world.removed.add(name);
  },
  rewind({ origin }) {
    if (origin.git('rev-list', '--count', 'sheaf') !== '1') origin.git('branch', '-f', 'sheaf', 'sheaf~');
  },
  async revertAndPick(world, clone) {
    await ACTIONS.edit(world, clone);
    const [commit, page] = [world.lastEdit(), world.origin.text('page.md')];
    if (!commit) return;
    world.origin.inCheckout('revert', '--no-edit', commit);
    await world.sync(clone);
    world.origin.inCheckout('cherry-pick', commit);
    await clone.call('doc.update', { id: 'page', set: { round: ++world.secrets } });
    await world.sync(clone);
    expect(world.origin.text('page.md').split('---\n').at(-1)).toBe(page.split('---\n').at(-1));
  },
  async backUp(world, clone) {
    await ACTIONS.draft(world, clone);
    const out = join(temporaryFolder(), 'backup');
    await clone.call('backup', { out });
    world.backups.push([world.clones.indexOf(clone), out]);
  },
  async restore(world) {
    const [place, dir] = world.backups.shift() ?? [];
    if (dir) world.clones[place] = await Clone.open(dir);
  },
};

const step = fc.record({ who: fc.nat(2), action: fc.constantFrom('sync', 'sync', ...Object.keys(ACTIONS)) });

test.each(SEEDS)('nothing that was purged or removed comes back unasked (seed %i)', async (seed) => {
  const roles = Object.fromEntries(['ops', ...LEAVERS].map((name) => [name, 'admin']));
  const { origin, a } = await published({ 'page.md': note('start\n') }, roles);
  const world = new World(origin, [a, await Clone.of(origin.url), await Clone.of(origin.url)]);
  for (const [place, clone] of world.clones.entries())
    for (const member of LEAVERS) world.tokens.push({ place, ...(await clone.call('token.create', { member })) });

  for (const { who, action } of fc.sample(step, { seed, numRuns: STEPS, unbiased: true })) {
    await ACTIONS[action](world, world.clones[who]);
    world.expectNothingBack();
  }
  for (const clone of [...world.clones, ...world.clones]) await world.sync(clone);
  world.expectNothingBack();

  const paths = origin.paths().filter((path) => path !== ROSTER);
  for (const clone of world.clones) {
    expect(await clone.contents()).toEqual(Object.fromEntries(paths.map((path) => [path, origin.text(path)])));
    expect((await clone.call('verify')).problems).toEqual([]);
  }
  for (const { place, token } of world.tokens.filter(({ member }) => world.removed.has(member)))
    await expect(world.clones[place].with({ token })).rejects.toMatchObject({ code: 'AUTH_REQUIRED' });
  expect(world.erased.size * world.removed.size).toBeGreaterThan(0);
  expect([...world.seen]).toContain('FORBIDDEN branch_rewritten');
});
