// Two bundles that differ only outside `pub/` must look the same to a token for `pub/`.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { makeConflicts } from '../behaviour/conflict.js';
import { versionOf } from '../support/cli.js';
import { newServedTeam } from './support.js';

const note = (title, body) => `---\ntype: Note\ntitle: ${title}\nstale_after: 2001-01-01\n---\n${body}\n`;
const SECRET = note('Salaries', 'fern c++ [in](/pub/lonely.md) [leaving](/pub/leaving.md) [broken](/pub/none.md)');
const PUBLIC = {
  'pub/fern.md': note('Fern', 'fern moss moss moss c++ [out](/hidden/pay.md) [in](lonely.md) [folder](/hidden/)'),
  'pub/moss.md': note('Moss', 'fern fern fern moss'),
  'pub/lonely.md': note('Lonely', 'reed sedge sedge sedge'),
  'pub/orphan.md': note('Orphan', 'reed reed reed sedge'),
  'pub/leaving.md': note('Leaving', ''),
  'pub/map.bin': 'map',
  'pub/wiki.md':
    '---\ncover: hidden/photo.bin\nresource: hidden/pay.md\n---\n[[pay]] [[Moss]] ![[photo.bin]] [x](/hidden) #open',
};

/** Both get the same number of revisions, since the counter is the one thing that the token may see move. */
async function build({ hidden, movedTo, movedFrom, conflicts }) {
  const team = await newServedTeam();
  const files = (contents) => Object.entries(contents).map(([path, content]) => ({ path, content }));
  await team.owner.call('import', { files: files({ ...PUBLIC, ...hidden, [`${movedFrom}.md`]: note('Arrived', '') }) });
  await team.owner.call('doc.move', { id: 'pub/leaving', new_id: movedTo });
  await team.owner.call('doc.move', { id: movedFrom, new_id: 'pub/arrived' });
  await makeConflicts(team.place.dir, ['pub/torn.md', ...conflicts]);
  return { ...team, scoped: (await team.issue('ops', { prefix: 'pub' })).token };
}

let teams;

beforeAll(async () => {
  const crowd = Object.fromEntries(Array.from({ length: 30 }, (_, n) => [`hidden/${n}.md`, note('Fern', 'fern reed')]));
  const hidden = {
    ...crowd,
    'hidden/pay.md': SECRET,
    'hidden/links.md': '[o](/pub/orphan.md)',
    'hidden/broken.md': '---\na: b: c\n---\n',
    'hidden/photo.bin': 'photo',
    'Moss.md': '---\ntype: Payroll\nsalary: 1\n---\n#secret [[orphan]] ferns',
    'public/near.md': SECRET,
    'pub.md': SECRET,
  };
  teams = await Promise.all([
    build({ hidden, movedTo: 'hidden/left', movedFrom: 'hidden/origin', conflicts: ['hidden/torn.md'] }),
    build({
      hidden: { 'other/a.md': 'sedge' },
      movedTo: 'other/gone',
      movedFrom: 'other/source',
      conflicts: ['other/split.md'],
    }),
  ]);
});

afterAll(() => Promise.all(teams.map((team) => team.close())));

const CIRCUMSTANCES = ['bundle', 'timing', 'trace_id', 'timestamp', 'store'];
const steady = (envelope) =>
  JSON.parse(JSON.stringify(envelope, (name, value) => (CIRCUMSTANCES.includes(name) ? undefined : value)));

const secret = versionOf(SECRET);

/** In order: an operation, its input, and the code of its failure if it has one. */
const PROBES = [
  ['list', {}],
  ['list', { prefix: 'hidden/' }],
  ['list', { prefix: 'p', limit: 1, sort: 'title' }],
  ['list', { where: 'title=Salaries' }],
  ['list', { where: 'title!=Fern', limit: 1 }],
  ['list', { where: 'salry>0', type: 'Payrol', tag: 'secre', sort: 'salary' }],
  ['list', { where: 'title~a', group_by: 'type' }],
  ['tags', {}],
  ['blobs', {}],
  ['search', { words: 'ferns reed photo' }],
  ['search', { words: '*hot*' }],
  ['link.show', { id: 'pub/wiki' }],
  ['doc.read', { id: 'pub/wiki', part: 'rendered' }],
  ['search', { words: 'fern', limit: 1 }],
  ['search', { words: 'fern moss' }],
  ['search', { words: 'reed sedge' }],
  ['search', { words: 'salar*' }],
  ['search', { words: 'c++' }],
  ['search', { words: '++' }],
  ['status', { limit: 0 }],
  ['status', { check: true }, 'CONFLICT'],
  ['export', {}],
  ['export', { prefix: 'hidden' }],
  ['changes', { since: 0 }],
  ['changes', { since: 0, limit: 1 }],
  ['changes', { since: 0, prefix: '.sheaf' }],
  ['link.show', { id: 'pub/fern' }],
  ['link.show', { id: 'pub/orphan' }],
  ['link.list', { format: 'mermaid' }],
  ['link.list', { from: 'hidden/' }],
  ['link.list', { to: 'hidden/pay' }],
  ['conflict.list', {}],
  ['conflict.show', { key: 'pub/torn' }],
  ['conflict.show', { key: 'hidden/torn.md' }, 'FORBIDDEN'],
  ['doc.history', { id: 'pub/leaving' }],
  ['doc.history', { id: 'pub/arrived' }],
  ['doc.diff', { id: 'pub/arrived' }],
  ['doc.read', { id: 'pub/leaving' }, 'NOT_FOUND'],
  ['doc.read', { id: 'pub/leaving', follow: true }, 'NOT_FOUND'],
  ['doc.read', { id: 'pub/arrived', at: 2 }, 'NOT_FOUND'],
  ['doc.read', { id: 'hidden/pay' }, 'FORBIDDEN'],
  ['doc.read', { id: 'public/near' }, 'FORBIDDEN'],
  ['doc.read', { id: 'pub' }, 'FORBIDDEN'],
  ['doc.read', { id: 'pub/../hidden/pay' }, 'USAGE'],
  ['pull', { doc_key: 'pub/fern.md', at: secret }, 'NOT_FOUND'],
  ['doc.diff', { id: 'pub/fern', from: secret }, 'NOT_FOUND'],
  ['restore', { doc_key: 'pub/stolen.md', to: secret }, 'NOT_FOUND'],
  ['doc.update', { id: 'pub/fern', title: 'x', expected_version: secret, merge: true }, 'NOT_FOUND'],
  ['revert', { revision: 1 }, 'FORBIDDEN'],
  ['revert', { revision: 3 }, 'FORBIDDEN'],
  ['link.add', { from: 'pub/fern', to: 'hidden/pay' }, 'FORBIDDEN'],
  ['doc.move', { id: 'pub/fern', new_id: 'hidden/pay' }, 'FORBIDDEN'],
  ['import', { files: [{ path: 'hidden/pay.md', content: SECRET }], dry_run: true }, 'FORBIDDEN'],
  ['batch', { requests: [{ op: 'list' }, { op: 'status' }, { op: 'changes', since: 0 }] }],
  ['batch', { requests: [{ op: 'list' }, { op: 'pull', doc_key: 'hidden/pay.md' }] }, 'FORBIDDEN'],
  ['promote', { doc_key: 'pub/copy.md', content: SECRET }],
  ['doc.move', { id: 'pub/lonely', new_id: 'pub/moved' }],
  ['doc.delete', { id: 'pub/orphan' }],
  ['changes', { since: 4 }],
];

test.for(PROBES)('%s %j', async ([op, input, code]) => {
  const [full, bare] = await Promise.all(teams.map((team) => team.op(op, input, team.scoped)));
  expect(full.error?.code).toBe(code);
  expect(steady(full)).toEqual(steady(bare));
});

test('the token sees its own folder, and has changed nothing outside it', async () => {
  const [team] = teams;
  const { docs } = (await team.op('list', {}, team.scoped)).result;
  expect(docs.map(({ id }) => id)).toEqual(
    ['arrived', 'copy', 'fern', 'moss', 'moved', 'torn', 'wiki'].map((id) => `pub/${id}`),
  );
  const { changes } = await team.owner.call('changes', { since: 0, limit: 0 });
  expect(changes.filter(({ actor, key }) => actor === 'ops' && !key.startsWith('pub/'))).toEqual([]);
});

test('a clash of names does not name the hidden key', async () => {
  const [team] = teams;
  await team.owner.call('promote', { doc_key: 'Twin/Report', content: 'x' });
  const { token } = await team.issue('ops', { prefix: 'twin' });
  const { error } = await team.op('promote', { doc_key: 'twin/report', content: 'y' }, token);
  expect(error.code).toBe('CONFLICT');
  expect(JSON.stringify(error)).not.toContain('Report');
});

test('a request id does not replay the answer to a wider token of the same member', async () => {
  const [team] = teams;
  const request = { requests: [{ op: 'doc.read', id: 'hidden/pay' }], request_id: 'r1' };
  expect((await team.op('batch', request)).ok).toBe(true);
  expect((await team.op('batch', request, team.scoped)).error.code).toBe('FORBIDDEN');
});
