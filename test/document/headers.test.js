// Headers as people really write them, through the built product.
import { expect, test } from 'vitest';
import { bundleWith, failsWith, note } from '../scripting/support.js';

const idsOf = async (bundle, query) => (await bundle.call('list', query)).docs.map(({ id }) => id).join(' ');
const codesOf = ({ warnings = [] }) => warnings.map(({ code }) => code);

const FAULTY = '---\ntype: Task\nowner: @pat\n# Paint\ncolour: red\nstatus: open # soon\ncolour: blue\n---\nOars.\n';

test('a faulty header gives the fields that the fault does not touch, and stays malformed', async () => {
  const { bundle } = await bundleWith({ 'a.md': FAULTY, 'b.md': note('') });
  expect(await bundle.call('list', { where: 'status=open' })).toMatchObject({
    docs: [{ id: 'a', type: 'Task' }],
    unreadable: 1,
  });
  expect(await idsOf(bundle, { where: 'colour' })).toBe('');
  const read = await bundle.call('doc.read', { id: 'a' });
  expect([read.frontmatter, codesOf(read)]).toEqual([{ type: 'Task', status: 'open' }, ['MALFORMED']]);
  await failsWith(bundle.call('doc.read', { id: 'a', field: 'owner' }), 'USAGE', { line: 3 });
  expect(await bundle.call('status')).toMatchObject({
    malformed: 1,
    untyped: 0,
    first: { malformed: [{ problem: expect.stringContaining('put quotes') }] },
  });
  await failsWith(bundle.call('promote', { doc_key: 'a.md', content: `${FAULTY}More.\n`, force: true }), 'USAGE');
});

test.each([
  ['---\na: 1\nb: "open\nc: [x, y]\n---\n', { a: 1, c: ['x', 'y'] }],
  ['---\na: one\ntwo\nb: 2\n---\n', { b: 2 }],
  ['---\na: &x 1\nb: *x\nc: d: e\n---\n', { a: 1, b: 1 }],
  ['---\na: 1\nb: *bold*\nc:no space\n---\n', { a: 1 }],
  ['---\r\na:\r\n\t- x\r\nb:\r\n- y\r\n---\r\n', { b: ['y'] }],
  [
    '+++\na = 1\nb = oak\na2 = """\nx = 1\n"""\n[t]\nk = 1\n[u]\nk =\n[t.s]\n+++\n',
    { a: 1, a2: 'x = 1\n', t: { k: 1, s: {} } },
  ],
  ['---\nOnly prose.\n---\n', {}],
])('%j reads as %j', async (text, fields) => {
  const { bundle } = await bundleWith({ 'a.md': text });
  const read = await bundle.call('doc.read', { id: 'a' });
  expect([read.frontmatter, codesOf(read)]).toEqual([fields, ['MALFORMED']]);
});

test('a patch mends a faulty field, or changes another and leaves the fault as it is', async () => {
  const { bundle, text } = await bundleWith({
    'a.md': FAULTY,
    't.md': '+++\na = oak\nb = 1\n[t]\nk =\n+++\n',
    'tags.md': '---\ntags: [a\nb: 1\n---\n',
  });
  const update = (input) => bundle.call('doc.update', { id: 'a', ...input });
  expect(codesOf(await update({ set: { status: 'done' }, append: 'Done.\n' }))).toEqual(['MALFORMED']);
  expect(await text('a.md')).toBe(`${FAULTY.replace('open', 'done')}Done.\n`);
  await failsWith(update({ set: { 'owner.name': 'x' } }), 'USAGE', { field: 'owner' });
  await failsWith(update({ id: 'tags', add_tag: 'x' }), 'USAGE', { field: 'tags' });
  await update({ set: { owner: '@pat' } });
  expect(codesOf(await update({ set: { colour: 'green' } }))).toEqual([]);
  expect(await text('a.md')).toBe(
    '---\ntype: Task\nowner: "@pat"\n# Paint\ncolour: green\nstatus: done # soon\n---\nOars.\nDone.\n',
  );
  await update({ id: 't', set: { a: 'oak', c: 2 }, unset: 't' });
  expect(await text('t.md')).toBe('+++\na = "oak"\nb = 1\nc = 2\n+++\n');
});

test.each([
  '{\n  "title": "Keel"\n}\nOak.\n',
  ';;;\n"a": 1\n;;;\n',
  '---json\n{}\n---\n',
  '---\ra: 1\r---\r',
  '\n---\na: 1\n---\n',
])('no header is put above %j', async (saved) => {
  const { bundle, text } = await bundleWith({ 'a.md': saved });
  await failsWith(bundle.call('doc.update', { id: 'a', set: { b: 1 } }), 'USAGE', { reason: 'unreadable_header' });
  await bundle.call('doc.update', { id: 'a', append: 'More.' });
  expect((await text('a.md')).startsWith(saved)).toBe(true);
});

test('a rule on the first line is no header', async () => {
  const { bundle, put, text } = await bundleWith();
  const body = '---\n\nA page.\n';
  await put('a.md', body);
  expect(await bundle.call('doc.read', { id: 'a' })).toMatchObject({ frontmatter: {}, body });
  await bundle.call('doc.update', { id: 'a', append: '---\n' });
  expect(await text('a.md')).toBe(`---\n---\n${body}---\n`);
  await failsWith(put('b.md', '---\na: 1\n'), 'USAGE');
});

test('what is written reads the same in YAML 1.1', async () => {
  const { bundle, text } = await bundleWith();
  const set = { op: '=', day: '2031-02-30', on: 'no', due: '2031-02-28', at: '2031-02-28 10:00:00', small: 1e-7 };
  const fields = { tags: ['why?', 'a:b'], sources: [{ resource: 'https://example.com/q?p=1' }] };
  await bundle.call('doc.write', { id: 'index', set, set_json: fields, body: '' });
  expect((await text('index.md')).split('\n').slice(1, -2)).toEqual([
    'op: "="',
    'day: "2031-02-30"',
    '"on": "no"',
    'due: 2031-02-28',
    'at: "2031-02-28 10:00:00"',
    'small: 1.0e-7',
    'tags: ["why?", "a:b"]',
    'sources: [{ resource: "https://example.com/q?p=1" }]',
  ]);
  expect((await bundle.call('doc.read', { id: 'index' })).frontmatter).toEqual({ ...set, ...fields });
});

test('untyped documents give one warning when they arrive, and none when they are patched', async () => {
  const { bundle } = await bundleWith({ 'typed.md': note('') });
  const files = ['a', 'b', 'c', 'log'].map((id) => ({ path: `${id}.md`, content: 'Text.' }));
  expect((await bundle.call('import', { files })).warnings).toEqual([
    { code: 'UNTYPED', message: expect.stringMatching(/^3 documents/) },
  ]);
  expect(codesOf(await bundle.call('doc.update', { id: 'a', set: { x: 1 } }))).toEqual([]);
  expect(codesOf(await bundle.call('doc.update', { id: 'typed', unset: 'type' }))).toEqual(['UNTYPED']);
  await failsWith(bundle.call('doc.update', { id: 'a', set: { x: 2 }, strict: true }), 'USAGE');
});

test.each([
  ['---\ntitle: Field\n---\n# Heading\n', 'Field'],
  ['---\ntitle: ""\n---\n\r\n## A *bold* [[x|step]] &amp; `more` ##\r\n', 'A bold step & more'],
  ['\ufeff<!-- lint\noff -->\n# C# {#sharp}\n', 'C#'],
  ['Underlined\n===\nText', 'Underlined'],
  ['Text first.\n\n# Later\n', 'My page'],
  ['#tag\n', 'My page'],
  ['```\n# Code\n```\n', 'My page'],
])('the title of %j is %s', async (text, title) => {
  const { bundle } = await bundleWith({ 'n/My page.markdown': text });
  expect((await bundle.call('list', { where: `title=${title}` })).docs).toMatchObject([{ title }]);
});

test.each([
  ['boat, wood', 'boat, wood, tar', 'wood, tar'],
  ['"#boat #wood"', '"#boat #wood #tar"', '"#wood #tar"'],
  ['boat wood', 'boat wood tar', 'wood tar'],
  ['["#boat", wood]', '["#boat", wood, tar]', '[wood, tar]'],
])('tags: %s is two tags', async (written, added, removed) => {
  const { bundle, text } = await bundleWith({ 'a.md': note('', `tags: ${written}\n`) });
  expect([await idsOf(bundle, { tag: 'BOAT' }), await idsOf(bundle, { where: 'tags=wood' })]).toEqual(['a', 'a']);
  expect(await bundle.call('doc.update', { id: 'a', add_tag: 'wood' })).toMatchObject({ changed: false });
  await bundle.call('doc.update', { id: 'a', add_tag: 'tar' });
  expect(await text('a.md')).toBe(note('', `tags: ${added}\n`));
  await bundle.call('doc.update', { id: 'a', remove_tag: 'boat' });
  expect(await text('a.md')).toBe(note('', `tags: ${removed}\n`));
});

test('a tag in prose counts, and what only looks like one does not', async () => {
  const tagged =
    '#one, **#two** and #music/jazz.\n\n# Heading #three\n\n| a |\n|---|\n|#four|\n\n- #déjà_vu #One #東京\n';
  const others =
    '`#code` #123 #1-2 a#b \\#escaped [see #link](x#anchor) https://x.test/#url <b title=" #html">\n\n    #block\n\n<!-- #hidden -->\n';
  const { bundle } = await bundleWith({
    'a.md': note(`${tagged}\n${others}`),
    'b.md': note('', 'tags: [music, musical]\n'),
  });
  const tags = (await bundle.call('tags', { prefix: 'a' })).tags;
  expect(tags.map(({ tag, count }) => `${tag} ${count}`)).toEqual(
    ['déjà_vu', 'four', 'music/jazz', 'one', 'three', 'two', '東京'].map((tag) => `${tag} 1`),
  );
  expect([
    await idsOf(bundle, { tag: '#music' }),
    await idsOf(bundle, { where: 'tags=music' }),
    await idsOf(bundle, { tag: 'mus' }),
  ]).toEqual(['a b', 'b', '']);
  await bundle.call('doc.update', { id: 'a', set: { x: 1 } });
  expect(await idsOf(bundle, { tag: 'two' })).toBe('a');
  await bundle.call('doc.update', { id: 'a', body: '#five' });
  expect([await idsOf(bundle, { tag: 'two' }), await idsOf(bundle, { tag: 'five' })]).toEqual(['', 'a']);
});

test.each([
  ['status: open\n\tfoo: 1\n', 'status: x\n# \tfoo: 1\n'],
  ['status: @open # soon\nstray words\nb: 1\n', 'status: x # soon\n# stray words\nb: 1\n'],
  ['status: [a,\n  b\n  foo: 1\nb: 1\n', 'status: x\n#   foo: 1\nb: 1\n'],
  ['status:\n\t- a\n\t# why\n\t- b\nstray words\n', 'status: x\n\t# why\n# stray words\n'],
])('mending a field of %j loses no other text', async (before, after) => {
  const { bundle, text } = await bundleWith({ 'a.md': `---\n${before}---\n` });
  await bundle.call('doc.update', { id: 'a', set: { status: 'x' } });
  expect(await text('a.md')).toBe(`---\n${after}---\n`);
});

test('a rule opens no header where the next one is in a code block', async () => {
  const body = '---\n\nNote: this\n\n```yaml\n---\ntitle: Example\n---\n```\n';
  const { bundle } = await bundleWith({ 'a.md': body });
  expect(await bundle.call('doc.read', { id: 'a' })).toMatchObject({ body });
  expect(await bundle.call('status')).toMatchObject({ malformed: 0 });
});
