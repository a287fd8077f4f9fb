import { existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { replacePrivateFile } from '../base/files.js';
import type { Terminal } from './terminal.js';

/** One file an origin, so that a token can only be found for the server that it was saved for. */
function tokenFile({ env }: Terminal, origin: string): string {
  return join(env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'sheaf', 'tokens', encodeURIComponent(origin));
}

export function savedToken(terminal: Terminal, origin: string): string | undefined {
  const path = tokenFile(terminal, origin);
  return existsSync(path) ? readFileSync(path, 'utf8').trim() : undefined;
}

export async function saveToken(terminal: Terminal, origin: string, token: string): Promise<void> {
  const path = tokenFile(terminal, origin);
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  await replacePrivateFile(path, `${token}\n`);
}

/** False where there was none. */
export function forgetToken(terminal: Terminal, origin: string): boolean {
  const had = savedToken(terminal, origin) !== undefined;
  rmSync(tokenFile(terminal, origin), { force: true });
  return had;
}
