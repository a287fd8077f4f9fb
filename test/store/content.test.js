import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { collect } from '../../src/base/bytes.ts';
import { INLINE_BYTES } from '../../src/store/write/staging.ts';
import { versionOf } from '../support/cli.js';
import { onBothBackends, problemsOf, put, putAndSeal, withStaged } from './backends.js';

const large = () => randomBytes(2 * INLINE_BYTES + 5);
const open = (store, key) => store.read(async (snapshot) => snapshot.open(await snapshot.head(key)));
const storedVersion = async (store, key) => versionOf(await collect((await open(store, key)).chunks));
const sweep = (store) => store.write(({ sql }) => store.backend.large.sweep(sql));

onBothBackends('content', ({ create, reopen, damageLarge, loseLarge, countLarge }) => {
  test.each([0, 1, INLINE_BYTES, INLINE_BYTES + 1, 2 * INLINE_BYTES, 2 * INLINE_BYTES + 1])(
    '%i bytes come back whole from a stream that reuses its buffer',
    async (size) => {
      const [store, bytes] = [await create(), randomBytes(size)];
      const reused = Buffer.alloc(100_003);
      function* chunks() {
        for (let at = 0; at < size; at += reused.length) yield reused.subarray(0, bytes.copy(reused, 0, at));
      }
      const staging = store.staging();
      const content = await staging.add(chunks());
      await store.write((transaction) => putAndSeal(transaction, 'blob', content));
      await staging.dispose();
      expect(await storedVersion(await reopen(store), 'blob')).toBe(versionOf(bytes));
      expect(await countLarge(store)).toBe(size > INLINE_BYTES ? 1 : 0);
    },
  );

  test('an upload whose source fails, or that no write uses, leaves nothing', async () => {
    const store = await create();
    function* failing() {
      yield large();
      throw new Error('the source failed');
    }
    await expect(store.staging().add(failing())).rejects.toThrow('the source failed');
    await withStaged(store, [large()], async () => expect(await countLarge(store)).toBe(1));
    expect(await countLarge(store)).toBe(0);
  });

  test('one upload serves a rehearsal and then two writes', async () => {
    const [store, bytes] = [await create(), large()];
    await withStaged(store, [bytes], async (content) => {
      await store.rehearse((transaction) => putAndSeal(transaction, 'rehearsed', content));
      await store.write((transaction) => putAndSeal(transaction, 'a', content));
      await store.write((transaction) => putAndSeal(transaction, 'b', content));
      expect(versionOf(await collect(content.upload.read()))).toBe(versionOf(bytes));
    });
    expect([await storedVersion(store, 'b'), await countLarge(store)]).toEqual([versionOf(bytes), 1]);
  });

  test('an upload can be read and placed again after the transaction that placed it has failed', async () => {
    const [store, bytes] = [await create(), large()];
    await withStaged(store, [bytes], async (content) => {
      const failing = store.backend.write(async (sql) => {
        await content.upload.place(sql, content.version);
        throw new Error('too late');
      });
      await expect(failing).rejects.toThrow('too late');
      expect(versionOf(await collect(content.upload.read()))).toBe(versionOf(bytes));
      await store.write((transaction) => putAndSeal(transaction, 'a', content));
    });
    expect(await storedVersion(store, 'a')).toBe(versionOf(bytes));
  });

  test('more uploads and downloads at once than there are connections all end', async () => {
    const store = await create();
    const blobs = [large(), large(), large()];
    const roundTrip = async (_, at) => {
      await put(store, `blob-${at}`, blobs[at % 3]);
      expect(await storedVersion(store, `blob-${at}`)).toBe(versionOf(blobs[at % 3]));
    };
    await Promise.all(Array.from({ length: 12 }, roundTrip));
    expect(await countLarge(store)).toBe(3);
  });

  test.each([
    ['damaged', damageLarge],
    ['missing', loseLarge],
  ])('%s large content never arrives whole, and storing it again repairs it', async (_state, harm) => {
    const [store, bytes] = [await create(), large()];
    await put(store, 'blob', bytes);
    await harm(store, versionOf(bytes));
    await expect(storedVersion(store, 'blob')).rejects.toMatchObject({ code: 'INTEGRITY_MISMATCH' });
    expect(await problemsOf(store)).toMatchObject([{ kind: 'content', key: 'blob', version: versionOf(bytes) }]);
    expect(await put(store, 'blob', bytes)).toBe(1);
    expect(await problemsOf(store)).toEqual([]);
  });

  test('damaged small content is refused, and storing it again repairs it', async () => {
    const store = await create();
    await put(store, 'a.md', 'right');
    await store.write(({ sql }) => sql.run('UPDATE contents SET bytes = ?', [Buffer.from('wrong')]));
    await expect(storedVersion(store, 'a.md')).rejects.toMatchObject({
      code: 'INTEGRITY_MISMATCH',
      details: { expected: versionOf('right'), actual: versionOf('wrong') },
    });
    expect(await put(store, 'a.md', 'right')).toBe(1);
    expect(await problemsOf(store)).toEqual([]);
  });

  test('a sweep removes content that no row names, and nothing else', async () => {
    const [store, kept, dropped] = [await create(), large(), large()];
    await put(store, 'kept', kept);
    await put(store, 'dropped', dropped);
    await store.write(({ sql }) => sql.run('DELETE FROM contents WHERE version = ?', [versionOf(dropped)]));
    await sweep(store);
    await store.backend.compact(true);
    expect([await storedVersion(store, 'kept'), await countLarge(store)]).toEqual([versionOf(kept), 1]);
  });

  test('a sweep spares an upload that is arriving, and one that waits for its write', async () => {
    const [store, start, end] = [await create(), large(), large()];
    const rival = await reopen(store);
    const sweepFromBoth = () => Promise.all([sweep(store), sweep(rival)]);
    async function* arriving() {
      yield start;
      await sweepFromBoth();
      yield end;
    }
    const staging = store.staging();
    const content = await staging.add(arriving());
    // An upload that ends must not take the protection of the other with it.
    await withStaged(store, [large()], sweepFromBoth);
    await sweepFromBoth();
    await store.write((transaction) => putAndSeal(transaction, 'blob', content));
    await staging.dispose();
    expect(await storedVersion(rival, 'blob')).toBe(versionOf(Buffer.concat([start, end])));
  });
});
