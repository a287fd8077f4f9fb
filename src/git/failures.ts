import { type ErrorCode, SheafError } from '../base/errors.js';
import { redact } from './remote-url.js';

export interface GitResult {
  /** Null where a signal ended Git. */
  status: number | null;
  stdout: Buffer;
  stderr: string;
}

const CAUSES: [pattern: RegExp, code: ErrorCode, reason: string, message: string][] = [
  [
    /Authentication failed|could not read (?:Username|Password)|Permission denied \(|Permission to .* denied|Host key verification failed|returned error: 40[13]|HTTP 40[13]|Access denied/i,
    'AUTH_REQUIRED',
    'credentials',
    'the remote refused the credentials, or none were at hand',
  ],
  [/No space left|Disk quota|File too large/, 'RUNTIME', 'disk_full', 'there is no space left on the disk'],
  [/\.lock': File exists/, 'GIT_BUSY', 'lock', 'another Git process holds a lock'],
  [
    /does not appear to be a git repository|repository .*not found|not be found|returned error: 404|couldn't find remote ref|repository not exported|is this a git repository|Unable to find remote helper|protocol '.*' is not supported/i,
    'NO_UPSTREAM',
    'remote_missing',
    'the remote or its branch is not there',
  ],
  [
    /SSL certificate|certificate (?:verif|subject)|cannot run |unable to fork|dubious ownership|transport '.*' not allowed|mismatched algorithms|object format/i,
    'RUNTIME',
    'remote_unusable',
    'Git will not use this remote',
  ],
];

/** What Git said, without progress lines or credentials. */
export function gitMessage({ stderr, status }: GitResult): string {
  const lines = stderr.split(/[\r\n]+/).map((line) => line.trim());
  const said = lines.filter(
    (line) =>
      line !== '' &&
      !/^(?:remote: )?(?:(?:Enumerat|Count|Compress|Writ|Receiv|Resolv)ing |Delta |Total |hint:)/.test(line),
  );
  return (
    redact(said.slice(-8).join('; ')).slice(0, 1000) ||
    `Git ended with ${status === null ? 'a signal' : `status ${status}`}`
  );
}

/** A failure with no known cause may pass where Git was talking to the remote, and will not where it was working alone. */
export function gitFailure(result: GitResult, remote: boolean): SheafError {
  const known = CAUSES.find(([pattern]) => pattern.test(result.stderr));
  const unknown = remote
    ? ([null, 'TRANSIENT', 'unreachable', 'the remote cannot be reached'] as const)
    : ([null, 'RUNTIME', 'git', 'Git failed'] as const);
  const [, code, reason, message] = known ?? unknown;
  return new SheafError(code, `${message}: ${gitMessage(result)}`, { details: { reason } });
}

const DAMAGE =
  /corrupt|bad object|unable to read|could not read \w{40}|missing (?:blob|tree)|object file .* is empty|bad ref|broken ref|reference broken|packfile|packed-refs|inflate|did not send all necessary|unresolved delta|not a git repository/i;

/**
 * Whether a failure may come from damage to the private repository, which a new fetch would mend. Where Git was
 * working alone, little else can make it fail.
 */
export function suggestsDamage(error: unknown): boolean {
  if (!(error instanceof SheafError) || error.details.committed !== undefined) return false;
  return error.details.reason === 'git' || (error.details.reason === 'unreachable' && DAMAGE.test(error.message));
}
