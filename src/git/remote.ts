import { hasCode, SheafError } from '../base/errors.js';
import { gitFailure, gitMessage, type GitResult, soundsPassing } from './failures.js';
import { redact } from './remote-url.js';
import type { GitRunner } from './runner.js';

const SHA1_DIGITS = 40;
const TIP_REF = 'refs/sheaf/tip';

/**
 * `raced`: the branch could not be updated, as when it has moved. `locked`: somebody holds its lock.
 * `unknown`: the reply was lost.
 */
export type PushResult = { outcome: 'landed' } | { outcome: 'raced' | 'locked' | 'unknown'; error: SheafError };

const NOT_UPDATED = /failed to (?:update ref|lock)|cannot lock ref|incorrect old value|reference already exists/;

export function lostRace(): SheafError {
  return new SheafError('TRANSIENT', 'other pushes kept getting in first', { details: { reason: 'push_race' } });
}

/** The remote answered the push with a refusal of this summary. */
function rejection(summary: string, result: GitResult): PushResult {
  const error = gitFailure(result, true);
  if (error.code === 'GIT_BUSY') return { outcome: 'locked', error };
  if (error.details.reason === 'disk_full') throw error;
  if (summary.startsWith('[rejected]')) return { outcome: 'raced', error: lostRace() };
  const said = `${redact(summary)}: ${gitMessage(result)}`;
  // A hook may print anything, so only the remote's own verdict can show that the trouble will pass.
  if (soundsPassing(summary))
    throw new SheafError('TRANSIENT', `the remote failed ${said}`, { details: { reason: 'remote_failed' } });
  const declined = new SheafError('FORBIDDEN', `the remote declined the push ${said}`, {
    details: { reason: 'push_declined' },
  });
  if (NOT_UPDATED.test(summary)) return { outcome: 'raced', error: declined };
  throw declined;
}

/** Reads the end of `git push --porcelain --progress`. */
function verdictOf(result: GitResult): PushResult {
  const [, flag, summary = ''] = /^(.)\t[^\t]+\t(.*)$/m.exec(result.stdout.toString()) ?? [];
  if (flag !== undefined && flag !== '!') return { outcome: 'landed' };
  if (summary.includes('rejected]')) return rejection(summary, result);
  const error = gitFailure(result, true);
  // Once the commit has been sent, only a refusal shows that it did not land, whatever else the remote printed.
  const wasSent = result.stderr.includes('Writing objects') && error.details.reason !== 'too_large';
  if (error.code === 'TRANSIENT' || wasSent) return { outcome: 'unknown', error };
  throw error;
}

/** One branch of one remote. */
export class Remote {
  private readonly ref: string;

  constructor(
    private readonly git: GitRunner,
    private readonly url: string,
    private readonly branch: string,
  ) {
    this.ref = `refs/heads/${branch}`;
  }

  /** Undefined where the remote is there and the branch is not. */
  async tip(): Promise<string | undefined> {
    const listing = await this.git.text(['ls-remote', '--heads', '--', this.url, this.ref], { remote: true });
    const refs = listing.split('\n').map((line) => line.split('\t'));
    const tip = refs.find(([, ref]) => ref === this.ref)?.[0];
    if (tip === undefined || tip.length === SHA1_DIGITS) return tip;
    throw new SheafError(
      'RUNTIME',
      `${redact(this.url)} names its objects by another hash algorithm than SHA-1, which Sheaf needs`,
      {
        details: { reason: 'hash_algorithm' },
      },
    );
  }

  /** The branch that a plain `git clone` would check out. */
  async defaultBranch(): Promise<string | undefined> {
    const listing = await this.git.text(['ls-remote', '--symref', '--', this.url, 'HEAD'], { remote: true });
    return /^ref: refs\/heads\/(\S+)\tHEAD$/m.exec(listing)?.[1];
  }

  /** Returns the tip that arrived. Progress output is what shows that a long transfer is moving. */
  async fetch(): Promise<string> {
    const flags = ['--progress', '--no-tags', '--no-prune', '--update-shallow', '--recurse-submodules=no'];
    await this.git.output(['fetch', ...flags, '--', this.url, `+${this.ref}:${TIP_REF}`], { remote: true });
    return this.git.text(['rev-parse', '--verify', TIP_REF]);
  }

  /** Never by force. Throws where the push is known to have failed and another try would too. */
  async push(commit: string, isFirst: boolean): Promise<PushResult> {
    // A first commit has no earlier versions, so the search for deltas would be time spent for little.
    const settings = isFirst ? ['-c', 'pack.window=0'] : [];
    const flags = ['--porcelain', '--progress', '--no-verify', '--recurse-submodules=no'];
    const pushWith = (...more: string[]) =>
      this.git.run([...settings, ...more, 'push', ...flags, '--', this.url, `${commit}:${this.ref}`], { remote: true });
    try {
      const result = await pushWith();
      // The user's `push.pushOption` is meant for the hosts that know it.
      return verdictOf(
        result.stderr.includes('does not support push options') ? await pushWith('-c', 'push.pushOption=') : result,
      );
    } catch (error) {
      if (hasCode(error, 'TRANSIENT')) return { outcome: 'unknown', error };
      throw error;
    }
  }

  missing(help: readonly string[]): SheafError {
    return new SheafError('NO_UPSTREAM', `${redact(this.url)} has no branch ${this.branch}`, {
      details: { reason: 'branch_missing', url: redact(this.url), branch: this.branch },
      help,
    });
  }
}
