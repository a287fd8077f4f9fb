import fc from 'fast-check';
import { expect, test } from 'vitest';
import { afterMove, linksOf, rendered } from '../support/documents.js';
import { bundleWith, failsWith, note } from './support.js';

// `@` stands where a destination must be rewritten, and `old.md` where text must stay.
const FORMS = [
  '[a](@) ![b](@ "old.md") [c]( @ ) [d](<@>) [e](@#part) [f](@?raw=1#old.md) [g](./@) [h](/@)',
  '[![badge](@)](@) [old.md](@) [a [b] c](@) [`](old.md)`](@) [a](\n  @\n  "](old.md)")',
  '[a][one] [two][] [three]\n\n[one]: @\n[two]:\n   <@#x> "old.md"\n[three]: @ (title)\n[unused]: @',
  'Text[^1] and^[see [a](@)].\n\n[^1]: [a](@)\n\n    More [b](@).\n\n[^2]: old.md',
  'See [1]: [a](@), and [2]: old.md',
  '| a | b |\n|---|---|\n| `](old.md)` | [a \\| b](@) | [surplus](old.md) |\n| [c](@) | [d](@) |',
  '> - [a](\n>   @)\n>\n> [q]: @\n\n# [b](@) #\n\n[c](@)\n===\n\n1.\t[d](@)',
  'Take list[0]:\n```\n[a](old.md)\nfor x in y[1:]:\n```\n[b](@)',
  '`[a](old.md)` ``a](`` [b](@)\n\n    [c](old.md)\n\n~~~\n[d]: old.md\n~~~',
  '\\[a](old.md) [b]\\(old.md) [c] (old.md) <!-- [d](old.md) --> <a title="old.md" href="@">e</a> [f](old.md g) [h](@)',
  '[a](https://example.test/old.md) [b](//host/old.md) [c](#old.md) [d](sub/old.md) [e](old.md.bak) [f]() [g](@)',
  '[[@]] ![[@|old.md]] [[@#Care#old.md|x]] `[[old.md]]` \\[[old.md]] [[old.md]](https://example.test) [[@]]',
  '| a | b |\n|---|---|\n| `[[old.md]]` [[@\\|x]] | <img alt="src=old.md" src=@> [[@]] |',
  '<p>\n  <img\n    src=\'@\'> <!-- <img src="old.md"> -->\n</p>\n\n<script>"<a href=old.md>"</script>\n\n> <a href = "@#x">`<a href="old.md">`',
  '[a]({{site.url}}/old.md) <a href="{{ page }}old.md"> <Image src={old.md} /> [b](@)',
  '!!! note "See [a](@)"\n    [b](@)\n\n    ??? tip\n\n        [[@]]\n\n            [code](old.md)\n\n    ```\n    [c](old.md)\n    ```\n\nText\n\n    [d](old.md)',
  'Text\n=== "One"\n\n    ![a](@)\n\n=== "Two"\n\t[b](@)\n\n- item\n\n    ???+ note\n\n        [c](@)\n\n!!! loud\n\nText\n\n    [d](old.md)',
  '[unused]: @',
  '<figure markdown>\n  ![a](@){ width=3 }\n</figure>\n\n<br>\n[[@]] `[[old.md]]`\n\n> <div>\n> <code>[b](old.md)</code> <!-- [c](old.md) --> [d](@)\n\n<pre>\n[e](old.md)\n</pre>',
  '<video poster="@"></video>\n\n- <img srcset="\n    @ 1x,\n    @ 2x, @, old.md.png 3x" alt="old.md">',
  '{% raw %}{% link old.md %}{% endraw %} {{</* ref "old.md" */>}} {{<figure src="@">}} {% link @ %}',
  '`{% link old.md %}` {{< ref `@` >}}\n\n```\n{{< ref "old.md" >}}\n```\n\n- {{< figure\n    alt="a"\n    src="@" >}}\n\n| a | b |\n|-|-|\n| {{ a }} | {% link @ %} |',
  '\ufeffé😀\0 [a](@)\r[b](@)',
];

test.each(FORMS)('only links change in %j', async (form) => {
  const page = (path, eol, name = path) =>
    note(form.replaceAll('[[@', `[[${name}`).replaceAll('@', path), `see: "[a](${path})"\nnot: old.md\n`).replaceAll(
      '\n',
      eol,
    );
  const files = { 'old.md': note(''), 'lf.md': page('old.md', '\n'), 'crlf.md': page('old.md', '\r\n') };
  const { bundle, text } = await bundleWith(files);
  const receipt = await bundle.call('doc.move', { id: 'old', new_id: 'deep/new' });
  expect(await text('lf.md')).toBe(page('deep/new.md', '\n', 'new.md'));
  expect(await text('crlf.md')).toBe(page('deep/new.md', '\r\n', 'new.md'));
  expect(receipt).toMatchObject({ id: 'deep/new', revision: 2, rewritten: ['crlf', 'lf'] });
  expect(receipt.warnings).toBeUndefined();
});

test("a moved document's own links reach what they reached, and keep their spelling", async () => {
  const links = [
    ['b.md', '../../n/b.md'],
    ['./cr%C3%A8me.md#x', '../../n/cr%C3%A8me.md#x'],
    ['<tide log.md>', '<../../n/tide log.md>'],
    ['a(b(c)).png', '../../n/a(b(c)).png'],
    ['q&amp;a.md', '../../n/q&amp;a.md'],
    ['a.md#top', 'z.md#top'],
    ['../x/y/near.md', 'near.md'],
    ['../x/y/a:b.md', 'a%3Ab.md'],
    ['../x/y/', './'],
    ['../', '../../'],
    ['..', '../../'],
    ['../../outside.md', '../../../outside.md'],
    ['/n/b.md', '/n/b.md'],
    ['#top', '#top'],
  ];
  const page = (side) => note(links.map((pair) => `[link](${pair[side]})\n`).join(''));
  const { bundle, text } = await bundleWith({ 'n/a.md': page(0) });
  await bundle.call('doc.move', { id: 'n/a', new_id: 'x/y/z' });
  expect(await text('x/y/z.md')).toBe(page(1));
});

test('links reach a document whatever its new id', async () => {
  const home = note('| a |\n|---|\n| [a](old.md) [b](<old.md>) [c] |\n\n[c]: old.md');
  const { bundle } = await bundleWith({ 'old.md': note(''), 'home.md': home });
  let from = 'old';
  for (const id of ['tide log', 'a (1', '50%', 'c#', 'why?', 'a:b', 'a|b', "it's", '<b>', 'q&amp;a', '東京']) {
    await bundle.call('doc.move', { id: from, new_id: id });
    expect((await bundle.call('link.show', { id })).backlinks.map(({ text }) => text)).toEqual(['a', 'b', 'c']);
    from = id;
  }
});

test('in any Markdown, a move rewrites all links and changes nothing else that a reader sees', async () => {
  const pieces = [
    '[a](old.md)',
    '[r]: old.md',
    '[r]',
    '](old.md)',
    '[^n]: ',
    '\n',
    '\n\n',
    '\r\n',
    '```',
    '|-|-|',
    '[[old.md]]',
    '<a href="old.md">',
    '<div>',
    '!!! note\n    ',
    ',\n',
  ];
  const body = fc.string({
    unit: fc.constantFrom(...pieces, ...'[]()`|!#>-\\:\t ', '    '),
    maxLength: 40,
    size: 'max',
  });
  const unlinked = async (text, key) =>
    (await rendered(text, [key])).replaceAll('new.md', 'old.md').replaceAll('newmd', 'oldmd');
  const property = fc.asyncProperty(body, async (before) => {
    const after = await afterMove(before, 'old.md', 'new.md');
    const relocated = linksOf(before).map(({ path }) => (path === 'old.md' ? 'new.md' : path));
    expect(linksOf(after).map(({ path }) => path)).toEqual(relocated);
    expect(after.replaceAll('new.md', 'old.md')).toBe(before);
    expect(await unlinked(after, 'new.md')).toBe(await unlinked(before, 'old.md'));
  });
  await fc.assert(property, { seed: 4, numRuns: 2000 });
});

test('the old id says where the document went, and --follow reads it there', async () => {
  const { cli, bundle, put } = await bundleWith({ 'a.md': note('text') });
  await cli.ok(['doc', 'move', 'a', 'b']);
  await bundle.call('doc.move', { id: 'b', new_id: 'c' });
  await put('b.md', note('another document'));
  expect(await cli.fails(['doc', 'read', 'a'])).toMatchObject({ status: 6, details: { moved_to: 'c' } });
  expect(JSON.parse((await cli.run(['doc', 'read', 'a', '--follow', '--envelope'])).stdout)).toMatchObject({
    result: { id: 'c', body: 'text' },
    retargeted: { from: 'a', to: 'c', revision: 3 },
  });
  await bundle.call('doc.delete', { id: 'c' });
  expect((await cli.fails(['doc', 'read', 'a', '--follow'])).details).not.toHaveProperty('moved_to');
});

test('several moves in one atomic batch are followed to their end', async () => {
  const { bundle, text } = await bundleWith({ 'a.md': note(''), 'home.md': '[a](a.md)' });
  const requests = ['ab', 'bc', 'cd'].map(([id, new_id]) => ({ op: 'doc.move', id, new_id }));
  await bundle.call('batch', { requests });
  await failsWith(text('a.md'), 'NOT_FOUND', { moved_to: 'd' });
  expect(await text('home.md')).toBe('[a](d.md)');
});

test('a rename may change only letter case', async () => {
  const { bundle, text } = await bundleWith({ 'GUIDE.MD': note('[me](GUIDE.MD)') });
  await bundle.call('doc.move', { id: 'GUIDE', new_id: 'guide' });
  expect((await bundle.call('list')).docs).toMatchObject([{ id: 'guide' }]);
  expect(await text('guide.md')).toBe(note('[me](guide.md)'));
});

test('a move that is refused changes nothing, and a malformed document moves as it is', async () => {
  const latin = Buffer.from('caf\xe9 [a](a.md)', 'latin1');
  const { bundle } = await bundleWith({ 'a.md': note(''), 'b.md': note('[a](a.md)'), 'latin.md': latin });
  const move = (id, new_id, more) => bundle.call('doc.move', { id, new_id, ...more });
  await failsWith(move('a', 'b'), 'ALREADY_EXISTS');
  await failsWith(move('a', 'B'), 'CONFLICT');
  await failsWith(move('a', 'b.md/c'), 'CONFLICT');
  await failsWith(move('a', 'c', { expected_revision: 7 }), 'STALE_HEAD');
  await failsWith(move('absent', 'c'), 'NOT_FOUND');
  expect(await move('a', 'a')).toMatchObject({ changed: false });
  expect(await move('latin', 'old/latin')).toMatchObject({ revision: 2 });
  expect(await (await bundle.call('pull', { doc_key: 'old/latin.md' })).bytes()).toEqual(latin);
});
