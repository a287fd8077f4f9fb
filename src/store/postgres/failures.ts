import pg from 'pg';
import { codeOf, type ErrorCode, messageOf, SheafError, SystemFailure } from '../../base/errors.js';

export const TOO_MANY_CONNECTIONS = '53300';

type Failure = [pattern: RegExp, code: ErrorCode, reason: string, message: string];

/** By SQLSTATE. The first that matches counts. */
const SERVER_FAILURES: Failure[] = [
  [/^28/, 'AUTH_REQUIRED', 'credentials', 'PostgreSQL refused the credentials'],
  [/^42501/, 'FORBIDDEN', 'database_privilege', 'the database user lacks a privilege'],
  [/^(?:3D000|3F000|42P01)/, 'NOT_FOUND', 'no_bundle', 'PostgreSQL has no such database or bundle'],
  [/^(?:55P03|57014)/, 'TRANSIENT', 'timeout', 'timed out waiting for PostgreSQL'],
  [/^53100/, 'RUNTIME', 'disk_full', "there is no space left on PostgreSQL's disk"],
  [/^(?:08|53|57|40|25006|25P0[34])/, 'TRANSIENT', 'unavailable', 'PostgreSQL cannot take the call now'],
  [/^XX00[12]/, 'INTEGRITY_MISMATCH', 'database_damaged', 'the database is damaged'],
];
const OTHER_SERVER_FAILURE: Failure = [/^/, 'RUNTIME', 'database', 'PostgreSQL failed'];

/** By Node's code and the driver's message, since the driver gives its own errors no code. */
const CLIENT_FAILURES: Failure[] = [
  [/^(?:ECONN|ENOTFOUND|EAI_|ENOENT)/, 'TRANSIENT', 'unavailable', 'PostgreSQL cannot be reached'],
  [/password|SASL/i, 'AUTH_REQUIRED', 'credentials', 'PostgreSQL needs a password'],
  // A server that cannot start another process says so in place of its answer about TLS.
  [/error establishing an SSL/, 'TRANSIENT', 'unavailable', 'PostgreSQL cannot take the call now'],
  [/certificate|CERT|CRL|SSL|TLS/, 'RUNTIME', 'tls', 'the connection to PostgreSQL cannot be secured'],
  [/timeout|TIMEDOUT/, 'TRANSIENT', 'timeout', 'timed out waiting for PostgreSQL'],
];
const OTHER_CLIENT_FAILURE: Failure = [/^/, 'TRANSIENT', 'unavailable', 'PostgreSQL cannot be reached'];

/** Whether the server turned the statement down and carried on, so that it is known to have had no effect. */
export function isRefusal(error: unknown): boolean {
  return error instanceof pg.DatabaseError && error.severity === 'ERROR';
}

export function offersNoTls(error: unknown): boolean {
  return messageOf(error) === 'The server does not support SSL connections';
}

/** Whether the server might let in the same user with TLS where this was without, or the other way round. */
export function mayDependOnTls(error: unknown): boolean {
  return codeOf(error)?.startsWith('28') === true || translate(error).details.reason === 'tls';
}

export function translate(error: unknown): SheafError {
  if (error instanceof SheafError) return error;
  const said = messageOf(error);
  const label = codeOf(error) ?? 'Error';
  const [, code, reason, message] =
    error instanceof pg.DatabaseError
      ? (SERVER_FAILURES.find(([pattern]) => pattern.test(label)) ?? OTHER_SERVER_FAILURE)
      : (CLIENT_FAILURES.find(([pattern]) => pattern.test(`${label} ${said}`)) ?? OTHER_CLIENT_FAILURE);
  return new SystemFailure(code, `${message}: ${said || label}`, { details: { reason }, cause: error });
}
