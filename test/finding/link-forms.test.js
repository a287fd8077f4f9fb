import { expect, test } from 'vitest';
import { bundleWith, failsWith, note } from '../scripting/support.js';

const filesAt = (keys) => Object.fromEntries(keys.map((key) => [key, 'x']));
const targetsOf = async (bundle, id) => (await bundle.call('link.show', { id })).outbound.map(({ to }) => to);

test.each([
  ['[[rope]]', ['Rope.md', 'a/b/Rope.md'], 'Rope'],
  ['[[Rope]]', ['c/Rope.md', 'a/Rope.md', 'a/b/deep/er/Rope.md'], 'a/b/deep/er/Rope'],
  ['[[Rope]]', ['c/Rope.md', 'a/x/y/Rope.md'], 'a/x/y/Rope'],
  ['[[x/Rope#Care|it]]', ['a/b/Rope.md', 'c/ax/Rope.md', 'c/d/x/Rope.md'], 'c/d/x/Rope'],
  ['[[../Rope]]', ['Rope.md', 'a/Rope.md'], 'a/Rope'],
  ['![[Map.PNG]]', ['img/map.png', 'map.png.md'], 'img/map.png'],
  ['[[Node.js]]', ['c/Node.js.md'], 'c/Node.js'],
  ['[[cre\u0300me]]', ['c/Crème.mdx'], 'c/Crème.mdx'],
  ['[x](rope/#care)', ['a/b/rope.md', 'a/b/rope/more.md'], 'a/b/rope'],
  ['[x](rope)', ['a/b/rope/more.md'], 'a/b/rope'],
  ['<video src="../a%20b.mp4"></video>', ['a/a b.mp4'], 'a/a b.mp4'],
])('%s among %j reaches %s', async (link, keys, target) => {
  const { bundle } = await bundleWith({ ...filesAt(keys), 'a/b/page.md': link });
  expect(await bundle.call('link.show', { id: 'a/b/page' })).toMatchObject({
    outbound: [{ to: target }],
    unresolved: [],
  });
  expect(await bundle.call('link.list', { to: 'a/' })).toMatchObject({ count: Number(target.startsWith('a/')) });
});

test('a link follows the keys as they come and go, with no write to its own document', async () => {
  const { bundle, put } = await bundleWith({ 'a/page.md': '[[Rope]]' });
  expect(await bundle.call('status', { check: true })).toMatchObject({ missing_pages: 1 });
  await put('c/Rope.md', 'x');
  await put('a/Rope.md', 'x');
  expect(await targetsOf(bundle, 'a/page')).toEqual(['a/Rope']);
  expect(await bundle.call('link.show', { id: 'c/Rope' })).toMatchObject({ backlink_count: 0 });
  await bundle.call('doc.delete', { id: 'a/Rope' });
  expect(await bundle.call('status')).toMatchObject({ missing_pages: 0, first: { orphans: [{ id: 'a/page' }] } });
});

test("a header's paths are links, and its URLs and prose are not", async () => {
  const header = `resource: https://example.test/a.md
computation: sum(a/b) of orders
sources: [{ resource: near.md }, { resource: rules/far.md }, { resource: rules/gone.md }, { resource: shop.sales.orders }]
cover: hull.png
images: [absent.png, near.md]
crew: ["[[near]] and [[far|them]]"]
other: near.md
`;
  const { bundle } = await bundleWith({
    ...filesAt(['a/near.md', 'near.md', 'rules/far.md', 'a/hull.png']),
    'a/page.md': note('', header),
  });
  const { outbound, outbound_count, unresolved } = await bundle.call('link.show', { id: 'a/page' });
  expect(outbound.map(({ field, to }) => `${field} ${to}`)).toEqual([
    'sources.resource a/near',
    'sources.resource rules/far',
    'sources.resource rules/gone',
    'cover a/hull.png',
    'crew near',
    'crew rules/far',
  ]);
  expect([outbound_count, unresolved, (await bundle.call('link.list')).count]).toEqual([6, ['rules/gone'], 6]);
  await bundle.call('doc.update', { id: 'a/page', unset: ['sources', 'crew'] });
  expect(await targetsOf(bundle, 'a/page')).toEqual(['a/hull.png']);
});

test('missing pages and paths of a website pass the check, and broken links do not', async () => {
  const { bundle, put } = await bundleWith({
    'a/page.md': '[[Later]] [x](/docs/intro/) <img src="/img/logo.png"> [y]({{site.url}}/a)',
  });
  expect(await bundle.call('status', { check: true })).toMatchObject({
    missing_pages: 1,
    site_links: 2,
    unresolved_links: 0,
  });
  await put('a/other.md', '[x](/a/intro/) [y](/gone.md) ![[lost.png]]');
  await failsWith(bundle.call('status', { check: true }), 'CONFLICT', { unresolved_links: 3 });
});

test('link add adds a link with another text, and none that is there in any form', async () => {
  const { bundle } = await bundleWith({ 'a.md': '[[Rope]]\n', 'c/Rope.md': 'x' });
  const add = async (text) => (await bundle.call('link.add', { from: 'a', to: 'c/Rope', text })).changed;
  expect([await add(), await add('the spare'), await add('the spare'), await add('Rope')]).toEqual([
    false,
    true,
    false,
    false,
  ]);
});

test('a move keeps the style of each link, and names the fields that it rewrites', async () => {
  const deck = (cover, uses, body) =>
    `---\ncover: ${cover}\nresource: rules/care.md\nuses: '${uses}' # spare\n---\n${body}`;
  const { cli, text } = await bundleWith({
    ...filesAt(['gear/Rope.md', 'a/hull.svg', 'rules/care.md']),
    'a/deck.md': deck('hull.svg', '[[Rope]]', '[[rope#Care|it]] [[gear/Rope]] [n](../gear/Rope/) <img src=hull.svg>'),
  });
  expect(await cli.ok(['move', 'gear/Rope', 'kit/Line'])).toMatchObject({
    rewritten: ['a/deck'],
    rewritten_fields: [{ id: 'a/deck', field: 'uses' }],
  });
  expect(await cli.ok(['move', 'a/deck', 'b/c/'])).toMatchObject({
    to: 'b/c/deck',
    rewritten_fields: [{ id: 'b/c/deck', field: 'cover' }],
  });
  expect(await cli.ok(['move', 'rules', 'b/rules'])).toMatchObject({ from: 'rules/', moved: 1 });
  expect(await text('b/c/deck.md')).toBe(
    deck(
      '../../a/hull.svg',
      '[[Line]]',
      '[[Line#Care|it]] [[kit/Line]] [n](../../kit/Line/) <img src=../../a/hull.svg>',
    ).replace('rules/', 'b/rules/'),
  );
});

test('a key that arrives does not draw the links of another of its name', async () => {
  const { bundle, text } = await bundleWith({ 'a/page.md': '[[Rope]]', 'c/Rope.md': 'x', 'draft.md': 'x' });
  await bundle.call('move', { from: 'draft', to: 'a/Rope' });
  expect(await text('a/page.md')).toBe('[[c/Rope]]');
});

test('a link that cannot be kept is named', async () => {
  const { bundle, text } = await bundleWith({ 'page.md': '[[Rope]] [x](Rope.md)', 'Rope.md': 'x' });
  const { warnings } = await bundle.call('move', { from: 'Rope', to: 'C# rope' });
  expect(warnings).toEqual([
    { code: 'LINK_NOT_REWRITTEN', message: expect.stringMatching(/^page has a link to Rope /) },
  ]);
  expect(await text('page.md')).toBe('[[Rope]] [x](C%23%20rope.md)');
});

test('a folder moves as one write, or not at all', async () => {
  const { bundle, text } = await bundleWith({
    'a/x.md': '[y](y.png) [z](gone.md)',
    'a/y.png': 'x',
    'a/a/x.md': 'inner',
    'b/y.png': 'other',
  });
  await failsWith(bundle.call('move', { from: 'a/', to: 'b/' }), 'ALREADY_EXISTS', { key: 'b/y.png' });
  await failsWith(bundle.call('move', { from: 'a/', to: 'a/c/' }), 'USAGE');
  await failsWith(bundle.call('move', { from: 'a/', to: 'c/', expected_revision: 1 }), 'USAGE');
  expect(await bundle.call('move', { from: 'a/', to: './' })).toMatchObject({ moved: 3, revision: 2 });
  expect([await text('x.md'), await text('a/x.md')]).toEqual(['[y](y.png) [z](gone.md)', 'inner']);
  await failsWith(bundle.call('pull', { doc_key: 'a/y.png' }), 'NOT_FOUND', { moved_to: 'y.png' });
  await bundle.call('revert', { revision: 2 });
  expect((await bundle.call('export')).objects.map(({ key }) => key)).toEqual([
    'a/a/x.md',
    'a/x.md',
    'a/y.png',
    'b/y.png',
  ]);
});

test.each([
  ["rel: '[[B]]' # why\n", "Bob's", "rel: '[[Bob''s]]' # why\n"],
  ["rel:\n  - '[[B]]' # why\n  - other\n", "Bob's", "rel:\n  - '[[Bob''s]]' # why\n  - other\n"],
  ['rel: &r ["[[B]]", x] # why\nalso: *r\n', 'a "b"', 'rel: &r ["[[a \\"b\\"]]", x] # why\nalso: *r\n'],
  ['rel: >- # why\n  See\n  [[B]]\nn: 1\n', "Bob's", "rel: >- # why\n  See\n  [[Bob's]]\nn: 1\n"],
  ['path: &p B.md\nresource: *p # why\n', 'C', 'path: &p B.md\nresource: C.md # why\n'],
  ['sources: [{ resource: B.md,  id: 1 }]\n', 'a, b', 'sources: [{ resource: "a, b.md",  id: 1 }]\n'],
  [
    'sources:\n  - resource: B.md # why\n    id: 007\n',
    'plan 2: x',
    'sources:\n  - resource: "plan 2: x.md" # why\n    id: 007\n',
  ],
  ['resource: B.md#top\n', 'C# notes', 'resource: C# notes.md#top\n'],
  ['resource: B.md\n', 'a:b', 'resource: ./a:b.md\n'],
  ['about: See [it](B.md), and f[x](y).\n', 'c/D', 'about: See [it](c/D.md), and f[x](y).\n'],
])('in the header %j, a move to %j changes one scalar', async (before, to, after) => {
  const { bundle, text } = await bundleWith({ 'a.md': note('', before), 'B.md': 'x' });
  const { warnings } = await bundle.call('move', { from: 'B', to });
  expect([await text('a.md'), warnings]).toEqual([note('', after), undefined]);
});

test("a field's path may hold # or a colon", async () => {
  const header = (folder) => `cover: "${folder}shot #1.png"\nresource: "${folder}plan: x.md#top"\n`;
  const { bundle, text } = await bundleWith({
    ...filesAt(['shot #1.png', 'plan: x.md']),
    'a.md': note('', header('')),
  });
  expect(await targetsOf(bundle, 'a')).toEqual(['shot #1.png', 'plan: x']);
  await bundle.call('move', { from: 'a', to: 'b/' });
  expect(await text('b/a.md')).toBe(note('', header('../')));
});

test('an unused definition and Markdown in a header are kept right, and are no links', async () => {
  const page = (up) => note(`[one]: ${up}b.md\n`, `about: "[it](${up}b.md) f[x](y)"\n`);
  const { bundle, text } = await bundleWith({ 'a.md': page(''), 'b.md': 'x' });
  expect(await bundle.call('link.list')).toMatchObject({ count: 0, edges: [] });
  expect(await bundle.call('status', { check: true })).toMatchObject({ orphans: 2 });
  await bundle.call('move', { from: 'a', to: 'c/' });
  expect(await text('c/a.md')).toBe(page('../'));
});

test('a move names each document that is not UTF-8 and whose links it breaks', async () => {
  const { bundle } = await bundleWith({
    'latin.md': Buffer.from('Crème [x](b.md)', 'latin1'),
    'wide.md': Buffer.from('\ufeff[[b]]', 'utf16le'),
    'plain.md': Buffer.from('Crème', 'latin1'),
    ...filesAt(['b.md']),
  });
  const named = async (from, to) =>
    ((await bundle.call('move', { from, to })).warnings ?? []).map(({ message }) => message.split(',')[0]);
  expect(await bundle.call('link.list')).toMatchObject({ count: 0 });
  expect(await named('b', 'c')).toEqual(['latin is not UTF-8', 'wide is not UTF-8']);
  expect(await named('latin', 'd/')).toEqual(['d/latin is not UTF-8']);
  expect(await named('plain', 'd/')).toEqual([]);
});
