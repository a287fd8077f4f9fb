// Stories that call every operation which a server offers. Each runs on a fresh bundle, at revision 1.
import { expect } from 'vitest';
import { versionOf } from '../support/cli.js';
import { makeConflicts } from './conflict.js';

const NEVER_STORED = versionOf('never stored');
const ALL_BYTES = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
const ids = (rows) => rows.map(({ id }) => id);

async function documents({ ok, fails }) {
  const first = await ok('doc.write', { id: 'notes/crème', title: '東京 "x"', tag: ['a'], body: 'one\r\n' });
  expect(first).toMatchObject({ doc: 'written', id: 'notes/crème', revision: 2, changed: true });
  const { id, version } = first;
  expect(await fails('doc.write', { id, body: 'x' }, 'ALREADY_EXISTS')).toMatchObject({
    expected: null,
    actual: version,
  });
  await fails('doc.update', { id, title: 'x', expected_version: NEVER_STORED }, 'STALE_HEAD');
  await fails('doc.update', { id, title: 'x', expected_revision: 1 }, 'STALE_HEAD');
  await fails('doc.update', { id, title: 'x', expected_version: 'abc' }, 'USAGE');
  await fails('doc.update', { id, title: 'x', expected_version: null }, 'USAGE');
  const update = { id, set: { lot: '007', size: 1.5 }, expected_version: version, request_id: 'r1' };
  const second = await ok('doc.update', update);
  expect(await ok('doc.update', update)).toEqual({ ...second, replayed: true });
  await fails('doc.update', { ...update, title: 'other' }, 'CONFLICT');
  expect(await ok('doc.read', { id })).toMatchObject({
    frontmatter: { title: '東京 "x"', lot: '007' },
    body: 'one\r\n',
  });
  expect(await ok('doc.read', { id, field: 'size' })).toMatchObject({ value: 1.5 });
  expect(await ok('doc.read', { id, at: 2 })).toMatchObject({ version });
  expect(atob((await ok('doc.read', { id, part: 'rendered' })).content_base64)).toBe('<p>one</p>\n');
  await fails('doc.read', { id, field: 'absent' }, 'NOT_FOUND');
  await fails('doc.read', { id: '../x' }, 'USAGE');
  await fails('doc.read', { id: '.sheaf/x' }, 'FORBIDDEN');
  await fails('doc.write', { id: 'Notes/Crème', body: '' }, 'CONFLICT');
  expect((await ok('doc.diff', { id })).diff).toContain('+size: 1.5');
  expect((await ok('doc.history', { id })).versions).toMatchObject([{ revision: 3, actor: 'ops' }, { version }]);
  expect(await ok('doc.delete', { id })).toMatchObject({ deleted: true });
  expect(await ok('doc.delete', { id })).toMatchObject({ deleted: false });
  expect(await ok('restore', { doc_key: `${id}.md`, to: version })).toMatchObject({ version, revision: 5 });
  await ok('revert', { revision: 5 });
  await fails('doc.read', { id }, 'NOT_FOUND');
  await fails('revert', { revision: 3 }, 'STALE_HEAD');
  expect((await ok('log', { by: 'ops', since: 4, patch: true })).revisions).toMatchObject([
    { revision: 6 },
    { revision: 5 },
  ]);
  expect((await ok('diff', { since: 2, until: 3 })).diff).toContain('+size: 1.5');
  expect((await ok('audit', { member: 'nobody' })).count).toBe(0);
}

async function objects({ ok, fails }) {
  const large = Buffer.alloc(3 * 1024 * 1024 + 1, ALL_BYTES);
  for (const [doc_key, content] of Object.entries({ 'a b/?#%.png': ALL_BYTES, empty: Buffer.alloc(0), large })) {
    expect(await ok('promote', { doc_key, content })).toMatchObject({ route: 'blob', version: versionOf(content) });
    expect(versionOf(Buffer.from((await ok('pull', { doc_key })).content_base64, 'base64'))).toBe(versionOf(content));
  }
  expect(await ok('blobs', { limit: 1 })).toMatchObject({ count: 3, blobs: [{ content_type: 'image/png' }] });
  expect((await ok('promote', { doc_key: 'plain.md', content: 'no header' })).warnings).toHaveLength(1);
  await fails('promote', { doc_key: 'large', content: large }, 'ALREADY_EXISTS');
  await fails('promote', { doc_key: 'x', content: 'x', sha256: NEVER_STORED }, 'INTEGRITY_MISMATCH');
  await fails('promote', { doc_key: 'x.md', content: ALL_BYTES }, 'UNSUPPORTED_MEDIA_TYPE');
  expect(await fails('promote', { doc_key: 'x.md', content: '---\na: b: c\n---\n' }, 'USAGE')).toMatchObject({
    line: 2,
  });
  await fails('delete', { doc_key: 'large', expected_version: NEVER_STORED }, 'STALE_HEAD');
  expect(await ok('delete', { doc_key: 'large' })).toMatchObject({ deleted: true });
  expect(await ok('history', { doc_key: 'large' })).toMatchObject({ count: 2 });
  await fails('pull', { doc_key: 'empty', at: versionOf(large) }, 'NOT_FOUND');
  expect(await ok('verify')).toMatchObject({ objects: 3, problems: [] });
  await fails('purge', { doc_key: 'large' }, 'FORBIDDEN');
  await ok('purge', { doc_key: 'large', yes: true });
  await fails('pull', { doc_key: 'large', at: versionOf(large) }, 'NOT_FOUND');
  await fails('gc', { keep_days: 0 }, 'FORBIDDEN');
  await ok('gc');
}

async function finding({ ok, fails }) {
  const note = (title, body) => `---\ntype: Note\ntitle: ${title}\n---\n${body}\n`;
  const files = [
    { path: 'fern.md', content: note('Fern', 'Grows beside [moss](moss.md) and [nothing](gone.md).') },
    { path: 'moss.md', content: note('Moss', 'Soft and green.') },
    { path: 'map.bin', content: ALL_BYTES },
  ];
  expect(await ok('import', { files, prefix: 'p', dry_run: true })).toMatchObject({ added: 3, revision: 1 });
  expect(await ok('import', { files, prefix: 'p' })).toMatchObject({ added: 3, revision: 2 });
  await fails('import', { files: [{ path: 'p/moss.md', content: 'other' }] }, 'CONFLICT');
  expect((await ok('export', { prefix: 'p' })).objects).toHaveLength(3);
  const { count, next_cursor: cursor } = await ok('list', { limit: 1 });
  expect([count, ids((await ok('list', { cursor })).docs)]).toEqual([2, ['p/moss']]);
  expect(ids((await ok('list', { where: 'title=Fern' })).docs)).toEqual(['p/fern']);
  await ok('reindex');
  expect(ids((await ok('search', { words: 'green' })).results)).toEqual(['p/moss']);
  expect(await ok('link.add', { from: 'p/moss', to: 'p/fern' })).toMatchObject({ changed: true });
  expect(await ok('link.show', { id: 'p/fern' })).toMatchObject({ outbound_count: 2, backlink_count: 1 });
  await ok('doc.move', { id: 'p/moss', new_id: 'q/moss' });
  expect(await fails('doc.read', { id: 'p/moss' }, 'NOT_FOUND')).toMatchObject({ moved_to: 'q/moss' });
  expect(await ok('doc.read', { id: 'p/moss', follow: true })).toMatchObject({ id: 'q/moss' });
  expect((await ok('link.list', { to: 'q/' })).edges).toMatchObject([{ from: 'p/fern', to: 'q/moss' }]);
  expect(await ok('status')).toMatchObject({ docs: 2, blobs: 1, unresolved_links: 1 });
  await fails('status', { check: true }, 'CONFLICT');
  expect(await ok('changes', { since: 2, prefix: 'q/' })).toMatchObject({
    changes: [{ key: 'q/moss.md' }],
    revision: 4,
  });
  await fails('changes', { since: 99 }, 'CONFLICT');
  await ok('doc.update', { id: 'q/moss', append: 'Beside ![[map.bin]] and [[Fern]]. #green' });
  expect(await ok('move', { from: 'p/', to: 'r/' })).toMatchObject({ moved: 2, rewritten: ['q/moss'] });
  await fails('move', { from: 'p/', to: 's/' }, 'NOT_FOUND');
  expect((await ok('tags')).tags).toEqual([{ tag: 'green', count: 1 }]);
  expect((await ok('list', { group_by: 'type' })).groups).toEqual([{ value: 'Note', count: 2 }]);
  expect(await ok('search', { words: 'where does the fern grow' })).toMatchObject({ related: [{ id: 'r/fern' }, {}] });
}

async function atomicBatches({ ok, fails }) {
  const requests = [
    { op: 'doc.write', id: 'a', body: 'a' },
    { op: 'promote', doc_key: 'b', content: ALL_BYTES },
    { op: 'import', files: [{ path: 'c', content: ALL_BYTES }] },
    { op: 'pull', doc_key: 'c' },
  ];
  expect(await fails('batch', { requests: [...requests, requests[0]] }, 'ALREADY_EXISTS')).toMatchObject({ index: 4 });
  await fails('batch', { requests: [{ op: 'gc' }] }, 'USAGE');
  const { revision, results } = await ok('batch', { requests });
  expect([revision, results[3].content_base64]).toEqual([2, ALL_BYTES.toString('base64')]);
}

async function membership({ ok, fails, each }) {
  expect(await ok('whoami')).toMatchObject({ actor: 'ops', member: 'ops', role: 'admin' });
  expect(await ok('member.add', { name: 'nightly', role: 'writer' })).toMatchObject({ changed: true });
  await fails('member.add', { name: 'nightly', role: 'reader' }, 'ALREADY_EXISTS');
  await fails('member.set-role', { name: 'ops', role: 'reader' }, 'LAST_ADMIN');
  await fails('member.set-role', { name: 'nobody', role: 'reader' }, 'NOT_FOUND');
  await ok('member.set-role', { name: 'nightly', role: 'reader' });
  expect((await ok('member.list')).members).toContainEqual({ name: 'nightly', role: 'reader' });
  await fails('token.create', { member: 'nightly', role: 'writer' }, 'FORBIDDEN');
  expect(await ok('token.create', { member: 'nightly', prefix: 'pub' })).toMatchObject({
    role: 'reader',
    prefix: 'pub/',
  });
  const revocation = await each(async ({ library }) => {
    const { tokens } = await library.call('token.list');
    return { id: tokens.find(({ member }) => member === 'nightly').id };
  });
  expect(await ok('token.revoke', revocation)).toMatchObject({ changed: true });
  await fails('token.revoke', { id: 'absent' }, 'NOT_FOUND');
  expect((await ok('token.list')).tokens).toMatchObject([{ state: 'active' }, { state: 'revoked' }]);
  expect(await ok('member.remove', { name: 'nightly' })).toMatchObject({ changed: true });
  expect(await ok('member.history')).toMatchObject({ count: 4 });
}

async function conflicts({ ok, fails, each }) {
  await each(({ owner }) => makeConflicts(owner.dir, ['a.md', 'b.md']));
  const sides = { base: versionOf('base\n'), ours: versionOf('ours\n'), theirs: versionOf('theirs\n') };
  expect(await ok('conflict.list')).toMatchObject({ count: 2, conflicts: [sides, sides] });
  expect(await ok('conflict.show', { key: 'a.md' })).toMatchObject(sides);
  await fails('conflict.resolve', { key: 'a.md', ours: true, expected_version: NEVER_STORED }, 'STALE_HEAD');
  expect(await ok('conflict.resolve', { key: 'a.md', theirs: true })).toMatchObject({ version: sides.theirs });
  expect(await ok('conflict.resolve', { key: 'b.md', content: 'both\n' })).toMatchObject({
    version: versionOf('both\n'),
  });
  await fails('conflict.show', { key: 'a.md' }, 'NOT_FOUND');
}

async function folders({ ok, fails }) {
  const [base, theirs] = ['one\n\ntwo\n', 'one\n\nTWO\n'];
  const files = (content, ...paths) => paths.map((path) => ({ path, content }));
  const folder = 'export-1';
  expect(await ok('save', { folder, files: files(base, 'a.md', 'b.md', 'c.md') })).toMatchObject({
    added: 3,
    revision: 2,
  });
  await ok('import', { files: files(theirs, 'a.md', 'b.md'), force: true });
  const bases = Object.fromEntries(['a.md', 'b.md', 'c.md'].map((path) => [path, versionOf(base)]));
  const edited = [...files('ONE\n\ntwo\n', 'a.md'), ...files('one\n\n2\n', 'b.md'), ...files(base, 'd.md')];
  expect(await ok('save', { folder, bases, files: edited, gone: ['c.md'], moves: { 'd.md': 'c.md' } })).toMatchObject({
    merged: 1,
    moved: 1,
    files: [{ outcome: 'merged' }, { path: 'b.md', outcome: 'conflict' }],
  });
  expect(await ok('save.heads', { since: 3, folder })).toMatchObject({
    heads: expect.arrayContaining([
      { key: 'a.md', version: versionOf('ONE\n\nTWO\n') },
      { key: 'c.md', version: null },
    ]),
    conflicts: [{ key: 'b.md', settled: false }],
  });
  expect((await ok('conflict.list')).conflicts).toMatchObject([{ key: 'b.md', source: 'folder' }]);
  expect(await ok('conflict.resolve', { key: 'b.md', ours: true })).toMatchObject({ version: versionOf('one\n\n2\n') });
  await fails('save', { folder, files: files('x', '../x') }, 'USAGE');
}

async function work({ ok, fails }) {
  expect(await ok('kind.add', { recipe: 'tasks' })).toMatchObject({ kinds: [{ type: 'Task', action: 'added' }] });
  expect((await ok('kind.show', { type: 'Task' })).workflow).toMatchObject({ blocked_by: 'depends_on' });
  await ok('new', { type: 'Task', title: 'Mix', id: 'mix', set: { priority: 2 } });
  await ok('new', { type: 'Task', title: 'Fire', id: 'fire', set: { depends_on: 'mix', owner: 'ops' } });
  expect((await fails('doc.update', { id: 'mix', set: { depends_on: 'fire' } }, 'USAGE')).violations).toHaveLength(1);
  await ok('import', { files: [{ path: 'odd.md', content: '---\ntype: Task\nstatus: opne\nowner: nobody\n---\n' }] });
  expect((await ok('kind.list')).kinds).toMatchObject([{ valid: 2, invalid: 1 }]);
  expect(ids((await ok('list', { ready: true })).docs)).toEqual(['mix']);
  await ok('doc.move', { id: 'mix', new_id: 'glaze' });
  expect((await ok('link.show', { id: 'glaze' })).backlinks).toMatchObject([{ from: 'fire', field: 'depends_on' }]);
  await ok('reindex');
  await ok('verify');
}

/** A claim has a random id and a time, so each bundle is given its own. */
async function claims({ ok, fails, each }) {
  await ok('doc.write', { id: 'a', body: 'a' });
  await ok('claim.take', { id: 'a' });
  await fails('claim.take', { type: 'Task' }, 'NOT_FOUND');
  expect(await ok('claim.list')).toMatchObject({ claims: [{ id: 'a', by: 'ops', expired: false }] });
  const held = await each(async ({ library }) => ({ claim: (await library.call('claim.list')).claims[0].claim }));
  expect(await ok('claim.renew', held)).toMatchObject({ id: 'a', scope: 'local' });
  expect(await ok('claim.release', held)).toMatchObject({ released: true });
  expect(await fails('doc.update', { id: 'a', title: 'x', claim: 'gone' }, 'CONFLICT')).toMatchObject({
    reason: 'claim_lost',
  });
}

export const STORIES = {
  work,
  claims,
  folders,
  documents,
  objects,
  finding,
  'atomic batches': atomicBatches,
  membership,
  conflicts,
};
