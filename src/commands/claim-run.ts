import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { resolve } from 'node:path';
import { hasCode, messageOf, SheafError, usage } from '../base/errors.js';
import { backOff } from '../base/waiting.js';
import { type CommandInput, commandOver } from '../cli/command.js';
import type { Invocation } from '../cli/invocation.js';
import { isTerminal, print, STDERR, STDIN, type Terminal } from '../cli/terminal.js';
import type { Executor } from '../client/executor.js';
import { keepClaim } from '../client/working.js';
import type { Fields } from '../document/header/fields.js';
import { type InputOf, OPERATIONS } from '../operations/table.js';
import { toon } from '../output/format.js';
import type { Outcome } from '../protocol/envelope.js';
import { takeFor, WAIT_FLAG } from './claims.js';

/** Between asking a command to stop and killing it. */
const GRACE_MS = 5000;

type Input = Omit<CommandInput<'claim.take'>, 'request_id'> & { command: string[]; set?: Fields; wait?: true };

/** The command reaches the same bundle as the same actor, and each of its writes is under the claim. */
function environmentFor(invocation: Invocation, { id, claim }: { id: string; claim: string }, isLocal: boolean) {
  const { dir, remote } = invocation.selection();
  const { env } = invocation.terminal;
  return {
    ...env,
    SHEAF_DIR: remote === undefined ? resolve(dir ?? invocation.bundleFolder('claim run')) : undefined,
    SHEAF_REMOTE: remote,
    SHEAF_ACTOR: invocation.text('actor') ?? env.SHEAF_ACTOR,
    SHEAF_ID: id,
    SHEAF_CLAIM: claim,
    SHEAF_CLAIM_LOCAL: isLocal ? '1' : undefined,
  };
}

/** A command at work. Unless it has a terminal to read from, it leads a group of its own, so that stopping it stops what it has started. */
class Work {
  readonly ended: Promise<[status: number | null, signal: string | null]>;
  private readonly child: ChildProcess;
  private readonly hasGroup = !isTerminal(STDIN);
  private killing: NodeJS.Timeout | undefined;

  constructor(
    [program = '', ...args]: readonly string[],
    env: Record<string, string | undefined>,
    private readonly terminal: Terminal,
  ) {
    // Stdout is for the receipt.
    this.child = spawn(program, args, { env, stdio: [STDIN, STDERR, STDERR], detached: this.hasGroup });
    this.ended = (once(this.child, 'exit') as Work['ended']).finally(() => {
      clearTimeout(this.killing);
      if (this.killing) this.signal('SIGKILL');
    });
  }

  stop(): void {
    this.signal('SIGTERM');
    this.killing ??= setTimeout(() => this.signal('SIGKILL'), GRACE_MS);
  }

  private signal(name: 'SIGTERM' | 'SIGKILL'): void {
    if (this.hasGroup && this.child.pid !== undefined) this.terminal.signalGroup(this.child.pid, name);
    else this.child.kill(name);
  }
}

async function run(invocation: Invocation, { command, set, ...input }: Input): Promise<Outcome> {
  const { args } = invocation.terminal;
  if (args.includes('--') && command.length > args.length - args.indexOf('--') - 1)
    throw usage(`unexpected argument ${JSON.stringify(command[0])} before --; name a document with --id`);
  const executor = invocation.executor();
  const { result: taken } = await takeFor(invocation, input);
  const { id, claim } = taken;
  const { lease, local, shared, message } = input;
  // A signal that came between the start of the command and this would leave it running.
  const interruption = invocation.terminal.stopRequested(['SIGHUP']);
  const work = new Work(command, environmentFor(invocation, taken, local === true), invocation.terminal);
  const ended = new AbortController();
  const stopWork = () => !ended.signal.aborted && work.stop();
  let wasInterrupted = false;
  void interruption.then(() => {
    wasInterrupted = true;
    stopWork();
  });
  const keeping = keepClaim(executor, taken, { lease, local, shared }, ended.signal, (failure) =>
    print(
      STDERR,
      toon({ warnings: [{ code: 'NOT_RENEWED', message: `the claim was not renewed: ${failure}` }] }),
      true,
    ),
  );
  void keeping.then((loss) => loss && stopWork());

  const [exit_status, signal] = await work.ended
    .finally(() => ended.abort())
    .catch(async (error: unknown) => {
      // Nothing has been done, so another worker need not wait for the lease.
      await executor.call('claim.release', { claim, local, shared });
      throw new SheafError('RUNTIME', `${command[0]} cannot be run, so ${id} was released: ${messageOf(error)}`, {
        details: { reason: 'command_failed', id },
      });
    });
  const loss = await keeping;
  if (loss) throw Object.assign(loss, { details: { ...loss.details, id, exit_status } });
  if (exit_status !== 0 || wasInterrupted) {
    const how = wasInterrupted ? 'was stopped' : `ended with ${signal ?? `status ${exit_status}`}`;
    throw new SheafError('RUNTIME', `${command[0]} ${how}, so ${id} stays claimed until its lease runs out`, {
      details: { reason: 'command_failed', id, claim, exit_status, signal },
      help: ['claim', 'list'],
    });
  }
  return release(executor, {
    claim,
    set,
    done: set === undefined,
    taken_version: taken.version,
    message,
    local,
    shared,
  });
}

/** The work is done, and would be done again if this failed, so a failure that may pass gets a few more tries. */
async function release(executor: Executor, input: InputOf<'claim.release'>): Promise<Outcome> {
  for (let attempt = 0; ; attempt++) {
    try {
      return await executor.call('claim.release', { ...input, request_id: `release ${input.claim}` });
    } catch (error) {
      if (!hasCode(error, 'TRANSIENT', 'GIT_BUSY') || attempt >= 5) throw error;
      await backOff(attempt, 500, 10_000);
    }
  }
}

export const claimRun = commandOver('claim run', () => OPERATIONS['claim.take'], {
  summary: 'Claim a document, run a command with SHEAF_ID and SHEAF_CLAIM, and mark the work done if that succeeds',
  operands: ['<command>...'],
  without: ['request_id'],
  flags: {
    ...WAIT_FLAG,
    set: { form: 'map', about: "Sets a field on success, in place of the workflow's first done value" },
  },
  examples: ['claim run --type Task -- ./work', 'claim run --id tasks/mix --lease 5m --set status=review -- ./work'],
  run,
});
