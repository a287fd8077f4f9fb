import { expect, test } from 'vitest';
import { openBundle } from '../../dist/index.js';
import { bundleWith, failsWith, note } from '../scripting/support.js';

const TEXTS = {
  ticket: 'See KLN-0042 for the glaze.',
  other: 'KLN-0043 and 0042, plan c.',
  code: 'Written in C++, and then in C#.',
  quote: 'A 12" wheel.',
  dessert: 'CRÈME brûlée',
  decomposed: 'cre\u0300me fraîche',
  tokyo: '私は東京都に住んでいます。ガイド',
  kyoto: '京都は東にある',
  korean: '서울에서',
  operators: 'this AND that, NEAR(the door) OR NOT',
  street: 'Straße in Łódź, ΟΔΟΣ, Привет',
  signs: 'Loomex™ holds¹ 1½ kilos of stone\u00adware 🏺',
  name: 'snake_case in ops@example.test',
};
const idsOf = async (bundle, words, more) =>
  (await bundle.call('search', { words, ...more })).results.map(({ id }) => id);

test('every kind of text is found, and nothing is query syntax', async () => {
  const { bundle, cli } = await bundleWith(
    Object.fromEntries(Object.entries(TEXTS).map(([id, text]) => [`${id}.md`, note(text)])),
  );
  const expected = {
    'KLN-0042': 'ticket',
    'kln-004*': 'other ticket',
    'c++': 'code',
    'C# written': 'code',
    '"': 'quote',
    '12"': 'quote',
    creme: 'decomposed dessert',
    'Crème brulee': 'dessert',
    東京: 'tokyo',
    京都: 'kyoto tokyo',
    ｶﾞｲﾄﾞ: 'tokyo',
    서울: 'korean',
    'NEAR(': 'operators',
    'that AND': 'operators',
    'glaze OR wheel': '',
    'body:glaze': '',
    '-glaze': 'ticket',
    '"the glaze"': 'ticket',
    '"glaze the"': '',
    '"for the gla"*': 'ticket',
    gla: '',
    'strasse lodz οδός ПРИВЕТ': 'street',
    'loomex holds stoneware': 'signs',
    'Loomex™ 1½ 🏺': 'signs',
    'snake_case ops@example.test': 'name',
    '': '',
  };
  const found = {};
  for (const words of Object.keys(expected)) found[words] = (await idsOf(bundle, words)).sort().join(' ');
  expect(found).toEqual(expected);
  expect(await cli.ok(['search', 'written', 'c++'])).toMatchObject({ count: 1, results: [{ snippet: TEXTS.code }] });
  await failsWith(bundle.call('search', { words: 'a'.repeat(3000) }), 'USAGE');
});

test('a title outranks any body, fields are searched, and filters and cursors apply', async () => {
  const { bundle } = await bundleWith({
    'a/often.md': note('kiln '.repeat(30), 'tags: [red]\n'),
    'a/once.md': note(`kiln ${'clay '.repeat(200)}`),
    'b/titled.md': note('clay '.repeat(200), 'title: The old kiln by the river\n'),
    'b/described.md': '---\ntype: Task\ndescription: Sweep the kiln\n---\n',
  });
  const ranked = ['b/titled', 'a/often', 'b/described', 'a/once'];
  const first = await bundle.call('search', { words: 'kiln', limit: 3 });
  expect([first.count, first.results[2].snippet]).toEqual([4, expect.stringContaining('Sweep the kiln')]);
  expect([
    ...first.results.map(({ id }) => id),
    ...(await idsOf(bundle, 'kiln', { cursor: first.next_cursor })),
  ]).toEqual(ranked);
  expect(await idsOf(bundle, 'kiln', { type: 'Task' })).toEqual(['b/described']);
  expect(await idsOf(bundle, 'kiln', { tag: 'red', prefix: 'a/' })).toEqual(['a/often']);
});

test.each([
  ['plain words ', 'Needle', 'needle'],
  ['große Maße ', 'C++', 'c++'],
  ['日本語の文章', '東京', '東京'],
  ['😀', 'Crème', 'creme'],
])('a snippet is short, whole text around the match, among %j', async (filler, match, words) => {
  const { bundle } = await bundleWith({ 'a.md': note(`${filler.repeat(1000)} ${match} ${filler.repeat(1000)}`) });
  const [{ snippet }] = (await bundle.call('search', { words })).results;
  expect(snippet).toContain(match);
  expect([snippet.length < 200, snippet.isWellFormed()]).toEqual([true, true]);
});

test('the order of results tells a token with a prefix nothing about the text outside it', async () => {
  const { dir, bundle, put } = await bundleWith({
    'pub/a.md': note('reed reed reed sedge'),
    'pub/b.md': note('reed sedge sedge sedge'),
    'pub/c.md': note('', 'title: Reed and sedge\n'),
    ...Object.fromEntries([...'abcdefghijklmnop'].map((name) => [`filler/${name}.md`, note('moss')])),
  });
  await bundle.call('member.add', { name: 'ops', role: 'admin' });
  const { token } = await bundle.call('token.create', { member: 'ops', role: 'reader', prefix: 'pub' });
  const scoped = await openBundle({ dir, token });
  for (const hidden of ['reed', 'sedge']) {
    for (const name of 'abc') await put(`private/${name}.md`, note(hidden));
    expect(await idsOf(scoped, 'reed sedge')).toEqual(['pub/c', 'pub/a', 'pub/b']);
  }
  await scoped.close();
});
