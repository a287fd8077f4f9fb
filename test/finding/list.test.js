import fc from 'fast-check';
import { expect, test } from 'vitest';
import { compareText, rankOf } from '../../src/document/header/ordering.ts';
import { bundleWith, failsWith, note } from '../scripting/support.js';

const withField = (name, values) =>
  Object.fromEntries(Object.entries(values).map(([id, value]) => [`${id}.md`, note('', `${name}: ${value}\n`)]));
const idsOf = async (bundle, query) => (await bundle.call('list', query)).docs.map(({ id }) => id).join(' ');

test('filters are ANDed, a list matches on any item, and a malformed document fails nothing', async () => {
  const { cli, bundle } = await bundleWith({
    'a.md': '---\ntype: Task\ntags: red\nstatus: open\nowner: {team: kiln}\n---\n',
    'b.md': '---\ntype: Task\ntags: [red, blue]\nstatus: blocked\ndone: false\n---\n',
    'c.md': '---\ntype: Note\ntags: [blue]\nstatus: "open, mostly"\nversion: 2\n---\n',
    'd.md': '---\ntype: [\n',
    'e.md': Buffer.from([0xff]),
  });
  const args = ['list', '--type', 'Task', '--tag', 'red', '--where', 'status=open,done', '--fields', 'owner.team,done'];
  expect(await cli.ok(args)).toMatchObject({ count: 1, docs: [{ id: 'a', 'owner.team': 'kiln', done: null }] });
  for (const [query, ids] of [
    [{ tag: ['red', 'blue'] }, 'b'],
    [{ where: 'status = open,blocked' }, 'a b'],
    [{ where: 'status=open\\, mostly' }, 'c'],
    [{ where: 'tags!=red' }, 'c d e'],
    [{ where: ['owner.team=kiln', 'status!=blocked,done'] }, 'a'],
    [{ where: 'done=false' }, 'b'],
    [{ where: "status=' OR 1=1 --" }, ''],
    [{ prefix: '%' }, ''],
    [{ desc: true }, 'e d c b a'],
  ])
    expect(await idsOf(bundle, query), JSON.stringify(query)).toBe(ids);
  const [row] = (await bundle.call('list', { prefix: 'c', fields: 'version' })).docs;
  expect(row).toMatchObject({ version: expect.stringMatching(/^sha256:/), 'frontmatter.version': 2 });
  for (const where of ['!', '!status=open', '=open', 'a==b', ''])
    await failsWith(bundle.call('list', { where }), 'USAGE');
});

test('numerals are ordered as numbers however they are stored, and are equal only as written', async () => {
  const sizes = { a: '10', b: '9.50', c: '"007"', d: '-2', e: 'large', f: '12345678901234567891', g: '' };
  const { bundle } = await bundleWith(withField('size', sizes));
  expect(await idsOf(bundle, { sort: 'size' })).toBe('d c b a f e g');
  expect(await idsOf(bundle, { sort: 'size', desc: true })).toBe('e f a b c d g');
  expect(await idsOf(bundle, { where: ['size>=9.5', 'size<=12345678901234567890'] })).toBe('a b');
  expect([await idsOf(bundle, { where: 'size=007' }), await idsOf(bundle, { where: 'size=7' })]).toEqual(['c', '']);
});

test('the rank of a numeral orders it exactly', () => {
  const thousandths = fc.oneof(fc.bigInt(-2000n, 2000n), fc.bigInt());
  const numeral = (value) =>
    `${value < 0n ? '-' : ''}${String(value).replace('-', '').padStart(4, '0').replace(/...$/, '.$&')}`;
  const property = fc.property(thousandths, thousandths, (a, b) => {
    expect(compareText(rankOf(numeral(a)), rankOf(numeral(b)))).toBe(Math.sign(Number(a - b)));
  });
  fc.assert(property, { seed: 5, numRuns: 1000 });
});

test('dates are compared as instants, and with a month', async () => {
  const dates = {
    a: '2031-03-02',
    b: '2031-03-02T01:00:00+02:00',
    c: '2031-02-28 12:00',
    d: '2031-02-30',
    e: '2031-04',
  };
  const { bundle } = await bundleWith(withField('due', dates));
  expect(await idsOf(bundle, { sort: 'due' })).toBe('c b a d e');
  expect(await idsOf(bundle, { where: 'due<2031-03-02T00:00' })).toBe('b c');
  expect(await idsOf(bundle, { where: 'due=2031-03-02T00:00Z' })).toBe('a');
  expect(await idsOf(bundle, { where: 'due>=2031-03' })).toBe('a b e');
});

const numbered = (count) =>
  withField('size', Object.fromEntries(Array.from({ length: count }, (_, at) => [`n${at}`, (at * 7) % 10])));

test('a cut listing gives the total and a cursor', async () => {
  const { cli, bundle } = await bundleWith(numbered(260));
  const { count, docs, next_cursor } = await bundle.call('list');
  const rest = await cli.ok(['list', '--cursor', next_cursor]);
  expect([count, docs.length, rest.count, rest.next_cursor]).toEqual([260, 100, 260, undefined]);
  expect([...docs, ...rest.docs]).toEqual((await bundle.call('list', { limit: 0 })).docs);
});

test.each([
  {},
  { desc: true },
  { sort: 'size' },
  { sort: '-size,id' },
  { sort: '@updated' },
  { sort: 'size', desc: true },
  { sort: 'size', type: 'Note' },
])('cursors neither skip nor repeat a row while others write: %j', async (query) => {
  const { bundle } = await bundleWith(numbered(30));
  const order = (await idsOf(bundle, query)).split(' ');
  const edits = fc.sample(fc.tuple(fc.constantFrom(...order), fc.nat(12)), { seed: 5, numRuns: 200 });
  const seen = [];
  let cursor;
  do {
    const page = await bundle.call('list', { ...query, limit: 4, cursor });
    seen.push(...page.docs.map(({ id }) => id));
    cursor = page.next_cursor;
    const updates = edits.splice(0, 5).map(([id, size]) => ({ op: 'doc.update', id, set: { size } }));
    const churn = [
      { op: 'doc.write', id: `n${seen.length}-new`, set: { size: seen.length % 10 } },
      { op: 'doc.delete', id: `n${seen.length - 8}-new` },
    ];
    if (cursor) await bundle.call('batch', { requests: [...updates, ...churn] });
  } while (cursor);
  expect(seen.filter((id) => !id.endsWith('-new'))).toEqual(order);
  expect(new Set(seen).size).toBe(seen.length);
});

test('a sorted listing whose rows are edited as it is read needs no history from before its last page', async () => {
  const { bundle } = await bundleWith(numbered(10));
  const order = (await idsOf(bundle, { sort: 'size' })).split(' ');
  const page = (cursor) => bundle.call('list', { sort: 'size', limit: 3, cursor });
  const first = await page();
  await bundle.call('doc.update', { id: order[0], set: { size: -1 } });
  await bundle.call('doc.update', { id: order[8], set: { seen: true } });
  const second = await page(first.next_cursor);
  await bundle.call('gc', { keep_days: 0, yes: true });
  await bundle.call('doc.update', { id: order[0], set: { size: 6.5 } });
  expect((await page(second.next_cursor)).docs.map(({ id }) => id)).toEqual(order.slice(6, 9));
});

test('a sorted cursor whose history gc has dropped is refused', async () => {
  const { bundle } = await bundleWith(numbered(3));
  const { next_cursor: cursor } = await bundle.call('list', { sort: 'size', limit: 1 });
  await bundle.call('doc.update', { id: 'n0', set: { size: 99 } });
  await bundle.call('gc', { keep_days: 0, yes: true });
  await failsWith(bundle.call('list', { sort: 'size', cursor }), 'CONFLICT');
});

test('a bare date covers that whole day, as the value was written', async () => {
  const dates = {
    a: '2031-05-16T23:30-08:00',
    b: '2031-05-17T09:15',
    c: '2031-05-17T23:30-08:00',
    d: '2031-05-18T00:30+09:00',
  };
  const { bundle } = await bundleWith(withField('review', dates));
  const found = { '=': 'b c', '!=': 'a d', '<': 'a', '<=': 'a b c', '>': 'd', '>=': 'b c d' };
  for (const [operator, ids] of Object.entries(found))
    expect(await idsOf(bundle, { where: `review${operator}2031-05-17` }), operator).toBe(ids);
});

test.each([
  '2031-05-17T07:15:00Z',
  '2031-05-17t09:15:00.000+02:00',
  '2031-5-17 2:15:00 -5',
  '2031-05-17 09:15:00 +0200',
  '2031-05-17 09:15:00 +0200 CEST',
  '2031-05-17 07:15',
  '2031/05/17 7:15 AM',
  'Sat, 17 May 2031 03:15:00 EDT',
  '17 May 31 09:15 +0200',
  'Saturday, 17-May-31 07:15:00 UTC',
  'Sat May 17 07:15:00 2031',
  'May 17th, 2031 7:15 am',
])('%s is a date', (text) => {
  expect(rankOf(text)).toBe(rankOf('2031-05-17T07:15'));
});

test.each(['05/04/2031', '2031-13-01', '2031-05-17 25:00', '17 Maybe 2031', 'task 17 of 2031'])(
  '%s is text',
  (text) => {
    expect(rankOf(text)).toMatch(/^3/);
  },
);

test('a comma before a space is refused with both spellings, and each of them works', async () => {
  const { bundle } = await bundleWith(withField('author', { a: 'Smith, John', b: 'Smith', c: 'John' }));
  const { details } = await bundle.call('list', { where: 'author=Smith, John' }).catch((error) => error);
  expect(await idsOf(bundle, { where: details.one_value })).toBe('a');
  expect(await idsOf(bundle, { where: details.several_values })).toBe('b c');
});

test('~ finds text anywhere in a value of any length, and takes no symbol for a pattern', async () => {
  const long = `${'word '.repeat(80)}Crème 100%`;
  const { bundle } = await bundleWith(
    withField('about', { a: long, b: 'creme 1000', c: '2031-05-17', d: '[x, a_b]', e: '""' }),
  );
  const found = { CREME: 'a b', '100%': 'a', '00': 'a b', '-05-': 'c', _: 'd', 'e 1': 'a b', sha256: '' };
  for (const [text, ids] of Object.entries(found))
    expect(await idsOf(bundle, { where: `about~${text}` }), text).toBe(ids);
  expect([await idsOf(bundle, { where: 'about' }), await idsOf(bundle, { where: '!about' })]).toEqual(['a b c d', 'e']);
});

test('text and ids sort naturally, by several fields', async () => {
  const task = (priority, title) => note('', `priority: ${priority}\ntitle: ${title}\n`);
  const { bundle } = await bundleWith({
    'task-10.md': task(1, 'b'),
    'Task-3.md': task(2, 'Step 10'),
    'task-2.md': task(2, 'step 9'),
    'task-1.md': task(1, 'C'),
  });
  expect(await idsOf(bundle, { sort: 'id' })).toBe('task-1 task-2 Task-3 task-10');
  expect(await idsOf(bundle, { sort: 'priority,title' })).toBe('task-10 task-1 task-2 Task-3');
  expect(await idsOf(bundle, { sort: '-priority,title' })).toBe('task-2 Task-3 task-10 task-1');
});

test('@updated and @actor are those of the head', async () => {
  const { cli, bundle } = await bundleWith({ 'a.md': note(''), 'b.md': note(''), 'c.md': note('') });
  await cli.ok(['doc', 'update', 'b', '--set', 'x=1', '--actor', 'agent-10']);
  await cli.ok(['doc', 'update', 'a', '--set', 'x=1', '--actor', 'agent-9']);
  const { timestamp } = (await bundle.call('doc.history', { id: 'b' })).versions[0];
  const { docs } = await bundle.call('list', { where: '@actor=agent-10', fields: '@actor,@updated' });
  expect(docs).toMatchObject([{ id: 'b', '@actor': 'agent-10', '@updated': timestamp }]);
  expect(await idsOf(bundle, { sort: '-@updated' })).toBe('a b c');
  expect(await idsOf(bundle, { where: `@updated>${timestamp}` })).toBe('a');
  expect(await idsOf(bundle, { where: '@actor~agent', sort: '-@actor' })).toBe('b a');
});

test('groups and rows give each value the type that it has in the header', async () => {
  const long = 'long '.repeat(40).trim();
  const files = withField('size', { a: '2', b: '[2, true]', c: '"007"', d: long, e: '' });
  const { bundle } = await bundleWith({ ...files, 'f.md': '---\ntitle: 2031\ntype: [a, b]\n---\n' });
  const { count, groups } = await bundle.call('list', { group_by: 'size' });
  expect([count, groups.map(Object.values)]).toEqual([
    6,
    [
      [2, 2],
      ['007', 1],
      [long, 1],
      [true, 1],
      [null, 2],
    ],
  ]);
  expect((await bundle.call('list', { prefix: 'f' })).docs).toMatchObject([{ title: 2031, type: ['a', 'b'] }]);
});

test('a name that no document has gives a warning with the nearest', async () => {
  const { bundle } = await bundleWith({ 'a.md': note('#rigging', 'status: open\n') });
  const warningOf = async (query) => (await bundle.call('list', query)).warnings?.map(({ message }) => message).join();
  for (const query of [
    { where: 'stauts=open' },
    { where: 'stauts!=open' },
    { where: '!stauts' },
    { sort: '-stauts' },
    { group_by: 'Status' },
  ])
    expect(await warningOf(query), JSON.stringify(query)).toContain('did you mean status?');
  expect(await warningOf({ type: 'note' })).toContain('did you mean Note?');
  expect(await warningOf({ tag: 'riging' })).toContain('did you mean rigging?');
  expect(await warningOf({ where: 'status=done', sort: 'title,id,@actor' })).toBeUndefined();
});

test('a bound that no value compares with, and a type that is a wikilink, get a warning', async () => {
  const { bundle } = await bundleWith({ 'a.md': '---\ntype: "[[Authors]]"\nd: 2031-05-17\n---\n' });
  const said = async (input) => (await bundle.call('list', input)).warnings?.map(({ message }) => message).join();
  expect(await said({ where: 'd>=2031' })).toMatch(/^2031 is a number, and no value of d is; a date is written/);
  expect(await said({ where: 'd<today' })).toMatch(/^today is text/);
  expect(await said({ where: 'd>2032-01' })).toBeUndefined();
  expect(await said({ where: 'due>2032-01' })).toMatch(/no document has the field due/);
  expect(await said({ type: 'Authors' })).toMatch(/did you mean \[\[Authors\]\]\?/);
});
