import fc from 'fast-check';
import { expect, test } from 'vitest';
import { rendered } from '../support/documents.js';

test.each([
  [
    '- [x] done\n- [ ] open\n- [y] text',
    /class="task-list-item-checkbox" disabled checked> done[^]*disabled> open[^]*<li>\[y\] text/,
  ],
  [
    'See https://example.test/a, www.example.test. README.md',
    /href="https:\/\/example.test\/a">.*href="http:\/\/www.example.test">www.example.test<\/a>\. README.md<\/p>/,
  ],
  ['# Care & *use*\n\n# Care & use', /<h1 id="care--use">[^]*<h1 id="care--use-1">/],
  [
    '> [!WARNING]\n> Hot.\n> > Inner\n\nAfter',
    /^<div class="markdown-alert markdown-alert-warning">\n<p class="markdown-alert-title">Warning<\/p>\n<p>Hot.<\/p>\n<blockquote>[^]*<\/blockquote>\n<\/div>\n<p>After/,
  ],
  ['a <!-- hidden --> b\n\n<!--\nhidden\n-->', /^<p>a {2}b<\/p>\s*$/],
  [
    '<details open><summary>More</summary><kbd>K</kbd></details>',
    /<details open><summary>More<\/summary><kbd>K<\/kbd><\/details>/,
  ],
  ['<img src="a&amp;b.png" width=20 style="x" onerror="x">', /^<img src="a&amp;b.png" width="20">/],
  ['A List<T> of ~~old~~', /List&lt;T&gt; of <s>old<\/s>/],
  ['~one~ [~two~](a) ~~three~ in ~5 or ~6', /^<p><s>one<\/s> <a href="a"><s>two<\/s><\/a> ~~three~ in ~5 or ~6</],
  [
    '<a id="top"></a><picture><source media="print" srcset="a.png 1x, b.png 2x"><source srcset="a.png, data:x"></picture>',
    /<a id="top"><\/a><picture><source media="print" srcset="a.png 1x, b.png 2x"><source srcset><\/picture>/,
  ],
  ['!!! note "Hot"\n\n    *Take* care.', /^<div class="admonition">\n<p class="admonition-title">Hot<\/p>\n<p><em>/],
  [
    '[[rope#Dry care|<it>]] [[#Top]]',
    /<a href="gear\/Rope.md#dry-care" class="wikilink">&lt;it&gt;<\/a> <a href="#top"/,
  ],
  [
    '![[a map.png|40]] [[Missing]]',
    /<img src="img\/a%20map.png" alt="a map.png" width="40"> <span class="wikilink missing">Missing<\/span>/,
  ],
])('%j renders as on GitHub', async (body, html) => {
  expect(await rendered(body, ['gear/Rope.md', 'img/a map.png'])).toMatch(html);
});

const ELEMENT = /<\/?([^\s/>]*)((?:\s+[\w-]+(?:="[^"<>]*")?)*)\s*\/?>/g;

test('nothing that is rendered can run a script', async () => {
  const pieces = [
    ...[
      '<script>',
      '</script>',
      '<svg ',
      '<iframe ',
      '<style>',
      '<a ',
      '<img ',
      '<div>',
      '<!--',
      '-->',
      '<![CDATA[',
      '<?',
      '<textarea>',
      '<form ',
      '<base ',
    ],
    ...[
      'href=',
      'src=',
      'onload=x ',
      'style=x ',
      'javascript:x',
      'JaVa\tscript:x',
      '&#106;avascript:x',
      'javascript&colon;x',
      '&amp;#106;',
      'data:text/html,x',
      '\x01',
    ],
    ...[
      '[a](',
      '![a](',
      ')',
      '[[',
      ']]',
      '![[',
      '|',
      '> [!NOTE] ',
      '# ',
      '- [ ] ',
      '[^a]',
      '[^a]: ',
      '```',
      '"',
      "'",
      '>',
      ' ',
      '\n',
      '\n\n',
    ],
  ];
  const property = fc.asyncProperty(
    fc.string({ unit: fc.constantFrom(...pieces), maxLength: 14, size: 'max' }),
    async (body) => {
      const html = await rendered(body, ['javascript:x.md']);
      // With every well-formed tag taken out, no `<` is left for a browser to make one of.
      expect(html.replace(ELEMENT, '')).not.toContain('<');
      for (const [, name, attributes] of html.matchAll(ELEMENT)) {
        expect(name).not.toMatch(/^(?:script|svg|iframe|style|form|base|textarea)$/i);
        for (const [, attribute, value = ''] of attributes.matchAll(/([\w-]+)(?:="([^"]*)")?/g)) {
          expect(attribute).not.toMatch(/^(?:on|style)/i);
          if (attribute === 'href' || attribute === 'src')
            expect(URL.parse(value, 'https://page.test/')?.protocol ?? '').not.toMatch(/script|data/);
        }
      }
    },
  );
  await fc.assert(property, { seed: 13, numRuns: 6000 });
});
