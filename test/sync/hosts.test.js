// Remotes, and settings of Git, as people really have them.
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { temporaryFolder, writeFiles } from '../support/cli.js';
import { beforeGit, Clone, failure, git, Origin, published } from './support.js';

const withGitConfig = (text) => ({ HOME: writeFiles(temporaryFolder(), { '.gitconfig': text }) });

describe('only a cause that is known to pass is worth a retry', () => {
  test.each([
    ['ERROR: The key you are authenticating with has been marked as read only.', 'FORBIDDEN'],
    ['remote: This repository was archived so it is read-only.', 'FORBIDDEN'],
    ['remote: You are not allowed to push code to this project.', 'FORBIDDEN'],
    ['remote: The organization has enabled or enforced SAML SSO.', 'AUTH_REQUIRED'],
    ['fatal: unable to access: SSL certificate problem: self-signed certificate', 'RUNTIME'],
    ['error: RPC failed; HTTP 413 curl 22 The requested URL returned error: 413', 'RUNTIME'],
    ['remote: Your account is suspended.', 'RUNTIME'],
    ['Too many authentication failures', 'AUTH_REQUIRED'],
    ['Connection closed by remote host', 'TRANSIENT'],
    ['error: RPC failed; HTTP 502 curl 22 The requested URL returned error: 502', 'TRANSIENT'],
  ])('%s', async (said, code) => {
    const { a } = await published();
    await a.put('ours', 'x');
    const script = `if [ "$1" = push ]; then printf '%s\\nfatal: the remote end hung up unexpectedly\\n' "$SAID" >&2; exit 128; fi`;
    const error = await a.cli.fails(['sync'], { env: { ...beforeGit(script), SAID: said } });
    expect(error).toMatchObject({ code, retryable: code === 'TRANSIENT', message: expect.stringContaining(said) });
  });

  test('a remote that rejects a push with an error of its own', async () => {
    const { a } = await published();
    await a.put('ours', 'x');
    const line = '!\\trefs/sheaf/work:refs/heads/sheaf\\t[remote rejected] (Internal Server Error)';
    const env = beforeGit(`if [ "$1" = push ]; then printf '${line}\\nDone\\n'; exit 1; fi`);
    expect(await a.cli.fails(['sync'], { env })).toMatchObject({ code: 'TRANSIENT', retryable: true });
  });

  test('a remote with another hash algorithm', async () => {
    const url = join(temporaryFolder(), 'origin.git');
    git('.', ['init', '--bare', '--object-format=sha256', url]);
    const a = await Clone.init();
    await a.put('ours', 'x');
    const error = await failure(a.sync({ establish: true, url }));
    expect(error).toMatchObject({ code: 'RUNTIME', details: { reason: 'hash_algorithm' } });
  });
});

test('a Git LFS pointer is held and named, until the file itself is there', async () => {
  const { origin, a } = await published({ 'old.png': 'pixels' });
  const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${'a'.repeat(64)}\nsize 12345\n`;
  origin.commit({ 'new.png': pointer, 'old.png': pointer, 'other.txt': 'x' });
  const { code, details } = await failure(a.sync());
  expect([code, details.held]).toMatchObject([
    'CONFLICT',
    ['new.png', 'old.png'].map((key) => ({ key, reason: expect.stringContaining('LFS') })),
  ]);
  expect(await a.contents()).toEqual({ 'old.png': 'pixels', 'other.txt': 'x' });
  origin.commit({ 'new.png': 'real', 'old.png': 'pixels' });
  await a.sync();
  expect(await a.text('new.png')).toBe('real');
});

test("commits carry the user's Git identity where there is one", async () => {
  const { origin, a } = await published({ first: '1' });
  expect(origin.git('log', '-1', '--format=%ae %ce', 'sheaf')).toBe('sheaf@localhost.invalid sheaf@localhost.invalid');
  await a.put('second', '2');
  await a.cli.ok(['sync'], { env: withGitConfig('[user]\nname = editor\nemail = editor@example.com\n') });
  expect(origin.git('log', '-1', '--format=%an %ae %ce', 'sheaf')).toBe('editor editor@example.com editor@example.com');
});

test('push options that the remote does not take do not stop a sync', async () => {
  const { origin, a } = await published();
  await a.put('ours', 'x');
  await a.cli.ok(['sync'], { env: withGitConfig('[push]\npushOption = ci.skip\n') });
  expect(origin.paths()).toEqual(['ours']);
});

test('a shallow remote can be cloned and synced with', async () => {
  const deep = new Origin();
  for (const text of ['1', '2', '3']) deep.commit({ count: text });
  const url = join(temporaryFolder(), 'shallow.git');
  git('.', ['clone', '--bare', '--depth=1', '--branch=sheaf', `file://${deep.url}`, url]);
  const a = await Clone.of(url);
  await a.put('ours', 'x');
  await a.sync({ establish: true, join: true });
  expect(await (await Clone.of(url)).contents()).toEqual({ count: '3', ours: 'x' });
});
