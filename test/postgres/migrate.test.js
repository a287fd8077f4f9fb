import { randomBytes } from 'node:crypto';
import { cpSync, existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { initBundle, openBundle } from '../../dist/index.js';
import { temporaryFolder, Workplace } from '../support/cli.js';
import { describeWithPostgres } from '../support/postgres-suite.js';
import { startProxy } from './proxy.js';

const PATIENCE = { timeout: 120_000, interval: 50 };
const FIRST_WRITE = { id: 'notes/a', tag: ['x'], body: 'wheat, see [b](b.md)', request_id: 'first' };
const large = randomBytes(2_500_000);

/** All that a caller can learn from a bundle. */
async function portrait(dir, token) {
  const bundle = await openBundle({ dir, token });
  try {
    const calls = [
      ['changes', { since: 0, limit: 0 }],
      ['list', { limit: 0 }],
      ['list', { tag: 'x' }],
      ['blobs'],
      ['doc.history', { id: 'notes/a' }],
      ['doc.read', { id: 'notes/a', at: 1 }],
      ['search', { words: 'wheat' }],
      ['link.list'],
      ['member.history'],
      ['token.list'],
      ['config.get'],
      ['status'],
      ['verify'],
    ];
    const receipts = [];
    for (const [name, input] of calls) receipts.push(await bundle.call(name, input));
    return { receipts, adapter: (await bundle.envelope('whoami')).executor_detail.adapter };
  } finally {
    await bundle.close();
  }
}

describeWithPostgres('migrate and backup', (postgres) => {
  let [original, token, receipts] = [];

  beforeAll(async () => {
    original = temporaryFolder();
    const bundle = await initBundle(original);
    await bundle.call('doc.write', FIRST_WRITE);
    await bundle.call('doc.update', { id: 'notes/a', title: 'Wheat' });
    await bundle.call('promote', { doc_key: 'large.bin', content: large });
    await bundle.call('promote', { doc_key: 'long.md', content: Buffer.from(`${' '.repeat(1_200_000)}wheat`) });
    await bundle.call('doc.write', { id: 'gone', body: 'only in history' });
    await bundle.call('doc.delete', { id: 'gone' });
    await bundle.call('config.set', { name: 'sync.max_bytes', value: '12345' });
    await bundle.call('member.add', { name: 'ops', role: 'admin' });
    ({ token } = await bundle.call('token.create', { member: 'ops' }));
    await bundle.close();
    ({ receipts } = await portrait(original, token));
  });

  function copyOfOriginal() {
    const bundle = new Workplace(temporaryFolder());
    cpSync(original, bundle.dir, { recursive: true });
    const schema = postgres.newSchema();
    const to = (command, url = postgres.url) => [command, '--database', url, '--schema', schema];
    const isOn = async (adapter) => expect(await portrait(bundle.dir, token)).toEqual({ receipts, adapter });
    return { bundle, schema, to, isOn };
  }

  test('there and back again, with history, tokens and request ids', async () => {
    const { bundle, to, isOn } = copyOfOriginal();
    const moved = await bundle.ok(to('migrate'));
    expect(moved).toMatchObject({ migrate: 'moved', revision: 7, versions: 6 });
    await isOn('postgres');
    expect(readdirSync(join(bundle.dir, '.sheaf/store')).filter((name) => /sheaf\.db|content/.test(name))).toEqual([]);
    expect(await bundle.ok(to('migrate'))).toEqual(moved);
    expect((await bundle.fails(['migrate', '--database', postgres.url])).code).toBe('ALREADY_EXISTS');

    const back = new Workplace(temporaryFolder());
    await bundle.ok(['backup', '--out', back.dir, '--keep-tokens']);
    expect(await portrait(back.dir, token)).toEqual({ receipts, adapter: 'sqlite' });
    expect((await back.bytes('large.bin')).equals(large)).toBe(true);
    for (const { dir } of [bundle, back]) {
      const library = await openBundle(dir);
      onTestFinished(() => library.close());
      expect(await library.call('doc.write', FIRST_WRITE)).toMatchObject({ replayed: true, revision: 1 });
      expect((await library.call('doc.write', { id: 'next', body: 'text' })).revision).toBe(8);
    }
  });

  test('tables that are longer than a page of the copy arrive whole', async () => {
    const { bundle, to } = copyOfOriginal();
    const lines = Array.from({ length: 2100 }, (_, at) => ({
      op: 'promote',
      doc_key: `k${at}`,
      content_base64: 'AA==',
    }));
    await bundle.run(['batch', '--atomic'], { input: lines.map((line) => `${JSON.stringify(line)}\n`).join('') });
    const before = await portrait(bundle.dir, token);
    await bundle.ok(to('migrate'));
    expect((await bundle.ok(['blobs'])).count).toBe(2101);
    expect((await portrait(bundle.dir, token)).receipts).toEqual(before.receipts);
  });

  test('a schema that holds a bundle is refused, even for a backup of that bundle', async () => {
    const { bundle, to, isOn } = copyOfOriginal();
    const taken = await postgres.newBundle();
    const intoTaken = ['migrate', '--database', postgres.url, '--schema', taken.schema];
    expect((await bundle.fails(intoTaken)).code).toBe('ALREADY_EXISTS');
    await isOn('sqlite');

    await bundle.ok(to('migrate'));
    const backup = new Workplace(temporaryFolder());
    await bundle.ok(['backup', '--out', backup.dir]);
    const [{ id }] = (await bundle.ok(['token', 'list'])).tokens;
    await bundle.ok(['token', 'revoke', id]);
    expect((await backup.fails(to('migrate'))).code).toBe('ALREADY_EXISTS');
    expect((await bundle.fails(['list'], { env: { SHEAF_TOKEN: token } })).code).toBe('AUTH_REQUIRED');
  });

  test('damaged content stops it, and after a repair it works', async () => {
    const { bundle, to, isOn } = copyOfOriginal();
    const { version } = (await bundle.ok(['blobs'])).blobs[0];
    writeFileSync(join(bundle.dir, '.sheaf/store/content', version.slice('sha256:'.length)), large.subarray(1));
    expect((await bundle.fails(to('migrate'))).code).toBe('INTEGRITY_MISMATCH');
    await bundle.put('large.bin', large);
    await isOn('sqlite');
    await bundle.ok(to('migrate'));
    await isOn('postgres');
  });

  test.each([
    ['while it copies', 'INSERT INTO documents'],
    ['after the copy has been committed', 'VACUUM'],
  ])('a connection that is lost %s leaves the old bundle in use, and it can be run again', async (_when, statement) => {
    const { bundle, to, isOn } = copyOfOriginal();
    const proxy = await startProxy(postgres);
    onTestFinished(() => proxy.close());
    proxy.failOnce('lose the request', Buffer.from(statement));
    expect((await bundle.fails(to('migrate', proxy.url))).code).toBe('TRANSIENT');
    await isOn('sqlite');
    await bundle.put('later', 'written between the attempts');
    await bundle.ok(to('migrate'));
    expect(await bundle.text('later')).toBe('written between the attempts');
  });

  /** Starts a migration and kills it once it has sent that statement. */
  async function killedAt(statement, { bundle, to }) {
    const proxy = await startProxy(postgres);
    onTestFinished(() => proxy.close());
    const reached = proxy.failOnce('go silent', Buffer.from(statement));
    const { child, ended } = bundle.start(to('migrate', proxy.url));
    await Promise.race([reached, ended]);
    child.kill('SIGKILL');
    expect((await ended).signal).toBe('SIGKILL');
    return proxy;
  }

  test('killed before the switch, the old bundle is whole and nobody can join the copy', async () => {
    const copy = copyOfOriginal();
    await killedAt('VACUUM', copy);
    await copy.isOn('sqlite');
    const joiner = new Workplace(temporaryFolder());
    expect(await joiner.fails(copy.to('init'))).toMatchObject({ code: 'CONFLICT', details: { reason: 'migrating' } });
    await copy.bundle.ok(copy.to('migrate'));
    await copy.isOn('postgres');
    await joiner.ok(copy.to('init'));
    expect((await joiner.bytes('large.bin')).equals(large)).toBe(true);
  });

  test('killed after the switch, the new bundle is whole and running it again tidies up', async () => {
    const copy = copyOfOriginal();
    const proxy = await killedAt('WHERE migrating', copy);
    await copy.isOn('postgres');
    await copy.bundle.put('later', 'kept');
    await copy.bundle.ok(copy.to('migrate', proxy.url));
    expect(existsSync(join(copy.bundle.dir, '.sheaf/store/sheaf.db'))).toBe(false);
    const joiner = new Workplace(temporaryFolder());
    await joiner.ok(copy.to('init'));
    expect(await joiner.text('later')).toBe('kept');
  });

  test('a writer that is open loses no acknowledged write, and is then told to start again', async () => {
    const { bundle, to } = copyOfOriginal();
    const writer = await openBundle({ dir: bundle.dir, timeout: 120 });
    const idle = await openBundle(bundle.dir);
    onTestFinished(() => Promise.all([writer.close(), idle.close()]));
    let acknowledged = 0;
    const writing = (async () => {
      for (;;) {
        await writer.call('promote', { doc_key: `live/${acknowledged}`, content: Buffer.from('x') });
        acknowledged++;
        await new Promise((resolve) => setTimeout(resolve, 10));
      }
    })().catch((error) => error);
    await vi.waitFor(() => expect(acknowledged).toBeGreaterThan(0), PATIENCE);
    await bundle.ok(to('migrate'));
    const migrated = { code: 'TRANSIENT', details: { reason: 'migrated' } };
    expect(await writing).toMatchObject(migrated);
    await expect(writer.call('list')).rejects.toMatchObject(migrated);
    await expect(idle.call('delete', { doc_key: 'large.bin' })).rejects.toMatchObject(migrated);
    expect((await bundle.ok(['blobs', '--prefix', 'live/'])).count).toBe(acknowledged);
  });
});
