import { describe, expect, test } from 'vitest';
import { Working } from '../folder/support.js';
import { newBundle, temporaryFolder, writeFiles } from '../support/cli.js';
import { Board, documentOf, TASK, task } from './support.js';

describe('kind add', () => {
  test.each([
    ['tasks', 'Task'],
    ['decisions', 'Decision'],
    ['notes', 'Note'],
  ])('%s is ready for new', async (recipe, type) => {
    const bundle = await newBundle();
    expect(await bundle.ok(['kind', 'add', recipe])).toMatchObject({
      kinds: [{ type, action: 'added' }],
      made_invalid: 0,
    });
    expect(await bundle.ok(['kind', 'add', recipe])).toMatchObject({ changed: false });
    expect((await bundle.ok(['new', type, "Crème: don't burn it!"])).id).toMatch(
      new RegExp(`^${recipe}/crème-dont-burn-it-\\w{5}$`),
    );
    expect((await bundle.ok(['kind', 'list'])).kinds).toMatchObject([{ type, valid: 1, invalid: 0 }]);
    await bundle.ok(['status', '--check']);
  });

  test('never replaces an edited kind unasked', async () => {
    const bundle = await newBundle();
    await bundle.ok(['kind', 'add', 'tasks']);
    await bundle.ok(['doc', 'update', 'kinds/task', '--set', 'path=work/']);
    expect(await bundle.fails(['kind', 'add', 'tasks'])).toMatchObject({ code: 'ALREADY_EXISTS' });
    expect(await bundle.ok(['kind', 'add', 'tasks', '--force'])).toMatchObject({ kinds: [{ action: 'replaced' }] });
    expect((await bundle.fails(['kind', 'add', 'taks'])).message).toContain('did you mean tasks?');
  });

  test('converts the conventions in a folder, and names what it leaves behind', async () => {
    const convention = {
      type: 'Convention',
      governs: 'Firing',
      path: 'firings/',
      fields: {
        required: ['title', 'stage'],
        optional: ['cone'],
        values: { stage: ['loaded', 'cooled'] },
        terminal: { stage: ['cooled'] },
        descriptions: { cone: 'How hot.' },
      },
      links: { after: 'Firing' },
      sections: ['Load'],
      freshness_horizon: '2w',
    };
    const { cli, ...board } = await Board.of(null);
    const folder = writeFiles(temporaryFolder(), {
      'in/firing.md': documentOf(convention, 'About firings.'),
      'other.md': 'x',
    });
    const { not_carried } = await cli.ok(['kind', 'add', folder]);
    expect(not_carried.map(({ what }) => what.split(':')[0])).toEqual(['links.after', 'the body']);
    expect(await board.bundle.call('kind.show', { type: 'Firing' })).toMatchObject({
      fields: [{ name: 'title', required: true }, { name: 'stage' }, { name: 'cone', description: 'How hot.' }],
      workflow: { open: ['loaded'], done: ['cooled'] },
      fresh_for: '2w',
    });
    await cli.ok(['new', 'Firing', 'First', '--set', 'stage=loaded']);
    expect(await cli.fails(['new', 'Firing', '', '--set', 'stage=loaded'])).toMatchObject({
      details: { violations: [{ field: 'title' }] },
    });
  });
});

describe('a write', () => {
  test('may mend an invalid document a field at a time, and may not make it worse', async () => {
    const board = await Board.of();
    expect((await board.import({ 'a.md': task({ status: 'opne', priority: 9 }) })).warnings).toMatchObject([
      { code: 'INVALID' },
    ]);
    expect(await board.refusal('status', { check: true })).toMatchObject({ details: { invalid: 1 } });
    await board.call('doc.update', { id: 'a', append: 'More.' });
    expect((await board.refusal('doc.update', { id: 'a', set: { priority: 8 } })).details.violations).toMatchObject([
      { key: 'a.md', field: 'priority' },
    ]);
    await board.call('doc.update', { id: 'a', set: { priority: 1 } });
    await board.call('doc.move', { id: 'a', new_id: 'b' });
    expect(await board.invalid()).toEqual(['b']);
    await board.call('doc.update', { id: 'b', set: { status: 'open' } });
    expect(await board.invalid()).toEqual([]);
  });

  test('is checked on its merged bytes, and a batch at its end', async () => {
    const board = await Board.of({ ...TASK, schema: { dependentRequired: { due: ['priority'] } } });
    const { version } = await board.put('a.md', task({ priority: 1 }));
    await board.call('doc.update', { id: 'a', unset: 'priority' });
    expect(
      await board.refusal('doc.update', { id: 'a', set: { due: 'x' }, expected_version: version, merge: true }),
    ).toMatchObject({ code: 'USAGE' });
    const requests = [
      { op: 'doc.update', id: 'a', set: { due: 'x', depends_on: 'b' } },
      { op: 'promote', doc_key: 'b.md', content: task() },
      { op: 'doc.update', id: 'a', set: { priority: 1 } },
    ];
    expect(await board.refusal('batch', { requests: requests.slice(0, 2) })).toMatchObject({ details: { index: 0 } });
    await board.call('batch', { requests });
    expect(await board.ready()).toEqual(['b']);
  });

  test('must have the sections of its kind, which new supplies', async () => {
    const board = await Board.of({ ...TASK, sections: ['Summary'] });
    expect(
      (await board.refusal('promote', { doc_key: 'a.md', content: task({}, '```\n# Summary\n```\n') })).message,
    ).toContain('heading Summary');
    await board.put('a.md', task({}, 'summary\n---\n'));
    await board.call('new', { type: 'Task', title: 'B', id: 'b' });
    expect(await board.text('b.md')).toBe('---\ntype: Task\ntitle: B\nstatus: open\n---\n\n## Summary\n');
    expect(await board.refusal('new', { type: 'Task', title: 'B', id: 'b' })).toMatchObject({ code: 'ALREADY_EXISTS' });
    expect((await board.refusal('new', { type: 'task', title: 'B' })).message).toContain('did you mean Task?');
  });

  test.each([
    ['---\ntype: Task\n---\n', '---\ntype: Task\nlot: "7"\nprice: 4.50\nsizes: [1, 2]\nok: "true"\n---\n'],
    ['+++\ntype = "Task"\n+++\n', '+++\ntype = "Task"\nlot = "7"\nprice = 4.50\nsizes = [1, 2]\nok = "true"\n+++\n'],
  ])("with --set follows the schema's types", async (before, after) => {
    const properties = {
      lot: { type: 'string' },
      price: { type: 'number' },
      sizes: { type: 'array', items: { type: 'integer' } },
      ok: { enum: ['true'] },
    };
    const board = await Board.of({ type: 'Kind', governs: 'Task', schema: { properties } });
    const flags = ['lot=7', 'price=4.50', 'sizes=1,2', 'ok=true'].flatMap((pair) => ['--set', pair]);
    await board.put('a.md', before);
    await board.cli.ok(['doc', 'update', 'a', ...flags]);
    expect(await board.text('a.md')).toBe(after);
    await board.cli.ok(['doc', 'write', 'b', '--type', 'Task', ...flags]);
    expect(await board.text('b.md')).toContain('price: 4.50\n');
    expect(await board.invalid()).toEqual([]);
  });

  test('of a misspelt field that the schema allows gets a warning', async () => {
    const board = await Board.of();
    expect((await board.put('a.md', task({ priorty: 1 }))).warnings).toMatchObject([
      { message: expect.stringContaining('did you mean priority?') },
    ]);
  });

  test('sees a kind and a document that are only on disk', async () => {
    const working = await Working.of({ 'a.md': task() });
    writeFiles(working.dir, { 'kinds/task.md': documentOf(TASK), 'b.md': task() });
    expect(await working.fails(['doc', 'update', 'a', '--set', 'status=opne'])).toMatchObject({ code: 'USAGE' });
    writeFiles(working.dir, { 'c.md': task() });
    await working.ok(['doc', 'update', 'a', '--set', 'depends_on=b,c']);
    writeFiles(working.dir, { 'b.md': task({ status: 'opne' }) });
    expect(await working.ok(['save'])).toMatchObject({ updated: 1, warnings: [{ code: 'INVALID' }] });
  });
});

describe('refs', () => {
  test('must lead to a document of their type, or to a member', async () => {
    const board = await Board.of();
    await board.as('potter', 'writer');
    await board.import({ 'note.md': documentOf({ type: 'Note' }), 'b.md': task() });
    const messageFor = async (fields) =>
      (await board.refusal('promote', { doc_key: 'a.md', content: task(fields) })).message;
    expect(await messageFor({ depends_on: ['absent'] })).toContain('there is no such document');
    expect(await messageFor({ depends_on: 'note' })).toContain('that is a Note');
    expect(await messageFor({ depends_on: ['[[b]]'] })).toContain('must have the id of a Task');
    expect(await messageFor({ owner: 'nobody' })).toContain('one of ops, potter');
    await board.put('a.md', task({ depends_on: ['b'], owner: 'potter' }));
    expect((await board.refusal('doc.update', { id: 'b', type: 'Note' })).details.violations).toMatchObject([
      { key: 'a.md', field: 'depends_on' },
    ]);
  });

  test('are links: they follow a move, and are unresolved once their target is gone', async () => {
    const board = await Board.of();
    await board.import({
      't/a.md': task({ depends_on: ['t/b', 't/c.md'] }),
      't/b.md': task(),
      't/c.md': task({ status: 'done' }),
    });
    expect(await board.call('move', { from: 't/', to: 'u/' })).toMatchObject({
      rewritten_fields: [{ id: 'u/a', field: 'depends_on' }],
    });
    await board.call('doc.move', { id: 'u/b', new_id: 'b: 2' });
    expect((await board.call('doc.read', { id: 'u/a' })).frontmatter.depends_on).toEqual(['b: 2', 'u/c.md']);
    await board.call('doc.delete', { id: 'b: 2' });
    expect(await board.call('status')).toMatchObject({
      invalid: 0,
      first: { unresolved_links: [{ from: 'u/a', to: 'b: 2' }] },
    });
    expect(await board.ready()).toEqual([]);
    await board.call('doc.update', { id: 'u/a', title: 'Still editable' });
    await board.call('verify');
  });

  test('may not close a cycle, and one that arrives is reported', async () => {
    const board = await Board.of();
    await board.import({ 'a.md': task({ depends_on: ['b'] }), 'b.md': task({ depends_on: ['c'] }), 'c.md': task() });
    expect((await board.refusal('doc.update', { id: 'c', set: { depends_on: 'a' } })).message).toContain(
      'c -> a -> b -> c',
    );
    expect((await board.refusal('promote', { doc_key: 'd.md', content: task({ depends_on: 'd' }) })).message).toContain(
      'd -> d',
    );
    await board.import({ 'c.md': task({ depends_on: ['b'] }) });
    expect(await board.invalid()).toEqual(['b', 'c']);
  });

  test('under a prefix token say nothing of what lies outside', async () => {
    const board = await Board.of();
    await board.import({
      'hidden/done.md': task({ status: 'done' }),
      'hidden/note.md': '',
      'pub/a.md': task({ depends_on: ['hidden/done'] }),
      'pub/b.md': task({ depends_on: ['hidden/note'] }),
    });
    const scoped = await board.as('guest', 'writer', 'pub');
    const refusalOf = async (id) =>
      (await scoped.refusal('doc.update', { id: 'pub/a', set: { depends_on: `hidden/done,${id}` } })).message.replace(
        id,
        '',
      );
    expect(await refusalOf('hidden/note')).toBe(await refusalOf('hidden/absent'));
    expect([await board.ready(), await scoped.ready()]).toEqual([['pub/a'], []]);
    expect([await board.invalid(), await scoped.invalid()]).toEqual([['pub/b'], []]);
    expect((await scoped.call('kind.list')).kinds).toMatchObject([{ valid: 2, invalid: 0 }]);
    expect(await scoped.refusal('new', { type: 'Task', title: 'x' })).toMatchObject({ code: 'FORBIDDEN' });
    expect(await scoped.refusal('claim.take', {})).toMatchObject({ code: 'NOT_FOUND' });
  });
});

describe('a kind', () => {
  test('that is wrong is refused; one that arrives so is reported, and governs nothing', async () => {
    const board = await Board.of();
    const [second, misspelt] = [
      documentOf({ ...TASK, schema: false }),
      documentOf({ type: 'Kind', governs: 'Note', schema: { requird: ['x'] } }),
    ];
    for (const content of [second, misspelt])
      expect(await board.refusal('promote', { doc_key: 'kinds/a.md', content })).toMatchObject({ code: 'USAGE' });
    await board.import({ 'kinds/a.md': second, 'kinds/b.md': misspelt });
    await board.put('a.md', task());
    await board.call('reindex');
    expect(await board.invalid()).toEqual(['kinds/a', 'kinds/b']);
    await board.call('doc.delete', { id: 'kinds/task' });
    expect(await board.invalid()).toEqual(['a', 'kinds/b']);
  });

  test('that changes says how many documents it makes invalid', async () => {
    const board = await Board.of();
    await board.import({ 'a.md': task({ priority: 3 }), 'b.md': task({ priority: 1 }), 'c.md': task({ priority: 9 }) });
    expect(
      await board.call('doc.update', { id: 'kinds/task', set: { 'schema.properties.priority.maximum': 2 } }),
    ).toMatchObject({ made_invalid: 1, warnings: [{ code: 'INVALID' }] });
    await board.call('doc.delete', { id: 'kinds/task' });
    expect([await board.invalid(), await board.ready()]).toEqual([[], []]);
  });

  test('is changed by admins alone', async () => {
    const board = await Board.of();
    const kind = documentOf({ type: 'Kind', governs: 'Other' });
    const { revision } = await board.call('doc.update', { id: 'kinds/task', title: 'Tasks' });
    await board.import({ 'draft.md': kind, 'kinds/about.md': 'Not a kind.' });
    const writer = await board.as('potter', 'writer');
    for (const [op, input] of [
      ['doc.update', { id: 'kinds/task', type: 'Note' }],
      ['doc.update', { id: 'kinds/about', type: 'Kind', set: { governs: 'Other' } }],
      ['doc.delete', { id: 'kinds/task' }],
      ['import', { files: [{ path: 'kinds/other.md', content: kind }] }],
      ['save', { folder: 'export-1', files: [{ path: 'kinds/other.md', content: kind }] }],
      ['doc.move', { id: 'draft', new_id: 'kinds/other' }],
      ['move', { from: 'kinds/', to: 'old/' }],
      ['restore', { doc_key: 'kinds/task.md', to: 1 }],
      ['revert', { revision }],
      ['batch', { requests: [{ op: 'delete', doc_key: 'kinds/task.md' }] }],
    ])
      expect(await writer.refusal(op, input), op).toMatchObject({ code: 'FORBIDDEN' });
    await writer.call('doc.update', { id: 'kinds/about', append: 'Still not.' });
  });

  test('makes its documents stale some time after their last change', async () => {
    const board = await Board.of({ ...TASK, fresh_for: '1s' });
    await board.put('a.md', task());
    await expect
      .poll(async () => (await board.call('status')).first.stale, { timeout: 60_000 })
      .toMatchObject([{ id: 'a' }]);
    await board.call('doc.update', { id: 'kinds/task', set: { fresh_for: '1y' } });
    expect(await board.call('status')).toMatchObject({ stale: 0 });
  });

  test.each([
    ['new ', ['Task']],
    ['new Task x --set pri', ['priority=']],
    ['doc update a --set status=d', ['status=done', 'status=dropped']],
    ['list --where status = d', ['done', 'dropped']],
  ])('completes %j', async (line, expected) => {
    const board = await Board.of();
    await board.put('a.md', task());
    expect((await board.cli.run(['--get-yargs-completions', 'sheaf', ...line.split(' ')])).stdout).toBe(
      expected.map((word) => `${word}\n`).join(''),
    );
  });
});

test('a document with very many faults can be mended, and not made worse', async () => {
  const board = await Board.of({ type: 'Kind', governs: 'Part', schema: { additionalProperties: false } });
  const strays = Object.fromEntries(Array.from({ length: 55 }, (_, at) => [`f${at}`, 1]));
  await board.import({ 'a.md': documentOf({ type: 'Part', ...strays }) });
  expect(await board.call('doc.update', { id: 'a', unset: 'f1' })).toMatchObject({ changed: true });
  expect(await board.refusal('doc.update', { id: 'a', set: { zzz: 1 } })).toMatchObject({ code: 'USAGE' });
});

test("a kind's numbers are numbers however they are written", async () => {
  const board = await Board.of(null);
  await board.put(
    'kinds/part.md',
    '---\ntype: Kind\ngoverns: Part\nschema:\n  properties:\n    a: { maximum: 1.0 }\n    b: { enum: [1.0, 2.50] }\n---\n',
  );
  expect(await board.put('a.md', '---\ntype: Part\na: 0.5\nb: 2.50\n---\n')).toMatchObject({ changed: true });
  expect(await board.refusal('doc.update', { id: 'a', set: { a: 2 } })).toMatchObject({ code: 'USAGE' });
});

test('a type that only looks like a governed one does not pass unnoticed', async () => {
  const board = await Board.of();
  expect(await board.refusal('doc.write', { id: 'a', set_json: { type: ['Task'] } })).toMatchObject({ code: 'USAGE' });
  expect((await board.call('doc.write', { id: 'a', type: 'task' })).warnings).toMatchObject([{ code: 'UNKNOWN_TYPE' }]);
});
