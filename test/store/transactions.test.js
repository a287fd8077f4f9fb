import { expect, test } from 'vitest';
import { SheafError } from '../../src/base/errors.ts';
import { AUTHOR, onBothBackends, problemsOf, put, putAndSeal, revisionOf, textOf, withStaged } from './backends.js';

const refusal = () => new SheafError('CONFLICT', 'refused');
const setting = (name) => [{ name, value: 'set' }];
const settingsOf = (store) =>
  store.read(async ({ sql }) => (await sql.all('SELECT name FROM settings ORDER BY name')).map(({ name }) => name));
const endings = async (writes) => (await Promise.allSettled(writes)).map(({ value, reason }) => value ?? reason.code);

onBothBackends('transactions', ({ create, reopen, setFormat }) => {
  test('all changes of one write take one revision, and equal bytes take none', async () => {
    const store = await create();
    const diff = await withStaged(store, ['one', 'two'], (one, two) =>
      store.write(async (transaction) => {
        await transaction.put('a.md', one, 'text/plain');
        await transaction.put('b', two, 'text/plain');
        await transaction.put('passing', two, 'text/plain');
        await transaction.remove('passing');
        return transaction.seal(AUTHOR);
      }),
    );
    expect(diff).toEqual({ added: ['a.md', 'b'], changed: [], deleted: [] });
    expect(await put(store, 'b', 'two')).toBe(1);
    expect(await put(store, 'b', 'three')).toBe(2);
    expect(await textOf(await reopen(store), 'b')).toBe('three');
  });

  // A query makes the buffered writes reach the database, so that taking them back needs the savepoint.
  test.each([
    ['while its writes are buffered', async () => undefined],
    ['after its writes have reached the database', ({ sql }) => sql.upsert('settings', setting('refused'))],
  ])('a request that fails %s leaves no trace in a shared commit', async (_when, beforeFailing) => {
    const store = await create();
    const results = await withStaged(store, ['first', 'refused words', 'last'], (first, refused, last) =>
      endings([
        store.write((transaction) => putAndSeal(transaction, 'a.md', first)),
        store.write(async (transaction) => {
          await transaction.put('a.md', refused, 'text/plain');
          await putAndSeal(transaction, 'folder/b.md', refused);
          await beforeFailing(transaction);
          throw refusal();
        }),
        store.write((transaction) => putAndSeal(transaction, 'folder', last)),
      ]),
    );
    expect(results).toEqual([1, 'CONFLICT', 2]);
    expect([await textOf(store, 'a.md'), await textOf(store, 'folder/b.md')]).toEqual(['first', undefined]);
    expect(await store.read(({ sql }) => sql.all('SELECT size FROM contents ORDER BY size'))).toEqual([
      { size: 4 },
      { size: 5 },
    ]);
    expect(await settingsOf(store)).toEqual([]);
    expect(await problemsOf(store)).toEqual([]);
  });

  test('each request of a shared commit sees those before it, in heads and in queries', async () => {
    const store = await create();
    const [, , seen, clash] = await withStaged(store, ['one', 'two'], (one, two) =>
      endings([
        store.write((transaction) => putAndSeal(transaction, 'notes/a.md', one)),
        store.write((transaction) => putAndSeal(transaction, 'notes/a.md', two)),
        store.write(async (transaction) => ({
          text: (await transaction.bytes(await transaction.head('notes/a.md'))).toString(),
          history: await transaction.sql.all('SELECT revision, action FROM history ORDER BY revision'),
        })),
        store.write((transaction) => putAndSeal(transaction, 'Notes', one)),
      ]),
    );
    expect(seen).toEqual({
      text: 'two',
      history: [
        { revision: 1, action: 'created' },
        { revision: 2, action: 'updated' },
      ],
    });
    expect(clash).toBe('CONFLICT');
  });

  test('a rehearsal sees its own writes and is taken back, while its neighbours land', async () => {
    const store = await create();
    const results = await withStaged(store, ['real', 'rehearsed'], (real, rehearsed) =>
      endings([
        store.write(({ sql }) => sql.upsert('settings', setting('before')).then(() => 'set')),
        store.rehearse(async (transaction) => {
          await putAndSeal(transaction, 'a.md', rehearsed);
          await transaction.sql.run('DELETE FROM settings');
          return transaction.sql.all('SELECT id FROM documents');
        }),
        store.write((transaction) => putAndSeal(transaction, 'b.md', real)),
      ]),
    );
    expect(results).toEqual(['set', [{ id: 'a' }], 1]);
    expect([await textOf(store, 'a.md'), await settingsOf(store)]).toEqual([undefined, ['before']]);
    expect(await problemsOf(store)).toEqual([]);
  });

  test('when the database fails a statement, only writes that were acknowledged are stored', async () => {
    const store = await create();
    const [first, broken] = await withStaged(store, ['one'], (one) =>
      endings([
        store.write((transaction) => putAndSeal(transaction, 'a', one)),
        store.write(({ sql }) => sql.run('INSERT INTO settings VALUES (NULL, NULL)')),
      ]),
    );
    expect(broken).toBe('RUNTIME');
    expect(await textOf(store, 'a')).toBe(first === 1 ? 'one' : undefined);
    expect(await put(store, 'b', 'two')).toBe(await revisionOf(store));
  });

  test('a statement cannot run after its transaction has ended', async () => {
    const store = await create();
    const late = await store.backend.write(async (sql) => sql);
    await expect(late.upsert('settings', setting('late'))).rejects.toMatchObject({ code: 'RUNTIME' });
    expect(await settingsOf(store)).toEqual([]);
  });

  test('a snapshot stands still while a write lands, and the next one has it', async () => {
    const store = await create();
    await put(store, 'a', 'old');
    const seen = await store.read(async (snapshot) => {
      await put(store, 'a', 'new');
      return (await snapshot.bytes(await snapshot.head('a'))).toString();
    });
    expect([seen, await textOf(store, 'a')]).toEqual(['old', 'new']);
  });

  test('a write waits for the lock until its timeout, and a read does not wait', async () => {
    const store = await create();
    const rival = await reopen(store, 50);
    await store.write(async () => {
      await expect(put(rival, 'a', 'one')).rejects.toMatchObject({ code: 'TRANSIENT', details: { reason: 'timeout' } });
      expect(await revisionOf(rival)).toBe(0);
    });
    expect(await put(await reopen(store), 'a', 'one')).toBe(1);
  });

  test('rivals take consecutive revisions, which become visible in order', async () => {
    const store = await create();
    const rivals = await Promise.all([1, 2, 3, 4].map(() => reopen(store)));
    const taken = [];
    const writing = rivals.map(async (rival, at) => {
      for (let turn = 0; turn < 15; turn++) taken.push(await put(rival, `key-${at}`, `${turn}`));
    });
    const watching = async () => {
      for (let seen = 0; seen < 60;)
        seen = await store.read(async ({ sql, state }) => {
          expect(await sql.get('SELECT count(*) AS count FROM history')).toEqual({ count: state.revision });
          return state.revision;
        });
    };
    await Promise.all([...writing, watching()]);
    expect(taken.sort((a, b) => a - b)).toEqual(Array.from({ length: 60 }, (_, at) => at + 1));
  });

  test('text, numbers, bytes and lists come back as they went in, in byte order', async () => {
    const store = await create();
    const texts = ['', 'NULL', 'Z', '"', '\\', 'a,b', "it's ?", '{x}', ' ', 'é', '\uffff', '😀'];
    const bytes = Buffer.from(Array.from({ length: 256 }, (_, at) => at));
    const rows = texts.map((version, at) => ({
      version,
      size: Number.MAX_SAFE_INTEGER - at,
      bytes: [bytes, Buffer.alloc(0), null][at % 3],
    }));
    await store.write(({ sql }) => sql.upsert('contents', rows));
    const select = (condition, list) =>
      store.read(({ sql }) => sql.all(`SELECT * FROM contents WHERE ${condition} ORDER BY version`, [list]));
    const sorted = rows.toSorted((a, b) => Buffer.compare(Buffer.from(a.version), Buffer.from(b.version)));
    expect(await select('version IN ?', texts)).toEqual(sorted);
    expect(await select('version IN ?', [])).toEqual([]);
    expect(await select('version NOT IN ?', texts.slice(1))).toEqual([rows[0]]);
  });

  test('a newer format is refused by name, for reads and for writes', async () => {
    const store = await create();
    await setFormat(store, 7);
    const refused = {
      code: 'RUNTIME',
      message: expect.stringContaining('format 7'),
      details: { reason: 'unknown_format', format: 7 },
    };
    await expect(revisionOf(await reopen(store))).rejects.toMatchObject(refused);
    await expect(put(await reopen(store), 'a', 'one')).rejects.toMatchObject(refused);
  });
});

onBothBackends('mutexes', ({ create, reopen }) => {
  test.each([
    ['sync', 'GIT_BUSY', 'upkeep'],
    ['upkeep', 'TRANSIENT', 'sync'],
  ])('a rival for %s gets %s, and can take %s meanwhile', async (mutex, code, other) => {
    const store = await create();
    const { backend } = await reopen(store, 0);
    const enter = async () => 'entered';
    await store.backend.exclusive(mutex, async () => {
      await expect(backend.exclusive(mutex, enter)).rejects.toMatchObject({ code, details: { reason: 'timeout' } });
      expect(await backend.exclusive(other, enter)).toBe('entered');
      expect(await (await create()).backend.exclusive(mutex, enter)).toBe('entered');
    });
    await expect(store.backend.exclusive(mutex, () => Promise.reject(refusal()))).rejects.toThrow('refused');
    expect(await backend.exclusive(mutex, enter)).toBe('entered');
  });

  test('many waiters in one process take turns, and each can use the store in its turn', async () => {
    const store = await create();
    const increment = async () => put(store, 'counter', String(Number((await textOf(store, 'counter')) ?? 0) + 1));
    await Promise.all(Array.from({ length: 20 }, () => store.backend.exclusive('sync', increment)));
    expect(await textOf(store, 'counter')).toBe('20');
  });
});
