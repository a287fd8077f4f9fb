import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { mergeDocuments } from '../../src/document/merge/document.ts';
import { severalEditsInPlace, SHAPES, twoEdits } from './known-edits.js';

const SEEDED = { seed: 20_270_102, numRuns: Number(process.env.SHEAF_MERGE_RUNS ?? 600), unbiased: true };

/** The merged text in each order, or undefined for a conflict. */
function mergeBothWays(spell, sides) {
  const [base, ours, theirs] = [sides.base, sides.ours, sides.theirs].map((items) => Buffer.from(spell(items)));
  return [mergeDocuments({ base, ours, theirs }).text, mergeDocuments({ base, ours: theirs, theirs: ours }).text];
}

function expectRightOrConflict(spell, cases) {
  let merged = 0;
  const property = fc.property(cases, (sides) => {
    for (const text of mergeBothWays(spell, sides)) {
      if (text === undefined) continue;
      expect(text).toBe(spell(sides.both));
      merged++;
    }
  });
  fc.assert(property, SEEDED);
  expect(merged).toBeGreaterThan(SEEDED.numRuns / 2);
}

describe.each(Object.entries(SHAPES))('%s', (name, spell) => {
  test('with many repeats, two edits give the known result or a conflict', () => {
    expectRightOrConflict(spell, twoEdits(true));
  });

  test('so do several values that each side changes in place', () => {
    expectRightOrConflict(spell, severalEditsInPlace);
  });

  // The blank lines between paragraphs are repeats.
  if (name === 'paragraphs') return;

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
