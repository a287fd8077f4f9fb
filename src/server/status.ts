import type { ErrorCode, SheafError } from '../base/errors.js';

const BY_CODE: Record<ErrorCode, number> = {
  USAGE: 400,
  AUTH_REQUIRED: 401,
  AUDIENCE_MISMATCH: 401,
  FORBIDDEN: 403,
  NOT_FOUND: 404,
  CONFLICT: 409,
  LAST_ADMIN: 409,
  GIT_BUSY: 409,
  STALE_HEAD: 412,
  ALREADY_EXISTS: 412,
  UNSUPPORTED_MEDIA_TYPE: 415,
  INTEGRITY_MISMATCH: 422,
  RUNTIME: 500,
  GIT_MISSING: 500,
  NO_UPSTREAM: 500,
  NOT_IMPLEMENTED: 501,
  TRANSIENT: 503,
};

const TOO_LARGE = ['json_bytes', 'json_values', 'document_bytes', 'batch_requests'];

/** The HTTP status of a failure. */
export function statusOf({ code, details }: SheafError): number {
  if (TOO_LARGE.includes(String(details.limit))) return 413;
  if (details.reason === 'precondition_required') return 428;
  if (details.reason === 'method_not_allowed') return 405;
  // Damage in the store is the server's fault; a wrong digest of an upload is the caller's.
  const damage = details.key !== undefined || details.problems !== undefined || details.reason === 'database_damaged';
  return code === 'INTEGRITY_MISMATCH' && damage ? 500 : BY_CODE[code];
}
