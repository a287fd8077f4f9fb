import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import {
  formatRoster,
  hasAdmin,
  lowerRole,
  mergeRosters,
  parseMemberName,
  readStoredRoster,
  ROLES,
} from '../../src/document/roster.ts';
import { commandThatKeepsAnAdmin } from '../../src/git/roster-sync.ts';

const SEEDED = { seed: 20_310_409, numRuns: 1000 };
const NAMES = ['admin', 'ops', 'nightly'];
const role = fc.constantFrom(...ROLES);

/** A base, and two sides that have kept, changed, removed or added each member anew. */
const rosters = fc
  .tuple(
    ...NAMES.map(() => {
      const side = fc.option(fc.record({ role, anew: fc.boolean() }), { freq: 3 });
      return fc.record({ base: fc.option(role, { freq: 4 }), ours: side, theirs: side });
    }),
  )
  .map((plans) => {
    const side = (which) =>
      plans.flatMap((plan, at) => {
        const entry = which === 'base' ? plan.base && { role: plan.base } : plan[which];
        return entry
          ? [{ name: NAMES[at], role: entry.role, id: `${entry.anew || !plan.base ? which : 'base'}${at}` }]
          : [];
      });
    return ['base', 'ours', 'theirs'].map(side);
  });

const roles = (members) => Object.fromEntries(members.map(({ name, role }) => [name, role]));

test('a removal wins, then the lower role, whichever side merges', () => {
  const property = fc.property(rosters, ([base, ours, theirs]) => {
    const { members } = mergeRosters(base, ours, theirs);
    expect(roles(mergeRosters(base, theirs, ours).members)).toEqual(roles(members));
    expect(new Set(members.map(({ name }) => name)).size).toBe(members.length);
    for (const old of base) {
      const [a, b, merged] = [ours, theirs, members].map((side) => side.find(({ id }) => id === old.id)?.role);
      const changes = [a, b].filter((changed) => changed !== old.role);
      expect(merged).toBe(a && b ? changes.reduce(lowerRole, changes[0] ?? old.role) : undefined);
    }
    for (const { name, id } of [...ours, ...theirs])
      if (!id.startsWith('base')) expect(roles(members)).toHaveProperty(name);
  });
  fc.assert(property, SEEDED);
});

test('where no admin would be left, the suggested command always leaves one', () => {
  let blocked = 0;
  const property = fc.property(rosters, ([base, ours, theirs]) => {
    if (hasAdmin(mergeRosters(base, ours, theirs).members)) return;
    blocked++;
    const [, verb, name] = commandThatKeepsAnAdmin(ours, theirs);
    const present = ours.find((member) => member.name === name);
    expect(verb).toBe(present ? 'set-role' : 'add');
    const edited = [...ours.filter((member) => member !== present), { id: 'new', ...present, name, role: 'admin' }];
    expect(hasAdmin(mergeRosters(base, edited, theirs).members)).toBe(true);
  });
  fc.assert(property, SEEDED);
  expect(blocked).toBeGreaterThan(50);
});

test('any name reads back from the stored roster, also with a YAML parser', () => {
  const awkward = fc.constantFrom('007', 'no', 'a: b', 'a #b', '"', '\\', '*a', '東京', 'a\u2028b', 'a\ufeffb');
  const property = fc.property(fc.oneof(awkward, fc.string({ unit: 'grapheme', minLength: 1 })), (text) => {
    let name;
    try {
      name = parseMemberName(text);
    } catch {
      fc.pre(false);
    }
    const members = [{ name, role: 'admin', id: 'm1' }];
    expect(readStoredRoster(formatRoster(members))).toEqual(members);
    expect(parse(formatRoster(members).toString())).toEqual({ members });
  });
  fc.assert(property, { ...SEEDED, numRuns: 200 });
});
