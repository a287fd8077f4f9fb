// Pairs of edits to known places of generated documents, so that the right merge is known.
import fc from 'fast-check';

const header = (yaml) => `---\n${yaml}---\nbody\n`;
const lines = (items, spell) => items.map((item) => `${spell(item)}\n`).join('');

/** Ways to write a sequence of values as a document. */
export const SHAPES = {
  'a list in brackets': (items) => header(`list: [${items.join(', ')}]\n`),
  'a list of lines': (items) => header(`list:\n${lines(items, (item) => `  - ${item}`)}`),
  'a list of records': (items) => header(`steps:\n${lines(items, (item) => `  - run: ${item}\n    twice: false`)}`),
  'a table': (items) => `| a | b |\n| - | - |\n${lines(items, (item) => `| ${item} | 0 |`)}`,
  'a checklist': (items) => lines(items, (item) => `- [${item % 2 ? 'x' : ' '}] dose ${item >> 1}`),
  paragraphs: (items) => lines(items, (item) => `Text ${item}.\n`),
};

const edit = fc.record({ action: fc.constantFrom('replace', 'insert', 'remove'), at: fc.nat(), value: fc.nat(3) });

function applied(base, edits) {
  const places = base.map((item) => ({ before: [], item: [item] })).concat({ before: [], item: [] });
  for (const { action, at, value } of edits) {
    if (action === 'insert') places[at].before = [value];
    else places[at].item = action === 'remove' ? [] : [value];
  }
  return places.flatMap(({ before, item }) => [...before, ...item]);
}

/** `{ base, ours, theirs, both }`, each a list of numbers. Without `repeats`, no number is there twice. */
export function twoEdits(repeats) {
  return fc
    .tuple(fc.array(fc.nat(2), { minLength: 3, maxLength: 12 }), edit, edit)
    .map(([values, ...edits]) => {
      const base = repeats ? values : values.map((_, at) => at);
      const [a, b] = edits.map(({ action, at, value }, side) => ({
        action,
        at: at % (base.length + Number(action === 'insert')),
        value: repeats ? value : 100 + side,
      }));
      const samePlace = a.at === b.at && (a.action === 'insert') === (b.action === 'insert');
      return { samePlace, base, ours: applied(base, [a]), theirs: applied(base, [b]), both: applied(base, [a, b]) };
    })
    .filter(({ samePlace, ours, theirs }) => !samePlace && String(ours) !== String(theirs));
}

/** The same, where each side changes several values in place. */
export const severalEditsInPlace = fc
  .array(fc.record({ old: fc.nat(1), by: fc.constantFrom('ours', 'theirs', '', '', '') }), {
    minLength: 3,
    maxLength: 12,
  })
  .map((places) => {
    const after = (...editors) => places.map(({ old, by }) => (editors.includes(by) ? 1 - old : old));
    return { base: after(), ours: after('ours'), theirs: after('theirs'), both: after('ours', 'theirs') };
  });

/** Ways to write values in which lines repeat, and blank lines follow some of the repeats. */
export const SPACED_SHAPES = {
  'a blank line that is part of the value': (items) =>
    lines(items, (item) => `dose ${item >> 1}${item % 2 ? '\n' : ''}`),
  'paragraphs that end alike': (items) => lines(items, (item) => `Step ${item}\nDone.\n`),
  'gaps of several sizes': (items) => lines(items, (item) => `Text ${item}.${'\n'.repeat(item % 3)}`),
};

/** One side moves a value, and the other changes or removes another. The values differ, so each can be followed. */
export const moveAndEdit = fc
  .record({
    length: fc.integer({ min: 3, max: 12 }),
    picks: fc.tuple(fc.nat(), fc.nat(), fc.nat()),
    removes: fc.boolean(),
  })
  .map(({ length, picks, removes }) => {
    const base = Array.from({ length }, (_, at) => at);
    const [from, to, edited] = picks.map((pick) => pick % length);
    const moved = base.toSpliced(from, 1).toSpliced(to, 0, from);
    const withEdit = (items) => items.flatMap((item) => (item !== edited ? item : removes ? [] : 100));
    return {
      isApart: from !== to && from !== edited,
      base,
      ours: moved,
      theirs: withEdit(base),
      both: withEdit(moved),
    };
  })
  .filter(({ isApart }) => isApart);
