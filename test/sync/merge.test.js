import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseText } from '../support/documents.js';
import { mergeDocuments } from '../../src/document/merge/document.ts';

const merge = (base, ours, theirs) =>
  mergeDocuments({ base: Buffer.from(base), ours: Buffer.from(ours), theirs: Buffer.from(theirs) });
const header = (lines) => `---\n${lines}\n---\nbody\n`;
const SEEDED = { seed: 20_310_409, numRuns: 300 };

describe('frontmatter', () => {
  test.each([
    ['neighbouring fields', 'a: 1\nb: 007', 'a: "2" # why\nb: 007', 'a: 1\nb: 0xFF', 'a: "2" # why\nb: 0xFF'],
    ['new fields', 'a: 1', 'a: 1\nb: 1.10', 'a: 1\nc: 3', 'a: 1\nb: 1.10\nc: 3'],
    ['a removal beside an edit', 'a: 1\nb: 2', 'b: 2', 'a: 1\nb: 3', 'b: 3'],
    ['an edit and a comment on it', 'a: 1', 'a: 2', 'a: 1 # why', 'a: 2 # why'],
    ['an edit and a new order', 'a: 1\nb: 2', 'a: 3\nb: 2', 'b: 2\na: 1', 'b: 2\na: 3'],
    ['tags in brackets', 'tags: [a, "b"]', 'tags: ["b", c]', 'tags: [a, "b", d]', 'tags: ["b", c, d]'],
    ['one tag replaced twice', 'tags: [a]', 'tags: [b]', 'tags: [c]', 'tags: [b, c]'],
    ['the same new tag', 'tags: [a]', 'tags: [a, b]', 'tags: [a, b, c]', 'tags: [a, b, c]'],
    ['the first tags', 'a: 1', 'a: 1\ntags: [x]', 'a: 1\ntags: [z]', 'a: 1\ntags: [x, z]'],
    [
      'a list with comments from both',
      'tags:\n  - a # first\n  - b',
      'tags:\n  - z # ours\n  - a # first\n  - b',
      'tags:\n  - a # first\n  - b\n  - c # theirs',
      'tags:\n  - z # ours\n  - a # first\n  - b\n  - c # theirs',
    ],
    [
      'a map with comments from both',
      'm:\n  a: 1\n  b: 2',
      'm:\n  a: 007 # ours\n  b: 2',
      "m:\n  a: 1\n  b: 'x' # theirs",
      "m:\n  a: 007 # ours\n  b: 'x' # theirs",
    ],
    ['a map in braces', 'm: {a: 1, b: 2}', 'm: {a: 3, b: 2}', 'm: {a: 1, b: 4}', 'm: {a: 3, b: 4}'],
    ['a header in braces', '{a: 1, b: 2}', '{a: 3, b: 2}', '{a: 1, b: 4}', '{a: 3, b: 4}'],
    ['an anchor', 'a: &x 1\nb: *x\nc: 1', 'a: &x 2\nb: *x\nc: 1', 'a: &x 1\nb: *x\nc: 2', 'a: &x 2\nb: *x\nc: 2'],
    ['different items of a list', 'range: [1, 5]', 'range: [3, 5]', 'range: [1, 8]', 'range: [3, 8]'],
    ['numbers as they are spelled', 'v: [1.10, 007]', 'v: [1.20, 007]', 'v: [1.10, 008]', 'v: [1.20, 008]'],
    [
      'different records',
      ...[
        ['a', 'b'],
        ['A', 'b'],
        ['a', 'B'],
        ['A', 'B'],
      ].map(([x, y]) => `steps: [{run: ${x}}, {run: ${y}}]`),
    ],
    [
      'different fields of one record',
      ...[
        [1, 2],
        [3, 2],
        [1, 4],
        [3, 4],
      ].map(([x, y]) => `l:\n  - a: ${x}\n    b: ${y}`),
    ],
    ['additions to a list', 'depends_on: [a]', 'depends_on: [a, b]', 'depends_on: [a, c]', 'depends_on: [a, b, c]'],
    ['tags in one text', 'tags: a, b', 'tags: a, b, c', 'tags: b, d', 'tags: b, c, d'],
    ['additions that overlap', 'l: [a]', 'l: [a, b, c]', 'l: [a, b, d]', 'l: [a, b, c, d]'],
    ['additions to a list that is new', 'a: 1', 'a: 1\nl: [b]', 'a: 1\nl: [c]', 'a: 1\nl: [b, c]'],
    ['an addition between removals', 'l: [a, b, c]', 'l: [c]', 'l: [a, x, b, c]', 'l: [x, c]'],
    ['an addition and a new order', 'l: [a, b, c]', 'l: [b, a, c]', 'l: [a, b, c, d]', 'l: [b, a, c, d]'],
    ['a record removed by both', 'l: [{a: 1}, x, y]', 'l: [x, y]', 'l: [x]', 'l: [x]'],
  ])('merges %s', (_name, base, ours, theirs, merged) => {
    expect(merge(...[base, ours, theirs].map(header))).toEqual({ text: header(merged) });
  });

  test.each([
    ['one field', 'a: 1', 'a: 2', 'a: 3'],
    ['an edit and a removal', 'a: 1\nb: 1', 'a: 2\nb: 1', 'b: 1'],
    ['one record of a list', 'l: [{a: 1}]', 'l: [{a: 2}]', 'l: [{a: 3}]'],
    ['a record and its removal', 'l: [{a: 1}]', 'l: [{a: 2}]', 'l: []'],
    ['one item of a list', 'range: [1, 9]', 'range: [2, 9]', 'range: [3, 9]'],
    ['the order of a list', 'steps: [a, b, c]', 'steps: [b, a, c]', 'steps: [a, c, b]'],
    ['a run of equal items', 'done: [false, false, false]', 'done: [true, false, false]', 'done: [false, false, true]'],
    ['a new list of numbers', 'a: 1', 'a: 1\nrange: [1, 5]', 'a: 1\nrange: [3, 8]'],
    ['the place of a new item', 'l: [a, b]', 'l: [x, a, b]', 'l: [a, b, x]'],
    ['an item that is moved and removed', 'l: [a, b, c, d]', 'l: [b, c, d, a]', 'l: [b, c, d]'],
    ['one comment', '# a\nb: 1', '# ours\nb: 1', '# theirs\nb: 1'],
    ['a header that cannot be read', 'a: 1\nb: 1', 'a: x: y\nb: 1', 'a: 1\nb: 2'],
  ])('different changes to %s conflict', (_name, base, ours, theirs) => {
    for (const sides of [
      [base, ours, theirs],
      [base, theirs, ours],
    ])
      expect(merge(...sides.map(header))).toHaveProperty('conflicts');
  });
});

describe('the body', () => {
  test.each([
    ['neighbouring lines', 'a\nb\n', 'A\nb\n', 'a\nB\n', 'A\nB\n'],
    ['a last line with no ending', 'a\nb', 'A\nb', 'a\nb\nc', 'A\nb\nc'],
    ['an edited last line with no ending, and a line after it', 'a\n', 'b', 'a\nc\n', 'b\nc\n'],
    ['neighbouring paragraphs', 'a\n\nb\n\nc\n', 'a\n\nB\n\nc\n', 'a\n\nb\n\nC\n', 'a\n\nB\n\nC\n'],
    ['a moved line and an edit', 'a\nb\nc\nd\n', 'b\nc\nd\na\n', 'a\nb\nC\nd\n', 'b\nC\nd\na\n'],
    ['removals that overlap', 'a\nb\nc\nd\n', 'c\nd\n', 'a\nd\n', 'd\n'],
    ['an entry that starts with the other', 'a\n', 'a\nb\n', 'a\nb\nc\n', 'a\nb\nc\n'],
    ['a new header', 'a\n', '---\nb: 1\n---\na\n', 'A\n', '---\nb: 1\n---\nA\n'],
    ['under a broken header', ...['a\nb\n', 'A\nb\n', 'a\nB\n', 'A\nB\n'].map((body) => `---\nx: y: z\n---\n${body}`)],
  ])('merges %s', (_name, base, ours, theirs, text) => {
    expect([merge(base, ours, theirs), merge(base, theirs, ours)]).toEqual([{ text }, { text }]);
  });

  test.each([
    ['one line', 'a\n', 'b\n', 'c\n'],
    ['an edit and a removal', 'a\nb\n', 'a\nB\n', 'a\n'],
    ['two additions in one place', 'a\nz\n', 'a\nb\nz\n', 'a\nc\nz\n'],
    ['two ticks among equal lines', ...['    ', 'x   ', '  x '].map((ticks) => ticks.replace(/./g, '- [$&] dose\n'))],
    ['a line that is moved to two places', 'a\nb\nc\nd\ne\n', 'b\nc\na\nd\ne\n', 'b\nc\nd\ne\na\n'],
    ['a line that would be added twice', 'a\nz\n', 'A\nb\nz\n', 'a\nb\nz\n'],
    ['a merge that would open a header', 'a\n---\nb\n', '---\nb\n---\n', 'a\n---\nB\n'],
    ['text that is not UTF-8', 'a\nb\nc\n', 'A\nb\nc\n', Buffer.from('a\nb\n\xe9\n', 'latin1')],
  ])('%s is a conflict', (_name, ...sides) => {
    expect(merge(...sides)).toHaveProperty('conflicts');
  });
});

describe('a log keeps both entries, theirs first', () => {
  test.each([
    ['lines', 'a\n', 'b\n', 'c\n', 'a\nc\nb\n'],
    ['with no final line ending', 'a', '\nentry 1', '\nentry 12', 'a\nentry 12\nentry 1'],
    ['with CRLF', 'a\r\nb', '\r\nc', '\r\nd', 'a\r\nb\r\nd\r\nc'],
    ['in an empty body', '', 'b\n', 'c\n', 'c\nb\n'],
    ['entries that end alike', '# 1\nok\n\n', '# 2\nok\n\n', '# 3\nok\n\n', '# 1\nok\n\n# 3\nok\n\n# 2\nok\n\n'],
  ])('%s', (_name, base, ours, theirs, text) => {
    expect(merge(base, base + ours, base + theirs)).toEqual({ text });
  });
});

describe('properties', () => {
  const FIELD_STYLES = [
    (name, value) => `${name}: ${value}\n`,
    (name, value) => `${name}:   '${value}'  # on ${value}\n`,
    (name, value) => `# above ${value}\n"${name}": 007${value}\n`,
    (name, value) => `${name}: |\n  ${value}\n  é 東京\n`,
    (name, value) => `${name}: [${value},   x]\n`,
    (name, value) => `${name}:\n    inner: ${value} # in ${value}\n`,
  ];
  const edit = fc.record({
    by: fc.constantFrom('ours', 'theirs', 'nobody'),
    action: fc.constantFrom('edit', 'remove'),
  });
  const field = fc.record({ edit, style: fc.constantFrom(...FIELD_STYLES), added: fc.boolean() });

  test('edits to different fields and lines give exactly both edits, and every other byte stays', () => {
    const shape = [fc.array(field, { maxLength: 6 }), fc.array(edit, { maxLength: 8 }), fc.boolean(), fc.boolean()];
    const property = fc.property(...shape, (fields, lines, crlf, bom) => {
      const version = (...editors) => {
        const pick = ({ by, action }, old, edited) => (editors.includes(by) ? (action === 'edit' ? edited : '') : old);
        const yaml = fields.map(({ edit, style, added }, at) => {
          const block = pick(edit, added ? '' : style(`f${at}`, `old${at}`), style(`f${at}`, `new${at}`));
          return `${block}kept${at}: 1.10\n`;
        });
        const body = lines.map((line, at) => pick(line, `old ${at}\n`, `new ${at}\n`));
        return `${bom ? '\ufeff' : ''}---\n${yaml.join('')}---\n${body.join('')}`.replaceAll(
          '\n',
          crlf ? '\r\n' : '\n',
        );
      };
      expect(merge(version(), version('ours'), version('theirs'))).toEqual({ text: version('ours', 'theirs') });
    });
    fc.assert(property, SEEDED);
  });

  test('tags merge item by item, in either style, and keep the comments of those that stay', () => {
    const tags = fc.shuffledSubarray([...'abcdef'], { minLength: 1 });
    const property = fc.property(tags, tags, tags, fc.boolean(), (base, ours, theirs, block) => {
      const commented = (tag) => `\r\n  - ${tag}${base.includes(tag) ? ` # about ${tag}` : ''}`;
      const spell = (list) => (block ? list.map(commented).join('') : ` [${list.join(', ')}]`);
      const { text } = merge(...[base, ours, theirs].map((list) => `---\r\ntags:${spell(list)}\r\nz: 007\r\n---\r\n`));
      const stays = (tag) => !base.includes(tag) || (ours.includes(tag) && theirs.includes(tag));
      const wanted = [...new Set([...ours, ...theirs])].filter(stays);
      expect((parseText(text).fields.tags ?? []).toSorted()).toEqual(wanted.sort());
      expect(text).not.toMatch(/[^\r]\n/);
      expect(text).toContain('\r\nz: 007\r\n');
      if (block) for (const tag of wanted) expect(text).toContain(commented(tag));
    });
    fc.assert(property, SEEDED);
  });

  test('whatever the edits, a merge keeps each new line and brings no removed line back', () => {
    const edits = fc.array(fc.record({ at: fc.nat(12), removes: fc.nat(2), adds: fc.nat(2) }), { maxLength: 3 });
    const base = Array.from({ length: 12 }, (_, at) => (at % 3 === 2 ? '' : `line ${at}`));
    const apply = (side, changes) =>
      changes.reduce(
        (lines, { at, removes, adds }, number) =>
          lines.toSpliced(at, removes, ...Array.from({ length: adds }, (_, line) => `${side} ${number} ${line}`)),
        base,
      );
    let merges = 0;
    const property = fc.property(edits, edits, (ourEdits, theirEdits) => {
      const [ours, theirs] = [apply('ours', ourEdits), apply('theirs', theirEdits)];
      const { text } = merge(...[base, ours, theirs].map((lines) => `${lines.join('\n')}\n`));
      if (text === undefined) return;
      merges++;
      const stays = (line) => line !== '' && (!base.includes(line) || (ours.includes(line) && theirs.includes(line)));
      expect(text.split('\n').filter(Boolean).sort()).toEqual([...new Set([...ours, ...theirs])].filter(stays).sort());
    });
    fc.assert(property, SEEDED);
    expect(merges).toBeGreaterThan(SEEDED.numRuns / 3);
  });
});
