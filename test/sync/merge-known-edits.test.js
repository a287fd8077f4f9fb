import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { mergeDocuments } from '../../src/document/merge/document.ts';
import { moveAndEdit, severalEditsInPlace, SHAPES, SPACED_SHAPES, twoEdits } from './known-edits.js';

const SEEDED = { seed: 20_270_102, numRuns: Number(process.env.SHEAF_MERGE_RUNS ?? 600), unbiased: true };

/** The merged text in each order, or undefined for a conflict. */
function mergeBothWays(spell, sides) {
  const [base, ours, theirs] = [sides.base, sides.ours, sides.theirs].map((items) => Buffer.from(spell(items)));
  return [mergeDocuments({ base, ours, theirs }).text, mergeDocuments({ base, ours: theirs, theirs: ours }).text];
}

function expectRightOrConflict(spell, cases, compared = (text) => text) {
  let merged = 0;
  const property = fc.property(cases, (sides) => {
    for (const text of mergeBothWays(spell, sides)) {
      if (text === undefined) continue;
      expect(compared(text)).toBe(compared(spell(sides.both)));
      merged++;
    }
  });
  fc.assert(property, SEEDED);
  expect(merged).toBeGreaterThan(SEEDED.numRuns / 2);
}

describe.each(Object.entries({ ...SHAPES, ...SPACED_SHAPES }))('%s', (name, spell) => {
  test('with many repeats, two edits give the known result or a conflict', () => {
    // Beside a line that was added or removed, nothing says which of its repeats a new blank line follows.
    const compared =
      name === 'a blank line that is part of the value' ? (text) => text.replace(/\n+/g, '\n') : undefined;
    expectRightOrConflict(spell, twoEdits(true), compared);
  });

  test('so do several values that each side changes in place', () => {
    expectRightOrConflict(spell, severalEditsInPlace);
  });

  test('so do a moved value and an edit to another', () => {
    expectRightOrConflict(spell, moveAndEdit);
  });

  if (name in SPACED_SHAPES) return;
  test('with no repeats, edits to different places always merge', () => {
    const property = fc.property(twoEdits(false), (sides) => {
      expect(mergeBothWays(spell, sides)).toEqual([spell(sides.both), spell(sides.both)]);
    });
    fc.assert(property, SEEDED);
  });
});

test('in a map, edits to different fields always merge, however alike their values are', () => {
  const spell = (values) => `---\nmap:\n${values.map((value, at) => `  field${at}: ${value}\n`).join('')}---\n`;
  const property = fc.property(severalEditsInPlace, (sides) => {
    expect(mergeBothWays(spell, sides)).toEqual([spell(sides.both), spell(sides.both)]);
  });
  fc.assert(property, SEEDED);
});

test('a long text is as careful as a short one', () => {
  const base = Array.from({ length: 3000 }, (_, at) => (at % 1000 === 0 ? 10 + at : 0));
  const spell = SHAPES['a checklist'];
  const apart = { base, ours: base.with(500, 1), theirs: base.toSpliced(1500, 1) };
  expect(mergeBothWays(spell, apart)).toEqual(Array(2).fill(spell(apart.theirs.with(500, 1))));
  expect(mergeBothWays(spell, { ...apart, theirs: base.toSpliced(100, 1) })).toEqual([undefined, undefined]);
});

describe('where a position or a parent is the meaning', () => {
  const field = (list) => `---\nrange: ${JSON.stringify(list)}\n---\n`;
  const lines = (text) => `${text.split('|').join('\n')}\n`;

  test.each([
    [field, [1, 5], [5, 9], [1, 8]],
    [field, [1, 2, 3], [2, 5, 3], [1, 7, 3]],
    [field, ['mon', 'wed'], ['wed', 'fri'], ['mon', 'thu']],
    [lines, '## Public|p|## Private|s1|## End', '## Public|p|## End', '## Public|p|## Private|s1|s2|## End'],
    [lines, '# A|a|# B|b|# C|c|# D', '# B|b|# C|c|# A|a|# D', '# A|a|more|# B|b|# C|c|# D'],
    [lines, 'dose|dose|dose||end', 'dose|dose||end', 'dose|dose|done||end'],
    [lines, 'x||y||w||z', 'y||w||z||x', 'y||w||z'],
    [lines, '0|1||0|0|1||0', '1||0|0|1||0|1|', '0|1||1||0|1||0'],
    [lines, 'a||b||c', 'a||new||b||c', 'a||new|b||c'],
    [lines, '- a|- b|  - b1|- c', '- a|- c', '- a|- b|  - b1|  - b2|- c'],
  ])('an edit that would land elsewhere conflicts (%#)', (spell, base, ours, theirs) => {
    expect(mergeBothWays(spell, { base, ours, theirs })).toEqual([undefined, undefined]);
  });

  test('a new section may follow one that is removed, and a line one that is renamed', () => {
    const base = '# A|a|# B|# C';
    for (const [ours, theirs, both] of [
      ['# B|# C', '# A|a|# New|# B|# C', '# New|# B|# C'],
      ['# A|a|# Renamed|# C', '# A|a|# B|b|# C', '# A|a|# Renamed|b|# C'],
    ])
      expect(mergeBothWays(lines, { base, ours, theirs })).toEqual([lines(both), lines(both)]);
  });
});
