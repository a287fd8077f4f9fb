import { expect, test } from 'vitest';
import { failure, published } from './support.js';

// Enough for the commit's tree to be built through Git's index.
const MANY = Array.from({ length: 5100 }, (_, number) => `many/${number}.txt`);

test('a commit of thousands of changes adds, replaces and deletes, and removes nothing that it does not name', async () => {
  const { origin, a } = await published();
  await a.configure('sync.exclude', 'theirs/');
  origin.commit({ 'gone.txt': 'old', 'changed.txt': 'old', 'theirs/kept.txt': 'kept' });
  await a.sync();
  await a.call('delete', { doc_key: 'gone.txt' });
  const paths = [...MANY, 'changed.txt', 'crème "brûlée".txt', 'theirs'];
  await a.call('import', { files: paths.map((path) => ({ path, content: 'new' })), force: true });

  expect((await failure(a.sync())).details.held).toMatchObject([{ key: 'theirs', direction: 'outgoing' }]);
  expect(origin.paths().sort()).toEqual([...MANY, 'changed.txt', 'crème "brûlée".txt', 'theirs/kept.txt'].sort());
  expect(origin.git('show', 'sheaf:changed.txt', 'sheaf:many/5099.txt')).toBe('newnew');
});
