import { readFileSync } from 'node:fs';
import { decode } from '@toon-format/toon';
import { describe, expect, test } from 'vitest';
import { fixture, newBundle, versionOf, writeFiles } from '../support/cli.js';

const pathOf = (name) => fixture(`documents/${name}.md`);
const textOf = (name) => readFileSync(pathOf(name), 'utf8');
const promoting = (name, ...flags) => ['promote', pathOf(name), '--doc-key', `${name}.md`, ...flags];
const field = async (bundle, id, name) => (await bundle.run(['doc', 'read', id, '--field', name])).stdout;

async function bundleWith(name) {
  const bundle = await newBundle();
  return [bundle, await bundle.ok(promoting(name))];
}

describe('files as people save them', () => {
  test('values that look like numbers keep their spelling, and a patch changes one line', async () => {
    const [bundle] = await bundleWith('numbers');
    await bundle.ok(['doc', 'update', 'numbers', '--set', 'status=fired']);
    expect(await bundle.text('numbers.md')).toBe(textOf('numbers').replace('drying', 'fired'));
    expect((await bundle.ok(['doc', 'read', 'numbers.md'])).frontmatter).toMatchObject({
      glaze: '0031',
      ratio: '2.50',
      barcode: '98765432109876543210',
      fired: '2032-11-05',
      mask: '0x1F',
    });
    expect(await field(bundle, 'numbers', 'ratio')).toBe('2.50\n');
    expect(await field(bundle, 'numbers', 'tags')).toBe('["stoneware","cone 6"]\n');
  });

  test('a byte-order mark and CRLF stay', async () => {
    const [bundle, { version }] = await bundleWith('notepad');
    expect(version).toBe(versionOf(readFileSync(pathOf('notepad'))));
    expect(await field(bundle, 'notepad', 'title')).toBe('Rush\n');
    writeFiles(bundle.dir, { more: '\ufeffPlait.\nTrim.\n' });
    await bundle.ok(['doc', 'update', 'notepad', '--add-tag', 'basket', '--append-file', 'more']);
    const expected = `${textOf('notepad').replace('weaving', 'weaving\r\n  - basket')}\r\nPlait.\r\nTrim.\r\n`;
    expect(await bundle.text('notepad.md')).toBe(expected);
  });

  test('a document with no frontmatter can be given some', async () => {
    const name = 'headless';
    const [bundle, { warnings }] = await bundleWith(name);
    expect(warnings).toMatchObject([{ code: 'UNTYPED' }]);
    expect(await bundle.fails(promoting(name, '--force', '--strict'))).toMatchObject({ code: 'USAGE' });
    await bundle.ok(['doc', 'update', name, '--set', 'type=Note']);
    expect(await bundle.text(`${name}.md`)).toBe(`---\ntype: Note\n---\n${textOf(name)}`);
  });

  test('a header in code is stored, and never gets another above it', async () => {
    const [bundle] = await bundleWith('code-header');
    const refusal = await bundle.fails(['doc', 'update', 'code-header', '--set', 'type=Note']);
    expect(refusal).toMatchObject({ code: 'USAGE', details: { reason: 'unreadable_header' } });
  });

  test('aliases are expanded', async () => {
    const [bundle] = await bundleWith('aliases');
    expect(JSON.parse(await field(bundle, 'aliases', 'second'))).toEqual({ by: 'editor', days: 14 });
    expect(await field(bundle, 'aliases', 'second.days')).toBe('14\n');
  });

  test.each([
    ['colon', { code: 'USAGE', details: { line: 3 } }],
    ['open-header', { code: 'USAGE', details: { line: 1 }, message: expect.stringContaining('not closed') }],
    ['cp1252', { code: 'UNSUPPORTED_MEDIA_TYPE', message: expect.stringContaining('not UTF-8') }],
    ['wide', { code: 'UNSUPPORTED_MEDIA_TYPE', message: expect.stringContaining('not UTF-8') }],
  ])('%s is refused as a document, and stored exactly as a blob', async (name, error) => {
    const bundle = await newBundle();
    expect(await bundle.fails(promoting(name))).toMatchObject({ ...error, status: 2 });
    expect(await bundle.ok(['promote', pathOf(name), '--doc-key', 'raw'])).toMatchObject({
      route: 'blob',
      revision: 1,
    });
    expect(await bundle.bytes('raw')).toEqual(readFileSync(pathOf(name)));
  });

  test('import keeps malformed documents, which can be pulled and replaced', async () => {
    const bundle = await newBundle();
    const { added, warnings } = await bundle.ok(['import', fixture('documents')]);
    expect(added).toBe(10);
    expect(warnings.filter(({ code }) => code === 'MALFORMED')).toHaveLength(4);
    expect(await bundle.bytes('wide.md')).toEqual(readFileSync(pathOf('wide')));
    expect(await bundle.ok(['doc', 'read', 'colon'])).toMatchObject({
      body: 'Red.\n',
      warnings: [{ code: 'MALFORMED' }],
    });
    expect(await bundle.fails(['doc', 'update', 'open-header', '--title', 'x'])).toMatchObject({
      details: { line: 1 },
    });
    expect(await bundle.put('colon.md', textOf('numbers'))).toMatchObject({ changed: true });
  });

  test('rendered HTML has tables and footnotes, and nothing that runs', async () => {
    const [bundle] = await bundleWith('markup');
    const { stdout, stderr } = await bundle.run(['doc', 'read', 'markup', '--rendered-out', '-']);
    expect(stdout).toMatch(/<a href="other.md">[^]*<table>[^]*class="footnotes"/);
    expect(stdout).not.toMatch(/<script|onerror|href="javascript/);
    expect(decode(stderr)).toMatchObject({ content_type: 'text/html', size_bytes: Buffer.byteLength(stdout) });
  });
});

describe('values', () => {
  test('--set keeps as text whatever would not print back as typed', async () => {
    const bundle = await newBundle();
    const values = {
      a: true,
      b: -1.5,
      c: '007',
      d: '1.10',
      e: 'no',
      f: 'null',
      g: '',
      h: '12345678901234567000',
      i: 'x=y',
    };
    const flags = Object.entries(values).flatMap(([name, value]) => ['--set', `${name}=${value}`]);
    await bundle.ok(['doc', 'write', '1e3', ...flags, '--set', 'j.k=1', '--set', 'title=42', '--tag', 'true']);
    expect(await bundle.ok(['doc', 'read', '1e3'])).toMatchObject({
      id: '1e3',
      frontmatter: { ...values, type: 'Note', j: { k: 1 }, title: '42', tags: ['true'] },
    });
  });

  test('--set-json refuses a number that would lose digits', async () => {
    const bundle = await newBundle();
    for (const number of ['0.12345678901234567890123', '[1234567890123456789012345]', '1e-999'])
      expect((await bundle.fails(['doc', 'write', 'a', '--set-json', `n=${number}`])).message).toMatch(/lose digits/);
    await bundle.ok(['doc', 'write', 'a', '--set-json', 'n=[1.50, 1e3, 0.0, "\\"12345678901234567890123"]']);
    expect(JSON.parse(await field(bundle, 'a', 'n'))).toEqual([1.5, 1000, 0, '"12345678901234567890123']);
  });

  test.each(['jar[2]: lids', '0042', 'null', 'help', '- item', '"quoted"', 'Warp $12 or $& "fine": yes', '--json'])(
    '%s is the same text as an id, a title and a body',
    async (text) => {
      const bundle = await newBundle();
      expect((await bundle.fails(['doc', 'read', '--', text])).details.id).toBe(text);
      expect((await bundle.ok(['doc', 'write', '--title', text, `--body=${text}`, '--', text])).id).toBe(text);
      await bundle.ok(['doc', 'update', '--set', 'other=1', '--', text]);
      expect(await bundle.ok(['doc', 'read', '--', text])).toMatchObject({ frontmatter: { title: text }, body: text });
    },
  );
});

describe('the easy mistakes of an edit pipeline', () => {
  test('a whole document given as a body', async () => {
    const bundle = await newBundle();
    const { code, help } = await bundle.fails(['doc', 'write', 'a', '--body-file', pathOf('notepad')]);
    expect(code).toBe('USAGE');
    expect((await bundle.shell(help, { input: textOf('notepad') })).status).toBe(0);
    expect(await bundle.text('a.md')).toBe(textOf('notepad'));
  });

  test('a write that would drop fields', async () => {
    const [bundle, { version }] = await bundleWith('aliases');
    const write = ['doc', 'write', 'aliases', '--set', 'first.by=ops', '--expected-version', version];
    expect(await bundle.fails(write)).toMatchObject({
      code: 'USAGE',
      details: { dropped: ['type', 'first.days', 'second'] },
      help: expect.stringContaining('doc update'),
    });
    expect(await bundle.ok([...write, '--force'])).toMatchObject({ changed: true });
  });
});

test('a document is at most 32 MiB, however it arrives, and a blob has no limit', async () => {
  const bundle = await newBundle();
  await bundle.ok(['doc', 'write', 'a']);
  await bundle.shell('mkdir big; head -c 33554433 /dev/zero > big/big.md');
  for (const command of [
    'sheaf promote big/big.md --doc-key b.md',
    'yes | sheaf promote - --doc-key b.md',
    'sheaf doc write b --body-file /dev/zero',
    'head -c 33554430 /dev/zero | sheaf doc update a --append-file -',
  ]) {
    expect(decode((await bundle.shell(command)).stdout).error, command).toMatchObject({
      code: 'USAGE',
      details: { limit: 'document_bytes' },
    });
  }
  expect(await bundle.ok(['import', 'big'])).toMatchObject({ added: 1, warnings: [{ code: 'MALFORMED' }] });
  expect((await bundle.shell('sheaf doc read big --out - | cmp - big/big.md')).status).toBe(0);
  expect(await bundle.ok(['promote', 'big/big.md', '--doc-key', 'big'])).toMatchObject({ size_bytes: 33554433 });
});

test('blobs have a content type and a checked digest', async () => {
  const bundle = await newBundle();
  expect(await bundle.put('map.png', 'x')).toMatchObject({ route: 'blob', content_type: 'image/png', size_bytes: 1 });
  await bundle.put('map.png', 'x', '--content-type', 'image/webp', '--sha256', versionOf('x').slice(7).toUpperCase());
  expect((await bundle.ok(['blobs'])).blobs).toEqual([
    { key: 'map.png', size_bytes: 1, content_type: 'image/webp', version: versionOf('x') },
  ]);
  expect(await bundle.fails(promoting('numbers', '--sha256', versionOf('y')))).toMatchObject({
    code: 'INTEGRITY_MISMATCH',
  });
  expect(await bundle.fails(promoting('numbers', '--content-type', 'text/plain'))).toMatchObject({
    code: 'UNSUPPORTED_MEDIA_TYPE',
  });
});

test('links follow the body through patches of the fields and of the body', async () => {
  const bundle = await newBundle();
  const targets = async () => (await bundle.ok(['link', 'show', 'a'])).outbound.map(({ to }) => to).sort();
  await bundle.put('a.md', '[b](b.md)\n');
  await bundle.ok(['doc', 'update', 'a', '--title', 'A']);
  expect(await targets()).toEqual(['b']);
  await bundle.ok(['doc', 'update', 'a', '--title', 'B', '--append', '[c](c.md)']);
  expect(await targets()).toEqual(['b', 'c']);
});
