import { backOff } from '../store/waiting.js';
import type { PushResult } from './remote.js';

const MAX_LOST_RACES = 40;
const MAX_LOST_REPLIES = 3;

/** Decides, after each push that did not land, whether to fetch and try again. */
export class PushRetries {
  private races = 0;
  private lostReplies = 0;
  private lockedSince: number | undefined;
  private giveUp: Error | undefined;

  constructor(private readonly timeoutMs: number) {}

  /** Whether the outcome of some push is still open. */
  get inDoubt(): boolean {
    return this.lostReplies > 0;
  }

  /** Pauses before the next try, or throws once there should be none. */
  async after({ outcome, error }: Exclude<PushResult, { outcome: 'landed' }>): Promise<void> {
    this.lockedSince = outcome === 'locked' ? (this.lockedSince ?? Date.now()) : undefined;
    if (this.lockedSince !== undefined && Date.now() - this.lockedSince >= this.timeoutMs) throw error;
    if (outcome === 'raced' && ++this.races >= MAX_LOST_RACES) throw error;
    // Each silent push has already taken the whole timeout, so it gets one look at the branch and no second push.
    if (outcome === 'unknown') this.lostReplies += error.details.reason === 'timeout' ? MAX_LOST_REPLIES : 1;
    if (this.lostReplies >= MAX_LOST_REPLIES) this.giveUp = error;
    await backOff(outcome === 'raced' ? this.races : 4, 10, 300);
  }

  /** Called before each push, once the branch has been looked at again. */
  beforePush(): void {
    if (this.giveUp) throw this.giveUp;
  }
}
