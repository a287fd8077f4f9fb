import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseText } from '../support/documents.js';
import { foldCase, parseId, parseKey, idOf } from '../../src/document/keys.ts';
import { patchDocument } from '../../src/document/patch.ts';
import { indexRows } from '../../src/store/index/rows.ts';
import { anyValue, savedDocument } from './saved-documents.js';

const patchText = (text, patch) => patchDocument(text, patch).text;
const SETTINGS = { seed: 7, numRuns: Number(process.env.SHEAF_TEST_RUNS ?? 1000) };
const withHeader = (header) => `---\n${header}\n---\n`;
const piecesOf = (...pieces) => fc.array(fc.constantFrom(...pieces), { maxLength: 14 }).map((all) => all.join(''));

/** The result, or the error, which must have one of these codes. */
function attempt(work, ...codes) {
  try {
    return { result: work() };
  } catch (error) {
    if (!codes.includes(error.code)) throw error;
    return { error };
  }
}

describe('generated input gives a result or a coded error', () => {
  test('keys', () => {
    const path = piecesOf(
      ...'/.\\ a\0\n:é',
      '..',
      './',
      '.git',
      '.Sheaf',
      '.md',
      '.MD',
      'e\u0301',
      '\u200c',
      'x'.repeat(200),
    );
    const property = fc.property(fc.oneof(path, fc.string({ unit: 'binary' })), (typed) => {
      const { result: key } = attempt(() => parseKey(typed), 'USAGE', 'FORBIDDEN');
      if (key === undefined) return;
      expect(parseKey(key)).toBe(key);
      expect(key).not.toMatch(/(?:^|\/)(?:\.{0,2}|\.git|\.sheaf[^/]*)(?:\/|$)|[\\\0\n]/i);
      expect(foldCase(foldCase(key))).toBe(foldCase(key));
      if (key.endsWith('.md')) expect(parseId(idOf(key))).toBe(key);
    });
    fc.assert(property, SETTINGS);
  });

  const noise = piecesOf(
    ...'\n\n  \t\r:-?,[]{}#|>"\'',
    'a: ',
    'b:',
    '\nb: ',
    '&x ',
    '*x',
    '!t ',
    '<<: ',
    '- ',
    'tags: ',
    'a',
  );
  const damaged = fc
    .tuple(savedDocument, fc.nat(), fc.nat(3), noise)
    .map(
      ([{ text }, at, cut, extra]) =>
        text.slice(0, at % text.length) + extra.slice(0, 3) + text.slice((at % text.length) + cut),
    );

  test('frontmatter, and a patch of whatever can be read', () => {
    const documents = fc.oneof(noise.map(withHeader), damaged);
    const change = fc.tuple(
      fc.constantFrom('a', 'b', 'tags', 'type'),
      fc.option(anyValue, { nil: undefined, freq: 3 }),
    );
    const property = fc.property(documents, change, (text, [name, value]) => {
      const { result: before, error } = attempt(() => parseText(text), 'USAGE');
      if (error) return void expect(error.details.line).toBeGreaterThan(0);
      const { result: patched } = attempt(() => patchText(text, { fields: [[name, value]] }), 'USAGE');
      if (patched === undefined) return;
      expect(parseText(patched).fields).toEqual({ ...before.fields, [name]: value });
      expect(parseText(patched).body).toBe(before.body);
    });
    fc.assert(property, SETTINGS);
  });
});

describe('limits of frontmatter', () => {
  const nested = (depth) => `a: ${'['.repeat(depth - 1)}${']'.repeat(depth - 1)}`;
  const items = (count) => `a: [${'x,'.repeat(count)}]`;
  const doubling = Array.from({ length: 40 }, (_, at) => `k${at + 1}: &k${at + 1} [*k${at}, *k${at}]`).join('\n');

  test.each([
    ['frontmatter_bytes', `a: ${'é'.repeat(128 * 1024)}`],
    ['frontmatter_depth', nested(65)],
    ['frontmatter_depth', nested(20_000)],
    ['frontmatter_depth', `a: {${'a: b: '.repeat(9_000)}}`],
    ['frontmatter_nodes', items(10_000)],
    ['frontmatter_nodes', `k0: &k0 x\n${doubling}`],
    ['frontmatter_expanded', `a: &a ${'x'.repeat(100_000)}\nb: [${'*a,'.repeat(100)}]`],
  ])('%s is named (case %#)', (limit, header) => {
    expect(attempt(() => parseText(withHeader(header)), 'USAGE').error.details.limit).toBe(limit);
  });

  test('a header at each limit is read', () => {
    for (const header of [`a: ${'x'.repeat(256 * 1024 - 4)}`, nested(64), items(9_990)])
      expect(parseText(withHeader(header)).fields).toHaveProperty('a');
  });

  test('a no-break space is named as the cause', () => {
    expect(() => parseText(withHeader('a: 1\nb:\u00a02'))).toThrow(/line 3.*no-break space/);
  });

  test('an alias of its own container is refused', () => {
    expect(() => parseText(withHeader('a: &a [*a]'))).toThrow(/cycle/);
  });

  test('maps nested as keys are named by their text, which does not grow', () => {
    expect(JSON.stringify(parseText(withHeader(`${'? '.repeat(50)}"a"`)).fields).length).toBeLessThan(200);
  });

  test('a long name over a long list does not multiply in the index', () => {
    const bytes = Buffer.from(withHeader(`? ${'k'.repeat(90_000)}\n: [${'x,'.repeat(9_000)}]`));
    const { fields } = indexRows([{ key: 'a.md', bytes }]);
    expect(fields.reduce((size, { name }) => size + name.length, 0)).toBeLessThan(10_000_000);
  });

  test('thousands of fields and tags change in one patch', () => {
    const names = Array.from({ length: 4_000 }, (_, at) => `f${at}`);
    const { fields } = parseText(patchText('', { fields: names.map((name) => [name, 1]), addTags: names }));
    expect(Object.keys(fields)).toEqual([...names, 'tags']);
    expect(fields.tags).toEqual(names);
  });

  test('a value past the limit is refused, whatever it looks like', () => {
    expect(() => patchText('', { fields: [['a', `${'1:'.repeat(4_000_000)}x`]] })).toThrow(/256 KiB/);
  });
});
