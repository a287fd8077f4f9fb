import { readFileSync } from 'node:fs';
import { usage } from '../../output/errors.js';
import { replacePrivateFile } from '../files.js';
import type { Layout } from '../layout.js';

export interface Address {
  url: string;
  schema: string;
}

export function checkAddress({ url, schema }: Address): void {
  // The URL may hold a password, so it is not repeated.
  if (!/^postgres(?:ql)?:\/\//.test(url)) throw usage('--database needs a URL such as postgres://user@host/database');
  if (!/^(?!pg_)[a-z_][a-z\d_]{0,62}$/.test(schema)) {
    throw usage(
      '--schema needs a name of at most 63 lower-case letters, digits and _, which does not start with a digit or pg_',
    );
  }
}

export function readAddress(layout: Layout): Address {
  const text = readFileSync(layout.connection, 'utf8');
  try {
    return JSON.parse(text) as Address;
  } catch {
    // The parser's own message would quote the text, password and all.
    throw usage(`${layout.connection} is not valid JSON`);
  }
}

export function saveAddress(layout: Layout, { url, schema }: Address): Promise<void> {
  return replacePrivateFile(layout.connection, `${JSON.stringify({ url, schema })}\n`);
}

/** Whether two addresses differ at most in how they log in. */
export function sameDatabase(a: Address, b: Address): boolean {
  const place = (url: string) =>
    url
      .replace(/^[^/]*\/\/(?:.*@)?/, '')
      .replace(/(?<=[?&])(?:password|user|ssl\w*)=[^&]*&?/g, '')
      .replace(/[?&]$/, '');
  return a.schema === b.schema && place(a.url) === place(b.url);
}
