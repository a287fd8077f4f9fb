import { readFileSync } from 'node:fs';
import { usage } from '../../base/errors.js';
import { replacePrivateFile } from '../../base/files.js';
import { obstacleTo } from '../../base/ownership.js';
import { type Layout, noAccess } from '../layout.js';
import { parseDatabaseUrl } from './url.js';

export interface Address {
  url: string;
  schema: string;
}

export function checkSchemaName(schema: string): void {
  if (/^(?!pg_)[a-z_][a-z\d_]{0,62}$/.test(schema)) return;
  throw usage(
    '--schema needs a name of at most 63 lower-case letters, digits and _, which does not start with a digit or pg_',
  );
}

export function readAddress(layout: Layout): Address {
  if (obstacleTo('read', layout.connection)) throw noAccess(layout.connection);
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

/** Whether two addresses differ at most in how they log in. */
export function sameDatabase(a: Address, b: Address): boolean {
  const place = ({ url, schema }: Address) => {
    const { host, port, dbname } = parseDatabaseUrl(url);
    return JSON.stringify([host, Number(port), dbname, schema]);
  };
  return place(a) === place(b);
}
