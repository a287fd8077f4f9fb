import { expect, test } from 'vitest';
import { bundleWith, failsWith, note } from '../scripting/support.js';

test('links are inline or by reference, relative or from the root, and nothing in code counts', async () => {
  const body = [
    '[up](../top.md#part) [spaced](tide%20log.md) [rooted](/n/cr%C3%A8me.md?x=1) ![a *map*](<img/my map.png>)',
    '[by reference][ref] [again](../top.md) [again](../top.md)[^1]',
    '[web](https://example.test/a.md) [mail](mailto:ops@example.test) [here](#part) `[span](code.md)`',
    '```\n[fenced](code.md)\n```',
    '    [indented](code.md)',
    '[ref]: ./ref.md "title"\n[unused]: unused.md',
    '[^1]: [noted](noted.md)',
  ].join('\n\n');
  const { cli } = await bundleWith({ 'n/a.md': note(body, 'see: "[field](field.md)"\n'), 'top.md': '[down](n/a.md)' });
  const { outbound, ...rest } = await cli.ok(['link', 'show', 'n/a']);
  expect(outbound.map(({ to, text }) => `${text}: ${to}`)).toEqual([
    'up: top',
    'spaced: n/tide log',
    'rooted: n/crème',
    'a map: n/img/my map.png',
    'by reference: n/ref',
    'again: top',
    'noted: n/noted',
  ]);
  expect(rest).toMatchObject({ outbound_count: 7, backlink_count: 1, backlinks: [{ from: 'top', text: 'down' }] });
});

test('link add appends one link whose text stays text, and it resolves once its target exists', async () => {
  const before = note('- a list item').replaceAll('\n', '\r\n');
  const { cli, bundle, put, text } = await bundleWith({ 'n/a.md': before, 'open.md': '```\ncode' });
  const [to, label] = ['plans/50% (draft)', '*a* [b](c.md) <i> &amp; `d` \\'];
  expect(await cli.ok(['link', 'add', 'n/a', to, '--text', label])).toMatchObject({ changed: true });
  expect(await bundle.call('link.add', { from: 'n/a', to })).toMatchObject({ changed: false });
  expect((await text('n/a.md')).replace(before, '')).toMatch(/^\r\n\r\n\[.*\)\r\n$/);
  expect(await bundle.call('link.show', { id: 'n/a' })).toMatchObject({
    outbound: [{ to, text: label }],
    unresolved: [to],
  });
  await put(`${to}.md`, note(''));
  expect((await bundle.call('link.show', { id: 'n/a' })).unresolved).toEqual([]);
  await failsWith(bundle.call('link.add', { from: 'open', to }), 'USAGE');
  await failsWith(bundle.call('link.add', { from: 'absent', to }), 'NOT_FOUND');
});

test('link list takes an id or a prefix at either end, and pages', async () => {
  const { bundle } = await bundleWith({ 'n.md': '[1](n/a.md) [2](pic.png)', 'n/a.md': '[3](../n.md) [4](b.md)' });
  const texts = async (query) => (await bundle.call('link.list', query)).edges.map(({ text }) => text).join('');
  expect(
    await Promise.all([{ from: 'n' }, { from: 'n/' }, { to: 'n.md' }, { to: 'n/' }, { to: 'pic.png' }].map(texts)),
  ).toEqual(['12', '34', '3', '14', '2']);
  const { count, next_cursor: cursor } = await bundle.call('link.list', { limit: 3 });
  expect([count, await texts({ cursor })]).toEqual([4, '4']);
});

test.each(['a"] --> b["c\\', '<img src=x> #35; &amp; %% `x`', '1. _step_', '- end', 'Crème; 東京'])(
  'the title %j stays text in drawings',
  async (title) => {
    const { bundle } = await bundleWith({ 'a.md': note('[x](b.md) [y](b.md)', `title: ${JSON.stringify(title)}\n`) });
    const draw = async (format) => (await bundle.call('link.list', { format })).graph;
    const [, mermaid] = /^flowchart LR\n {2}n0\["(.*)"\]\n {2}n1\["b"\]\n {2}n0 --> n1\n$/.exec(await draw('mermaid'));
    expect(mermaid.replace(/#(\d+);/g, (_, code) => String.fromCharCode(code))).toBe(title);
    expect(mermaid.replace(/#\d+;/g, '')).toMatch(/^[\p{L}\d -]*$/u);
    const [, dot] = /^digraph links \{\n {2}n0 \[label=(".*")\];\n.*\n {2}n0 -> n1;\n\}\n$/.exec(await draw('dot'));
    expect(JSON.parse(dot).replaceAll('&amp;', '&')).toBe(title);
  },
);

test.each([
  ['img/map.png', 'img/map.png'],
  ['notes/later', 'notes/later.md'],
  ['notes/v1.2', 'notes/v1.2.md'],
])('a link that is added to %s before it exists leads to %s', async (to, path) => {
  const { bundle, text } = await bundleWith({ 'n.md': note('') });
  await bundle.call('link.add', { from: 'n', to });
  expect(await text('n.md')).toContain(`(${path})`);
});
