import { join } from 'node:path';
import Database from 'better-sqlite3';
import { expect, test } from 'vitest';
import { initBundle } from '../../dist/index.js';
import { temporaryFolder, Workplace } from '../support/cli.js';

test('a write that meets damaged content fails alone, and those that shared its commit are whole', async () => {
  const dir = temporaryFolder();
  const bundle = await initBundle(dir);
  const { version } = await bundle.call('doc.write', { id: 'harmed', body: 'first' });
  await bundle.call('doc.update', { id: 'harmed', body: 'second' });
  const database = new Database(join(dir, '.sheaf/store/sheaf.db'));
  database.prepare("UPDATE contents SET bytes = x'00' WHERE version = ?").run(version);
  database.close();

  const endings = await Promise.allSettled([
    bundle.call('doc.write', { id: 'before', body: 'moss' }),
    bundle.call('restore', { doc_key: 'harmed.md', to: version }),
    bundle.call('doc.move', { id: 'before', new_id: 'after' }),
  ]);
  expect(endings.map(({ status, reason }) => reason?.code ?? status)).toEqual([
    'fulfilled',
    'INTEGRITY_MISMATCH',
    'fulfilled',
  ]);
  expect((await bundle.call('search', { words: 'moss' })).results.map(({ id }) => id)).toEqual(['after']);
  expect((await bundle.call('doc.read', { id: 'harmed' })).body).toBe('second');
  await bundle.close();
});

test('queries that a request makes together all see the writes before it in the same commit', async () => {
  const bundle = await initBundle(temporaryFolder());
  const { results } = await bundle.call('batch', {
    requests: [
      { op: 'doc.write', id: 'a', body: '[there](b.md)' },
      { op: 'doc.write', id: 'b', body: '[back](a.md)' },
      { op: 'link.show', id: 'a' },
    ],
  });
  expect(results[2]).toMatchObject({ outbound_count: 1, backlink_count: 1 });
  await bundle.close();
});

test('a batch that only reads leaves no record behind', async () => {
  const place = new Workplace(temporaryFolder());
  await place.ok(['init']);
  await place.ok(['member', 'add', 'ops', '--role', 'admin']);
  await place.ok(['member', 'add', 'viewer', '--role', 'reader']);
  const recorded = async (actor) => {
    await place.run(['batch', '-', '--atomic', '--request-id', 'one', '--actor', actor], { input: '{"op":"list"}\n' });
    const database = new Database(join(place.dir, '.sheaf/store/sheaf.db'));
    const count = database.prepare('SELECT count(*) FROM requests').pluck().get();
    database.close();
    return count;
  };
  expect([await recorded('viewer'), await recorded('ops')]).toEqual([0, 0]);
});

test('content that gc takes from under a reader is reported as gone, not as damaged', async () => {
  const bundle = await initBundle(temporaryFolder());
  await bundle.call('promote', { doc_key: 'big.bin', content: Buffer.alloc(2 << 20, 1) });
  const pulled = await bundle.call('pull', { doc_key: 'big.bin' });
  await bundle.call('promote', { doc_key: 'big.bin', content: 'small', force: true });
  await bundle.call('gc', { keep_days: 0, yes: true });
  await expect(pulled.bytes()).rejects.toMatchObject({ code: 'TRANSIENT', details: { reason: 'reclaimed' } });
  await bundle.close();
});
