import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { EXIT_STATUS, openBundle, SheafError } from '../../dist/index.js';
import { root } from '../../scripts/project.js';
import { start, startServer, temporaryFolder, versionOf } from '../support/cli.js';
import { bundleWith, failsWith, note } from './support.js';

const LARGE = Buffer.alloc(3_000_000, 'large content');

test('receipts and errors are those of the CLI', async () => {
  const [ours, theirs] = [await bundleWith(), await bundleWith()];
  for (const [op, input, args] of [
    ['doc.write', { id: 'a', title: 'Fern', body: '[b](b.md)' }, ['a', '--title', 'Fern', '--body', '[b](b.md)']],
    ['doc.read', { id: 'a' }, ['a']],
    ['doc.move', { id: 'a', new_id: 'c' }, ['a', 'c']],
    ['list', {}, []],
    ['search', { words: 'fern' }, ['fern']],
    ['status', {}, []],
  ]) {
    const { stdout } = await theirs.cli.run([...op.split('.'), ...args, '--json']);
    expect(await ours.bundle.call(op, input)).toStrictEqual(JSON.parse(stdout));
  }
  const error = await ours.bundle.call('doc.read', { id: 'a' }).catch((caught) => caught);
  expect(error).toBeInstanceOf(SheafError);
  const { code, message, retryable, details, help } = error;
  expect({ code, message, retryable, details, help, status: EXIT_STATUS[code] }).toEqual(
    await theirs.cli.fails(['doc', 'read', 'a']),
  );
});

test('blobs stream in and out, and content cannot be read twice as if it were empty', async () => {
  const { bundle, put } = await bundleWith();
  await put('large.bin', Readable.from([LARGE.subarray(0, 10), LARGE.subarray(10)]));
  const pulled = await bundle.call('pull', { doc_key: 'large.bin' });
  expect([pulled.version, versionOf(await buffer(pulled.stream()))]).toEqual([versionOf(LARGE), versionOf(LARGE)]);
  await failsWith(pulled.bytes(), 'USAGE');
});

test('a stream that fails stores nothing, and does not fail the calls beside it', async () => {
  const { bundle, put } = await bundleWith();
  async function* failing() {
    yield LARGE;
    throw new Error('the source broke');
  }
  await Promise.all([failsWith(put('large.bin', failing()), 'RUNTIME'), put('beside.bin', 'x')]);
  expect(await bundle.call('verify')).toMatchObject({ objects: 1, versions: 1 });
});

test('a buffer may be used again as soon as a call has started', async () => {
  const { put, text } = await bundleWith();
  const scratch = Buffer.alloc(4);
  await Promise.all(['a', 'b'].map((key) => put(key, scratch.fill(key))));
  expect([await text('a'), await text('b')]).toEqual(['aaaa', 'bbbb']);
});

test('a request of batch can be passed as it is', async () => {
  const { bundle } = await bundleWith();
  await bundle.call('promote', { doc_key: 'a.bin', content_base64: 'AP8=' });
  expect((await bundle.envelope('pull', { doc_key: 'a.bin' })).result.content_base64).toBe('AP8=');
});

test('of overlapping writes against one head exactly one wins, and apply loses none', async () => {
  const { bundle, text } = await bundleWith({ 'a.md': note(''), 'count.md': '0' });
  const rivals = ['x', 'y', 'z'];
  const update = (title) => bundle.envelope('doc.update', { id: 'a', title, expected_version: versionOf(note('')) });
  const codes = (await Promise.all(rivals.map(update))).map(({ error }) => error?.code);
  expect(codes.sort()).toEqual(['STALE_HEAD', 'STALE_HEAD', undefined]);
  await Promise.all(rivals.map(() => bundle.apply('count', (count) => String(Number(count) + 1))));
  expect(await text('count.md')).toBe('3');
});

test('misuse is a coded error', async () => {
  const { dir, bundle } = await bundleWith();
  for (const where of [undefined, null, {}, { dir: 7 }, { dir, remote: 'http://127.0.0.1' }, { dir, timeout: -1 }])
    await failsWith(openBundle(where), 'USAGE');
  await failsWith(openBundle(temporaryFolder()), 'NOT_FOUND');
  await failsWith(bundle.call('doc.wirte', {}), 'USAGE');
  await failsWith(bundle.call('doc.read', 'a'), 'USAGE');
});

test('close waits for calls that are under way, ends a watch, and refuses new calls', async () => {
  const { bundle, put } = await bundleWith({ 'a.md': '' });
  await put('b.md', '');
  const seen = [];
  for await (const { revision } of bundle.watch({ since: 0 })) {
    seen.push(revision);
    const [receipt] = await Promise.all([put('large.bin', LARGE), bundle.close(), bundle.close()]);
    expect(receipt.revision).toBe(3);
  }
  expect(seen).toEqual([1]);
  await failsWith(bundle.call('list'), 'USAGE');
});

test.each(['dir', 'remote'])(
  'by %s, it prints nothing, leaves the process alone, and lets it end unclosed',
  async (kind) => {
    const { dir, cli, bundle } = await bundleWith({ 'large.bin': LARGE });
    let options = { dir };
    if (kind === 'remote') {
      await bundle.call('member.add', { name: 'ops', role: 'admin' });
      const server = await startServer(cli);
      onTestFinished(() => server.stop('SIGKILL'));
      options = { remote: server.url, token: (await bundle.call('token.create', { member: 'ops' })).token };
    }
    const script = `
    const state = () => JSON.stringify([process.eventNames(), process.exitCode, process.env, process.cwd()]);
    const before = state();
    const { openBundle } = await import(${JSON.stringify(pathToFileURL(join(root, 'dist/index.js')))});
    const bundle = await openBundle(${JSON.stringify(options)});
    const files = Array.from({ length: 450 }, (_, at) => ({ path: at + '.md', content: '---\\na: !odd b\\n---\\n' }));
    await bundle.call('import', { files });
    await bundle.call('doc.read', { id: 'absent' }).catch(() => undefined);
    await bundle.call('pull', { doc_key: 'large.bin' });
    for await (const chunk of (await bundle.call('pull', { doc_key: 'large.bin' })).stream()) break;
    for await (const revision of bundle.watch({ since: 0 })) break;
    console.log(state() === before);`;
    const { child, ended } = start(process.execPath, ['--input-type=module', '--eval', script]);
    onTestFinished(() => void child.kill('SIGKILL'));
    expect(await ended).toMatchObject({ status: 0, stdout: 'true\n', stderr: '' });
  },
);
