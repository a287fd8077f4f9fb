import { codeOf, type ErrorCode, SheafError } from '../../output/errors.js';

const FAILURES: [states: RegExp, code: ErrorCode, reason: string, message: string][] = [
  [/^28/, 'AUTH_REQUIRED', 'credentials', 'PostgreSQL refused the credentials'],
  [/^42501/, 'FORBIDDEN', 'database_privilege', 'the database user lacks a privilege'],
  [/^(?:3D000|3F000|42P01)/, 'NOT_FOUND', 'no_bundle', 'PostgreSQL has no such database or bundle'],
  [/^(?:55P03|57014)/, 'TRANSIENT', 'timeout', 'timed out waiting for PostgreSQL'],
  [/^53100/, 'RUNTIME', 'disk_full', "there is no space left on PostgreSQL's disk"],
  [/^(?:08|53|57|40|25006|25P03)/, 'TRANSIENT', 'unavailable', 'PostgreSQL cannot take the call now'],
  [/^XX00[12]/, 'INTEGRITY_MISMATCH', 'database_damaged', 'the database is damaged'],
];

/** Whether the server itself answered, so that the statement is known to have failed. */
export function isServerError(error: unknown): boolean {
  return (error as { severity?: unknown }).severity === 'ERROR';
}

export function translate(error: unknown): SheafError {
  if (error instanceof SheafError) return error;
  const code = codeOf(error) ?? '';
  const cause = (error as Error).message || code;
  const failure = (kind: ErrorCode, reason: string, message: string) =>
    new SheafError(kind, `${message}: ${cause}`, { details: { reason }, cause: error });
  if ('severity' in (error as object)) {
    const [, kind = 'RUNTIME', reason = 'database', message = 'PostgreSQL failed'] =
      FAILURES.find(([states]) => states.test(code)) ?? [];
    return failure(kind, reason, message);
  }
  if (/password|SASL/i.test(cause)) return failure('AUTH_REQUIRED', 'credentials', 'PostgreSQL needs a password');
  if (/certificate|SSL/i.test(cause))
    return failure('RUNTIME', 'tls', 'the connection to PostgreSQL cannot be secured');
  if (code === 'ERR_INVALID_URL') return failure('USAGE', 'url', 'the database URL cannot be read');
  return failure('TRANSIENT', /timeout/i.test(cause) ? 'timeout' : 'unavailable', 'PostgreSQL cannot be reached');
}
