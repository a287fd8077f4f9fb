import { randomBytes } from 'node:crypto';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openBundle } from '../../dist/index.js';
import { openStore } from '../../src/store/open.ts';
import { startServer, versionOf } from '../support/cli.js';
import { describeWithPostgres } from '../support/postgres-suite.js';
import { startProxy } from './proxy.js';

const PATIENCE = { timeout: 120_000, interval: 50 };
const WRITE = ['doc', 'write', 'a', '--body', 'text'];
const TRANSIENT = { code: 'TRANSIENT', retryable: true, status: 1 };

describeWithPostgres('a database that fails', (postgres) => {
  async function behindProxy() {
    const proxy = await startProxy(postgres);
    onTestFinished(() => proxy.close());
    return { proxy, bundle: await postgres.newBundle(proxy.url) };
  }

  async function holding(statement) {
    const client = await postgres.connect();
    onTestFinished(() => client.end());
    await client.query(`BEGIN; ${statement}`);
    return client;
  }

  test('one that is down is TRANSIENT, and serve and the library recover by themselves', async () => {
    const bundle = await postgres.newBundle();
    await bundle.ok(['member', 'add', 'ops', '--role', 'admin']);
    const { token } = await bundle.ok(['token', 'create', 'ops']);
    const [server, library] = [await startServer(bundle), await openBundle(bundle.dir)];
    onTestFinished(() => Promise.all([server.stop(), library.close()]));
    const large = randomBytes(2_000_000);
    const upload = (key) =>
      fetch(`${server.url}/v1/objects/${key}`, {
        method: 'PUT',
        headers: { authorization: `Bearer ${token}`, 'if-none-match': '*' },
        body: large,
      });
    expect((await upload('before')).ok).toBe(true);

    await postgres.stop('immediate');
    try {
      expect(await bundle.fails(WRITE)).toMatchObject(TRANSIENT);
      expect(await bundle.fails(['list'])).toMatchObject(TRANSIENT);
      await expect(library.call('list')).rejects.toMatchObject({ code: 'TRANSIENT' });
      expect((await fetch(`${server.url}/healthz`)).status).toBe(503);
      const remote = ['list', '--remote', server.url];
      expect(await bundle.fails(remote, { env: { SHEAF_TOKEN: token } })).toMatchObject(TRANSIENT);
    } finally {
      await postgres.start();
    }

    expect((await fetch(`${server.url}/healthz`)).status).toBe(200);
    expect((await upload('after')).ok).toBe(true);
    expect((await library.call('blobs')).blobs.map(({ version }) => version)).toEqual([large, large].map(versionOf));
    expect((await bundle.ok(['verify'])).problems).toEqual([]);
  });

  test('with no connection to spare it is TRANSIENT, and with one a busy process shares it', async () => {
    await postgres.query("CREATE ROLE few LOGIN PASSWORD 'few'; CREATE SCHEMA few AUTHORIZATION few");
    const url = postgres.url.replace(/\/\/.*@/, '//few:few@');
    const bundle = await postgres.newBundle(url, 'few');
    await bundle.ok(WRITE);
    const library = await openBundle({ dir: bundle.dir, timeout: 120 });
    onTestFinished(() => library.close());
    await postgres.query('ALTER ROLE few CONNECTION LIMIT 1');
    const reads = await Promise.all(Array.from({ length: 30 }, () => library.call('doc.read', { id: 'a' })));
    expect(new Set(reads.map(({ body }) => body)).size).toBe(1);
    await postgres.query('ALTER ROLE few CONNECTION LIMIT 0');
    expect(await bundle.fails(['list'])).toMatchObject({ ...TRANSIENT, details: { reason: 'unavailable' } });
  });

  test.each([
    ['lose the reply', true],
    ['go silent', true],
    ['lose the request', false],
  ])('when a commit meets a network that will %s, its request id settles it', async (fault, landed) => {
    const { proxy, bundle } = await behindProxy();
    await bundle.ok(WRITE);
    const append = ['doc', 'update', 'a', '--append', 'once'];
    proxy.failOnce(fault);
    const error = await bundle.fails([...append, '--timeout', fault === 'go silent' ? 5 : 60]);
    expect(error).toMatchObject({ code: 'TRANSIENT', retryable: false, details: { committed: 'unknown' } });
    const receipt = await bundle.ok([...append, '--request-id', error.details.request_id]);
    expect([receipt.revision, receipt.replayed === true]).toEqual([2, landed]);
    expect((await bundle.text('a.md')).match(/once/g)).toHaveLength(1);
  });

  test('each write that shared the lost commit is told its own request id', async () => {
    const { proxy, bundle } = await behindProxy();
    const library = await openBundle(bundle.dir);
    onTestFinished(() => library.close());
    const writes = [
      { doc_key: 'a', content: Buffer.from('one'), request_id: 'mine' },
      { doc_key: 'b', content: Buffer.from('two') },
      { doc_key: 'c', content: Buffer.from('three') },
    ];
    proxy.failOnce('lose the reply');
    const endings = await Promise.all(writes.map((write) => library.envelope('promote', write)));
    expect(endings.map(({ error }) => error.details.committed)).toEqual(['unknown', 'unknown', 'unknown']);
    expect(endings[0].error.details.request_id).toBe('mine');
    for (const [at, write] of writes.entries()) {
      const { request_id } = endings[at].error.details;
      expect(await library.call('promote', { ...write, request_id })).toMatchObject({
        revision: at + 1,
        replayed: true,
      });
    }
  });

  test('a large upload whose commit reply is lost is stored whole', async () => {
    const { proxy, bundle } = await behindProxy();
    const input = randomBytes(2_000_000);
    proxy.failOnce('lose the reply');
    const error = await bundle.fails(['promote', '-', '--doc-key', 'blob'], { input });
    expect(error.details.committed).toBe('unknown');
    expect(versionOf(await bundle.bytes('blob'))).toBe(versionOf(input));
  });

  test.each(['lose the reply', 'go silent'])(
    'a write that meets a network that will %s before its commit has failed, and can be repeated',
    async (fault) => {
      const { proxy, bundle } = await behindProxy();
      proxy.failOnce(fault, Buffer.from('INSERT INTO history'));
      expect(await bundle.fails([...WRITE, '--timeout', 4])).toMatchObject(TRANSIENT);
      expect(await bundle.ok(WRITE)).toMatchObject({ revision: 1, changed: true });
    },
  );

  test('a statement that takes longer than the timeout is not taken for silence', async () => {
    const impatient = await openStore((await postgres.newBundle()).dir, 3000);
    onTestFinished(() => impatient.close());
    expect(await impatient.read(({ sql }) => sql.get('SELECT 1 AS one FROM pg_sleep(4)'))).toEqual({ one: 1 });
  });

  test('a lock that outlasts the timeout is TRANSIENT for writers, and no obstacle to readers', async () => {
    const bundle = await postgres.newBundle();
    await holding(`LOCK TABLE ${bundle.schema}.state IN EXCLUSIVE MODE`);
    expect(await bundle.fails([...WRITE, '--timeout', 0.2])).toMatchObject({
      ...TRANSIENT,
      details: { reason: 'timeout' },
    });
    expect((await bundle.ok(['list'])).count).toBe(0);
  });

  test('a failure among statements that were sent together is reported as itself', async () => {
    const bundle = await postgres.newBundle();
    await holding(`LOCK TABLE ${bundle.schema}.fields`);
    expect(await bundle.fails([...WRITE, '--timeout', 0.2])).toMatchObject(TRANSIENT);
  });

  test('work whose mutex was lost with its connection cannot commit', async () => {
    const store = await openStore((await postgres.newBundle()).dir, 60_000);
    onTestFinished(() => store.close());
    const read = () => store.read(async ({ state }) => state.revision);
    await store.backend.exclusive('sync', async () => {
      await postgres.query("SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory'");
      await vi.waitFor(() => expect(read()).rejects.toMatchObject({ code: 'TRANSIENT' }), PATIENCE);
      await expect(store.write(async () => 'written')).rejects.toMatchObject({ code: 'TRANSIENT' });
    });
    expect(await store.backend.exclusive('sync', read)).toBe(0);
  });

  test('gc removes the pieces of an upload that was killed', async () => {
    const bundle = await postgres.newBundle();
    const count = async (from) => (await postgres.query(`SELECT count(*)::int AS count FROM ${from}`))[0].count;
    const { child, ended } = bundle.start(['promote', '-', '--doc-key', 'blob'], { input: 'open' });
    child.stdin.write(randomBytes(3_000_000));
    await vi.waitFor(async () => expect(await count(`${bundle.schema}.pieces`)).toBeGreaterThan(0), PATIENCE);
    await bundle.ok(['gc']);
    expect(await count(`${bundle.schema}.pieces`)).toBeGreaterThan(0);
    child.kill('SIGKILL');
    await ended;
    const connections = "pg_stat_activity WHERE application_name = 'sheaf'";
    await vi.waitFor(async () => expect(await count(connections)).toBe(0), PATIENCE);
    await bundle.ok(['gc']);
    expect(await count(`${bundle.schema}.pieces`)).toBe(0);
  });
});
