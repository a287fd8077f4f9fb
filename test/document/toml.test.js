import fc from 'fast-check';
import { getStaticTOMLValue, parseTOML } from 'toml-eslint-parser';
import { expect, test } from 'vitest';
import { withValues } from '../../src/document/header/fields.ts';
import { mergeDocuments } from '../../src/document/merge/document.ts';
import { patchDocument } from '../../src/document/patch.ts';
import { parseText } from '../support/documents.js';

const page = (header, body = 'Oak.\n') => `+++\n${header}\n+++\n${body}`;

const SAVED = page(`# A boat
title = 'Keel' # working name
weight = 1.10
date = 2031-05-17T09:15:00+02:00
tags = [
  # Materials
  "oak", # steamed
  "iron",
]
size = { beam = 2, hold.depth = 1 }
author.name = "Yard"
note = """
draft = true
"""

[params]
  yard = "north"

[[menu.main]]
name = "Home"

[[menu.main]]
name = "Boats" # second`);

test('a TOML header is read like YAML: a date, and a number that prints otherwise, are text', () => {
  expect(parseText(SAVED).fields).toEqual({
    title: 'Keel',
    weight: '1.10',
    date: '2031-05-17T09:15:00+02:00',
    tags: ['oak', 'iron'],
    size: { beam: 2, hold: { depth: 1 } },
    author: { name: 'Yard' },
    note: 'draft = true\n',
    params: { yard: 'north' },
    menu: { main: [{ name: 'Home' }, { name: 'Boats' }] },
  });
  expect(Object.keys(parseText(page('__proto__.x = 1\n[constructor]')).fields)).toEqual(['__proto__', 'constructor']);
});

test.each([
  [{ fields: [['title', 'Stem']] }, "'Keel'", "'Stem'"],
  [{ fields: [['date', '2032-01-01']] }, '2031-05-17T09:15:00+02:00', '2032-01-01'],
  [{ fields: [['draft', false]] }, '"""\n\n', '"""\ndraft = false\n\n'],
  [{ fields: [['params.slip way', 2]] }, '"north"\n', '"north"\n  "slip way" = 2\n'],
  [{ fields: [['author.mail', 'a@b']] }, '"""\n\n', '"""\nauthor.mail = "a@b"\n\n'],
  [{ fields: [['weight', undefined]] }, 'weight = 1.10\n', ''],
  [{ fields: [['params', undefined]] }, '[params]\n  yard = "north"\n', ''],
  [{ fields: [['menu.main', [{ name: 'Boats' }]]] }, '[[menu.main]]\nname = "Home"\n', ''],
  [
    { fields: [['menu.main', [{ name: 'Home' }, { name: 'Boats' }, { n: 3 }]]] },
    '# second\n',
    '# second\n[[menu.main]]\nn = 3\n',
  ],
  [{ addTags: ['tar'] }, '"iron",\n', '"iron",\n  "tar",\n'],
  [{ removeTags: ['iron'] }, '  "iron",\n', ''],
])('a patch changes only what it names: %j', (patch, old, replacement) => {
  for (const eol of ['\n', '\r\n']) {
    const saved = (text) => `\ufeff${text.replaceAll('\n', eol)}`;
    expect(patchDocument(saved(SAVED), patch).text).toBe(saved(SAVED.replace(old, replacement)));
  }
});

test.each([
  ['[]', ['a'], [], '["a"]'],
  ['["a","b"]', ['c'], ['a'], '["b","c"]'],
  ["[ 'a' ]", ['b'], [], "[ 'a', 'b' ]"],
  ['[ "a", "b", "c" ]', [], ['a'], '[ "b", "c" ]'],
  ['[\n  "a" # one\n]', ['b'], [], '[\n  "a", # one\n  "b"\n]'],
  ['"a, b"', ['c'], [], '"a, b, c"'],
])('the list %j keeps its style', (old, addTags, removeTags, wanted) => {
  expect(patchDocument(page(`tags = ${old}`), { addTags, removeTags }).text).toBe(page(`tags = ${wanted}`));
});

test('any patch gives a header that reads as the wanted fields', () => {
  const scalar = fc.oneof(
    fc.string({ unit: 'binary', maxLength: 6 }),
    fc.integer(),
    fc.boolean(),
    fc.constantFrom(0.5, 1e-7, "it's", '"""'),
  );
  const name = fc.constantFrom('a', 'name', 'x y', 'é', 'beam');
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 2 },
      scalar,
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(name, tie('value'), { maxKeys: 2, noNullPrototype: true }),
    ),
  }));
  const field = fc.constantFrom(
    'title',
    'tags',
    'size',
    'author',
    'params',
    'menu',
    'new',
    'size.beam',
    'size.hold',
    'author.name',
    'params.yard',
    'params.a.b',
    'menu.main',
    'menu.foot',
  );
  const patches = fc.array(fc.tuple(field, fc.option(value, { nil: undefined, freq: 3 })), {
    minLength: 1,
    maxLength: 4,
  });
  const property = fc.property(patches, (assignments) => {
    let text = SAVED;
    for (const assignment of assignments) {
      const before = parseText(text).fields;
      let wanted;
      try {
        wanted = withValues(before, [assignment]);
      } catch {
        continue;
      }
      text = patchDocument(text, { fields: [assignment] }).text;
      // Sheaf keeps these two as text.
      const others = { ...wanted, date: expect.any(Date), weight: 1.1 };
      expect(getStaticTOMLValue(parseTOML(parseText(text).header, { tomlVersion: '1.0' }))).toMatchObject(others);
      expect(parseText(text)).toMatchObject({ fields: wanted, body: 'Oak.\n' });
      expect(text).toContain('# A boat\n');
      expect(text).toContain('\nweight = 1.10\n');
    }
  });
  fc.assert(property, { seed: 13, numRuns: 1500 });
});

test('null, a fault and a header that is not closed are refused by name', () => {
  expect(() => patchDocument(SAVED, { fields: [['a', null]] })).toThrow(/cannot hold null/);
  expect(() => parseText(page('a = 1\nb = oak'))).toThrow(/not valid TOML on line 3/);
  expect(() => parseText('+++\na = 1\n---\n')).toThrow(/a line of \+\+\+/);
  expect(() => parseText(page(`a = ${'['.repeat(50_000)}${']'.repeat(50_000)}`))).toThrow(/64 levels/);
  expect(() => parseText(page(`a = [${'1,'.repeat(20_000)}]`))).toThrow(/10,000 nodes/);
});

const merge = (...texts) => {
  const [base, ours, theirs] = texts.map((text) => Buffer.from(text));
  return mergeDocuments({ base, ours, theirs });
};

test.each([
  ['neighbouring fields', 'a = 1\nb = 1', 'a = 2 # ours\nb = 1', 'a = 1\nb = 2', 'a = 2 # ours\nb = 2'],
  ['one list', 'tags = ["a"]', 'tags = ["a", "b"]', 'tags = ["a", "c"]', 'tags = ["a", "b", "c"]'],
  ['one field at two places', 'a = 1\nb = 1', 'n = 1\na = 1\nb = 1', 'a = 1\nb = 1\nn = 1', 'n = 1\na = 1\nb = 1'],
  ['a field and a table', 'a = 1', 'a = 1\n[t]\nx = 1', 'a = 1\nb = 2', 'a = 1\nb = 2\n[t]\nx = 1'],
  ['one new table', 'a = 1', 'a = 1\n[t]\nx = 1', 'a = 1\n[t]\ny = 2', 'a = 1\n[t]\nx = 1\ny = 2'],
])('TOML headers merge by field: %s', (_name, ...headers) => {
  const [base, ours, theirs, merged] = headers.map((header) => page(header));
  expect(merge(base, ours, theirs)).toEqual({ text: merged });
});

test('a field with two new values, or a header in two languages, is a conflict', () => {
  expect(merge(page('a = 1\nb = 1'), page('n = 1\na = 1\nb = 1'), page('a = 1\nb = 1\nn = 2'))).toEqual({
    conflicts: ['field n'],
  });
  expect(merge(page('a = 1'), '---\na: 1\n---\nOak.\n', page('a = 2'))).toHaveProperty('conflicts');
  expect(merge(page('a = 1'), '---\na: 1\n---\nOak.\n', page('a = 1', 'Elm.\n'))).toEqual({
    text: '---\na: 1\n---\nElm.\n',
  });
  expect(merge(page('a = 1'), 'Oak.\n', page('a = 1\nb = 2'))).toEqual({ text: page('b = 2') });
});
