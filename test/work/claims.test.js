import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { decode } from '@toon-format/toon';
import { describe, expect, test, vi } from 'vitest';
import { Random } from '../../stress/random.js';
import { Working } from '../folder/support.js';
import { newBundle, startServer, temporaryFolder, versionOf, Workplace, writeFiles } from '../support/cli.js';
import { describeWithPostgres } from '../support/postgres-suite.js';
import { Origin } from '../sync/support.js';
import { Board, TASK, task } from './support.js';

const LOST = { code: 'CONFLICT', details: { reason: 'claim_lost' } };
const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 50 });

function readiness(bundleOf) {
  test('what is ready follows each change, in the order of the workflow', async () => {
    const random = new Random(7);
    const board = await Board.of(
      { ...TASK, workflow: { ...TASK.workflow, order: ['-priority', 'title'] } },
      await bundleOf(),
    );
    const ids = Array.from({ length: 9 }, (_, at) => `t${at}`);
    const model = new Map();
    for (let step = 0; step < 120; step++) {
      const [id, roll] = [random.pick(ids), random.below(10)];
      const known = model.get(id);
      if (roll === 0) {
        await board.call('doc.delete', { id });
        model.delete(id);
      } else if (roll === 1 && known) {
        known.claim = known.claim
          ? void (await board.call('claim.release', { claim: known.claim }))
          : (await board.call('claim.take', { id })).claim;
      } else {
        const fields = {
          title: random.pick(['a 2', 'a 10', 'B']),
          status: random.pick(['open', 'open', 'done', 'blocked']),
          depends_on: ids.filter(() => random.below(9) === 0),
          ...(random.below(3) > 0 && { priority: random.below(3) }),
        };
        await board.import({ [`${id}.md`]: task(fields) });
        model.set(id, { ...fields, claim: known?.claim });
      }
      if (step === 100) await board.call('reindex');
      const isReady = ({ status, claim, depends_on }) =>
        status === 'open' && !claim && depends_on.every((other) => model.get(other)?.status === 'done');
      const place = ([id, { priority = -1, title }]) => `${5 - priority} ${['a 2', 'a 10', 'B'].indexOf(title)} ${id}`;
      const expected = [...model]
        .filter(([, fields]) => isReady(fields))
        .sort((a, b) => (place(a) < place(b) ? -1 : 1))
        .map(([id]) => id);
      expect(await board.ready()).toEqual(expected);
      expect(await board.ready({ sort: 'id', type: 'Task' })).toEqual(expected.toSorted());
      expect(await board.ready({ where: 'title=B' })).toEqual(expected.filter((id) => model.get(id).title === 'B'));
    }
  });

  test('racing workers each get a task of their own', async () => {
    const board = await Board.of(TASK, await bundleOf());
    await board.import(Object.fromEntries([0, 1, 2, 3].map((priority) => [`t${priority}.md`, task({ priority })])));
    const { docs, count, next_cursor: cursor } = await board.call('list', { ready: true, limit: 3 });
    expect([docs.length, count, await board.ready({ cursor })]).toEqual([3, 4, ['t3']]);
    const endings = await Promise.all(
      Array.from({ length: 6 }, () => board.cli.run(['claim', 'take', '--type', 'Task'])),
    );
    expect(endings.map(({ status, stdout }) => decode(stdout).id ?? status).sort()).toEqual([
      6,
      6,
      't0',
      't1',
      't2',
      't3',
    ]);
  });
}

describe('on SQLite', () => readiness(newBundle));
describeWithPostgres('on PostgreSQL', (postgres) => readiness(() => postgres.newBundle()));

describe('a claim', () => {
  test.each([
    'No header.\n',
    '---\n---\nBody',
    '---\r\ntitle: T # why\r\n---\r\nBody',
    '+++\ntitle = "T"\n[params]\na = 1\n+++\n',
  ])('comes and goes with no other change to %j', async (text) => {
    const board = await Board.of(null);
    await board.put('a.md', text);
    const { claim, until } = await board.call('claim.take', { id: 'a' });
    expect((await board.call('doc.read', { id: 'a' })).frontmatter.claim).toEqual({
      by: expect.any(String),
      id: claim,
      until,
    });
    expect(await board.refusal('claim.take', { id: 'a' })).toMatchObject({
      code: 'CONFLICT',
      details: { reason: 'claim_held', until },
    });
    expect((await board.call('claim.renew', { claim, lease: '2h' })).until > until).toBe(true);
    await board.call('claim.release', { claim });
    expect(await board.text('a.md')).toBe(text);
    expect(await board.refusal('claim.renew', { claim })).toMatchObject(LOST);
  });

  test('stands after its lease, until another worker takes it over', async () => {
    const board = await Board.of();
    await board.put('a.md', task());
    const { claim } = await board.call('claim.take', { lease: '1s' });
    await eventually(async () => expect(await board.ready()).toEqual(['a']));
    await board.put('result', '1', { claim });
    await board.call('claim.take', {});
    expect(await board.refusal('promote', { doc_key: 'result', content: '2', force: true, claim })).toMatchObject(LOST);
    expect(await board.refusal('claim.release', { claim, set: { status: 'done' } })).toMatchObject(LOST);
    const env = { SHEAF_CLAIM: claim };
    for (const args of [
      ['delete', 'result'],
      ['doc', 'apply', 'a', '--', 'cat'],
      ['import', writeFiles(temporaryFolder(), { b: '' })],
    ])
      expect(await board.cli.fails(args, { env })).toMatchObject(LOST);
    expect((await board.cli.run(['batch'], { env, input: '{"op":"delete","doc_key":"result"}' })).stdout).toContain(
      'claim_lost',
    );
    expect(await board.text('result')).toBe('1');
  });

  test('is kept by every other write, follows a move, and cannot be forged or brought back', async () => {
    const board = await Board.of();
    await board.put('a.md', task());
    const { claim, revision } = await board.call('claim.take', {});
    const claimed = await board.text('a.md');
    await board.call('revert', { revision });
    expect((await board.call('doc.update', { id: 'a', unset: 'claim' })).warnings).toMatchObject([
      { code: 'CLAIM_KEPT' },
    ]);
    await board.call('doc.update', { id: 'a', set: { 'claim.by': 'thief' } });
    await board.put('copy.md', claimed);
    const { revision: moving } = await board.call('doc.move', { id: 'a', new_id: 'b' });
    expect([await board.text('b.md'), await board.text('copy.md')]).toEqual([claimed, task()]);
    await board.call('revert', { revision: moving });
    expect((await board.call('claim.list')).claims).toMatchObject([{ id: 'a', claim }]);
    await board.call('claim.release', { claim });
    await board.call('restore', { doc_key: 'a.md', to: revision });
    expect(await board.call('claim.list')).toMatchObject({ count: 0 });
  });

  test('is kept when an editor saves a file from before it', async () => {
    const working = await Working.of({ 'a.md': task() });
    const { claim } = await working.ok(['claim', 'take', 'a']);
    expect(working.files['a.md']).toContain(claim);
    writeFiles(working.dir, { 'a.md': task({}, 'Edited.\n') });
    await working.behindItsBack('claim', 'renew', claim, '');
    await working.ok(['save']);
    expect(working.files['a.md']).toMatch(new RegExp(`${claim}[^]*Edited`));
    expect(await working.remembers('a.md', task({}, 'Edited.\n'))).toBe(true);
  });

  test('lets its holder write against a version from before a renewal', async () => {
    const board = await Board.of();
    await board.put('a.md', task());
    const { claim, version: expected_version } = await board.call('claim.take', {});
    const read = await board.text('a.md');
    const { until } = await board.call('claim.renew', { claim, lease: '1h' });
    const write = { doc_key: 'a.md', content: `${read}Done.\n`, expected_version };
    expect(await board.refusal('promote', write)).toMatchObject({ code: 'STALE_HEAD' });
    await board.call('promote', { ...write, claim });
    expect(await board.text('a.md')).toContain(until);
    expect(await board.refusal('promote', { ...write, claim })).toMatchObject({ code: 'STALE_HEAD' });
  });

  test('that is lost stops a save, and one that Sheaf did not issue stays readable', async () => {
    const board = await Board.of();
    const own = task({ note: 'x'.repeat(20_000) }).replace(
      /---\n$/,
      'claim: { by: a, id: A-17, "\\u0075ntil": 2099-01-01 }\n---\n',
    );
    await board.import({ 'a.md': own });
    expect((await board.call('claim.list')).count).toBe(0);
    expect(await board.cli.text('a.md', '--at', versionOf(own))).toBe(own);
    await board.cli.ok(['checkout']);
    expect(await board.cli.fails(['save'], { env: { SHEAF_CLAIM: 'cl_gone' } })).toMatchObject(LOST);
  });

  test("of another shape is the user's data", async () => {
    const board = await Board.of();
    await board.put('a.md', task({ claim: 'The kiln leaks.' }));
    await board.call('doc.update', { id: 'a', set: { claim: 'It does.' } });
    expect(await board.refusal('claim.take', { id: 'a' })).toMatchObject({ details: { reason: 'not_claimable' } });
    expect([await board.ready(), await board.text('a.md')]).toEqual([[], task({ claim: 'It does.' })]);
  });

  test('is released by its holder or an admin, and fences writes over HTTP', async () => {
    const board = await Board.of();
    await board.put('a.md', task());
    const [first, second, guest] = [
      await board.as('first', 'writer'),
      await board.as('second', 'writer'),
      await board.as('guest', 'writer', 'pub'),
    ];
    const { claim } = await first.call('claim.take', {});
    expect(await second.refusal('claim.release', { claim })).toMatchObject({ code: 'FORBIDDEN' });
    expect([await guest.refusal('claim.release', { claim }), await guest.call('claim.list')]).toMatchObject([
      LOST,
      { count: 0 },
    ]);
    await board.call('claim.release', { claim });
    const [server, { token }] = [await startServer(board.cli), await board.call('token.create', { member: 'first' })];
    const headers = { authorization: `Bearer ${token}`, 'if-none-match': '*', 'sheaf-claim': claim };
    expect((await fetch(`${server.url}/v1/objects/x`, { method: 'PUT', body: '', headers })).status).toBe(409);
    await server.stop();
  });
});

describe('claim run', () => {
  const run = (board, script, ...flags) =>
    board.cli.start(['claim', 'run', '--type', 'Task', ...flags, '--', 'sh', '-c', script]);

  test('works through a board in order, and ends when nothing is ready', async () => {
    const board = await Board.of();
    await board.import({ 'a.md': task({ depends_on: ['b'] }), 'b.md': task() });
    const loop = `while sheaf claim run --type Task --json -- sh -c 'cd /; echo "did $SHEAF_ID"; sheaf doc update "$SHEAF_ID" --append Done. >/dev/null'; do :; done`;
    const { stdout, stderr } = await board.cli.shell(loop);
    expect(stderr).toBe('did b\ndid a\n');
    expect(stdout).toMatch(/^(?:\{.*"released":true.*\}\n){2}error:\n {2}code: NOT_FOUND/);
    expect(await board.text('a.md')).toBe(task({ status: 'done', depends_on: ['b'] }, 'Done.'));
  });

  test('leaves the claim of a command that fails, and frees that of one which cannot start', async () => {
    const board = await Board.of();
    await board.put('a.md', task());
    expect(await board.cli.fails(['claim', 'run', '--', './absent'])).toMatchObject({ code: 'RUNTIME' });
    expect(decode((await run(board, 'exit 3').ended).stdout).error).toMatchObject({
      code: 'RUNTIME',
      details: { exit_status: 3, id: 'a' },
    });
    expect(await board.call('claim.list')).toMatchObject({ count: 1 });
  });

  test('waits for work, renews its claim, and sets the fields that it is given', async () => {
    const board = await Board.of();
    const { ended } = run(
      board,
      'while [ ! -e stop ]; do sleep 0.05; done',
      '--wait',
      '--lease',
      '1s',
      '--set',
      'status=blocked',
    );
    await sleep(300);
    await board.put('a.md', task());
    await eventually(async () => expect((await board.call('doc.history', { id: 'a' })).count).toBeGreaterThan(3));
    writeFiles(board.cli.dir, { stop: '' });
    expect(await ended).toMatchObject({ status: 0 });
    expect(await board.text('a.md')).toBe(task({ status: 'blocked' }));
    expect(await board.cli.fails(['claim', 'take', '--wait', '--timeout', '0.3'])).toMatchObject({ code: 'NOT_FOUND' });
  });

  test('leaves a state that its command has set, and wants an id as a flag', async () => {
    const board = await Board.of();
    await board.put('a.md', task());
    expect(await board.cli.fails(['claim', 'run', 'a', '--', 'true'])).toMatchObject({ code: 'USAGE' });
    const { stdout } = await run(board, 'sheaf doc update "$SHEAF_ID" --set status=blocked').ended;
    expect(decode(stdout).warnings).toMatchObject([{ code: 'STATE_KEPT' }]);
    expect(await board.text('a.md')).toBe(task({ status: 'blocked' }));
  });

  test('stops its command at a hang-up', async () => {
    const board = await Board.of();
    await board.put('a.md', task());
    const { ended } = run(board, 'kill -HUP $PPID; sleep 600');
    expect(decode((await ended).stdout).error.details).toMatchObject({ signal: 'SIGTERM' });
  });

  test('stops its command, and what that has started, once the claim is lost', async () => {
    const board = await Board.of();
    await board.put('a.md', task());
    const { ended } = run(board, 'sleep 600 & echo $! > pid.tmp; mv pid.tmp pid; wait');
    const pidFile = join(board.cli.dir, 'pid');
    await eventually(() => expect(existsSync(pidFile)).toBe(true));
    await board.call('claim.release', { claim: (await board.call('claim.list')).claims[0].claim });
    expect(decode((await ended).stdout).error).toMatchObject(LOST);
    const stat = `/proc/${Number(readFileSync(pidFile))}/stat`;
    await eventually(() => expect(existsSync(stat) ? readFileSync(stat, 'utf8') : ') Z').toContain(') Z'));
  });
});

describe('between Git clones', () => {
  async function clones() {
    const origin = new Origin();
    const first = await Board.of();
    await first.import({ 'a.md': task({ priority: 0 }), 'b.md': task({ priority: 1 }) });
    await first.call('sync', { establish: true, url: origin.url });
    const place = new Workplace(temporaryFolder());
    await place.ok(['clone', origin.url, '.']);
    return { origin, first, second: await new Board().open(place) };
  }

  test('a task has one winner, and no write lands under a claim that another clone has taken over', async () => {
    const { origin, first, second } = await clones();
    const taken = await Promise.all([first, second].map((board) => board.call('claim.take', { lease: '1s' })));
    expect(taken.map(({ id, scope }) => `${id} ${scope}`).sort()).toEqual(['a shared', 'b shared']);
    const { id, claim } = taken[0];
    expect(await first.put('result', '1', { claim })).toMatchObject({ scope: 'shared' });
    await eventually(() => second.call('claim.take', { id }));
    expect(await first.refusal('promote', { doc_key: 'result', content: '2', force: true, claim })).toMatchObject(LOST);
    expect(origin.text('result')).toBe('1');
  });

  test("a claim first publishes its own key's change, and no other", async () => {
    const { origin, first } = await clones();
    await first.call('doc.move', { id: 'a', new_id: 'c' });
    await first.put('draft.md', 'Private.');
    await first.call('doc.update', { id: 'b', title: 'Unpublished' });
    expect(await first.call('claim.take', {})).toMatchObject({ id: 'c', scope: 'shared' });
    expect([origin.paths(), origin.text('b.md')]).toEqual([['b.md', 'c.md', 'kinds/task.md'], task({ priority: 1 })]);
  });

  test('a write under a claim publishes no draft that it only reads or relinks', async () => {
    const { origin, first } = await clones();
    const { claim } = await first.call('claim.take', {});
    await first.put('draft.md', 'Private, about [a](a.md).');
    for (const [op, input] of [
      ['link.add', { from: 'a', to: 'draft' }],
      ['doc.move', { id: 'a', new_id: 'c' }],
      [
        'batch',
        {
          requests: [
            { op: 'doc.read', id: 'draft' },
            { op: 'doc.update', id: 'a', title: 'New' },
          ],
        },
      ],
    ]) {
      await first.bundle.envelope(op, { ...input, claim });
      expect(origin.paths()).not.toContain('draft.md');
    }
  });

  test('a local claim is lost to a worker who has finished the task on the branch', async () => {
    const { first, second } = await clones();
    const { claim } = await first.call('claim.take', { local: true });
    await second.call('claim.release', { claim: (await second.call('claim.take', {})).claim, done: true });
    expect(await first.refusal('doc.update', { id: 'a', append: 'Again.', claim })).toMatchObject(LOST);
  });

  test('a conflict on a task does not hide that its claim has been taken over', async () => {
    const { first, second } = await clones();
    const { claim } = await first.call('claim.take', { lease: '1s' });
    await first.call('doc.update', { id: 'a', title: 'One' });
    await second.call('doc.update', { id: 'a', title: 'Two', shared: true });
    await eventually(() => second.call('claim.take', { id: 'a' }));
    expect(await first.refusal('claim.renew', { claim })).toMatchObject(LOST);
  });

  test('claims are local when asked, and for excluded keys even with the remote down; at a sync the branch wins', async () => {
    const { origin, first, second } = await clones();
    const mine = await first.call('claim.take', { local: true });
    const theirs = await second.call('claim.take', {});
    expect([mine, theirs]).toMatchObject([
      { id: 'a', scope: 'local' },
      { id: 'a', scope: 'shared' },
    ]);
    await first.call('sync');
    expect(await first.refusal('claim.renew', { claim: mine.claim })).toMatchObject(LOST);

    await first.call('config.set', { name: 'sync.exclude', value: 'own/' });
    expect(await first.put('own/log', '', { claim: theirs.claim })).toMatchObject({ scope: 'local' });
    await first.put('own/a.md', task());
    await first.cli.shell(`mv ${origin.url} ${origin.url}.down`);
    const { claim, scope } = await first.call('claim.take', { prefix: 'own/' });
    expect([scope, (await first.call('claim.release', { claim, done: true })).scope]).toEqual(['local', 'local']);
  });
});
