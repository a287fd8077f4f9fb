import { Readable } from 'node:stream';
import { simpleGit } from 'simple-git';
import { SheafError, timedOut } from '../base/errors.js';
import { gitFailure, type GitResult } from './failures.js';

/** What Git needs from the process that runs it. */
export interface GitHost {
  environment(): Readonly<Record<string, string | undefined>>;
  /** Whether a person is there to answer a prompt. */
  interactive(): boolean;
  /** The folder against which a relative remote is resolved. */
  workingFolder: string;
}

export interface RunOptions {
  input?: Buffer;
  /** Git talks to the remote, so silence past the timeout is a failure. */
  remote?: boolean;
}

/** The exit code with which simple-git reports a command that it did not start. */
const NEVER_STARTED = 9901;

// However short the timeout, Git needs a moment to start, and reports a moving transfer only about once a second.
const LEAST_START_MS = 500;
const LEAST_PROGRESS_GAP_MS = 2500;

// A hook's environment points Git at the user's repository.
const POINTS_AT_A_REPOSITORY =
  /^GIT_(?:DIR|WORK_TREE|IMPLICIT_WORK_TREE|INDEX_FILE|PREFIX|COMMON_DIR|NAMESPACE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|QUARANTINE_PATH|SHALLOW_FILE|GRAFT_FILE|REPLACE_REF_BASE|CONFIG|PROTOCOL)$/;

/** Makes every prompt fail at once. A desktop's SSH_ASKPASS opens a window; one that the user forces is a script. */
function withoutPrompts({ SSH_ASKPASS, SSH_ASKPASS_REQUIRE }: Record<string, string>): Record<string, string> {
  return {
    GIT_TERMINAL_PROMPT: '0',
    GCM_INTERACTIVE: 'never',
    SSH_ASKPASS: (SSH_ASKPASS_REQUIRE === 'force' ? SSH_ASKPASS : undefined) ?? 'false',
    SSH_ASKPASS_REQUIRE: 'force',
  };
}

/** Runs Git in one folder, with the user's credentials, SSH settings and proxies. */
export class GitRunner {
  private readonly environment: Record<string, string>;

  constructor(
    private readonly folder: string,
    host: GitHost,
    private readonly timeoutMs: number,
    overrides: Record<string, string> = {},
  ) {
    const inherited = Object.fromEntries(
      Object.entries(host.environment()).filter(
        (entry): entry is [string, string] => entry[1] !== undefined && !POINTS_AT_A_REPOSITORY.test(entry[0]),
      ),
    );
    this.environment = {
      // Git's HTTP helper outlives a Git that is stopped, so it must give up on a silent server by itself.
      GIT_HTTP_LOW_SPEED_LIMIT: '1',
      GIT_HTTP_LOW_SPEED_TIME: String(Math.ceil(timeoutMs / 1000) + 5),
      ...inherited,
      ...(host.interactive() ? {} : withoutPrompts(inherited)),
      LC_ALL: 'C',
      ...overrides,
    };
  }

  /** Standard output of a command that must succeed. */
  async output(args: string[], options: RunOptions = {}): Promise<Buffer> {
    const result = await this.run(args, options);
    if (result.status !== 0) throw gitFailure(result, options.remote === true);
    return result.stdout;
  }

  async text(args: string[], options?: RunOptions): Promise<string> {
    return (await this.output(args, options)).toString().trim();
  }

  /**
   * Fails only where Git is missing or silent; any exit status is a result. simple-git waits 50 ms for a command that
   * prints nothing, so callers choose forms that print.
   */
  async run(args: string[], { input = Buffer.alloc(0), remote = false }: RunOptions = {}): Promise<GitResult> {
    let result: GitResult | undefined;
    const silence = new SilenceWatch(this.timeoutMs);
    const git = simpleGit({
      baseDir: this.folder,
      abort: silence.signal,
      input: () => input,
      completion: { onClose: true, onExit: false },
      // The environment is the user's own, not an outsider's, so the guards against outsiders' settings are off.
      allowEnvironment: Object.keys(this.environment),
      allowConfig: ['*'],
      unsafe: { allowUnsafeConfigEnvCount: true, allowAbbreviatedOptions: true },
      // The result is taken here, since simple-git's own takes some failures for success, and all output for text.
      errors: (error, { exitCode, stdOut, stdErr }) => {
        if (exitCode === NEVER_STARTED) return error;
        result = {
          status: exitCode,
          stdout: Buffer.concat(stdOut.splice(0)),
          stderr: Buffer.concat(stdErr).toString(),
        };
        return undefined;
      },
    }).env(this.environment);
    if (remote) git.outputHandler((_command, stdout, stderr) => silence.watch([stdout, stderr]));
    try {
      await git.raw(args);
    } finally {
      silence.stop();
    }
    if (silence.signal.aborted) throw timedOut('the remote to answer');
    if (!result || (result.status ?? 0) < 0)
      throw new SheafError('GIT_MISSING', 'Git is not installed, or is not on PATH', { help: 'git --version' });
    return result;
  }
}

/**
 * Stops a Git that has gone silent. simple-git's own timeout would wait for Git's pipes to close, and the `ssh` or
 * HTTP helper that Git leaves behind holds them open.
 */
class SilenceWatch {
  private readonly abort = new AbortController();
  readonly signal = this.abort.signal;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly timeoutMs: number) {}

  watch(streams: readonly NodeJS.ReadableStream[]): void {
    const giveUp = () => {
      this.abort.abort();
      for (const stream of streams) if (stream instanceof Readable) stream.destroy();
    };
    const allowSilence = (leastMs: number) => {
      this.stop();
      this.timer = setTimeout(giveUp, Math.max(this.timeoutMs, leastMs));
    };
    allowSilence(LEAST_START_MS);
    for (const stream of streams) stream.on('data', () => allowSilence(LEAST_PROGRESS_GAP_MS));
  }

  stop(): void {
    clearTimeout(this.timer);
  }
}
