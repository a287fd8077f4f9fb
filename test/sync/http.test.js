import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { dirname } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { redact } from '../../src/git/remote-url.ts';
import { environment, temporaryFolder, Workplace, writeFiles } from '../support/cli.js';
import { Clone, failure, published } from './support.js';

const PASSWORD = 'hush-hush';

/** Serves a remote through `git http-backend`, to the user `ops`. `onPush` may take over a push's response. */
async function serve(origin, onPush = () => false) {
  const server = createServer(async (request, response) => {
    if (request.headers.authorization !== `Basic ${btoa(`ops:${PASSWORD}`)}`)
      return response.writeHead(401, { 'www-authenticate': 'Basic realm="git"' }).end();
    const [path, query = ''] = request.url.split('?');
    const env = environment({
      GIT_PROJECT_ROOT: dirname(origin.url),
      GIT_HTTP_EXPORT_ALL: '1',
      REMOTE_USER: 'ops',
      PATH_INFO: path,
      QUERY_STRING: query,
      REQUEST_METHOD: request.method,
      CONTENT_TYPE: request.headers['content-type'],
      GIT_PROTOCOL: request.headers['git-protocol'],
      HTTP_CONTENT_ENCODING: request.headers['content-encoding'],
    });
    const backend = spawn('git', ['http-backend'], { env, stdio: ['pipe', 'pipe', 'ignore'] });
    request.pipe(backend.stdin).on('error', () => undefined);
    const output = await buffer(backend.stdout);
    if (path.endsWith('/git-receive-pack') && onPush(response)) return;
    const end = output.indexOf('\r\n\r\n');
    const lines = output.toString('latin1', 0, end).split('\r\n');
    const { Status = '200', ...headers } = Object.fromEntries(lines.map((line) => line.split(': ')));
    response.writeHead(parseInt(Status), headers).end(output.subarray(end + 4));
  });
  onTestFinished(() => server.close().closeAllConnections());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (credentials, name = 'origin.git') =>
    `http://${credentials ? `${credentials}@` : ''}127.0.0.1:${server.address().port}/${name}`;
}

test('credentials in the URL work, and are never printed', async () => {
  const { origin } = await published({ first: '1' });
  const url = await serve(origin);
  const b = await Clone.of(url(`ops:${PASSWORD}`));
  await b.put('second', '2');
  for (const [status, ...args] of [
    [0, 'sync'],
    [0, 'sync', '--status'],
    [0, 'config', 'get'],
    [1, 'clone', url(`ops:${PASSWORD}`), 'other', '--branch', 'absent'],
    [1, 'clone', url(`ops:${PASSWORD}`, 'absent.git')],
    [4, 'clone', url(`ops:${PASSWORD}-wrong`)],
    [4, 'clone', url(PASSWORD)],
    [2, 'clone', url(`ops:a ${PASSWORD}`)],
    [2, 'sync', url(`ops:${PASSWORD}`)],
  ]) {
    const ended = await b.cli.run([...args, '--envelope'], { env: { SHEAF_DEBUG: '1' } });
    expect(ended.status, ended.stdout).toBe(status);
    expect(ended.stdout + ended.stderr).not.toContain(PASSWORD);
  }
  expect(origin.paths()).toEqual(['first', 'second']);
  expect(origin.git('cat-file', '--batch-all-objects', '--batch')).not.toContain(PASSWORD);
});

test('a credential helper works; with none, or a wrong one, there is no prompt', async () => {
  const { origin } = await published({ first: '1' });
  const url = (await serve(origin))();
  const helper = (password) => ({
    HOME: writeFiles(temporaryFolder(), {
      '.gitconfig': `[credential]\nhelper = "!printf 'username=ops\\\\npassword=${password}\\\\n' #"\n`,
    }),
  });
  const b = await Clone.of(url, { env: helper(PASSWORD) });
  await b.put('second', '2');
  for (const env of [{}, helper('wrong')]) {
    const error = await new Workplace(b.dir, env).fails(['sync'], { input: 'open' });
    expect(error).toMatchObject({ code: 'AUTH_REQUIRED', status: 4, details: { completed: { pushed: 0 } } });
  }
  expect(await b.sync()).toMatchObject({ pushed: 1 });
});

test.each([
  ['cuts the connection', (response) => response.destroy()],
  ['answers 404', (response) => response.writeHead(404).end()],
])('a --shared write lands once where a proxy %s after the push', async (_name, onPush) => {
  const { origin } = await published();
  const b = await Clone.of((await serve(origin, onPush))(`ops:${PASSWORD}`));
  const claim = () => b.call('promote', { doc_key: 'claim', content: 'ours', shared: true });
  expect(await claim()).toMatchObject({ changed: true });
  expect(await failure(claim())).toMatchObject({ code: 'ALREADY_EXISTS' });
  expect(origin.git('rev-list', '--count', 'sheaf')).toBe('2');
});

test.each([
  ['https://ops:a/b@c@example.com/x.git', 'https://example.com/x.git'],
  ['https://ops:a@b/c@example.com/x.git', 'https://example.com/x.git'],
  ["cannot read 'https://token@example.com': no", "cannot read 'https://example.com': no"],
  ['https://example.com/x.git?access_token=a', 'https://example.com/x.git'],
  ['ssh://git:a@example.com:22/x.git', 'ssh://git@example.com:22/x.git'],
  ['ssh://git@example.com:22/x.git', 'ssh://git@example.com:22/x.git'],
  ['git@example.com:x.git', 'git@example.com:x.git'],
])('%s is shown as %s', (text, shown) => {
  expect(redact(text)).toBe(shown);
});
