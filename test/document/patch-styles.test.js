import { expect, test } from 'vitest';
import { parseText } from '../support/documents.js';
import { patchDocument, startsWithFrontmatter } from '../../src/document/patch.ts';

const patchText = (text, patch) => patchDocument(text, patch).text;
const withHeader = (header) => `---\n${header}\n---\n`;
const set = (name, value) => ({ fields: [[name, value]] });

test.each([
  ['a:   old   # why', set('a', 'new'), 'a:   new   # why'],
  ['a: "old"', set('a', 'new'), 'a: "new"'],
  ["a: 'old'", set('a', "it's"), "a: 'it''s'"],
  ['a: # why', set('a', 1), 'a: 1 # why'],
  ['a: !!str 1', set('a', 2), 'a: 2'],
  ['a: | # why\n  old\n\nb: 1', set('a', 'new'), 'a: new # why\n\nb: 1'],
  ['a: 1 # why\n     # and more', set('b', 'no'), 'a: 1 # why\n     # and more\nb: "no"'],
  ['a:\n    b: 1\nc: 2', set('a.d.e', 3), 'a:\n    b: 1\n    d: { e: 3 }\nc: 2'],
  ['a: # why\n  b: 1', set('a.b', undefined), 'a: {} # why'],
  ['a.b: 1', set('a.b', 2), 'a.b: 2'],
  ['a: |+\n  x\nb: 1\n\nc: 2', set('b', undefined), 'a: |+\n  x\nc: 2'],
  ['a: |\n  x\nb: 1\n  # note', set('b', undefined), 'a: |\n  x\n# note'],
  ['a: {{ date }}\nb: 1', set('b', 2), 'a: {{ date }}\nb: 2'],
  ['a: &x {b: 1}\nc:\n  <<: *x', set('c.b', 2), 'a: &x {b: 1}\nc:\n  <<: *x\n  b: 2'],
  ['a: &x 1\nc: *x', set('c', 2), 'a: &x 1\nc: 2'],
  ['? a\nb: 1', set('a', 2), '? a\n: 2\nb: 1'],
  ['? tags\n: - a\n  - b', { removeTags: ['a'] }, '? tags\n:\n  - b'],
  ['tags: a', { addTags: ['b'] }, 'tags: [a, b]'],
  ['tags: ["a"]', { addTags: ['b'] }, 'tags: ["a", "b"]'],
  ['tags: [ a, 007, c ]', { removeTags: ['a', 'c'] }, 'tags: [ 007 ]'],
  ['tags: [ a ]', { removeTags: ['a'] }, 'tags: []'],
  ['tags:\n# first\n- a # A\n- b # B', { removeTags: ['a'], addTags: ['c'] }, 'tags:\n# first\n- b # B\n- c'],
  ['tags: [\n  a, # A\n  b # B\n]', { addTags: ['c'] }, 'tags: [\n  a, # A\n  b, # B\n  c\n]'],
  ['tags: [\n  a, # A\n  b # B\n]', { removeTags: ['b'] }, 'tags: [\n  a # A\n]'],
])('%j with %j', (before, patch, after) => {
  expect(patchText(withHeader(before), patch)).toBe(withHeader(after));
});

test.each([
  ['a: &x 1\nb: *x', set('a', 2), /anchor/],
  ['a: &x {b: 1, d: 2}\nc:\n  <<: *x', set('c.b', undefined), /anchor/],
  ['a: 1', set('a.b', 2), /a is not a map/],
  ['a: 1', set('a..b', 2), /not a field name/],
])('%j refuses %j', (header, patch, message) => {
  expect(() => patchText(withHeader(header), patch)).toThrow(message);
});

test('removing a field under something that is no map changes nothing', () => {
  expect(patchText(withHeader('a: 1'), set('a.b', undefined))).toBe(withHeader('a: 1'));
});

test('a new header goes after the byte-order mark, with the line ending of the body', () => {
  expect(patchText('\ufeffText\r\n', set('a', 1))).toBe('\ufeff---\r\na: 1\r\n---\r\nText\r\n');
});

test.each(['---\nOne\n---\nTwo\n', '---\nOne\n'])('the body %j stays a body where there is no header', (body) => {
  expect(parseText(patchText('Old\n', { body }))).toMatchObject({ fields: {}, body });
});

test.each([
  ['---\ntitle: a\n---\n', true],
  ['\ufeff---\r\n# why\r\n"two words": a\r\n---\r\n', true],
  ['---\ntitle: a: b\n---\n', true],
  ['---\n\n# Slide\n\nText\n\n---\n', false],
  ['---\n# Slide\n---\n', false],
  ['Text\n---\na: b\n---\n', false],
])('whether %j is a whole document', (body, expected) => {
  expect(startsWithFrontmatter(body)).toBe(expected);
});
