import { type ErrorCode, SheafError } from '../base/errors.js';
import { redact } from './remote-url.js';

export interface GitResult {
  /** Null where a signal ended Git. */
  status: number | null;
  stdout: Buffer;
  stderr: string;
}

const MAX_MESSAGE_LENGTH = 16 * 1024;

interface Cause {
  signs: RegExp[];
  code: ErrorCode;
  reason: string;
  message: string;
}

/** Causes that a person must see to, the more specific first. */
const LASTING: Cause[] = [
  {
    signs: [
      /\b(?:SAML|SSO)\b/,
      /Too many authentication failures|(?:account|password|key|token) (?:has |is )?expired/i,
      /Authentication failed|could not read (?:Username|Password)|Permission denied \(|Host key verification failed/i,
      /(?:returned error:|HTTP|response) 40[17]\b/,
    ],
    code: 'AUTH_REQUIRED',
    reason: 'credentials',
    message: 'the remote refused the credentials, or none were at hand',
  },
  {
    signs: [
      /read[- ]only(?! file system)|\barchived\b|not allowed to (?:push|upload|download)|write access .*not granted/i,
    ],
    code: 'FORBIDDEN',
    reason: 'push_declined',
    message: 'the remote does not allow this',
  },
  {
    signs: [/Permission to .* denied|Access denied/i, /(?:returned error:|HTTP) 403\b/],
    code: 'AUTH_REQUIRED',
    reason: 'credentials',
    message: 'the remote refused the credentials, or none were at hand',
  },
  {
    signs: [/No space left|Disk quota|File too large/],
    code: 'RUNTIME',
    reason: 'disk_full',
    message: 'there is no space left on the disk',
  },
  { signs: [/\.lock': File exists/], code: 'GIT_BUSY', reason: 'lock', message: 'another Git process holds a lock' },
  {
    signs: [
      /does not appear to be a git repository|repository .*not found|not be found|repository not exported|is this a git repository/i,
      /returned error: 404|couldn't find remote ref|Unable to find remote helper|protocol '.*' is not supported/i,
    ],
    code: 'NO_UPSTREAM',
    reason: 'remote_missing',
    message: 'the remote or its branch is not there',
  },
  {
    signs: [/(?:returned error:|HTTP) 413\b/],
    code: 'RUNTIME',
    reason: 'too_large',
    message: 'the push is more than the remote, or a proxy before it, takes at once; lower sync.max_bytes, or use SSH',
  },
  {
    signs: [
      /SSL certificate|certificate (?:verif|subject|is not trusted|has expired|issuer)|server verification failed/i,
    ],
    code: 'RUNTIME',
    reason: 'tls',
    message: "the remote's certificate is not trusted",
  },
  {
    signs: [/mismatched algorithms|object format|hash algorithm/i],
    code: 'RUNTIME',
    reason: 'hash_algorithm',
    message: 'the remote does not name its objects by SHA-1, as Sheaf needs',
  },
];

const PASSING = [
  /could not resolve (?:host|proxy)|name resolution|unable to look up|failed to connect|couldn't connect|unable to connect/i,
  /connection (?:refused|reset|timed out)|operation (?:timed out|too slow)|(?:network|host) is (?:unreachable|down)|no route to host/i,
  /broken pipe|empty reply from server|(?:recv|send) failure|SSL_ERROR_SYSCALL|non-properly terminated|unexpected eof/i,
  /(?:returned error:|HTTP|response) (?:408|425|429|50[0234]|52\d)\b|RPC failed; curl (?:7|16|18|28|52|55|56|92)\b/,
  /internal server error|service (?:temporarily )?unavailable|temporarily unavailable|bad gateway|gateway time-?out/i,
  /too many (?:requests|connections)|rate limit|try again (?:later|in)/i,
];

/** What Git says whenever a connection ends early. It shows a passing cause only where nothing else was said. */
const CONNECTION_ENDED =
  /connection closed|closed by remote host|hung up|early EOF|unexpected disconnect|Could not read from remote|make sure you have|and the repository exists|index-pack|failed to push some refs|Everything up-to-date|^Warning: Permanently added|^To /i;

const PROGRESS =
  /^(?:remote: ?)?(?:(?:Enumerat|Count|Compress|Writ|Receiv|Resolv)ing (?:objects|deltas)|Delta |Total |hint:|$)/;

function linesOf({ stderr }: GitResult): string[] {
  return stderr
    .split(/[\r\n]+/)
    .map((line) => line.trim())
    .filter((line) => !PROGRESS.test(line));
}

/** What Git and the remote said, without progress lines, credentials or control characters. */
export function gitMessage(result: GitResult): string {
  const said = redact(linesOf(result).join('; ')).replace(/[^ -~\u00a0-\uffff]/g, ' ');
  return (
    said.slice(0, MAX_MESSAGE_LENGTH) ||
    `Git ended with ${result.status === null ? 'a signal' : `status ${result.status}`}`
  );
}

export function soundsPassing(text: string): boolean {
  return PASSING.some((sign) => sign.test(text));
}

/** Only a cause that is known to pass is worth a retry: a job that retries anything else would fail silently for ever. */
export function gitFailure(result: GitResult, remote: boolean): SheafError {
  const lines = linesOf(result);
  // A URL or a path may hold any of the signs.
  const said = lines.join('\n').replace(/\w+:\/\/\S+|^To .*/gm, 'URL');
  const failure = ({ code, reason, message }: Omit<Cause, 'signs'>) =>
    new SheafError(code, `${message}: ${gitMessage(result)}`, { details: { reason } });
  const lasting = LASTING.find(({ signs }) => signs.some((sign) => sign.test(said)));
  if (lasting) return failure(lasting);
  if (!remote) return failure({ code: 'RUNTIME', reason: 'git', message: 'Git failed' });
  if (soundsPassing(said) || lines.every((line) => CONNECTION_ENDED.test(line)))
    return failure({ code: 'TRANSIENT', reason: 'unreachable', message: 'the remote cannot be reached' });
  return failure({ code: 'RUNTIME', reason: 'remote_unusable', message: 'Git could not use the remote' });
}

const DAMAGE =
  /corrupt|bad object|unable to read|could not read \w{40}|missing (?:blob|tree)|object file .* is empty|bad ref|broken ref|reference broken|packfile|packed-refs|inflate|did not send all necessary|unresolved delta|not a git repository/i;

/**
 * Whether a failure may come from damage to the private repository, which a new fetch would mend. Where Git was
 * working alone, little else can make it fail.
 */
export function suggestsDamage(error: unknown): boolean {
  if (!(error instanceof SheafError) || error.details.committed !== undefined) return false;
  return (
    error.details.reason === 'git' ||
    (['unreachable', 'remote_unusable'].includes(String(error.details.reason)) && DAMAGE.test(error.message))
  );
}
