import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { describe, expect, test, vi } from 'vitest';
import { shownDiff } from '../../src/output/review.ts';
import { newBundle, startServer, temporaryFolder, Workplace, writeFiles } from '../support/cli.js';
import { describeWithPostgres } from '../support/postgres-suite.js';
import { Origin } from '../sync/support.js';
import { contentsOf, failure, opened, put } from './support.js';

const revisionsOf = async (bundle, input) =>
  (await bundle.call('log', input)).revisions.map(({ revision }) => revision);

async function team(cli) {
  const [owner, rogue, lead] = await Promise.all([undefined, 'rogue', 'lead'].map((actor) => opened(cli, { actor })));
  return { cli, owner, rogue, lead };
}

async function tokenFor(owner, more) {
  await owner.call('member.add', { name: 'ops', role: 'admin' });
  await owner.call('member.add', { name: 'job', role: 'writer' });
  return owner.call('token.create', { member: 'job', ...more });
}

function onEither(bundleOf) {
  test('log filters by actor, prefix and period, and pages', async () => {
    const { owner, rogue, lead } = await team(await bundleOf());
    await put(rogue, 'a/1.md', 'one\n', { message: 'First' });
    await put(lead, 'b/1.md', 'two\n');
    await put(rogue, 'b/1.md', 'three\n');
    const { revisions } = await owner.call('log', { patch: true });
    expect(revisions[2]).toMatchObject({
      revision: 1,
      actor: 'rogue',
      command: 'promote',
      message: 'First',
      keys: ['a/1.md'],
    });
    expect(revisions[0].patch).toContain('-two\n+three\n');
    for (const [input, expected] of [
      [{ by: 'rogue' }, [3, 1]],
      [{ by: 'rogue', prefix: 'b/' }, [3]],
      [{ since: 1, until: 2 }, [2]],
      [{ since: '1h' }, [3, 2, 1]],
      [{ until: '1h' }, []],
      [{ since: revisions[1].timestamp, until: revisions[1].timestamp }, [2]],
    ])
      expect(await revisionsOf(owner, input)).toEqual(expected);
    expect(await revisionsOf(owner, { cursor: (await owner.call('log', { limit: 1 })).next_cursor })).toEqual([2, 1]);
    expect((await owner.call('changes', { since: '1h', by: 'lead' })).changes).toMatchObject([
      { revision: 2, timestamp: revisions[1].timestamp },
    ]);
  });

  test('what gc has dropped never passes for a whole answer, and another prefix keeps its history', async () => {
    const { owner } = await team(await bundleOf());
    for (const text of ['1', '2']) for (const key of ['logs/a.md', 'notes/a.md']) await put(owner, key, text);
    expect(await owner.call('gc', { keep_days: 0, prefix: 'logs/', yes: true })).toMatchObject({ dropped_history: 1 });
    for (const [op, more] of [['log'], ['diff'], ['changes'], ['revert', { by: 'x' }]])
      expect(await failure(owner, op, { since: '1h', ...more })).toMatchObject({
        code: 'CONFLICT',
        details: { oldest: 4 },
      });
    expect((await owner.call('log')).warnings).toMatchObject([{ code: 'HISTORY_DROPPED' }]);
    expect(await revisionsOf(owner, { since: '1h', prefix: 'notes/' })).toEqual([4, 2]);
    expect(await owner.call('revert', { revision: 4 })).toMatchObject({ changed: true });
  });

  test('delete takes a prefix, and list shows what can be restored', async () => {
    const { owner } = await team(await bundleOf());
    for (const key of ['a/1.md', 'a/2.png', 'ab.md']) await put(owner, key, key);
    for (const prefix of ['', 'a']) expect(await failure(owner, 'delete', { prefix })).toMatchObject({ code: 'USAGE' });
    expect(await owner.call('delete', { prefix: 'a/', dry_run: true })).toMatchObject({ count: 2 });
    expect(await owner.call('delete', { prefix: 'a/' })).toMatchObject({ count: 2, revision: 4 });
    await owner.call('move', { from: 'ab', to: 'c' });
    const { docs } = await owner.call('list', { deleted: true });
    expect(docs).toMatchObject([{ id: 'a/1', revision: 4 }, { id: 'a/2.png' }]);
    await owner.call('restore', { doc_key: docs[0].key, to: docs[0].version });
    expect((await owner.call('list', { deleted: true })).count).toBe(1);
  });

  test('audit has members, tokens, kinds, settings and upkeep, with no secret, and outlasts gc', async () => {
    const { owner, cli } = await team(await bundleOf());
    const { id, token } = await tokenFor(owner, { name: 'nightly job' });
    const job = await opened(cli, { token });
    expect(await failure(job, 'audit')).toMatchObject({ code: 'FORBIDDEN' });
    const hour = expect.stringMatching(/T\d\d:00:00/);
    expect((await owner.call('token.list')).tokens).toMatchObject([{ name: 'nightly job', last_used: hour }]);
    await owner.call('kind.add', { recipe: 'notes' });
    await owner.call('config.set', { name: 'sync.url', value: 'https://ops:tamarind@example.com/a.git' });
    await put(owner, 'door.md', 'tamarind', { message: 'The code is tamarind' });
    await owner.call('purge', { doc_key: 'door.md', yes: true });
    expect(JSON.stringify(await owner.call('log', { patch: true }))).not.toContain('tamarind');
    await owner.call('token.revoke', { id });
    await owner.call('member.set-role', { name: 'job', role: 'reader' });
    await owner.call('backup', { out: join(temporaryFolder(), 'copy') });
    await owner.call('gc', { keep_days: 0, yes: true });
    const { events } = await owner.call('audit');
    expect(
      events
        .map(({ action }) => action)
        .reverse()
        .join(),
    ).toBe('member add,member add,token create,kind add,config set,purge,token revoke,member set-role,backup,gc');
    expect(JSON.stringify(events)).not.toMatch(/tamarind|sheaf_\w{16}_/);
    expect((await owner.call('audit', { member: 'job', since: 'today' })).count).toBe(4);
  });
}

describe('on SQLite', () => onEither(newBundle));
describeWithPostgres('on PostgreSQL', (postgres) => onEither(() => postgres.newBundle()));

describe('revert', () => {
  test('goes back step by step, keeps later edits, and writes nothing where they overlap', async () => {
    const { owner, rogue, lead } = await team(await newBundle());
    for (const text of ['1', '2', '3']) await put(owner, 'steps.md', text);
    for (const revision of [3, 2]) await owner.call('revert', { revision });
    await put(owner, 'a.md', 'one\n\nmiddle\n\ntwo\n');
    await put(rogue, 'a.md', 'spoilt\n\nmiddle\n\ntwo\n');
    await put(rogue, 'steps.md', 'spoilt');
    await put(lead, 'a.md', 'spoilt\n\nmiddle\n\nbetter\n');
    expect((await contentsOf(owner))['steps.md']).toBe('spoilt');
    const undo = { by: 'rogue', since: 'today' };
    expect((await owner.call('revert', { ...undo, dry_run: true })).diff).toMatch(
      /-spoilt\n.*\n\+1\n[^]*-spoilt\n\+one\n/,
    );
    await put(lead, 'steps.md', 'mended');
    expect(await failure(owner, 'revert', undo)).toMatchObject({
      code: 'STALE_HEAD',
      details: { conflicts: [{ key: 'steps.md', revision: 8 }] },
    });
    expect(await owner.call('revert', { ...undo, skip_conflicts: true })).toMatchObject({ count: 1, revision: 11 });
    expect(await contentsOf(owner)).toEqual({ 'a.md': 'one\n\nmiddle\n\nbetter\n', 'steps.md': 'mended' });
  });

  test('moves a folder back with the links that were made to it since', async () => {
    const { owner, rogue, lead } = await team(await newBundle());
    await put(owner, 'a/x.md', '[y](y.md) [top](../top.md)\n');
    await put(owner, 'a/y.md', 'Y\n');
    await put(owner, 'top.md', '[x](./a/x.md)\n');
    const before = await contentsOf(owner);
    await rogue.call('move', { from: 'a/', to: 'b/c/' });
    await put(lead, 'new.md', '[x](b/c/x.md)\n');
    await lead.call('doc.update', { id: 'b/c/y', append: '[x](x.md) [top](../../top.md)' });
    await owner.call('revert', { revision: 4 });
    expect(await contentsOf(owner)).toEqual({
      ...before,
      'new.md': '[x](a/x.md)\n',
      'a/y.md': 'Y\n[x](x.md) [top](../top.md)',
    });
  });

  test('undoes a batch that swaps two keys, replaces one and makes another anew', async () => {
    const { owner } = await team(await newBundle());
    for (const name of 'abcde') await put(owner, `${name}.md`, name);
    const before = await contentsOf(owner);
    const move = (from, to) => ({ op: 'move', from, to });
    const requests = [
      ...[move('a', 't'), move('b', 'a'), move('t', 'b')],
      ...[{ op: 'doc.delete', id: 'd' }, move('c', 'd')],
      ...[move('e', 'f'), { op: 'promote', doc_key: 'e.md', content: 'anew' }],
    ];
    await owner.call('revert', { revision: (await owner.call('batch', { requests })).revision });
    expect(await contentsOf(owner)).toEqual(before);
  });
});

test('a clone names everybody who made a change, and never whoever brought it in', async () => {
  const { owner, rogue, lead } = await team(await newBundle());
  const { url } = new Origin();
  await owner.call('config.set', { name: 'sync.exclude', value: 'own/' });
  for (const key of ['a.md', 'b.md', 'c.md']) await put(owner, key, 'Sound.\n');
  await owner.call('sync', { establish: true, url });
  const place = new Workplace(temporaryFolder());
  await place.ok(['clone', url, '.', '--actor', 'courier']);
  await put(rogue, 'a.md', 'Spoilt.\n');
  await lead.call('doc.update', { id: 'a', add_tag: 'seen', message: 'Tag it' });
  await put(rogue, 'b.md', 'Spoilt.\n');
  const both = ['c.md', 'own/plan.md'].map((doc_key) => ({ op: 'promote', doc_key, content: 'New', force: true }));
  await lead.call('batch', { requests: both, message: 'The private plan' });
  await owner.call('sync');
  await place.ok(['sync', '--actor', 'courier']);

  const clone = await opened(place);
  const [{ timestamp }] = (await owner.call('doc.history', { id: 'a' })).versions;
  expect((await clone.call('doc.history', { id: 'a' })).versions[0]).toMatchObject({
    actors: ['lead', 'rogue'],
    made_at: timestamp,
  });
  expect((await clone.call('log', { by: 'rogue' })).revisions).toMatchObject([{ keys: ['a.md', 'b.md'] }]);
  expect((await clone.call('log', { limit: 1 })).revisions[0].message).toBe('Tag it');
  expect(await revisionsOf(clone, { by: 'courier' })).toEqual([]);
  const undo = { by: 'rogue', since: 0 };
  expect((await failure(clone, 'revert', undo)).details.conflicts).toMatchObject([
    { key: 'a.md', reason: expect.stringContaining('lead') },
  ]);
  expect(await clone.call('revert', { ...undo, skip_conflicts: true })).toMatchObject({ count: 1 });
  await clone.call('revert', { ...undo, with_others: true });
  expect(await contentsOf(clone)).toEqual({ 'a.md': 'Sound.\n', 'b.md': 'Sound.\n', 'c.md': 'New' });
});

test("the files that a checkout finds are nobody's work, and later saves are its owner's", async () => {
  const cli = await newBundle();
  writeFiles(cli.dir, { 'found.md': 'Found.' });
  await cli.ok(['checkout', '--actor', 'lead']);
  writeFiles(cli.dir, { 'made.md': 'Made.' });
  await cli.ok(['save', '--message', 'Mine']);
  expect((await cli.ok(['log', '--by', 'lead'])).revisions).toMatchObject([{ keys: ['made.md'], message: 'Mine' }]);
});

test('a prefix token sees nothing of other keys, and is logged by member, id and key', async () => {
  const { owner, cli } = await team(await newBundle());
  const { id, token } = await tokenFor(owner, { prefix: 'open' });
  const requests = ['open/a.md', 'secret.md'].map((doc_key) => ({ op: 'promote', doc_key, content: doc_key }));
  await owner.call('batch', { requests, message: 'With the secret' });
  await owner.call('delete', { doc_key: 'secret.md' });
  const server = await startServer(cli);
  const job = await opened({}, { remote: server.url, token, actor: 'label' });
  await put(job, 'open/b c.md', 'B', { message: 'Own' });
  const seen = await Promise.all([
    job.call('log', { patch: true }),
    job.call('diff', { since: 'today' }),
    job.call('list', { deleted: true }),
  ]);
  expect(JSON.stringify(seen)).not.toMatch(/secret|members/);
  expect(seen).toMatchObject([{ revisions: [{ message: 'Own' }, { message: null }] }, { count: 2 }, { count: 0 }]);
  expect([await revisionsOf(job, { by: 'job' }), await revisionsOf(job, { by: 'label' })]).toEqual([[5], []]);
  expect((await server.stop()).stderr).toContain(`member=job token=${id} key="open/b c.md"`);
});

test("a token's first read does not wait for the write lock, and is noted once that is free", async () => {
  const { owner, cli } = await team(await newBundle());
  const { token } = await tokenFor(owner);
  const writer = new Database(join(cli.dir, '.sheaf/store/sheaf.db'), { fileMustExist: true }).exec('BEGIN IMMEDIATE');
  await opened(cli, { token, timeout: 3600 });
  const lastUse = async () => (await owner.call('token.list')).tokens[0].last_used;
  expect(await lastUse()).toBe(null);
  writer.close();
  await vi.waitFor(async () => expect(await lastUse()).not.toBe(null), { timeout: 20_000 });
});

describe('on the command line', () => {
  test('git applies a diff of empty files, odd line endings and names, beside a blob', async () => {
    const { owner, cli } = await team(await newBundle());
    const before = { 'empty.md': '', 'crlf.md': '\ufeffa\r\nb\r\n', 'no end.md': 'a', 'emptied.md': 'a\n' };
    const after = {
      'new "x".md': '',
      'crlf.md': '\ufeffa\r\nc',
      'no end.md': 'a\n-- \n',
      'emptied.md': '',
      'ü ü.md': '',
    };
    for (const [key, text] of Object.entries(before)) await put(owner, key, text);
    for (const [key, text] of Object.entries({ ...after, 'f.png': 'PNG' })) await put(owner, key, text);
    await owner.call('delete', { doc_key: 'empty.md' });
    const { stdout } = await cli.run(['diff', '--since', 4, '--out', '-']);
    expect(stdout).toContain('# blob f.png: absent -> 3 bytes\n');
    const folder = writeFiles(temporaryFolder(), before);
    execFileSync('git', ['apply', '--whitespace=nowarn', '-'], { cwd: folder, input: stdout });
    for (const [key, text] of Object.entries(after)) expect(readFileSync(join(folder, key), 'utf8')).toBe(text);
    expect(() => readFileSync(join(folder, 'empty.md'))).toThrow('ENOENT');
  });

  test('a time that could mean two things is refused, with the forms that are taken', async () => {
    const cli = await newBundle();
    const env = { TZ: 'Europe/Berlin' };
    for (const since of ['01/02/2027', '2027-02-30', '1M', '2027-01', '2026-10-25T02:30', '2026-03-29T02:30'])
      expect(await cli.fails(['log', '--since', since], { env })).toMatchObject({
        code: 'USAGE',
        message: expect.stringContaining('yesterday'),
      });
    await cli.put('a.md', 'A');
    expect(
      (await cli.ok(['log', '--since', '2026-10-25T02:30+01:00', '--until', 'today'], { env })).revisions,
    ).toHaveLength(1);
  });

  test('hints run, and point to --by', async () => {
    const cli = await newBundle();
    await cli.put('a.md', 'A');
    const { help } = await cli.fails(['diff', '--from', 1]);
    expect([help, (await cli.shell(help)).status]).toEqual(['sheaf diff --since 1', 0]);
    expect((await cli.fails(['lgo', '--since', 1])).help).toBe('sheaf log --since 1');
    expect((await cli.ok(['changes', '--since', 0, '--actor', 'x'])).warnings[0].message).toContain('--by');
  });

  test('a log with patches reads like Git, and stored text cannot drive a terminal', async () => {
    const cli = await newBundle();
    await cli.put('a.md', '\x1b[2JA\n', '--message', 'Why', '--actor', 'lead');
    const { stdout } = await cli.run(['log', '--patch', '--format', 'table']);
    expect(stdout).toMatch(
      /^revision 1 \(promote\)\nAuthor: lead\nDate: .*\n\n {4}Why\n\ndiff --git [^]*\+\\u001b\[2JA\n/,
    );
    expect(shownDiff('diff --git a/a b/a\n--- a/a\n@@ -1 +1 @@\n--- x\n', true)).toContain('\x1b[31m--- x\x1b[39m');
  });
});

describe("revert never takes somebody else's document for the actor's", () => {
  const undo = { by: 'rogue', since: 0 };

  async function shared() {
    const people = await team(await newBundle());
    const { url } = new Origin();
    for (const name of ['a', 'b', 'c']) await put(people.lead, `${name}.md`, `${name}\n`);
    await people.owner.call('sync', { establish: true, url });
    const clone = async () => {
      const place = new Workplace(temporaryFolder());
      await place.ok(['clone', url, '.']);
      return opened(place, { actor: 'editor' });
    };
    return { ...people, clone };
  }

  test('on a clone that was made after a move', async () => {
    const { owner, rogue, clone } = await shared();
    await rogue.call('move', { from: 'a', to: 'z' });
    await owner.call('sync');
    await put(rogue, 'z.md', 'Spoilt.');
    await owner.call('sync');
    const late = await clone();
    expect(await late.call('revert', { ...undo, with_others: true, skip_conflicts: true })).toMatchObject({
      changed: false,
      conflicts: [{ key: 'z.md' }],
    });
  });

  test("where gc has dropped the history of a move's old key", async () => {
    const { owner, rogue } = await shared();
    const { revision } = await rogue.call('move', { from: 'a', to: 'z' });
    await owner.call('gc', { keep_days: 0, prefix: 'a', yes: true });
    expect(await failure(owner, 'revert', { revision })).toMatchObject({ code: 'STALE_HEAD' });
  });

  test('after a conflict was settled for their side', async () => {
    const { owner, rogue, clone } = await shared();
    const editor = await clone();
    await put(rogue, 'a.md', 'Spoilt.');
    await owner.call('sync');
    await put(editor, 'a.md', 'Mine.');
    await failure(editor, 'sync');
    await editor.call('conflict.resolve', { key: 'a.md', theirs: true });
    expect((await editor.call('log', { by: 'rogue', limit: 1 })).revisions).toMatchObject([
      { actors: ['rogue', 'editor'] },
    ]);
  });

  test('and undoes a synced move beside a shared change, whose link follows', async () => {
    const { owner, rogue, lead, clone } = await shared();
    const editor = await clone();
    await rogue.call('move', { from: 'a', to: 'z' });
    await put(rogue, 'b.md', 'Spoilt.');
    for (const key of ['b.md', 'c.md']) await put(lead, key, '[z](z.md)');
    await owner.call('sync');
    await editor.call('sync');
    await editor.call('revert', { ...undo, skip_conflicts: true });
    expect(await contentsOf(editor)).toEqual({ 'a.md': 'a\n', 'b.md': '[z](a.md)', 'c.md': '[z](a.md)' });
  });
});

test('a link that a revert brings back reaches its target from where the document is now', async () => {
  const { owner, rogue, lead } = await team(await newBundle());
  await put(owner, 't.md', 'T');
  await put(owner, 'x.md', 'one\n\n[t](t.md)\n\nend\n');
  await put(rogue, 'x.md', 'one\n\nend\n');
  await put(rogue, 'own.md', '[t](t.md)');
  await lead.call('move', { from: 'x', to: 'deep/x' });
  await lead.call('move', { from: 't', to: 'u' });
  await owner.call('revert', { by: 'rogue', since: 0 });
  expect(await contentsOf(owner)).toEqual({ 'deep/x.md': 'one\n\n[t](../u.md)\n\nend\n', 'u.md': 'T' });
});
