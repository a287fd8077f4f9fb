import type { SheafError } from '../base/errors.js';
import { backOff } from '../base/waiting.js';
import { lostRace, type PushResult } from './remote.js';

const MAX_LOST_RACES = 40;
const MAX_LOST_REPLIES = 3;
const MAX_REFUSALS_IN_PLACE = 3;

/** Decides, after each push that did not land, whether to fetch and try again. */
export class PushRetries {
  private races = 0;
  private lostReplies = 0;
  /** The tip on which the last push was refused, and how many have been refused on it. */
  private refused: { parent: string | null; count: number } | undefined;
  private lockedSince: number | undefined;
  private giveUp: Error | undefined;

  constructor(private readonly timeoutMs: number) {}

  /** Whether the outcome of some push is still open. */
  get inDoubt(): boolean {
    return this.lostReplies > 0;
  }

  /** Pauses before the next try, or throws once there should be none. `parent` is the tip that the push built on. */
  async after({ outcome, error }: Exclude<PushResult, { outcome: 'landed' }>, parent: string | null): Promise<void> {
    this.lockedSince = outcome === 'locked' ? (this.lockedSince ?? Date.now()) : undefined;
    if (this.lockedSince !== undefined && Date.now() - this.lockedSince >= this.timeoutMs) throw error;
    if (outcome === 'raced') this.countRace(error, parent);
    // Each silent push has already taken the whole timeout, so it gets one look at the branch and no second push.
    if (outcome === 'unknown') this.lostReplies += error.details.reason === 'timeout' ? MAX_LOST_REPLIES : 1;
    if (this.lostReplies >= MAX_LOST_REPLIES) this.giveUp = error;
    await backOff(outcome === 'raced' ? this.races : 4, 10, 300);
  }

  /** Called before each push, once the branch has been looked at again. */
  beforePush(): void {
    if (this.giveUp) throw this.giveUp;
  }

  private countRace(refusal: SheafError, parent: string | null): void {
    this.refused = { parent, count: this.refused?.parent === parent ? this.refused.count + 1 : 1 };
    // If the branch does not move, there is no rival: the remote cannot or will not update it.
    if (this.refused.count >= MAX_REFUSALS_IN_PLACE) throw refusal;
    if (++this.races >= MAX_LOST_RACES) throw lostRace();
  }
}
