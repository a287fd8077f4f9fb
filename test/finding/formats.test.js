// Rows as tables, CSV, JSON lines and ids, and plain text on stdout.
import { decode } from '@toon-format/toon';
import { expect, test } from 'vitest';
import { bundleWith, note, parseLines } from '../scripting/support.js';

const titled = (title, more = '') => note('kiln', `title: ${JSON.stringify(title)}\n${more}`);
// eslint-disable-next-line no-control-regex
const CONTROL = /[\0-\x08\x0b-\x1f\x7f-\x9f]/;

test('on the command line a listing has every row, unless it is given a limit', async () => {
  const files = Array.from({ length: 150 }, (_, at) => [
    [`n${at}.md`, `kiln [x](b${at}.png)`],
    [`b${at}.png`, 'x'],
  ]);
  const { cli, bundle } = await bundleWith(Object.fromEntries(files.flat()));
  const listings = [
    [['list'], 'docs', 150],
    [['blobs'], 'blobs', 150],
    [['link', 'list'], 'edges', 150],
    [['changes', '--since', 0], 'changes', 300],
  ];
  for (const [args, name, count] of listings) expect((await cli.ok(args))[name], name).toHaveLength(count);
  expect((await cli.ok(['list', '--limit', 3])).docs).toHaveLength(3);
  expect((await bundle.call('list')).docs).toHaveLength(100);
  const cut = await cli.run(['search', 'kiln', '--format', 'ids']);
  expect([cut.stdout.split('\n').length, decode(cut.stderr).warnings[0].code]).toEqual([101, 'MORE_ROWS']);
  expect(await cli.shell('sheaf list --format csv | head -1')).toMatchObject({
    stdout: 'id,type,title,version\n',
    stderr: '',
  });
});

test('each format has the rows alone on stdout, and errors on stderr', async () => {
  const { cli, bundle } = await bundleWith({
    'a.md': titled('Say "hi",\nthen', 'n: -2.5\nl: [x, y]\n'),
    'b c.md': titled('東京'),
  });
  const { docs } = await bundle.call('list', { fields: 'n,l' });
  const rows = async (format, ...more) => {
    const { status, stdout, stderr } = await cli.run(['list', '--fields', 'n,l', '--format', format, ...more]);
    expect([status, stderr]).toEqual([0, '']);
    return stdout;
  };
  expect(await rows('ids')).toBe('a\nb c\n');
  expect(parseLines(await rows('jsonl'))).toEqual(docs);
  expect(await rows('csv')).toBe(
    `id,type,title,version,n,l\na,Note,"Say ""hi"",\nthen",${docs[0].version},-2.5,"[""x"",""y""]"\nb c,Note,東京,${docs[1].version},,\n`,
  );
  expect(await rows('table')).toBe(
    'ID   TYPE  TITLE           N     L\na    Note  Say "hi", then  -2.5  x, y\nb c  Note  東京\n',
  );
  expect([await rows('ids', '--prefix', 'z'), await rows('csv', '--prefix', 'z')]).toEqual([
    '',
    'id,type,title,version,n,l\n',
  ]);
  expect(await cli.run(['list', '--format', 'csv', '--where', '=x'])).toMatchObject({
    status: 2,
    stdout: '',
    stderr: expect.stringContaining('USAGE'),
  });
  expect(await cli.run(['list', '--format', 'ids', '--tag', 'x'])).toMatchObject({
    status: 0,
    stdout: '',
    stderr: expect.stringContaining('UNKNOWN_TAG'),
  });
  for (const flags of [
    ['--format', 'xml'],
    ['--format', 'csv', '--json'],
  ])
    expect(await cli.fails(['list', ...flags])).toMatchObject({ code: 'USAGE' });
});

test('a table fits the terminal', async () => {
  const { cli } = await bundleWith({ 'notes/a.md': titled('word '.repeat(40)), 'b.md': titled('東京'.repeat(40)) });
  const { stdout } = await cli.run(['list', '--format', 'table'], { env: { COLUMNS: '30' } });
  expect(stdout).toBe('ID       TYPE  TITLE\nb        Note  東京東京東京東…\nnotes/a  Note  word word word…\n');
});

test('stored text runs as no formula, and drives no terminal', async () => {
  const titles = ['=1+1', '+A1', '-A1', '@SUM(A1)', ' =1', '\t=1', 'a;=1', '\x1b[2J\x07\x9b\r\0'];
  const { cli } = await bundleWith(
    Object.fromEntries(titles.map((title, at) => [`n${at}.md`, titled(title).replace('\x9b', '\\x9b')])),
  );
  const printed = async (format) => (await cli.run(['list', '--format', format])).stdout;
  const cells = (await printed('csv'))
    .split('\n')
    .slice(1, -2)
    .map((line) => line.split(',')[2]);
  expect(cells).toEqual(["'=1+1", "'+A1", "'-A1", "'@SUM(A1)", "' =1", '"\'\t=1"', '"a;=1"']);
  for (const format of ['table', 'csv', 'jsonl']) expect(await printed(format), format).not.toMatch(CONTROL);
  expect(parseLines(await printed('jsonl')).map(({ title }) => title)).toEqual(titles);
});

test('--out - prints plain text, and a key may be an operand', async () => {
  const { cli, put } = await bundleWith({ 'a.md': 'one\n', 'b.md': '[a](a.md)' });
  await put('a.md', 'two\n');
  const diff = await cli.run(['doc', 'diff', 'a', '--out', '-']);
  expect([diff.stdout, decode(diff.stderr).id]).toEqual(['--- a/a.md\n+++ b/a.md\n@@ -1,1 +1,1 @@\n-one\n+two\n', 'a']);
  expect((await cli.run(['link', 'list', '--format', 'dot', '--out', '-'])).stdout).toMatch(
    /^digraph links \{\n[^]*\}\n$/,
  );
  await cli.ok(['promote', '-', 'c.txt'], { input: 'three' });
  expect((await cli.run(['pull', 'c.txt', '--out', '-'])).stdout).toBe('three');
  expect(await cli.fails(['delete', 'a.md', '--doc-key', 'c.txt'])).toMatchObject({ code: 'USAGE' });
  expect(await cli.ok(['delete', 'c.txt'])).toMatchObject({ deleted: true });
  expect(await cli.ok(['history', 'c.txt'])).toMatchObject({ count: 2 });
});

test('a search says on stderr what its rows leave out', async () => {
  const { cli } = await bundleWith({ 'a.md': 'Wet rope', 'b.md': 'Dry rope' });
  expect(await cli.run(['search', 'wet', 'rope', '--format', 'ids'])).toMatchObject({
    stdout: 'a\n',
    stderr: expect.stringMatching(/OTHER_ROWS.*1 in related/),
  });
  expect(await cli.run(['search', 'wet', '--format', 'ids'])).toMatchObject({ stdout: 'a\n', stderr: '' });
});
