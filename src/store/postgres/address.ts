import { readFileSync } from 'node:fs';
import pg from 'pg';
import { usage } from '../../base/errors.js';
import { replacePrivateFile } from '../../base/files.js';
import type { Layout } from '../layout.js';
import { translate } from './failures.js';

export interface Address {
  url: string;
  schema: string;
}

/** A URL may hold a password, so no message repeats it. */
export function checkAddress({ url, schema }: Address): void {
  if (!/^postgres(?:ql)?:\/\//.test(url)) throw usage('--database needs a URL such as postgres://user@host/database');
  // Such a URL would be cut in the wrong place, and an error could then show part of its password as a host or database.
  if (/[\s#]|%(?![\da-f]{2})|^[^/]*\/\/[^/?]*(?:\/[^?]*|\?(?:[^=]*&)?[^=]*)@/i.test(url)) {
    throw usage('the database URL has a space or one of / ? # % @ where it must be percent-encoded, as %2F is for /');
  }
  if (!/^(?!pg_)[a-z_][a-z\d_]{0,62}$/.test(schema)) {
    throw usage(
      '--schema needs a name of at most 63 lower-case letters, digits and _, which does not start with a digit or pg_',
    );
  }
}

export function readAddress(layout: Layout): Address {
  const text = readFileSync(layout.connection, 'utf8');
  try {
    const { url, schema } = JSON.parse(text) as Partial<Address>;
    if (typeof url === 'string' && typeof schema === 'string') return { url, schema };
  } catch {
    // The parser's own message would quote the text, password and all.
  }
  throw usage(`${layout.connection} must be a JSON object with a url and a schema`);
}

export function saveAddress(layout: Layout, { url, schema }: Address): Promise<void> {
  return replacePrivateFile(layout.connection, `${JSON.stringify({ url, schema })}\n`);
}

export function splitUrl(url: string): { base: string; options: URLSearchParams } {
  const [base = ''] = url.split('?', 1);
  return { base, options: new URLSearchParams(url.slice(base.length)) };
}

/** Whether two addresses differ at most in how they log in. */
export function sameDatabase(a: Address, b: Address): boolean {
  const place = ({ url, schema }: Address) => {
    const { base, options } = splitUrl(url);
    const relevant = new URLSearchParams([...options].filter(([name]) => !name.startsWith('ssl')));
    const { host, port, database } = new pg.Client(`${base}?${relevant.toString()}`);
    return JSON.stringify([host, port, database, schema]);
  };
  try {
    return place(a) === place(b);
  } catch (error) {
    throw translate(error);
  }
}
