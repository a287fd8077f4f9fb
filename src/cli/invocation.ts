import type { Chunks } from '../base/bytes.js';
import { usage } from '../base/errors.js';
import { connectRemote, parseTimeout, type Settings } from '../client/connect.js';
import type { Executor } from '../client/executor.js';
import { parseServerUrl } from '../client/server-url.js';
import { FolderExecutor } from '../folder/executor.js';
import type { FolderCall } from '../folder/record/local-state.js';
import { credentialsOf } from '../operations/core/caller.js';
import { onlyLocal } from '../operations/core/request.js';
import type { InputOf, OperationName } from '../operations/table.js';
import type { Origin, Outcome, Trace } from '../protocol/envelope.js';
import { findBundle } from '../store/layout.js';
import { savedToken } from './logins.js';
import type { Scanned } from './parse.js';
import { ProgressLine, withProgress } from './progress.js';
import { isTerminal, STDERR, STDIN, type Terminal } from './terminal.js';

/** One run of a command: its input, and the bundle that it is about. */
export class Invocation {
  /** Who ran the command, once anybody has. */
  ran: { origin: Origin } | undefined;
  /** Prints a receipt, for a command that goes on running after it. */
  announce: (outcome: Outcome) => Promise<void> = () => Promise.resolve();
  /** Set by a command that prints its own answers, once one of its writes has landed. */
  committed = false;
  private connection: Executor | undefined;
  private watched: boolean | undefined;
  private progressLine: ProgressLine | undefined;

  constructor(
    readonly terminal: Terminal,
    private readonly scanned: Scanned,
    readonly trace: Trace,
  ) {}

  /** The value of a flag that takes one. */
  text(name: string): string | undefined {
    const [value] = this.scanned.values.get(name) ?? [];
    return typeof value === 'string' ? value : undefined;
  }

  has(flag: string): boolean {
    return this.scanned.values.has(flag);
  }

  /** What flags or the environment select. With neither, the bundle is to be looked for. */
  selection(): { dir?: string; remote?: string } {
    const { SHEAF_DIR, SHEAF_REMOTE } = this.terminal.env;
    const flagged = { dir: this.text('dir'), remote: this.text('remote') };
    const byFlag = (flagged.dir ?? flagged.remote) !== undefined;
    const { dir, remote } = byFlag ? flagged : { dir: SHEAF_DIR || undefined, remote: SHEAF_REMOTE || undefined };
    if (dir === '' || remote === '') throw usage(`--${dir === '' ? 'dir' : 'remote'} is empty`);
    if (dir !== undefined && remote !== undefined)
      throw usage(`${byFlag ? '--dir and --remote' : 'SHEAF_DIR and SHEAF_REMOTE'} cannot be used together`);
    return { dir, remote };
  }

  /** The folder that is selected, for a command that no server offers. */
  selectedFolder(command: string): string | undefined {
    const { dir, remote } = this.selection();
    if (remote !== undefined) throw onlyLocal(command);
    return dir;
  }

  bundleFolder(command: string): string {
    return this.selectedFolder(command) ?? findBundle(this.terminal.cwd());
  }

  get timeoutMs(): number {
    const seconds = this.text('timeout');
    if (seconds === undefined) return parseTimeout();
    return parseTimeout(/^\d*\.?\d+$/.test(seconds) ? Number(seconds) : NaN);
  }

  settings(token = this.terminal.env.SHEAF_TOKEN || undefined): Settings {
    const { env } = this.terminal;
    const held = env.SHEAF_CLAIM ? { claim: env.SHEAF_CLAIM, isLocal: env.SHEAF_CLAIM_LOCAL === '1' } : undefined;
    return {
      credentials: { ...credentialsOf(this.text('actor') ?? (env.SHEAF_ACTOR || undefined), token), held },
      timeoutMs: this.timeoutMs,
      git: { environment: () => env, interactive: () => isTerminal(STDERR) && isTerminal(STDIN), workingFolder: '.' },
      progress: this.progress,
      stateHome: env.XDG_STATE_HOME,
    };
  }

  readonly progress = (step: string, done?: number, total?: number): void => {
    if (!this.isWatched()) return;
    this.progressLine ??= new ProgressLine(this.trace.startedAt);
    this.progressLine.update(step, done, total);
  };

  /** The same bytes. At a terminal, their passing shows as progress. */
  counted(step: string, chunks: Chunks, size = 0): Chunks {
    return Array.isArray(chunks) || !this.isWatched() ? chunks : withProgress(chunks, step, size, this.progress);
  }

  executor(): Executor {
    this.connection ??= this.connect();
    this.ran = this.connection;
    return this.connection;
  }

  /** What a command about a folder on this machine works with. */
  folderCall(): FolderCall {
    return { executor: this.executor(), settings: this.settings(), trace: this.trace };
  }

  call<Name extends OperationName>(name: Name, input: InputOf<Name>) {
    return this.executor().call(name, input, this.trace);
  }

  readonly report = (origin: Origin): void => {
    this.ran = { origin };
  };

  endProgress(): void {
    this.progressLine?.clear();
  }

  async close(): Promise<void> {
    await this.connection?.close();
  }

  private isWatched(): boolean {
    this.watched ??= isTerminal(STDERR);
    return this.watched;
  }

  private connect(): Executor {
    const { dir, remote } = this.selection();
    if (remote === undefined) return new FolderExecutor(dir ?? findBundle(this.terminal.cwd()), this.settings());
    const token = this.terminal.env.SHEAF_TOKEN || savedToken(this.terminal, parseServerUrl(remote).origin);
    return connectRemote(remote, this.settings(token));
  }
}
