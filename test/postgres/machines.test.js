import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { newBundle, temporaryFolder, Workplace, writeFiles } from '../support/cli.js';
import { describeWithPostgres } from '../support/postgres-suite.js';

describeWithPostgres('several folders on one database', (postgres) => {
  const init = (schema) => ['init', '--database', postgres.url, '--schema', schema];

  /** Two machines that share a bundle, and a SQLite clone of its branch. */
  async function sharing() {
    const [one, remote] = [await postgres.newBundle(), temporaryFolder()];
    const two = await postgres.newBundle(postgres.url, one.schema);
    const clone = new Workplace(temporaryFolder());
    await one.shell(`git init -q --bare ${remote}`);
    await one.put('a.md', 'first\n');
    await one.ok(['sync', '--establish', '--url', remote]);
    await clone.ok(['clone', remote, '.']);
    return { one, two, clone, remote };
  }

  test('those that are made at the same moment join one bundle', async () => {
    const schema = postgres.newSchema();
    const machines = await Promise.all([1, 2, 3, 4].map(() => postgres.newBundle(postgres.url, schema)));
    const create = (machine, at) => machine.run(['doc', 'write', 'a', '--body', `from ${at}`]);
    const statuses = (await Promise.all(machines.map(create))).map(({ status }) => status);
    expect(statuses.toSorted()).toEqual([0, 5, 5, 5]);
    expect(await machines[3].text('a.md')).toContain(`from ${statuses.indexOf(0)}`);
    expect((await machines[0].ok(init(schema))).changed).toBe(false);
  });

  test('two schemas are two bundles', async () => {
    const [one, two] = [await postgres.newBundle(), await postgres.newBundle(postgres.url, 'select')];
    const large = 'x'.repeat(2_000_000);
    for (const bundle of [one, two]) expect((await bundle.put('blob', large)).revision).toBe(1);
    await one.ok(['member', 'add', 'ops', '--role', 'admin']);
    const { token } = await one.ok(['token', 'create', 'ops']);
    expect((await two.fails(['list'], { env: { SHEAF_TOKEN: token } })).code).toBe('AUDIENCE_MISMATCH');
    await one.ok(['purge', '--doc-key', 'blob', '--yes']);
    expect((await two.text('blob')) === large).toBe(true);
  });

  test("init never takes over another bundle's folder or another program's schema", async () => {
    await postgres.query('CREATE SCHEMA shop; CREATE TABLE shop.history (sale int)');
    expect((await new Workplace(temporaryFolder()).fails(init('shop'))).code).toBe('ALREADY_EXISTS');
    for (const bundle of [await newBundle(), await postgres.newBundle()]) {
      await bundle.put('a', 'kept');
      expect((await bundle.fails(init('other'))).code).toBe('ALREADY_EXISTS');
      expect((await bundle.ok(['init'])).changed).toBe(false);
      expect(await bundle.text('a')).toBe('kept');
    }
  });

  test('either machine can sync, settle a conflict or write --shared, also after losing its folder', async () => {
    const { one, two, clone } = await sharing();
    await clone.put('a.md', 'theirs\n');
    await clone.put('b.md', 'new\n');
    await clone.ok(['sync']);
    await one.put('a.md', 'ours\n');
    await one.put('c.md', 'local\n');
    expect(await two.fails(['sync'])).toMatchObject({
      code: 'CONFLICT',
      details: { conflicts: [{ key: 'a.md' }], completed: { pulled: 1, pushed: 1 } },
    });
    await one.ok(['conflict', 'resolve', 'a.md', '--ours']);
    expect(await one.ok(['sync'])).toMatchObject({ pulled: 0, pushed: 1 });
    rmSync(join(two.dir, '.sheaf'), { recursive: true });
    await two.ok(init(one.schema));
    await two.ok(['doc', 'write', 'd', '--body', 'shared', '--shared']);
    expect(await one.ok(['sync'])).toMatchObject({ pulled: 0, pushed: 0 });
    await clone.ok(['sync']);
    expect(await clone.ok(['list'])).toEqual(await one.ok(['list']));
    expect(await clone.text('a.md')).toBe('ours\n');
  });

  test('syncs that start together publish a change once', async () => {
    const { one, two } = await sharing();
    await one.put('b.md', 'text');
    const receipts = await Promise.all([one, two].map((machine) => machine.ok(['sync', '--timeout', 120])));
    expect(receipts.map(({ pushed }) => pushed).sort()).toEqual([0, 1]);
  });

  test.each([
    ['pre-receive', 'before'],
    ['post-receive', 'after'],
  ])('a sync that is killed in %s, %s its push lands, is finished by another machine', async (hook) => {
    const { one, two, clone, remote } = await sharing();
    await one.put('a.md', 'second\n');
    const pidFile = join(temporaryFolder(), 'pid');
    writeFiles(remote, { [`hooks/${hook}`]: `#!/bin/sh\nrm "$0"\nkill -9 "$(cat ${pidFile})"\nexit 1\n` });
    const killed = await one.shell(`chmod +x ${remote}/hooks/${hook}; echo $$ >${pidFile}; exec sheaf sync`);
    expect(killed.signal).toBe('SIGKILL');
    await two.put('a.md', 'third\n');
    await two.ok(['sync']);
    await clone.ok(['sync']);
    expect(await clone.text('a.md')).toBe('third\n');
    expect(await one.ok(['sync'])).toMatchObject({ pulled: 0, pushed: 0 });
  });
});
