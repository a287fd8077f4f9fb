import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { usage } from '../../base/errors.js';
import { splitUrl } from './address.js';

const MODES = ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'];
const FILES = { sslrootcert: 'root.crt', sslcert: 'postgresql.crt', sslkey: 'postgresql.key' };

/**
 * Gives `sslmode` and its files the meaning that they have for psql. By itself `pg` reads only some of their
 * variables, takes `require` for `verify-full`, and never falls back. `plain` is for a server that offers no TLS,
 * where the mode allows that.
 */
export function connectionStrings(url: string): { first: string; plain?: string } {
  const { base, options } = splitUrl(url);
  // eslint-disable-next-line no-restricted-globals -- `pg` takes all other PG* variables from there itself.
  const setting = (name: string) => options.get(name) ?? (process.env[`PG${name.toUpperCase()}`] || undefined);
  const systemRoots = setting('sslrootcert') === 'system';
  const mode =
    setting('sslmode') ?? (systemRoots ? 'verify-full' : options.get('ssl') === 'true' ? 'require' : 'prefer');
  if (!MODES.includes(mode)) throw usage(`sslmode must be one of ${MODES.join(', ')}`);
  if (systemRoots && mode !== 'verify-full') throw usage('sslrootcert=system goes with sslmode=verify-full');
  for (const [name, file] of Object.entries(FILES)) {
    const usual = `${homedir()}/.postgresql/${file}`;
    const path = setting(name) ?? (existsSync(usual) ? usual : undefined);
    if (path === undefined || path === 'system' || mode === 'disable') options.delete(name);
    else if (existsSync(path)) options.set(name, path);
    else throw usage(`${name} names ${path}, which does not exist`);
  }
  if (mode === 'verify-ca' && !options.has('sslrootcert')) throw usage('sslmode=verify-ca needs sslrootcert');
  options.set('uselibpqcompat', 'true');
  const withMode = (sslmode: string) => {
    options.set('sslmode', sslmode);
    return `${base}?${options.toString()}`;
  };
  const optional = mode === 'allow' || mode === 'prefer';
  return optional ? { first: withMode('prefer'), plain: withMode('disable') } : { first: withMode(mode) };
}
