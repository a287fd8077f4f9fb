import { execFileSync, spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openStore } from '../../src/store/open.ts';
import { temporaryFolder, Workplace, writeFiles } from '../support/cli.js';
import { describeWithPostgres } from '../support/postgres-suite.js';
import { startPostgres } from '../support/postgres.js';

const elsewhere = (env) => new Workplace(temporaryFolder(), env);
const filesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .map((name) => join(folder, name))
    .filter((path) => statSync(path).isFile());
const filesHolding = (folder, text) => filesIn(folder).filter((path) => readFileSync(path).includes(text));

describeWithPostgres('connecting', (postgres) => {
  const init = (url, ...more) => ['init', '--database', url, '--schema', postgres.newSchema(), ...more];
  const urlAs = (login) => postgres.url.replace(/\/\/.*@/, `//${login}@`);

  test('wrong or missing credentials are AUTH_REQUIRED, and make no bundle', async () => {
    const place = elsewhere();
    for (const login of ['sheaf:wrong', 'nobody:wrong', 'sheaf'])
      expect(await place.fails(init(urlAs(login))), login).toMatchObject({ code: 'AUTH_REQUIRED', status: 4 });
    expect(readdirSync(place.dir)).toEqual([]);
  });

  test('a missing database is NOT_FOUND, a missing privilege FORBIDDEN, and another encoding USAGE', async () => {
    await postgres.query("CREATE ROLE guest LOGIN PASSWORD 'guest'");
    await postgres.query("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0");
    const code = async (url) => (await elsewhere().fails(init(url))).code;
    expect(await code(`${postgres.url}_absent`)).toBe('NOT_FOUND');
    expect(await code(urlAs('guest:guest'))).toBe('FORBIDDEN');
    expect(await code(postgres.url.replace(/postgres$/, 'latin'))).toBe('USAGE');
  });

  test('a changed password is given with init again', async () => {
    await postgres.query("CREATE ROLE ops LOGIN SUPERUSER PASSWORD 'old'");
    const bundle = await postgres.newBundle(urlAs('ops:old'));
    await postgres.query("ALTER ROLE ops PASSWORD 'n/e@w#%'");
    expect((await bundle.fails(['list'])).code).toBe('AUTH_REQUIRED');
    const again = (url) => ['init', '--database', url, '--schema', bundle.schema];
    expect((await bundle.ok(again(urlAs(`ops:${encodeURIComponent('n/e@w#%')}`)))).changed).toBe(false);
    expect((await bundle.fails(again(urlAs('ops:wrong')))).code).toBe('AUTH_REQUIRED');
    expect((await bundle.ok(['list'])).count).toBe(0);
  });

  test('the PG variables fill in what the URL leaves out, and are not saved', async () => {
    const { port, password } = postgres;
    const env = { PGHOST: '127.0.0.1', PGPORT: port, PGUSER: 'sheaf', PGPASSWORD: password, PGDATABASE: 'postgres' };
    const bundle = elsewhere(env);
    await bundle.ok(init('postgres://'));
    await bundle.put('a', 'text');
    expect(await bundle.text('a')).toBe('text');
    expect(filesHolding(bundle.dir, password)).toEqual([]);
    await elsewhere({ ...env, PGPASSWORD: 'wrong', PGDATABASE: 'absent' }).ok(init(postgres.url));
  });

  test('a password file and a Unix socket work, with nothing on stderr', async () => {
    const PGPASSFILE = join(temporaryFolder(), 'pgpass');
    writeFileSync(PGPASSFILE, `*:*:*:sheaf:${postgres.password}\n`, { mode: 0o600 });
    const url = `postgresql://sheaf@/postgres?host=${postgres.folder}&port=${postgres.port}`;
    expect(await elsewhere({ PGPASSFILE }).run(init(url))).toMatchObject({ status: 0, stderr: '' });
  });

  test('a server without TLS is refused by the modes that need it', async () => {
    await elsewhere().ok(init(`${postgres.url}?sslmode=prefer`));
    const refused = { code: 'RUNTIME', details: { reason: 'tls' } };
    expect(await elsewhere().fails(init(`${postgres.url}?sslmode=require`))).toMatchObject(refused);
    expect(await elsewhere({ PGSSLMODE: 'require' }).fails(init(postgres.url))).toMatchObject(refused);
  });

  test("the server's defaults cannot make a receipt less than durable, or change what is read", async () => {
    await postgres.query(`CREATE ROLE lax LOGIN SUPERUSER PASSWORD 'lax';
      ALTER ROLE lax SET synchronous_commit = off; ALTER ROLE lax SET bytea_output = escape;
      ALTER ROLE lax SET default_transaction_isolation = serializable`);
    const bundle = await postgres.newBundle(urlAs('lax:lax'));
    await postgres.query(`ALTER TABLE ${bundle.schema}.heads ADD CHECK (current_setting('synchronous_commit') = 'on')`);
    await bundle.put('a', '\\0\0é');
    expect(await bundle.text('a')).toBe('\\0\0é');
  });

  test('a plan that is made while a table is small does not scan it, since the plan outlives that', async () => {
    const bundle = await postgres.newBundle();
    await bundle.put('a', 'text');
    await bundle.ok(['gc']);
    const store = await openStore(bundle.dir, 60_000);
    onTestFinished(() => store.close());
    const plan = await store.read(({ sql }) => sql.get("EXPLAIN SELECT * FROM heads WHERE fold = 'a'"));
    expect(plan['QUERY PLAN']).toContain('Index Scan');
  });

  describe('a password', () => {
    test('is in no output, whatever goes wrong', async () => {
      const secret = 'barley0secret';
      const host = `127.0.0.1:${postgres.port}`;
      const url = urlAs(`sheaf:${secret}`);
      const unreadable = [
        `postgres://sheaf:${secret}@127.0.0.1:99999/postgres`,
        `postgres://127.0.0.1:${postgres.port}/${secret}@${host}/postgres`,
        `postgres://sheaf:${secret}#x@${host}/postgres`,
        `postgres://sheaf:${secret}?x@${host}/postgres`,
        `postgres://sheaf:${secret}%@${host}/postgres`,
        `postgres://sheaf:${secret}%ff@${host}/postgres`,
        `mysql://sheaf:${secret}@${host}/postgres`,
        `${url}?sslmode=sometimes`,
      ];
      const place = elsewhere({ SHEAF_DEBUG: '1' });
      const failures = [
        ...unreadable.map((bad) => [init(bad), 2]),
        [init(url, '--envelope'), 4],
        [init(`postgres://sheaf@${host}/postgres?password=${secret}`), 4],
        [['init', url], 2],
        [['init', `--databse=${url}`], 2],
        [['init', '--database', url, '--database', url], 2],
        [['init', '--database', url, '--schema', 'Bad Name'], 2],
        [['migrate', '--database', url], 6],
      ];
      for (const [args, expected] of failures) {
        const { status, stdout, stderr } = await place.run(args);
        expect.soft([status, (stdout + stderr).includes(secret)], stdout).toEqual([expected, false]);
      }
    });

    test('is in one file, of mode 0600, and not in a receipt, a backup or the shared branch', async () => {
      const bundle = await postgres.newBundle();
      const [remote, backup] = [temporaryFolder(), temporaryFolder()];
      await bundle.shell(`git init -q --bare ${remote}`);
      const commands = [
        ['init', '--database', postgres.url, '--schema', bundle.schema],
        ['doc', 'write', 'a', '--body', 'text'],
        ['sync', '--establish', '--url', remote],
        ['backup', '--out', backup],
        ['config', 'get'],
        [],
      ];
      for (const args of commands) {
        const { status, stdout, stderr } = await bundle.run([...args, '--envelope']);
        expect([status, (stdout + stderr).includes(postgres.password)]).toEqual([0, false]);
      }
      const shared = await bundle.shell(`git -C ${remote} cat-file --batch --batch-all-objects`);
      expect([shared.stdout.includes('text'), shared.stdout.includes(postgres.password)]).toEqual([true, false]);
      expect(filesHolding(backup, postgres.password)).toEqual([]);
      const holders = filesHolding(bundle.dir, postgres.password);
      expect(holders.map((path) => statSync(path).mode & 0o777)).toEqual([0o600]);

      writeFileSync(holders[0], `{"url": ${postgres.url}}`);
      const error = await bundle.fails(['list']);
      expect([error.code, JSON.stringify(error).includes(postgres.password)]).toEqual(['USAGE', false]);
    });
  });
});

/** A certificate that signs itself, and so is its own authority. */
function selfSigned(name, ...more) {
  const folder = temporaryFolder();
  const [key, certificate] = [join(folder, 'key'), join(folder, 'certificate')];
  const kind = ['-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-subj', `/CN=${name}`];
  execFileSync('openssl', ['req', ...kind, ...more, '-keyout', key, '-out', certificate], { stdio: 'ignore' });
  return { key, certificate };
}

/** The path of a revocation list in which an authority revokes its own certificate. */
function revokingItself({ key, certificate }) {
  const settings = '[ca]\ndefault_ca = own\n[own]\ndatabase = index\ndefault_md = sha256\ndefault_crl_days = 1\n';
  const cwd = writeFiles(temporaryFolder(), { settings, index: '' });
  const authority = ['ca', '-config', 'settings', '-keyfile', key, '-cert', certificate];
  for (const args of [
    ['-revoke', certificate],
    ['-gencrl', '-out', 'list'],
  ])
    execFileSync('openssl', [...authority, ...args], { cwd, stdio: 'ignore' });
  return join(cwd, 'list');
}

describe.skipIf(spawnSync('openssl', ['version']).error && !process.env.CI)('TLS', () => {
  let own, stranger, client;
  const start = () => {
    own = selfSigned('database', '-addext', 'subjectAltName=IP:127.0.0.1');
    [stranger, client] = [selfSigned('stranger'), selfSigned('sheaf')];
    return startPostgres(
      { ssl: 'on', ssl_ca_file: 'clients.crt' },
      {
        'server.key': readFileSync(own.key),
        'server.crt': readFileSync(own.certificate),
        'clients.crt': readFileSync(client.certificate),
        'pg_hba.conf': [
          'hostssl postgres all 127.0.0.1/32 scram-sha-256',
          'hostssl template1 all 127.0.0.1/32 cert',
          'hostnossl plain all 127.0.0.1/32 scram-sha-256',
          'local all all scram-sha-256',
        ].join('\n'),
      },
    );
  };

  describeWithPostgres(
    'a server that demands TLS',
    (postgres) => {
      const outcome = async (options, env, url = postgres.url) => {
        const { stdout } = await elsewhere(env).run(['init', '--database', `${url}?${options}`, '--envelope']);
        const { error } = JSON.parse(stdout);
        return error ? (error.code === 'USAGE' ? error.code : error.details.reason) : 'connected';
      };

      test('sslmode means what it does for psql', async () => {
        const [ours, theirs] = [own, stranger].map(({ certificate }) => `sslrootcert=${certificate}`);
        const byName = postgres.url.replace('127.0.0.1', 'localhost');
        const cases = [
          ['', 'connected'],
          ['sslmode=disable', 'credentials'],
          ['sslmode=require', 'connected'],
          [`sslmode=require&${theirs}`, 'tls'],
          ['sslmode=verify-ca', 'USAGE'],
          [`sslmode=verify-ca&${ours}`, 'connected', byName],
          [`sslmode=verify-full&${ours}`, 'connected'],
          [`sslmode=verify-full&${ours}`, 'tls', byName],
          ['sslmode=verify-full', 'tls'],
          ['sslrootcert=system', 'tls'],
          [`sslmode=verify-full&${ours}.absent`, 'USAGE'],
          ['sslmode=allow', 'connected'],
          ['sslmod=verify-full', 'USAGE'],
          ['channel_binding=require', 'connected'],
          [`sslmode=verify-full&${ours}&sslcrl=${revokingItself(own)}`, 'tls'],
        ];
        for (const [options, expected, url] of cases) expect(await outcome(options, {}, url), options).toBe(expected);
      });

      test("its variables and psql's usual files count, after the URL", async () => {
        const env = { PGSSLMODE: 'verify-full', PGSSLROOTCERT: stranger.certificate };
        expect(await outcome('', env)).toBe('tls');
        expect(await outcome(`sslrootcert=${own.certificate}`, env)).toBe('connected');
        const HOME = writeFiles(temporaryFolder(), { '.postgresql/root.crt': readFileSync(own.certificate) });
        expect(await outcome('sslmode=verify-full', { HOME })).toBe('connected');
      });

      test('prefer falls back to a plain connection, and a socket needs no TLS', async () => {
        const client = new pg.Client({ connectionString: postgres.url, ssl: { rejectUnauthorized: false } });
        await client.connect();
        await client.query('CREATE DATABASE plain').finally(() => client.end());
        expect(await outcome('sslmode=prefer', {}, postgres.url.replace(/postgres$/, 'plain'))).toBe('connected');
        expect(await outcome(`sslmode=require&host=${postgres.folder}`)).toBe('connected');
      });

      test('a client certificate logs in', async () => {
        const url = `postgres://sheaf@127.0.0.1:${postgres.port}/template1`;
        expect(await outcome('', {}, url)).toBe('credentials');
        expect(await outcome('', { PGSSLCERT: client.certificate, PGSSLKEY: client.key }, url)).toBe('connected');
      });
    },
    start,
  );
});
