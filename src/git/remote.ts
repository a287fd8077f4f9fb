import { SheafError } from '../output/errors.js';
import { gitFailure, gitMessage } from './failures.js';
import { redact } from './remote-url.js';
import type { GitRunner } from './runner.js';

const TIP_REF = 'refs/sheaf/tip';

/** `raced`: the branch moved. `locked`: somebody holds its lock. `unknown`: the reply was lost. */
export type PushResult = { outcome: 'landed' } | { outcome: 'raced' | 'locked' | 'unknown'; error: SheafError };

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
    return refs.find(([, ref]) => ref === this.ref)?.[0];
  }

  /** The branch that a plain `git clone` would check out. */
  async defaultBranch(): Promise<string | undefined> {
    const listing = await this.git.text(['ls-remote', '--symref', '--', this.url, 'HEAD'], { remote: true });
    return /^ref: refs\/heads\/(\S+)\tHEAD$/m.exec(listing)?.[1];
  }

  /** Returns the tip that arrived. Progress output is what shows that a long transfer is moving. */
  async fetch(): Promise<string> {
    const flags = ['--progress', '--no-tags', '--no-prune', '--recurse-submodules=no'];
    await this.git.output(['fetch', ...flags, '--', this.url, `+${this.ref}:${TIP_REF}`], { remote: true });
    return this.git.text(['rev-parse', '--verify', TIP_REF]);
  }

  /** Never by force. Throws where the push is known to have failed and another try would too. */
  async push(commit: string): Promise<PushResult> {
    const args = [
      'push',
      '--porcelain',
      '--progress',
      '--no-verify',
      '--recurse-submodules=no',
      '--',
      this.url,
      `${commit}:${this.ref}`,
    ];
    let result;
    try {
      result = await this.git.run(args, { remote: true });
    } catch (error) {
      if (error instanceof SheafError && error.code === 'TRANSIENT') return { outcome: 'unknown', error };
      throw error;
    }
    const [, flag, summary = ''] = /^(.)\t[^\t]+\t(.*)$/m.exec(result.stdout.toString()) ?? [];
    if (flag !== undefined && flag !== '!') return { outcome: 'landed' };
    const error = gitFailure(result, true);
    if (!summary.includes('rejected]')) {
      if (error.code === 'TRANSIENT') return { outcome: 'unknown', error };
      throw error;
    }
    if (error.code === 'GIT_BUSY') return { outcome: 'locked', error };
    if (
      /^\[rejected]|failed to (?:update ref|lock)|cannot lock ref|incorrect old value|reference already exists/.test(
        summary,
      )
    ) {
      const message = `other pushes kept getting in first: ${gitMessage(result)}`;
      return { outcome: 'raced', error: new SheafError('TRANSIENT', message, { details: { reason: 'push_race' } }) };
    }
    if (summary.includes('unpack')) throw error;
    throw new SheafError('FORBIDDEN', `the remote declined the push ${redact(summary)}: ${gitMessage(result)}`, {
      details: { reason: 'push_declined' },
    });
  }

  missing(help: readonly string[]): SheafError {
    return new SheafError('NO_UPSTREAM', `${redact(this.url)} has no branch ${this.branch}`, {
      details: { reason: 'branch_missing', url: redact(this.url), branch: this.branch },
      help,
    });
  }
}
