import fc from 'fast-check';
import { expect, test } from 'vitest';
import { bundleWith, note, parseLines } from '../scripting/support.js';
import { afterMove, linksOf, rendered } from '../support/documents.js';

const FILES = { 'a.md': note('kiln [b](b.md)', 'size: 3\n'), 'b.md': note('c++ 東京'), 'c.md': '---\n[' };
const PIECES = [
  ...'~@#"\'*()[]{}:^+-,.=<>!%_\\/?$ \0\n\ud800\u0301\u200d',
  'AND',
  'NEAR',
  'IN ?',
  '__proto__',
  'ﷺ',
  '😀',
];
const text = fc.oneof(
  fc.string({ unit: fc.constantFrom(...PIECES, 'a', 'size', 'kiln', '東', '3', '2031-02-03') }),
  fc.string({ unit: 'binary' }),
);
const place = fc.array(fc.oneof(text, fc.maxSafeInteger(), fc.nat(3), fc.jsonValue()), { maxLength: 3 });
const cursor = fc.oneof(
  text,
  place.map((parts) => Buffer.from(JSON.stringify(parts)).toString('base64url')),
);
const where = fc.oneof(
  text,
  fc.tuple(text, fc.constantFrom('=', '!=', '<', '>=', '~'), text).map((parts) => parts.join('')),
);
const request = (op, needed, optional = {}) =>
  fc.record({ op: fc.constant(op), ...needed, ...optional }, { requiredKeys: ['op', ...Object.keys(needed)] });
const id = fc.constant('a');
const query = fc.oneof(
  request('list', { where }, { sort: text, fields: text }),
  request('list', {}, { prefix: text, type: text, tag: text, limit: fc.maxSafeNat() }),
  request('list', { group_by: text }, { where, cursor }),
  request('tags', {}, { where, tag: text, cursor }),
  request('list', { cursor }, { sort: fc.constant('size') }),
  request('search', { words: text }),
  request('search', { words: fc.constantFrom('kiln', 'c++'), cursor }, { limit: fc.maxSafeNat() }),
  request('link.list', {}, { from: text, to: text, cursor }),
  request('link.show', { id, cursor }),
  request('doc.history', { id, cursor }),
  request('changes', { since: fc.constant(0) }, { prefix: text, cursor, limit: fc.maxSafeNat() }),
);
const isRefusal = ({ code }) => ['USAGE', 'NOT_FOUND', 'CONFLICT', 'FORBIDDEN'].includes(code);

test('any filter, cursor or query gives a result or a refusal', async () => {
  const { bundle } = await bundleWith(FILES);
  const property = fc.asyncProperty(query, async ({ op, ...input }) => {
    const { error } = await bundle.envelope(op, input);
    if (error) expect(error).toSatisfy(isRefusal);
  });
  await fc.assert(property, { seed: 5, numRuns: 2000 });
});

test('the largest queries that the limits allow are answered', async () => {
  const { bundle } = await bundleWith(FILES);
  const values = Array.from({ length: 200 }, (_, at) => at).join(',');
  const where = Array.from({ length: 64 }, () => `size=${values}`);
  expect((await bundle.call('list', { where, type: 'Note', sort: 'size', prefix: 'a' })).count).toBe(1);
  const distinct = Array.from({ length: 1024 }, (_, at) => String.fromCharCode(0x4e00 + at)).join(' ');
  for (const words of ['ﷺ'.repeat(2048), 'x'.repeat(2048), distinct, `"${'x '.repeat(1023)}`])
    expect((await bundle.call('search', { words })).count).toBe(0);
});

test('every batch line gets exactly one answer, a result or a refusal', async () => {
  const { cli } = await bundleWith(FILES);
  const names = ['id', 'doc_key', 'set', 'tag', 'where', 'at', 'to', 'limit', 'requests', 'files', 'content', 'body'];
  const ops = ['doc.update', 'doc.read', 'promote', 'list', 'restore', 'batch', 'import', 'doc.diff'];
  const input = fc.dictionary(fc.constantFrom(...names), fc.oneof(id, fc.jsonValue()), { maxKeys: 2 });
  const odd = fc.tuple(fc.constantFrom(...ops), input).map(([op, given]) => ({ op, ...given }));
  const whole = fc.oneof(query, odd, fc.jsonValue()).map((value) => JSON.stringify(value));
  const cut = fc.tuple(whole, fc.integer({ min: 1, max: 40 })).map(([line, end]) => line.slice(0, end));
  const deep = `${'['.repeat(100_000)}${']'.repeat(100_000)}`;
  const lines = [
    ...fc.sample(fc.oneof(whole, whole, cut), { seed: 4, numRuns: 800 }),
    ...names.map((name) => `{"op":"doc.update","id":"a","${name}":{"a":${deep}}}`),
  ];
  const { stdout, stderr } = await cli.run(['batch', '-'], { input: lines.join('\n') });
  const answers = parseLines(stdout);
  expect([answers.length, stderr]).toEqual([lines.length, '']);
  for (const [at, { error }] of answers.entries())
    if (error) expect(error, lines[at].slice(0, 200)).toSatisfy((own) => isRefusal(own) && own.details.line === at + 1);
});

// At this size, work that grows with the square of the input would not end.
const RUNS = [
  '[',
  '[a](',
  '[a](<',
  '](',
  '^[',
  '![',
  '[a]:',
  '[a](b.md)',
  '[[',
  '[[a]](',
  '[[b]]',
  '<a href="',
  '<a src=x ',
  '#a',
  ' #a',
  '#/',
  '<!--',
  'www.a.',
  'a@b.',
  '> [!NOTE]\n\n',
  '!!! a\n    b\n',
  '{% highlight c %}\n',
  '{{< figure ',
  '{% link a ',
  '~a ',
];
test.each(RUNS)('a long run of %j is read, moved and rendered', async (run) => {
  const body = `${run.repeat(50_000)}-->\n\n[last](b.md)`;
  expect(linksOf(await afterMove(body, 'b.md', 'c.md')).at(-1)).toMatchObject({ path: 'c.md', text: 'last' });
  expect(await rendered(body)).toContain('<a href="b.md">last</a>');
});

test('one long definition that many links use is not copied for each', () => {
  const links = linksOf(`${'[a] '.repeat(50_000)}\n\n[a]: ${'x/'.repeat(500_000)}`);
  expect(links.map(({ path }) => path.length < 2000)).toEqual([true]);
});
