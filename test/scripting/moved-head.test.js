import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { temporaryFolder, versionOf } from '../support/cli.js';
import { bundleWith, failsWith, note } from './support.js';

const BASE = note('first\n\nmiddle\n\nlast\n', 'status: open\n');
const edited = (...pairs) => pairs.reduce((text, [from, to]) => text.replace(from, to), BASE);
const start = () => bundleWith({ 'a.md': BASE });

describe('--merge', () => {
  const merging = { expected_version: versionOf(BASE), merge: true };

  test('keeps both edits, with every kind of document write', async () => {
    const { cli, bundle, put, text } = await start();
    await put('a.md', edited(['first', 'theirs']));
    const flags = ['--expected-version', versionOf(BASE), '--merge'];
    const receipt = await cli.ok(['promote', '-', '--doc-key', 'a.md', ...flags], { input: edited(['last', 'ours']) });
    expect(receipt).toMatchObject({ merged: true, version: versionOf(await text('a.md')) });
    await bundle.call('doc.update', { id: 'a', set: { status: 'done' }, ...merging });
    await bundle.call('doc.write', { id: 'a', set: { status: 'open' }, body: 'first\n\nnew\n\nlast\n', ...merging });
    expect(await text('a.md')).toBe(note('theirs\n\nnew\n\nours\n', 'status: done\n'));
  });

  test('every check applies to the merged bytes', async () => {
    const { bundle, put, text } = await start();
    const untyped = edited(['type: Note\n', '']);
    await put('a.md', untyped);
    const ours = { doc_key: 'a.md', content: edited(['last', 'ours']), ...merging };
    await failsWith(bundle.call('promote', { ...ours, strict: true }), 'USAGE');
    await failsWith(bundle.call('doc.update', { id: 'a', append: 'more', ...merging, strict: true }), 'USAGE');
    expect(await text('a.md')).toBe(untyped);
    expect((await bundle.call('promote', ours)).warnings).toMatchObject([{ code: 'UNTYPED' }]);
  });

  test("entries that both sides appended are both kept, the head's first", async () => {
    const { bundle, put, text } = await start();
    await put('a.md', `${BASE}theirs\n`);
    await bundle.call('promote', { doc_key: 'a.md', content: `${BASE}ours\n`, ...merging });
    expect(await text('a.md')).toBe(`${BASE}theirs\nours\n`);
  });

  test('stores nothing where the edits overlap, the base is foreign or the document is gone', async () => {
    const { bundle, put, text } = await start();
    await put('a.md', edited(['open', 'theirs']));
    const update = (more) => bundle.call('doc.update', { id: 'a', set: { status: 'ours' }, ...merging, ...more });
    await failsWith(update(), 'STALE_HEAD', { conflicts: [expect.anything()] });
    await failsWith(update({ expected_version: (await put('b.md', 'other')).version }), 'NOT_FOUND');
    await failsWith(update({ expected_version: undefined }), 'USAGE');
    expect(await text('a.md')).toBe(edited(['open', 'theirs']));
    await bundle.call('doc.delete', { id: 'a' });
    await failsWith(update(), 'STALE_HEAD', { actual: null });
  });
});

describe('doc apply', () => {
  const apply = (script, ...flags) => ['doc', 'apply', 'a', ...flags, '--', 'sh', '-c', script];

  test('passes its arguments on with no shell', async () => {
    const { cli, text } = await start();
    await cli.ok(['doc', 'apply', 'a', '--', 'sed', '-e', 's/last/$(id); --json/']);
    expect(await text('a.md')).toBe(BASE.replace('last', () => '$(id); --json'));
  });

  test('racing filters lose no update', async () => {
    const { cli, text } = await start();
    const marks = ['1', '2', '3', '4', '5'];
    await Promise.all(marks.map((mark) => cli.ok(apply(`cat; echo ${mark}`, '--timeout', 150))));
    expect((await text('a.md')).slice(BASE.length).trim().split('\n').sort()).toEqual(marks);
  });

  test.each([
    [apply('echo half; exit 3'), 'RUNTIME'],
    [apply('echo half; kill -9 $$'), 'RUNTIME'],
    [['doc', 'apply', 'a', '--', './no-such-filter'], 'RUNTIME'],
    [apply('true'), 'USAGE'],
    [apply('exec yes 2>/dev/null'), 'USAGE'],
    [apply('echo ---'), 'USAGE'],
    [apply("sed '1,/^---$/d'"), 'USAGE'],
    [apply("sed '/:/d'"), 'USAGE'],
    [apply("printf '\\377'"), 'UNSUPPORTED_MEDIA_TYPE'],
  ])('%j stores nothing', async (args, code) => {
    const { cli, text } = await start();
    expect(await cli.fails(args)).toMatchObject({ code });
    expect(await text('a.md')).toBe(BASE);
  });

  test('--force drops the frontmatter', async () => {
    const { cli, text } = await start();
    await cli.ok(apply("sed '1,/^---$/d'", '--force'));
    expect(await text('a.md')).toBe('first\n\nmiddle\n\nlast\n');
  });

  test('--retries bounds the runs on a head that keeps moving', async () => {
    const { cli, text } = await start();
    const rival = 'cat; echo mine; sheaf doc update a --append rival >/dev/null';
    expect(await cli.fails(apply(rival, '--retries', 1))).toMatchObject({ code: 'STALE_HEAD' });
    expect((await text('a.md')).slice(BASE.length).trim()).toBe('rival\nrival');
  });

  test('a repeat with the same request id is replayed, though the filter would now refuse', async () => {
    const { cli } = await start();
    const claim = apply('test ! -e ran && touch ran && sed s/open/taken/', '--request-id', 'claim');
    const { version, revision } = await cli.ok(claim);
    expect(await cli.ok(claim)).toMatchObject({ version, revision, replayed: true });
    expect(await cli.fails(apply('cat', '--request-id', 'claim'))).toMatchObject({ code: 'CONFLICT' });
  });

  test('an expected version is the one that the filter reads', async () => {
    const { bundle, put, text } = await start();
    await put('a.md', 'a passing draft');
    const restoring = (document) => put('a.md', BASE).then(() => `${document}!`);
    await failsWith(bundle.apply('a', restoring, { expected_version: versionOf(BASE) }), 'STALE_HEAD');
    expect(await text('a.md')).toBe('a passing draft');
  });
});

describe('doc edit', () => {
  const editing = (script) => ({ env: { EDITOR: `sh -c '${script}' editor`, TMPDIR: temporaryFolder() } });
  const REPLACE_LAST = 'text=$(sed s/last/ours/ "$1"); echo "$text" >"$1"';

  test('merges with a write that came meanwhile, and leaves no file', async () => {
    const { cli, text } = await start();
    const options = editing(`${REPLACE_LAST}; sheaf doc update a --set status=done`);
    expect(await cli.ok(['doc', 'edit', 'a'], options)).toMatchObject({ changed: true, merged: true });
    expect(await text('a.md')).toBe(edited(['last', 'ours'], ['open', 'done']));
    expect(readdirSync(options.env.TMPDIR)).toEqual([]);
  });

  test.each([
    ['sheaf doc apply a -- sed s/last/theirs/', 'STALE_HEAD'],
    ['sheaf doc delete a', 'STALE_HEAD'],
    ['exit 1', 'RUNTIME'],
  ])('an edit that cannot be stored after `%s` is kept in the file that the error names', async (then, code) => {
    const { cli } = await start();
    const failure = await cli.fails(['doc', 'edit', 'a'], editing(`${REPLACE_LAST}; ${then}`));
    expect(failure.code).toBe(code);
    expect(readFileSync(failure.details.path, 'utf8')).toBe(edited(['last', 'ours']));
    expect((await cli.shell(failure.help)).status).toBe(0);
  });

  test('VISUAL comes before EDITOR, and no edit is no write', async () => {
    const { cli } = await start();
    const env = { VISUAL: 'true', EDITOR: 'false' };
    expect(await cli.ok(['doc', 'edit', 'a'], { env })).toMatchObject({ changed: false, revision: 1 });
  });
});
