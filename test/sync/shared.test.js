import { randomBytes } from 'node:crypto';
import { renameSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { temporaryFolder, versionOf, writeFiles } from '../support/cli.js';
import { beforeGit, Clone, failure, LOSE_REPLY, note, pair, published } from './support.js';

const shared = true;

describe('one winner across all clones', () => {
  test('of three that claim a task with equal bytes', async () => {
    const { origin, a, b } = await pair();
    const clones = [a, b, await Clone.of(origin.url)];
    const claim = (clone) => clone.cli.run(['doc', 'write', 'task', '--body', 'claimed', '--shared']);
    expect((await Promise.all(clones.map(claim))).map(({ status }) => status).sort()).toEqual([0, 5, 5]);
    for (const clone of clones) expect(await clone.text('task.md')).toBe(origin.text('task.md'));
  });

  test.each([
    ['every reply arrives', ''],
    [
      'every other reply is lost',
      `if [ "$1" = push ] && ! rmdir "$HERE/lost" 2>&-; then mkdir "$HERE/lost"; ${LOSE_REPLY}; fi`,
    ],
  ])('three clones that each add 1 ten times end at 30, where %s', async (_name, script) => {
    const { origin } = await published({ 'counter.md': note('0') });
    const count = async () => {
      const clone = await Clone.of(origin.url, { env: beforeGit(script) });
      for (let done = 0, tries = 0; done < 10; tries++) {
        const options = { shared, retries: 1000, request_id: `add-${done}` };
        try {
          await clone.bundle.apply('counter', (text) => text.replace(/\d+$/, (digits) => Number(digits) + 1), options);
          done++;
        } catch (error) {
          if (error.code !== 'TRANSIENT' || tries > 100) throw error;
        }
      }
    };
    await Promise.all([count(), count(), count()]);
    expect(origin.text('counter.md')).toBe(note('30'));
    expect(origin.git('rev-list', '--count', 'sheaf')).toBe('31');
  });

  test('of two admins who remove each other', async () => {
    const { origin, a, b } = await pair({}, { ops: 'admin', lead: 'admin' });
    const ends = await Promise.allSettled([
      a.call('member.remove', { name: 'lead', shared }),
      b.call('member.remove', { name: 'ops', shared }),
    ]);
    expect(ends.flatMap(({ reason }) => reason?.code ?? [])).toEqual(['LAST_ADMIN']);
    expect(Object.values(await (await Clone.of(origin.url)).roles())).toEqual(['admin']);
  });
});

describe('every kind of write', () => {
  const FILES = { 'a.md': note('a\n'), 'b.md': note('[a](a.md)\n'), 'old.bin': 'old' };
  const folder = () => writeFiles(temporaryFolder(), { 'x.txt': 'x', 'y.txt': 'y' });
  const requests = '{"op":"doc.update","id":"a","append":"more"}\n{"op":"delete","doc_key":"old.bin"}\n';

  test.each([
    ['doc update', () => ['a', '--append', 'more'], ['a.md']],
    ['doc apply', () => ['a', '--', 'sed', 's/^a$/z/'], ['a.md']],
    ['doc move', () => ['a', 'c'], ['a.md', 'b.md', 'c.md']],
    ['doc delete', () => ['a'], ['a.md']],
    ['link add', () => ['a', 'b'], ['a.md']],
    ['promote', () => ['-', '--doc-key', 'large.bin'], ['large.bin'], randomBytes(1_200_000).toString('hex')],
    ['import', () => [folder()], ['x.txt', 'y.txt']],
    ['revert', () => [3], ['old.bin']],
    ['batch', () => ['-', '--atomic'], ['a.md', 'old.bin'], requests],
    ['member add', () => ['ops', '--role', 'admin'], ['.sheaf/members.yaml']],
  ])('%s is published alone, once', async (command, operands, paths, input) => {
    const { origin, a } = await published(FILES);
    await a.put('draft.txt', 'not yet');
    const args = [...command.split(' '), '--shared', '--request-id', 'once', '--envelope', ...operands()];
    const run = async () => JSON.parse((await a.cli.run(args, { input })).stdout.split('\n')[0]);
    const first = await run();
    expect(first, first.error?.message).toMatchObject({ ok: true, revision: 5, prev_revision: 4 });
    expect(origin.git('diff-tree', '-r', '--name-only', 'sheaf~', 'sheaf').split('\n')).toEqual(paths);
    expect(await run()).toMatchObject({ ok: true, revision: 5, result: { ...first.result, replayed: true } });
    expect(origin.git('rev-list', '--count', 'sheaf')).toBe('2');
    expect((await a.call('sync.status')).unpublished).toEqual([{ key: 'draft.txt', action: 'written' }]);
    const { 'draft.txt': draft, ...rest } = await a.contents();
    expect([draft, rest]).toEqual(['not yet', await (await Clone.of(origin.url)).contents()]);
  });
});

describe('a write that does not reach the branch does not land here', () => {
  test('a stale one takes in the change that it lost to', async () => {
    const { origin, a } = await published({ data: '1' });
    origin.commit({ data: '2' });
    const error = await failure(a.put('data', '3', { shared, expected_version: versionOf('1') }));
    expect(error).toMatchObject({ code: 'STALE_HEAD', details: { actual: versionOf('2') } });
    expect(await a.text('data')).toBe('2');
  });

  test('a declined one', async () => {
    const { origin, a } = await published({ data: '1' });
    origin.hook('pre-receive', 'exit 1');
    const error = await failure(a.put('data', '2', { shared }));
    expect([error.code, error.details.committed]).toEqual(['FORBIDDEN', undefined]);
    origin.hook('pre-receive', undefined);
    expect(await a.sync()).toMatchObject({ pushed: 0 });
    expect(await a.text('data')).toBe('1');
  });

  test('one to a key that is unpublished, excluded or too large', async () => {
    const { origin, a } = await published({ data: '1' });
    await a.put('data', '2');
    await a.configure('sync.exclude', 'x/');
    await a.configure('sync.max_bytes', '3');
    origin.commit({ 'x/theirs': '1' });
    const tip = origin.tip();
    for (const write of [
      () => a.put('data', '3', { shared }),
      () => a.put('data', '3', { shared, expected_version: versionOf('1') }),
      () => a.put('x/ours', '1', { shared }),
      () => a.delete('x/theirs', { shared }),
      () => a.put('large', '1234', { shared }),
    ])
      expect(await failure(write())).toMatchObject({ code: 'CONFLICT' });
    expect([origin.tip(), await a.contents()]).toEqual([tip, { data: '2' }]);
  });

  test('one by an actor whom the branch has demoted', async () => {
    const { a, b } = await pair({}, { ops: 'admin', nightly: 'writer' });
    await a.call('member.set-role', { name: 'nightly', role: 'reader', shared });
    await b.call('member.add', { name: 'audit', role: 'reader' });
    const nightly = await b.with({ actor: 'nightly' });
    expect(await failure(nightly.put('data', '1', { shared }))).toMatchObject({ code: 'FORBIDDEN' });
  });
});

describe('where the outcome cannot be learnt', () => {
  test.each([
    ['landed', LOSE_REPLY],
    ['did not land', 'exit 128'],
  ])('the request id settles a push that %s', async (_name, push) => {
    const { origin, a } = await published({ 'log.md': note('') });
    const env = beforeGit(`[ -e "$HERE/down" ] && exit 128; if [ "$1" = push ]; then touch "$HERE/down"; ${push}; fi`);
    const append = ['doc', 'update', 'log', '--append', 'line\n', '--shared'];
    const error = await a.cli.fails(append, { env });
    expect(error).toMatchObject({ code: 'TRANSIENT', retryable: false, details: { committed: 'unknown' } });
    const settle = () => a.cli.ok([...append, '--request-id', error.details.request_id]);
    const receipt = await settle();
    for (const text of [origin.text('log.md'), await a.text('log.md')]) expect(text).toBe(note('line\n'));
    renameSync(origin.url, `${origin.url}.away`);
    expect(await settle()).toEqual({ ...receipt, replayed: true });
  });
});
