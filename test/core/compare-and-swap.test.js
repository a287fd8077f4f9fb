import { decode } from '@toon-format/toon';
import { describe, expect, test } from 'vitest';
import { newBundle, versionOf } from '../support/cli.js';

const times = (count, start) => Promise.all(Array.from({ length: count }, (_, at) => start(at)));
const OTHER = versionOf('other');

describe('preconditions', () => {
  test('a whole write only creates, even for equal bytes', async () => {
    const bundle = await newBundle();
    const { version } = await bundle.ok(['doc', 'write', 'a']);
    const refusal = { code: 'ALREADY_EXISTS', details: { expected: null, actual: version } };
    expect(await bundle.fails(['doc', 'write', 'a'])).toMatchObject(refusal);
    expect(await bundle.fails(['promote', '-', '--doc-key', 'a.md'], { input: 'x' })).toMatchObject(refusal);
    for (const flags of [['--force'], ['--expected-version', version], ['--expected-revision', 1]])
      expect(await bundle.ok(['doc', 'write', 'a', ...flags])).toMatchObject({ changed: false, version, revision: 1 });
  });

  test('every write checks the expected version first, beside --force too', async () => {
    const bundle = await newBundle();
    const { version } = await bundle.ok(['doc', 'write', 'a']);
    for (const write of [
      'doc write a --force',
      'doc update a --type Note',
      'doc delete a',
      'delete --doc-key a.md',
      'promote /dev/null --doc-key a.md --force',
    ]) {
      const error = await bundle.fails([...write.split(' '), '--expected-version', OTHER]);
      expect(error, write).toMatchObject({ code: 'STALE_HEAD', details: { expected: OTHER, actual: version } });
    }
    expect((await bundle.fails(['doc', 'write', 'b', '--expected-version', OTHER])).details.actual).toBeNull();
    expect(await bundle.ok(['doc', 'delete', 'b', '--expected-version', OTHER])).toMatchObject({ deleted: false });
  });

  test.each(['', 'sha256:abc', OTHER.slice(7), 'null'])('the version %j is malformed, not stale', async (version) => {
    const error = await (await newBundle()).fails(['doc', 'write', 'a', '--expected-version', version]);
    expect(error).toMatchObject({ code: 'USAGE', message: expect.stringMatching(/^--expected-version must/) });
  });

  test('the expected revision catches a change that was undone', async () => {
    const bundle = await newBundle();
    for (const content of ['A', 'B', 'A']) await bundle.put('a', content);
    await bundle.put('unrelated', 'x');
    expect((await bundle.fails(['delete', '--doc-key', 'a', '--expected-revision', 1])).details).toEqual({
      expected: versionOf('A'),
      actual: versionOf('A'),
      expected_revision: 1,
      actual_revision: 3,
    });
    expect(await bundle.ok(['delete', '--doc-key', 'a', '--expected-revision', 3])).toMatchObject({ deleted: true });
  });

  test('a request id replays its receipt, for its own caller and request only', async () => {
    const bundle = await newBundle();
    await bundle.ok(['doc', 'write', 'log']);
    const append = (text, ...flags) => ['doc', 'update', 'log', '--append', text, '--request-id', 'r1', ...flags];
    const first = await bundle.ok(append('once'));
    await bundle.ok(['doc', 'update', 'log', '--append', 'between']);
    expect(await bundle.ok(append('once'))).toEqual({ ...first, replayed: true });
    expect(await bundle.fails(append('other'))).toMatchObject({ code: 'CONFLICT' });
    await bundle.ok(append('once', '--actor', 'nightly'));
    expect((await bundle.ok(['doc', 'read', 'log'])).body).toBe('once\nbetween\nonce');
  });
});

describe('racing processes', () => {
  test('8 that each add 1 to a counter 25 times end at 200', { timeout: 900_000 }, async () => {
    const bundle = await newBundle();
    await bundle.put('counter', '0');
    // The pause after a lost race only saves work; the version is what makes the count right.
    const script = `for round in {1..25}; do
      while :; do
        count=$(sheaf pull --doc-key counter --out - 2>/dev/null) || exit 1
        version=$(printf %s "$count" | sha256sum)
        printf %s $((count + 1)) | sheaf promote - --doc-key counter --expected-version "sha256:\${version%% *}" >/dev/null
        case $? in 0) break ;; 5) sleep $((RANDOM % 6)).$((RANDOM % 10)) ;; *) exit 1 ;; esac
      done
    done`;
    expect((await times(8, () => bundle.shell(script))).map(({ status }) => status)).toEqual(Array(8).fill(0));
    expect(await bundle.text('counter')).toBe('200');
  });

  test('16 that each set a field with no version all land', async () => {
    const bundle = await newBundle();
    await bundle.ok(['doc', 'write', 'a']);
    await times(16, (at) => bundle.ok(['doc', 'update', 'a', '--set', `f${at}=${at}`]));
    expect(Object.keys((await bundle.ok(['doc', 'read', 'a'])).frontmatter)).toHaveLength(17);
  });

  test.each([
    ['equal', () => 'same'],
    ['different', (at) => `body ${at}`],
  ])('of 8 that create a key, or replace one head, with %s bytes, one wins', async (_name, bodyOf) => {
    const bundle = await newBundle();
    const { version } = await bundle.ok(['doc', 'write', 'old']);
    for (const [code, ...args] of [
      ['ALREADY_EXISTS', 'new'],
      ['STALE_HEAD', 'old', '--expected-version', version],
    ]) {
      const ends = await times(8, (at) => bundle.run(['doc', 'write', ...args, '--body', bodyOf(at)]));
      expect(ends.flatMap(({ stdout }) => decode(stdout).error?.code ?? [])).toEqual(Array(7).fill(code));
      expect((await bundle.ok(['doc', 'read', args[0]])).body).toBe(
        bodyOf(ends.findIndex(({ status }) => status === 0)),
      );
    }
  });

  test('40 writes straight after init each take a revision of their own', async () => {
    const bundle = await newBundle();
    const receipts = await times(20, async (at) => [
      await bundle.ok(['doc', 'write', `a${at}`]),
      await bundle.ok(['doc', 'write', `b${at}`]),
    ]);
    expect(new Set(receipts.flat().map(({ revision }) => revision)).size).toBe(40);
    expect((await bundle.ok(['list'])).count).toBe(40);
  });

  test('8 that send one request id write once', async () => {
    const bundle = await newBundle();
    const receipts = await times(8, () => bundle.ok(['doc', 'write', 'a', '--request-id', 'r1']));
    expect(receipts.filter(({ replayed }) => replayed)).toHaveLength(7);
  });
});
