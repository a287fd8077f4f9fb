// A long body is parsed a piece at a time, and must read as it does in one piece.
import fc from 'fast-check';
import MarkdownIt from 'markdown-it';
import footnote from 'markdown-it-footnote';
import { expect, test } from 'vitest';
import { locateLinks } from '../../src/document/markdown/locate.ts';
import { readProse } from '../../src/document/markdown/prose.ts';
import { rendered } from '../support/documents.js';

const lines = (count, lineOf) => Array.from({ length: count }, (_, at) => `${lineOf(at)}\n`).join('');
const BLOCKS = [
  (link, count) => lines(count, () => `Some prose with ${link()} and \`${link()}\` in it.`),
  (link, count) => `| a | b |\n|---|---|\n${lines(count, () => `| ${link()} | \`${link()}\` |`)}`,
  (link, count) => `\`\`\`\n${lines(count, () => `${link()}\n`)}\`\`\`\n`,
  (link, count) => `Code:\n\n${lines(count, () => `    ${link()}`)}`,
  (link, count) => lines(count, () => `- ${link()}\n\n    ${link()}\n\n      ${link()}`),
  (link, count) => `1. outer\n${lines(count, () => `   - inner ${link()}`)}`,
  (link, count) => `> \`\`\`\n${lines(count, () => `> ${link()}`)}> \`\`\`\n> ${link()}\n`,
  (link, count) => `<!--\n${lines(count, () => `${link()}\n`)}-->\n`,
  (link, count) => `- item\n\n  ~~~\n${lines(count, () => `  ${link()}`)}  ~~~\n\n  ${link()}\n`,
  () => 'See [the glossary][terms].\n',
];

function wholeLinks(body) {
  const tokens = new MarkdownIt({ html: true }).use(footnote).parse(body, {});
  const opened = tokens.flatMap(({ children }) => children ?? []).filter(({ type }) => type === 'link_open');
  return [...new Set(opened.map((token) => token.attrGet('href')))];
}

test('a long body has the links that one parse of it finds, at the places where they are written', () => {
  const block = fc.tuple(fc.constantFrom(...BLOCKS), fc.constantFrom(1, 3, 40, 700, 9000));
  const property = fc.property(fc.array(block, { minLength: 4, maxLength: 8 }), (blocks) => {
    let links = 0;
    const link = () => `[text](page-${links++}.md)`;
    const body = `${blocks.map(([spell, count]) => spell(link, count)).join('\n# Next\n\n')}\n[terms]: terms.md\n`;
    const wanted = wholeLinks(body);
    expect(
      readProse(body)
        .links.map(({ destination }) => destination)
        .join(),
    ).toBe(wanted.join());
    const written = locateLinks(body).map((found) => found.written);
    expect(written.join()).toBe([...wanted.filter((path) => path !== 'terms.md'), 'terms.md'].join());
  });
  fc.assert(property, {
    seed: 11,
    numRuns: Number(process.env.SHEAF_WINDOW_RUNS ?? 25),
    unbiased: true,
    endOnFailure: true,
  });
});

test('footnotes render as the plug-in renders them', async () => {
  const body =
    'One[^b] two[^a] again[^b] inline^[here] missing[^c].\n\n[^a]: First.\n\n    More.\n[^b]: - list\n[^unused]: No.\n';
  expect(await rendered(body)).toBe(new MarkdownIt().use(footnote).render(body));
});

test('a long admonition holds Markdown to its end', () => {
  const body = `!!! note\n\n${lines(9000, (at) => `    [text](page-${at}.md)\n\n        [code](no.md)\n`)}`;
  expect([readProse(body).links.length, locateLinks(body).length]).toEqual([9000, 9000]);
});
