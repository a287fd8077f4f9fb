// Links as MkDocs, Hugo and Jekyll write them.
import { expect, test } from 'vitest';
import { bundleWith } from '../scripting/support.js';

const filesAt = (keys) => Object.fromEntries(keys.map((key) => [key, 'x']));

test.each([
  ['[x](/docs/my-page/)', 'docs/My-Page.md', 'docs/Other.md', '[x](/docs/other/)'],
  ['[x](../b/#top)', 'docs/b.md', 'blog/c.md', '[x](../../blog/c/#top)'],
  ['[x](b.html) [y](/docs/b.html#top)', 'docs/b.md', 'c.md', '[x](../c.html) [y](/c.html#top)'],
  ['[x]({{< ref "b.md#top" >}})', 'docs/b.md', 'docs/c/d e.md', '[x]({{< ref "c/d e.md#top" >}})'],
  ['[x]: {{% relref path="/docs/b" %}}', 'docs/b.md', 'c.md', '[x]: {{% relref path="/c" %}}'],
  ['{{< ref b.md >}}', 'blog/b.md', 'news/c.md', '{{< ref c.md >}}'],
  ['[x]({{ site.baseurl }}{% link docs/b.md %})', 'docs/b.md', 'c d.md', '[x]({{ site.baseurl }}{% link c d.md %})'],
  ['{% post_url 2031-01-02-b %}', '_posts/2031-01-02-b.md', '_posts/2031-01-02-c.md', '{% post_url 2031-01-02-c %}'],
])('%s reaches %s, and follows it', async (link, key, newKey, newLink) => {
  const { bundle, text } = await bundleWith({ 'docs/a.md': link, [key]: 'x' });
  expect((await bundle.call('link.show', { id: key })).backlinks[0]).toMatchObject({ from: 'docs/a' });
  expect(await bundle.call('status', { check: true })).toMatchObject({ first: { orphans: [{ id: 'docs/a' }] } });
  const { warnings } = await bundle.call('move', { from: key, to: newKey });
  expect([await text('docs/a.md'), warnings]).toEqual([newLink, undefined]);
});

test("a moved page's paths keep their base, also where the site is a folder of the bundle", async () => {
  const page = (up) =>
    `{{< ref "${up}b.md" >}} {{< ref "blog/b" >}} {% link blog/b.md %} {{< figure alt="x" src="${up}p.png" >}} ` +
    `[x](${up}../b/) {{< ref "gone.md" >}}`;
  const { bundle, text } = await bundleWith({
    ...filesAt(['site/blog/b.md', 'site/blog/p.png']),
    'site/blog/a.md': page(''),
  });
  expect((await bundle.call('move', { from: 'site/blog/a', to: 'site/blog/deep/' })).warnings).toBeUndefined();
  expect(await text('site/blog/deep/a.md')).toBe(page('../'));
  expect((await bundle.call('move', { from: 'site/', to: './' })).warnings).toBeUndefined();
  expect(await text('blog/deep/a.md')).toBe(page('../'));
});

test.each([
  ['{% link b.md %}', 'outside.md'],
  ['{{< ref b.md >}}', 'site/two words.md'],
])('%s is named where it cannot follow to %s', async (link, to) => {
  const { bundle, text } = await bundleWith({ 'site/a.md': link, 'site/b.md': 'x' });
  const { warnings } = await bundle.call('move', { from: 'site/b', to });
  expect([await text('site/a.md'), warnings]).toMatchObject([link, [{ code: 'LINK_NOT_REWRITTEN' }]]);
});

test.each(['index', '_index'])("a link to a folder is a backlink of the folder's %s", async (name) => {
  const { bundle } = await bundleWith({ ...filesAt([`pb/${name}.md`, 'pb/p.png']), 'a.md': '[x](pb/)' });
  expect(await bundle.call('link.show', { id: `pb/${name}` })).toMatchObject({ backlinks: [{ from: 'a' }] });
  expect((await bundle.call('status')).first.orphans).toEqual([{ id: 'a' }]);
  expect((await bundle.call('move', { from: 'pb/', to: 'pc/' })).warnings).toBeUndefined();
  const { warnings } = await bundle.call('move', { from: `pc/${name}`, to: 'other' });
  expect(warnings).toMatchObject([{ message: expect.stringContaining('a has a link to pc/') }]);
});

test('a path that no tool follows stays unresolved', async () => {
  const { bundle } = await bundleWith({
    ...filesAt(['docs/Page.md', 'docs/Pic.png', 'far/Note Name.md']),
    'docs/a.md': '[a](page) [b](/docs/pic.png) [c](../Page.md) [d](../gone/) [e](Note%20Name.md)',
  });
  expect(await bundle.call('status')).toMatchObject({ unresolved_links: 5 });
});

test('attribute lists and templates hold no tags and no wikilinks', async () => {
  const { bundle } = await bundleWith({
    'a.md': [
      '# Care {: #care }',
      '## Use { #use .wide }\n\nText #real\n{: .note #para }',
      'Code:\n{% highlight c %}\n#include <a>\n\n#define [[B]]\n{% endhighlight %}',
      '{{< code-toggle file=hugo >}}\n[[menu.main]]\n\n#comment\n{{< /code-toggle >}}',
      '{{< tab >}}\n[[menu.side]]\n  name = "x"\n{{< /tab >}}',
      '{{< code file="never closed" >}}\n\n#after [[Page]]',
    ].join('\n\n'),
  });
  expect((await bundle.call('tags')).tags.map(({ tag }) => tag)).toEqual(['after', 'real']);
  expect((await bundle.call('link.show', { id: 'a' })).unresolved).toEqual(['Page']);
  expect((await bundle.call('list')).docs).toMatchObject([{ title: 'Care' }]);
});
