import { expect, test } from 'vitest';
import { versionOf } from '../support/cli.js';
import { bundleWith, converse, failsWith } from './support.js';

const summary = ({ changes }) => changes.map(({ revision, action, key }) => `${revision} ${action} ${key}`);

test('a page of changes never splits a revision, and its revision starts the next', async () => {
  const { cli, bundle, put } = await bundleWith({ 'a.md': '1', 'b.md': '2', 'c.bin': '3' });
  await put('a.md', '4');
  await cli.ok(['doc', 'delete', 'b', '--actor', 'ops']);
  const first = await cli.ok(['changes', '--since', 0, '--limit', 2]);
  expect([first.revision, first.count]).toEqual([1, 5]);
  expect(summary(first)).toEqual(['1 created a.md', '1 created b.md', '1 created c.bin']);
  expect(await bundle.call('changes', { since: first.revision })).toMatchObject({
    revision: 3,
    changes: [
      { revision: 2, key: 'a.md', action: 'updated', version: versionOf('4') },
      { revision: 3, key: 'b.md', action: 'deleted', version: null, actor: 'ops' },
    ],
  });
  expect(await bundle.call('changes', { since: 3 })).toMatchObject({ changes: [], revision: 3 });
});

test('the prefix is literal text', async () => {
  const { bundle } = await bundleWith({ 'a_b.md': '', 'axb.md': '', 'A_c.md': '' });
  expect(summary(await bundle.call('changes', { since: 0, prefix: 'a_' }))).toEqual(['1 created a_b.md']);
});

test('a start that is ahead of the store, or that gc has removed, is a CONFLICT', async () => {
  const { cli, bundle, put } = await bundleWith({ 'a.md': '1' });
  await put('a.md', '2');
  await failsWith(bundle.call('changes', { since: 3 }), 'CONFLICT');
  await bundle.call('gc', { keep_days: 0, yes: true });
  const refusal = await cli.fails(['changes', '--since', 1, '--watch']);
  expect(refusal).toMatchObject({ code: 'CONFLICT', details: { oldest: 2 } });
  expect((await cli.shell(refusal.help)).status).toBe(0);
});

test('a watcher that is killed and started again from its last revision misses nothing', async () => {
  const { cli, put } = await bundleWith({ 'tasks/a.md': '', 'tasks/b.md': '' });
  const seen = [];
  let since = 0;
  for (const [round, signal] of ['SIGKILL', 'SIGTERM', 'SIGINT'].entries()) {
    await put('tasks/while-down.md', `${round}`);
    const watcher = converse(cli, ['changes', '--since', since, '--prefix', 'tasks/', '--watch']);
    seen.push(await watcher.next());
    await put('other.md', `${round}`);
    const { revision } = await put('tasks/while-up.md', `${round}`);
    while (seen.at(-1).revision < revision) seen.push(await watcher.next());
    since = revision;
    watcher.child.kill(signal);
    expect((await watcher.ended).status).toBe(signal === 'SIGKILL' ? null : 0);
  }
  expect(seen.map(({ revision }) => revision)).toEqual([1, 2, 4, 5, 7, 8, 10]);
  expect(seen.flatMap(summary)).toEqual(summary(await cli.ok(['changes', '--since', 0, '--prefix', 'tasks/'])));
});
