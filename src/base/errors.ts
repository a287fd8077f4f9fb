import { shellCommand } from './shell.js';

export const EXIT_STATUS = {
  RUNTIME: 1,
  TRANSIENT: 1,
  GIT_MISSING: 1,
  NO_UPSTREAM: 1,
  USAGE: 2,
  FORBIDDEN: 2,
  NOT_IMPLEMENTED: 2,
  UNSUPPORTED_MEDIA_TYPE: 2,
  AUTH_REQUIRED: 4,
  AUDIENCE_MISMATCH: 4,
  STALE_HEAD: 5,
  ALREADY_EXISTS: 5,
  INTEGRITY_MISMATCH: 5,
  LAST_ADMIN: 5,
  GIT_BUSY: 5,
  CONFLICT: 5,
  NOT_FOUND: 6,
} as const;

export type ErrorCode = keyof typeof EXIT_STATUS;
export type Details = Record<string, unknown>;

export interface Warning {
  code: string;
  message: string;
}

interface ErrorOptions {
  details?: Details;
  /** The next command: the arguments that follow `sheaf`, or a whole command line that is already quoted. */
  help?: readonly string[] | string;
  cause?: unknown;
}

/** Every failure that Sheaf reports. `code` and `details` are for programs, `message` is for people. */
export class SheafError extends Error {
  override readonly name = 'SheafError';
  readonly code: ErrorCode;
  readonly details: Details;
  /** A next command, quoted for a POSIX shell. */
  help: string | undefined;
  /** The bundle's revision when the call failed, if a bundle was opened. */
  revision: number | undefined;

  constructor(code: ErrorCode, message: string, { details = {}, help, cause }: ErrorOptions = {}) {
    super(message, { cause });
    this.code = code;
    this.details = details;
    this.help = typeof help === 'object' ? shellCommand(['sheaf', ...help]) : help;
  }

  /** True only where repeating the same call may work and cannot write twice. */
  get retryable(): boolean {
    return (this.code === 'TRANSIENT' || this.code === 'GIT_BUSY') && this.details.committed !== 'unknown';
  }
}

/** The database, the disk or Sheaf itself failed. It is no verdict on the call, and leaves a transaction in doubt. */
export class SystemFailure extends SheafError {}

export function usage(message: string, options?: ErrorOptions): SheafError {
  return new SheafError('USAGE', message, options);
}

export function overLimit(message: string, limit: string, max: number): SheafError {
  return usage(message, { details: { limit, max } });
}

export function timedOut(what: string, code: ErrorCode = 'TRANSIENT'): SheafError {
  return new SheafError(code, `timed out waiting for ${what}`, { details: { reason: 'timeout' } });
}

export function cancelled(): SheafError {
  return new SheafError('TRANSIENT', 'the call was cancelled before it started', { details: { reason: 'cancelled' } });
}

/** The failure of a write whose reply was lost: it may or may not have landed. */
export function outcomeUnknown(failure: SheafError, requestId: string | undefined): SheafError {
  const cause =
    failure.details.committed === 'unknown' && failure.cause instanceof SheafError ? failure.cause : failure;
  const advice = requestId === undefined ? '' : `; repeat the call with --request-id ${shellCommand([requestId])}`;
  return new SystemFailure('TRANSIENT', `the write may or may not have landed (${cause.message})${advice}`, {
    details: { ...failure.details, committed: 'unknown', request_id: requestId },
    cause,
  });
}

/** The `code` that Node, SQLite and PostgreSQL put on their errors. */
export function codeOf(error: unknown): string | undefined {
  const hasOne = typeof error === 'object' && error !== null && 'code' in error;
  return hasOne && typeof error.code === 'string' ? error.code : undefined;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is SheafError {
  return error instanceof SheafError && codes.includes(error.code);
}

const SYSTEM_REASONS: Record<string, string> = {
  ENOSPC: 'disk_full',
  EDQUOT: 'disk_full',
  EFBIG: 'disk_full',
  EROFS: 'read_only',
  EACCES: 'permission_denied',
  EPERM: 'permission_denied',
};

export function toSheafError(error: unknown): SheafError {
  if (error instanceof SheafError) return error;
  const reason = SYSTEM_REASONS[codeOf(error) ?? ''];
  return new SystemFailure('RUNTIME', messageOf(error), { details: reason ? { reason } : {}, cause: error });
}
