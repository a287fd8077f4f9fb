import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import type { ConnectionOptions as TlsOptions } from 'node:tls';
import { badUrl, type ConnectionOptions } from './url.js';

const MODES = ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'];
const USUAL_FILES = {
  sslrootcert: 'root.crt',
  sslcrl: 'root.crl',
  sslcert: 'postgresql.crt',
  sslkey: 'postgresql.key',
};

/** The ways to connect that `sslmode` allows, in the order in which `psql` tries them. False is without TLS. */
export function tlsAttempts(options: ConnectionOptions): (TlsOptions | false)[] {
  const usesSystemRoots = options.sslrootcert === 'system';
  const mode = options.sslmode ?? (usesSystemRoots ? 'verify-full' : 'prefer');
  if (!MODES.includes(mode)) throw badUrl(`sslmode must be one of ${MODES.join(', ')}`);
  if (usesSystemRoots && mode !== 'verify-full') throw badUrl('sslrootcert=system goes with sslmode=verify-full');
  const isUnixSocket = options.host.startsWith('/');
  if (mode === 'disable' || isUnixSocket) return [false];

  const tls = tlsOptions(options, mode);
  if (mode === 'allow') return [false, tls];
  return mode === 'prefer' ? [tls, false] : [tls];
}

function tlsOptions(options: ConnectionOptions, mode: string): TlsOptions {
  const read = (name: keyof typeof USUAL_FILES) => {
    const usual = `${homedir()}/.postgresql/${USUAL_FILES[name]}`;
    const path = options[name] ?? (existsSync(usual) ? usual : undefined);
    if (path === undefined || path === 'system') return undefined;
    if (!existsSync(path)) throw badUrl(`${name} names ${path}, which does not exist`);
    return readFileSync(path, 'utf8');
  };
  const ca = read('sslrootcert');
  if (mode === 'verify-ca' && ca === undefined) throw badUrl('sslmode=verify-ca needs sslrootcert');
  const verifies = ca !== undefined || mode === 'verify-full';
  if (options.sslcrl !== undefined && !verifies) throw badUrl('sslcrl needs sslrootcert, or sslmode=verify-full');
  const minVersion = (['TLSv1.2', 'TLSv1.3'] as const).find((version) => version === options.ssl_min_protocol_version);
  if (!minVersion && options.ssl_min_protocol_version)
    throw badUrl('ssl_min_protocol_version must be TLSv1.2 or TLSv1.3');
  return {
    host: options.host,
    ca,
    crl: revocationLists(read('sslcrl')),
    cert: read('sslcert'),
    key: read('sslkey'),
    passphrase: options.sslpassword,
    rejectUnauthorized: verifies,
    ...(minVersion && { minVersion }),
    ...(mode !== 'verify-full' && { checkServerIdentity: () => undefined }),
  };
}

/** Node reads only the first list of a text. */
function revocationLists(pem: string | undefined): string[] | undefined {
  const lists = pem?.match(/-----BEGIN X509 CRL-----[^-]+-----END X509 CRL-----/g);
  if (lists === null) throw badUrl('sslcrl names a file with no revocation list in PEM form');
  return lists;
}
