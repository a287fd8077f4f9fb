import { once } from 'node:events';
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { temporaryFolder } from '../support/cli.js';
import { beforeGit, Clone, failure, LOSE_REPLY, note, published } from './support.js';

/** A bundle with one change to publish and one to take in. */
async function busy() {
  const { origin, a } = await published();
  origin.commit({ theirs: 'x' });
  await a.put('ours', 'x');
  return { origin, a };
}

describe('each failure has its code, says what was done, and loses nothing', () => {
  test('no Git', async () => {
    const { a } = await busy();
    const env = { PATH: temporaryFolder() };
    const error = await a.cli.fails(['sync'], { env });
    expect(error).toMatchObject({ code: 'GIT_MISSING', status: 1, details: { completed: { pulled: 0 } } });
    await a.cli.ok(['doc', 'write', 'a', '--body', 'x'], { env });
    expect(await a.sync()).toMatchObject({ pulled: 1, pushed: 2 });
  });

  test('a remote that is gone', async () => {
    const { origin, a } = await busy();
    renameSync(origin.url, `${origin.url}.away`);
    expect(await failure(a.sync())).toMatchObject({ code: 'NO_UPSTREAM', details: { completed: { pulled: 0 } } });
    renameSync(`${origin.url}.away`, origin.url);
    expect(await a.sync()).toMatchObject({ pulled: 1, pushed: 1 });
  });

  test.each([
    ['pre-receive', 'echo "this branch is protected" >&2; exit 1'],
    ['update', 'echo "this branch is protected: Access denied" >&2; exit 1'],
  ])('a push that the %s hook declines', async (hook, script) => {
    const { origin, a } = await busy();
    origin.hook(hook, script);
    const error = await a.cli.fails(['sync']);
    expect(error).toMatchObject({ code: 'FORBIDDEN', status: 2, details: { completed: { pulled: 1, pushed: 0 } } });
    expect(error.message).toContain('this branch is protected');
    origin.hook(hook, undefined);
    expect(await a.sync()).toMatchObject({ pulled: 0, pushed: 1 });
  });

  test('a push that the remote will never take is not called a race, or worth a retry', async () => {
    const { origin, a } = await busy();
    origin.git('config', 'receive.maxInputSize', '10');
    expect(await failure(a.sync())).toMatchObject({ code: 'FORBIDDEN' });
    origin.git('config', '--unset', 'receive.maxInputSize');
    const beneath = a.sync({ establish: true, branch: 'sheaf/notes' });
    expect(await failure(beneath)).toMatchObject({ code: 'FORBIDDEN' });
  });

  test("somebody else's lock, which is left in place", async () => {
    const { origin, a } = await busy();
    const lock = join(origin.url, 'refs/heads/sheaf.lock');
    writeFileSync(lock, '');
    const error = await a.cli.fails(['sync', '--timeout', 1]);
    expect(error).toMatchObject({
      code: 'GIT_BUSY',
      status: 5,
      retryable: true,
      details: { completed: { pulled: 1 } },
    });
    rmSync(lock);
    expect(await a.sync()).toMatchObject({ pushed: 1 });
  });

  test('a push race that is always lost', async () => {
    const { origin, a } = await busy();
    const identity = '-c user.name=rival -c user.email=rival@example.com';
    const rival = `export GIT_DIR='${origin.url}'; git branch -f sheaf $(git ${identity} commit-tree sheaf: -p sheaf -m Rival)`;
    const env = beforeGit(`if [ "$1" = push ]; then (${rival}); fi`);
    const error = await failure((await a.with({ env })).sync());
    expect(error).toMatchObject({ code: 'TRANSIENT', retryable: true, details: { reason: 'push_race' } });
    expect(await a.sync()).toMatchObject({ pushed: 1 });
  });

  test('a reply that is lost is found out at once', async () => {
    const { origin, a } = await busy();
    const env = beforeGit(`if [ "$1" = push ]; then ${LOSE_REPLY}; fi`);
    expect(await (await a.with({ env })).sync()).toMatchObject({ pulled: 1, pushed: 1, commit: origin.tip() });
  });

  test.each(['http', 'git'])('a %s server that is silent, and then gone', async (scheme) => {
    const { a } = await busy();
    const sockets = [];
    const server = createServer((socket) => sockets.push(socket.on('error', () => undefined))).listen(0, '127.0.0.1');
    const stop = () => [server.close(), sockets.map((socket) => socket.destroy())];
    onTestFinished(stop);
    await once(server, 'listening');
    await a.configure('sync.url', `${scheme}://127.0.0.1:${server.address().port}/certificates.git`);
    const error = await a.cli.fails(['sync', '--timeout', 0.5]);
    expect(error).toMatchObject({ code: 'TRANSIENT', details: { reason: 'timeout', completed: { pulled: 0 } } });
    stop();
    expect(await failure(a.sync())).toMatchObject({ code: 'TRANSIENT', retryable: true });
  });
});

describe('while a sync waits for the remote', () => {
  test.each(['fetch', 'push'])(
    'in %s, a local write lands and is kept, and a second sync is GIT_BUSY',
    async (step) => {
      const { origin, a } = await published({ 'a.md': note('a\nb\nc\n') });
      origin.commit({ 'a.md': note('THEIRS\nb\nc\n') });
      await a.put('a.md', note('a\nfirst\nc\n'));
      const env = beforeGit(
        `if [ "$1" = ${step} ]; then touch "$HERE/waiting"; until [ -e "$HERE/go" ]; do sleep 0.05; done; fi`,
      );
      const go = () => writeFileSync(join(env.HERE, 'go'), '');
      onTestFinished(go);
      const syncing = a.cli.ok(['sync', '--timeout', 170], { env });
      await expect.poll(() => existsSync(join(env.HERE, 'waiting')), { timeout: 120_000 }).toBe(true);
      await a.bundle.apply('a', (text) => text.replace('first', 'second'));
      expect(await failure((await a.with({ timeout: 0.1 })).sync())).toMatchObject({ code: 'GIT_BUSY' });
      go();
      await syncing;
      await a.sync();
      for (const text of [await a.text('a.md'), origin.text('a.md')]) expect(text).toBe(note('THEIRS\nsecond\nc\n'));
    },
  );
});

describe('SSH', () => {
  /** Stands in for `ssh host command`: it notes how it would prompt, and runs the command here. */
  function fakeSsh(script = 'eval "$2"') {
    const path = join(temporaryFolder(), 'ssh-stand-in');
    const noting = `echo "$1 $SSH_ASKPASS_REQUIRE $SSH_ASKPASS" > "$0.seen"`;
    writeFileSync(path, `#!/bin/sh\n${noting}\n${script}\n`, { mode: 0o755 });
    const seen = () => readFileSync(`${path}.seen`, 'utf8').trim();
    return { env: { GIT_SSH_COMMAND: path, GIT_SSH_VARIANT: 'simple' }, seen };
  }

  test("the user's command is used, and may not open a window to ask for a passphrase", async () => {
    const [{ origin }, ssh] = [await published({ first: '1' }), fakeSsh()];
    const env = { ...ssh.env, SSH_ASKPASS: 'desktop-prompt', DISPLAY: ':99' };
    const b = await Clone.of(`git@stand-in.invalid:${origin.url}`, { env });
    await b.put('second', '2');
    await b.cli.ok(['sync']);
    expect([origin.paths(), ssh.seen()]).toEqual([['first', 'second'], 'git@stand-in.invalid force false']);
    await b.cli.ok(['sync'], { env: { SSH_ASKPASS: 'print-passphrase', SSH_ASKPASS_REQUIRE: 'force' } });
    expect(ssh.seen()).toBe('git@stand-in.invalid force print-passphrase');
  });

  test('a refused key is AUTH_REQUIRED', async () => {
    const { env } = fakeSsh('echo "$1: Permission denied (publickey)." >&2; exit 255');
    expect(await failure(Clone.of('git@stand-in.invalid:notes.git', { env }))).toMatchObject({ code: 'AUTH_REQUIRED' });
  });
});
