// Databases as others run them: behind a pooler, with publications, with other roles and other sessions.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { chmodSync, readFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openBundle } from '../../dist/index.js';
import { filesUnder, lacks, PATIENTLY } from '../server/support.js';
import { newBundle, temporaryFolder, versionOf, Workplace, writeFiles } from '../support/cli.js';
import { describeWithPostgres } from '../support/postgres-suite.js';
import { freePort, NOBODY } from '../support/postgres.js';
import { Origin } from '../sync/support.js';

/** Resolves to the URL of a PgBouncer that hands each transaction to any of a few connections. */
async function startPooler(postgres) {
  const port = await freePort();
  const settings = `[databases]\npostgres = host=127.0.0.1 port=${postgres.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1
listen_port = ${port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 3\n`;
  const cwd = writeFiles(join(postgres.folder, `pooler-${port}`), {
    settings,
    users: `"sheaf" "${postgres.password}"\n`,
  });
  chmodSync(cwd, 0o755);
  const pooler = spawn('pgbouncer', ['settings'], { cwd, stdio: 'ignore', ...NOBODY });
  onTestFinished(() => void pooler.kill('SIGKILL'));
  const url = postgres.url.replace(`:${postgres.port}/`, `:${port}/`);
  await expect.poll(() => postgres.connect(url).then((client) => client.end()), PATIENTLY).toBeUndefined();
  return url;
}

describeWithPostgres('hosting', (postgres) => {
  test.skipIf(lacks('pgbouncer'))(
    'two bundles behind a pooler in transaction mode keep to their own data',
    async () => {
      const url = await startPooler(postgres);
      const bundles = [];
      for (const name of ['left', 'right']) {
        const bundle = await openBundle((await postgres.newBundle(url)).dir);
        onTestFinished(() => bundle.close());
        bundles.push([name, bundle]);
      }
      const work = async ([name, bundle]) => {
        for (let count = 1; count <= 40; count++) {
          await bundle.call('doc.write', { id: `${name}/${count}`, body: name });
          expect((await bundle.call('list', { prefix: name })).count).toBe(count);
          expect((await bundle.call('list')).count).toBe(count);
        }
      };
      await Promise.all(bundles.map(work));
      for (const [, bundle] of bundles) {
        const content = randomBytes(3_000_000);
        await bundle.call('promote', { doc_key: 'large', content });
        await bundle.call('gc');
        expect(versionOf(await (await bundle.call('pull', { doc_key: 'large' })).bytes())).toBe(versionOf(content));
        expect((await bundle.call('verify')).problems).toEqual([]);
      }
    },
  );

  /** The files of tables and catalogs that hold the text, once all has been written out. */
  async function filesHolding(text) {
    await postgres.query('CHECKPOINT');
    return filesUnder(join(postgres.data, 'base')).filter((path) => readFileSync(path).includes(text));
  }

  const purge = ['purge', '--doc-key', 'secret.md', '--yes', '--timeout', 1];

  test('purge beside an older snapshot fails, and leaves no text once it is repeated', async () => {
    const bundle = await postgres.newBundle();
    await bundle.put('secret.md', '---\ntitle: zqoldxvkj\n---\nzqoldxvkj\n');
    await postgres.query('ANALYZE');
    const older = await postgres.connect();
    await older.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    expect(await bundle.fails(purge)).toMatchObject({ code: 'TRANSIENT', details: { completed: expect.anything() } });
    expect(await filesHolding('zqoldxvkj')).not.toEqual([]);
    await older.end();
    await bundle.ok([...purge.slice(0, -1), 120]);
    expect(await filesHolding('zqoldxvkj')).toEqual([]);
  });

  test('purge by a role that does not own the tables fails', async () => {
    const bundle = await postgres.newBundle();
    await bundle.put('secret.md', 'text');
    await postgres.query(`CREATE ROLE clerk LOGIN PASSWORD 'clerk'; GRANT USAGE ON SCHEMA ${bundle.schema} TO clerk;
      GRANT ALL ON ALL TABLES IN SCHEMA ${bundle.schema} TO clerk`);
    const clerk = await postgres.newBundle(postgres.url.replace(/\/\/.*@/, '//clerk:clerk@'), bundle.schema);
    expect(await clerk.fails(purge)).toMatchObject({ code: 'FORBIDDEN', details: { completed: expect.anything() } });
  });

  test('dbname in the query names the database, which may publish all its tables', async () => {
    await postgres.query('CREATE DATABASE team');
    const team = await postgres.connect(postgres.url.replace(/postgres$/, 'team'));
    onTestFinished(() => team.end());
    await team.query('CREATE PUBLICATION everything FOR ALL TABLES');
    const bundle = await newBundle();
    await bundle.put('a.md', 'first');
    await bundle.ok(['migrate', '--database', `${postgres.url}?dbname=team`]);
    await bundle.put('a.md', 'second');
    await bundle.ok(['gc', '--keep-days', 0, '--yes']);
    expect((await team.query('SELECT key FROM sheaf.heads')).rows).toEqual([{ key: 'a.md' }]);
  });

  test.each(['sslmod=verify-full', 'sslmode=', 'service=team', 'hostaddr=127.0.0.1', 'channel_binding=always'])(
    'an option that would not be followed is refused: %s',
    async (option) => {
      const error = await new Workplace(temporaryFolder()).fails(['init', '--database', `${postgres.url}?${option}`]);
      expect(error.code).toBe('USAGE');
    },
  );

  test('channel_binding=require is never met by a plain connection', async () => {
    const args = ['init', '--database', `${postgres.url}?channel_binding=require`];
    expect((await new Workplace(temporaryFolder()).fails(args)).message).toMatch(/channel.binding/);
  });

  test("with no user and no $USER, the system user's name counts", async () => {
    await postgres.query(`CREATE ROLE "${userInfo().username}" LOGIN SUPERUSER PASSWORD 'own'`);
    await postgres.newBundle(postgres.url.replace(/\/\/.*@/, '//:own@'), 'own');
    const [{ owner }] = await postgres.query("SELECT tableowner AS owner FROM pg_tables WHERE schemaname = 'own'");
    expect(owner).toBe(userInfo().username);
  });

  test('a path on the branch that is too long for an index is held alone', async () => {
    const origin = new Origin();
    const long = Array.from({ length: 16 }, () => randomBytes(100).toString('hex')).join('/');
    origin.commit({ [long]: 'x', short: 'y' });
    const bundle = await postgres.newBundle();
    const error = await bundle.fails(['sync', '--establish', '--join', '--url', origin.url]);
    expect([error.code, error.details.held.length, await bundle.text('short')]).toEqual(['CONFLICT', 1, 'y']);
    origin.commit({ [long]: null });
    await bundle.ok(['sync']);
  });

  test('a word that is in very many documents ranks them as a rare one does', async () => {
    const bundle = await openBundle((await postgres.newBundle()).dir);
    onTestFinished(() => bundle.close());
    const files = Array.from({ length: 1200 }, (_, at) => ({
      path: `${at}.md`,
      content: `moss and ${at} other words`,
    }));
    files.push(
      { path: 'z-dense.md', content: 'moss moss moss' },
      { path: 'z-title.md', content: '---\ntitle: Moss\n---\n' },
    );
    await bundle.call('import', { files });
    const { count, results } = await bundle.call('search', { words: 'moss', limit: 2 });
    expect([count, ...results.map(({ id }) => id)]).toEqual([1202, 'z-title', 'z-dense']);
  });
});
