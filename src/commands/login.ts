import { createInterface } from 'node:readline';
import { usage } from '../base/errors.js';
import type { Command } from '../cli/command.js';
import { openInput, readText } from '../cli/inputs.js';
import type { Invocation } from '../cli/invocation.js';
import { forgetToken, saveToken } from '../cli/logins.js';
import { isTerminal, print, STDERR, STDIN, type Terminal } from '../cli/terminal.js';
import { connectRemote } from '../client/connect.js';
import { parseServerUrl } from '../client/server-url.js';

function serverOf(invocation: Invocation): URL {
  const { remote } = invocation.selection();
  if (remote === undefined) throw usage('name the server with --remote <url>');
  return parseServerUrl(remote);
}

/** At a terminal, one line that is not echoed. */
async function readToken(terminal: Terminal): Promise<string> {
  if (!isTerminal(STDIN)) return readText(openInput(terminal, '-'));
  const lines = createInterface({ input: terminal.stdin(), terminal: true });
  await print(STDERR, 'Token: ');
  const typed = await new Promise<string>((resolve) => lines.once('line', resolve).once('close', () => resolve('')));
  lines.close();
  await print(STDERR, '\n');
  return typed;
}

export const login: Command = {
  name: 'login',
  summary: 'Check a token, read from stdin, with a server, and save it for that origin',
  writes: true,
  examples: [
    'login --remote https://sheaf.example.com',
    'echo "$TOKEN" | sheaf login --remote https://sheaf.example.com',
  ],
  async run(invocation) {
    const url = serverOf(invocation);
    const token = (await readToken(invocation.terminal)).trim();
    if (token === '') throw usage('stdin had no token');
    const executor = connectRemote(url.href, invocation.settings(token));
    invocation.ran = executor;
    const outcome = await executor.call('whoami', {}, invocation.trace).finally(() => executor.close());
    await saveToken(invocation.terminal, url.origin, token);
    return { ...outcome, result: { login: 'saved', origin: url.origin, ...outcome.result } };
  },
};

export const logout: Command = {
  name: 'logout',
  summary: 'Forget the saved token of a server; it stays valid until it is revoked',
  writes: true,
  examples: ['logout --remote https://sheaf.example.com'],
  run(invocation) {
    const { origin } = serverOf(invocation);
    const changed = forgetToken(invocation.terminal, origin);
    return Promise.resolve({ result: { logout: 'done', origin, changed }, warnings: [] });
  },
};
