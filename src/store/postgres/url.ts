import { userInfo } from 'node:os';
import { type SheafError, usage } from '../../base/errors.js';
import { nearest } from '../../base/suggest.js';

/** The options that Sheaf follows as libpq does, each with the variable that stands in where the URL leaves it out. */
const FOLLOWED = {
  host: 'PGHOST',
  port: 'PGPORT',
  dbname: 'PGDATABASE',
  user: 'PGUSER',
  password: 'PGPASSWORD',
  options: 'PGOPTIONS',
  application_name: 'PGAPPNAME',
  connect_timeout: 'PGCONNECT_TIMEOUT',
  channel_binding: 'PGCHANNELBINDING',
  sslmode: 'PGSSLMODE',
  sslrootcert: 'PGSSLROOTCERT',
  sslcrl: 'PGSSLCRL',
  sslcert: 'PGSSLCERT',
  sslkey: 'PGSSLKEY',
  sslpassword: undefined,
  sslnegotiation: 'PGSSLNEGOTIATION',
  ssl_min_protocol_version: 'PGSSLMINPROTOCOLVERSION',
};

/** Other options of libpq, with their variables and the values that ask for nothing but what Sheaf does anyway. */
const NOT_FOLLOWED: Record<string, [variable: string, ...harmless: string[]]> = {
  hostaddr: ['PGHOSTADDR'],
  service: ['PGSERVICE'],
  require_auth: ['PGREQUIREAUTH'],
  requirepeer: ['PGREQUIREPEER'],
  sslcrldir: ['PGSSLCRLDIR'],
  requiressl: ['PGREQUIRESSL', '0'],
  sslcertmode: ['PGSSLCERTMODE', 'allow'],
  sslsni: ['PGSSLSNI', '1'],
  gssencmode: ['PGGSSENCMODE', 'disable', 'prefer'],
  target_session_attrs: ['PGTARGETSESSIONATTRS', 'any', 'read-write', 'primary'],
};

export type OptionName = keyof typeof FOLLOWED;
export type ConnectionOptions = Partial<Record<OptionName, string>> & {
  host: string;
  port: string;
  user: string;
  dbname: string;
};

const PARTS =
  /^postgres(?:ql)?:\/\/(?:([^:@/?]*)(?::([^/?]*))?@)?(?:\[([^\]]*)\]|([^:/?]*))(?::([^/?]*))?(?:\/([^?]*))?(?:\?(.*))?$/;

/** What a URL and the `PG*` variables ask for. A URL may hold a password, so no message repeats a value from it. */
export function parseDatabaseUrl(url: string): ConnectionOptions {
  const given = optionsIn(url);
  // eslint-disable-next-line no-restricted-globals -- These variables are the driver's own, as they are libpq's.
  const variable = (name: string | undefined) => (name && process.env[name]) || undefined;
  for (const [name, [fallback, ...harmless]] of Object.entries(NOT_FOLLOWED)) {
    const value = given.get(name) ?? variable(fallback);
    if (value !== undefined && !harmless.includes(value))
      throw badUrl(
        `Sheaf cannot follow ${given.has(name) ? name : fallback}, and will not connect as if it were not there`,
      );
  }
  const options: Partial<ConnectionOptions> = Object.fromEntries(
    Object.entries(FOLLOWED).map(([name, fallback]) => [name, given.get(name) ?? variable(fallback)]),
  );
  const { host = 'localhost', port = '5432', user = systemUser() } = options;
  if (host.includes(',') || port.includes(','))
    throw badUrl('the database URL names several hosts; name the primary alone');
  if (!/^\d{1,5}$/.test(port) || Number(port) > 65_535) throw badUrl('the database URL has no valid port');
  return { ...options, host, port, user, dbname: options.dbname ?? user };
}

function optionsIn(url: string): Map<string, string> {
  if (!/^postgres(?:ql)?:\/\//.test(url)) throw usage('--database needs a URL such as postgres://user@host/database');
  const parts = PARTS.exec(url);
  // Such a URL would be cut in the wrong place, and an error could then show part of its password as a host or database.
  if (!parts || /[\s#]|%(?![\da-f]{2})|^[^/]*\/\/[^/?]*(?:\/[^?]*|\?(?:[^=]*&)?[^=]*)@/i.test(url))
    throw usage('the database URL has a space or one of / ? # % @ where it must be percent-encoded, as %2F is for /');
  const [, user, password, address, hostName, port, dbname, query = ''] = parts;
  const pairs = Object.entries({ user, password, host: address ?? hostName, port, dbname });
  for (const pair of query.split('&').filter((text) => text !== '')) {
    const [name = '', ...value] = pair.split('=');
    if (value.join('') === '' && ['sslmode', 'channel_binding'].includes(name)) throw badUrl(`${name} has no value`);
    pairs.push(pair === 'ssl=true' ? ['sslmode', 'require'] : [checkName(decoded(name)), value.join('=')]);
  }
  // `ssl=true` only asks for some encryption, so it never weakens a mode that is named.
  const named = pairs.filter(([name, value]) => name === 'sslmode' && value !== 'require');
  return new Map([...pairs, ...named].flatMap(([name, value]) => (value ? [[name, decoded(value)]] : [])));
}

function checkName(name: string): string {
  const known = [...Object.keys(FOLLOWED), ...Object.keys(NOT_FOLLOWED)];
  if (known.includes(name)) return name;
  const guess = nearest(name, known);
  const shown = /^[a-z_]{1,40}$/i.test(name) ? ` ${name}` : '';
  throw badUrl(`the database URL has an unknown option${shown}${guess ? `; did you mean ${guess}?` : ''}`);
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw badUrl('the database URL has a percent-escape that is not UTF-8');
  }
}

function systemUser(): string {
  try {
    return userInfo().username;
  } catch {
    throw badUrl('the database URL names no user, and this system user has no name');
  }
}

export function badUrl(message: string): SheafError {
  return usage(message, { details: { reason: 'url' } });
}
