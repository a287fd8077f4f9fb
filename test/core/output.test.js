import { readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { decode } from '@toon-format/toon';
import Database from 'better-sqlite3';
import { beforeAll, describe, expect, test } from 'vitest';
import { EXIT_STATUS } from '../../src/base/errors.ts';
import { newBundle, versionOf } from '../support/cli.js';

let bundle;
beforeAll(async () => {
  bundle = await newBundle();
  await bundle.ok(['doc', 'write', 'a', '--title', 'x: y', '--tag', '007']);
  await bundle.ok(['member', 'add', 'ops', '--role', 'admin']);
});

async function envelope(args, options) {
  const { stdout, stderr, status } = await bundle.run([...args, '--envelope'], options);
  expect(stderr).toBe('');
  expect(stdout).toMatch(/^.*\n$/);
  return { ...JSON.parse(stdout), status };
}

describe('formats', () => {
  test.each(['doc read a', 'list', 'member list', 'whoami', 'doc delete absent'])(
    '%s is one receipt in all three',
    async (line) => {
      const args = line.split(' ');
      const receipt = await bundle.ok(args);
      expect(JSON.parse((await bundle.run([...args, '--json'])).stdout)).toEqual(receipt);
      expect((await envelope(args)).result).toEqual(receipt);
    },
  );

  test('an error is TOON under --json too, and has a stack trace only when asked for', async () => {
    const { stdout, stderr } = await bundle.run(['doc', 'read', 'absent', '--json']);
    expect(Object.keys(decode(stdout).error)).toEqual(['code', 'message', 'retryable', 'details', 'help']);
    expect(stderr).toBe('');
    expect((await bundle.run(['doc', 'read', 'absent'], { env: { SHEAF_DEBUG: '1' } })).stderr).toMatch(/^ +at /m);
  });

  test('the envelope of a write', async () => {
    const written = await envelope(['doc', 'update', 'a', '--set', 'n=1']);
    expect(written).toEqual({
      v: 1,
      ok: true,
      command: 'doc update',
      bundle: basename(bundle.dir),
      revision: written.prev_revision + 1,
      prev_revision: expect.any(Number),
      executor: 'local',
      executor_detail: { adapter: 'sqlite', adapter_version: expect.stringMatching(/^3\./) },
      result: expect.objectContaining({ doc: 'updated', revision: written.revision }),
      diff: { added: [], changed: ['a.md'], deleted: [] },
      timing: { total_ms: expect.any(Number) },
      trace_id: expect.stringMatching(/^tr_/),
      warnings: [],
      status: 0,
    });
  });

  test('the envelope of a failure, before and after dispatch', async () => {
    const early = await envelope(['list', '--nonsense']);
    expect(early).toMatchObject({ ok: false, executor: 'none', error: { details: { hint: 'sheaf list --help' } } });
    expect(early).not.toHaveProperty('revision');
    const late = await envelope(['doc', 'write', 'a']);
    expect(late).toMatchObject({ executor: 'local', revision: expect.any(Number), error: { retryable: false } });
    expect([late.result, late.diff]).toEqual([undefined, undefined]);
  });

  test.skipIf(process.platform !== 'linux')('an argument that is not UTF-8 is refused', async () => {
    expect(decode((await bundle.shell("sheaf doc write b --body $'\\xe9'")).stdout).error.code).toBe('USAGE');
  });
});

describe('each code has its exit status', () => {
  const line = (text, options) => () => bundle.fails(text.split(' '), options);

  async function whileLocked() {
    const database = new Database(join(bundle.dir, '.sheaf/store/sheaf.db'));
    database.exec('BEGIN IMMEDIATE');
    return line('doc write b --timeout 0.1')().finally(() => database.close());
  }

  /** The remote's hook starts a second sync while the first is pushing. */
  async function duringAnotherSync() {
    const own = await newBundle();
    const hook = `#!/bin/sh\ncd '${own.dir}' && sheaf sync --timeout 0.1 > error; echo $? > status\n`;
    await own.shell('git init -q --bare remote.git && sheaf sync --establish --url "$PWD/remote.git"');
    writeFileSync(join(own.dir, 'remote.git/hooks/pre-receive'), hook, { mode: 0o755 });
    await own.put('a', 'x');
    await own.ok(['sync']);
    const [error, status] = ['error', 'status'].map((name) => readFileSync(join(own.dir, name), 'utf8'));
    return { ...decode(error).error, status: Number(status) };
  }

  async function withForeignToken() {
    const other = await newBundle();
    await other.ok(['member', 'add', 'ops', '--role', 'admin']);
    const { token } = await other.ok(['token', 'create', 'ops']);
    return line('list', { env: { SHEAF_TOKEN: token } })();
  }

  const CASES = [
    ['RUNTIME', 1, line('doc apply a -- false')],
    ['TRANSIENT', 1, whileLocked],
    ['GIT_MISSING', 1, line('sync --establish --url absent.git', { env: { PATH: '/absent' } })],
    ['NO_UPSTREAM', 1, line('sync')],
    ['USAGE', 2, line('doc read')],
    ['FORBIDDEN', 2, line('list --actor stranger')],
    ['NOT_IMPLEMENTED', 2, line('init --remote http://127.0.0.1:1')],
    ['UNSUPPORTED_MEDIA_TYPE', 2, line('promote - --doc-key b.md', { input: Buffer.from([0xff]) })],
    ['AUTH_REQUIRED', 4, line('list', { env: { SHEAF_TOKEN: 'wrong' } })],
    ['AUDIENCE_MISMATCH', 4, withForeignToken],
    ['STALE_HEAD', 5, line(`doc delete a --expected-version ${versionOf('')}`)],
    ['ALREADY_EXISTS', 5, line('doc write a')],
    ['INTEGRITY_MISMATCH', 5, line(`promote /dev/null --doc-key b --sha256 ${versionOf('x')}`)],
    ['LAST_ADMIN', 5, line('member remove ops')],
    ['GIT_BUSY', 5, duringAnotherSync],
    ['CONFLICT', 5, line('doc write A')],
    ['NOT_FOUND', 6, line('doc read absent')],
  ];

  test.each(CASES)('%s is %i', async (code, status, fail) => {
    const retryable = code === 'TRANSIENT' || code === 'GIT_BUSY';
    expect(await fail()).toMatchObject({ code, status, retryable, help: expect.stringMatching(/\S/) });
  });

  test('and there are no others', () => {
    expect(EXIT_STATUS).toEqual(Object.fromEntries(CASES));
  });
});
